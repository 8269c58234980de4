"""The report names the flaw that a real job is known to have.

Other tests may take the cores meanwhile, so the gains and the order of causes are checked on simulated
jobs, in tests/unit/.
"""

import fcntl
import os
import pty
import struct
import subprocess
import termios

import pytest

from support import MPITAP, cause_of, line_of, mpitap

PROGRAM = "flawed.c"


def trace_of(mpi, scene, *options, **how):
    program = mpi.compile(PROGRAM, flags=["-O2", "-fopenmp", "-fno-optimize-sibling-calls"])
    return mpi.trace(
        program, *scene.split(), options=["--format", "none", "--sample", "400", *options], **how
    )


@pytest.fixture(scope="module")
def imbalanced(mpi):
    return trace_of(mpi, "imbalance")


def test_an_imbalance_is_in_the_uneven_routine_and_not_in_its_helper(imbalanced):
    report = imbalanced.report()
    assert cause_of(report, "imbalance") == ([1], "refine")
    assert report["healthy"] is False
    assert (report["steps"]["count"], report["steps"]["site"]["line"]) == (30, line_of(PROGRAM, "meet"))
    assert f"wait for it in MPI_Allreduce at flawed.c:{line_of(PROGRAM, 'meet')}" in str(report["causes"])


def test_a_thread_that_makes_the_calls_stands_for_its_rank_among_the_samples_too(mpi):
    report = trace_of(mpi, "imbalance in-a-thread").report()
    assert cause_of(report, "imbalance") == ([1], "refine")
    assert not {"blocked", "thread_imbalance"} & {cause["kind"] for cause in report["causes"]}


@pytest.fixture(scope="module")
def sleeping(openmpi):
    return trace_of(openmpi, "two_sleeps")


def test_what_if_follows_whichever_rank_then_sets_the_pace(sleeping):
    def gain(*suppositions):
        report = sleeping.report(*(word for one in suppositions for word in ("--what-if", one)))
        return report["elapsed_s"] - report["what_if"]["elapsed_s"]

    assert sleeping.report()["what_if"] is None
    assert gain("doze=1") == 0
    assert gain("nod=0") < 0.2 < gain("DOZE = 0.5") < gain("doze=0") < gain("doze=0", "nod=0")
    assert gain("doze=2") < -0.5
    assert gain("latency=10") < 0 < gain("MPI_Allreduce=0")
    text = mpitap("report", sleeping.folder, "--what-if", "doze=0.5", "--what-if", "bandwidth=2").stdout
    assert (
        "If doze took 0.5 times as long and the bandwidth were 2 times what it was, the run would take"
        in text
    )


@pytest.mark.parametrize(
    ("supposition", "complaint"),
    [
        *(
            (text, "takes a name and a factor")
            for text in ["doze", "=2", "doze=-1", "doze=nan", "doze=0,5", "bandwidth=0"]
        ),
        ("dose=0.5", "no sample has a routine of that name"),
    ],
)
def test_what_if_says_what_is_wrong_with_its_argument(sleeping, supposition, complaint):
    (message,) = mpitap("report", sleeping.folder, "--what-if", supposition, status=2).messages
    assert complaint in message


def test_the_causes_are_the_same_under_mpirun(mpi, imbalanced):
    alone = mpitap("report", imbalanced.folder, "--json", "--what-if", "refine=0.5")
    assert mpi.run(alone.command).stdout == alone.stdout


def test_the_cost_of_tracing_is_measured(imbalanced):
    tracing = imbalanced.report()["tracing"]
    assert tracing["measured"] and tracing["assumed_ns_per_call"] > 0


def test_the_text_fits_a_terminal_and_opens_with_the_summary(imbalanced):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 72, 0, 0))
    command = [MPITAP, "report", imbalanced.folder]
    with subprocess.Popen(command, stdout=theirs, env={**os.environ, "NO_COLOR": "1"}), open(ours) as screen:
        os.close(theirs)
        lines = []
        with pytest.raises(OSError):  # which is how a terminal ends
            lines.extend(screen)
    assert imbalanced.report()["summary"].startswith(lines[2].strip()) and lines[2].strip()
    assert 60 < max(len(line.rstrip()) for line in lines) <= 72


@pytest.mark.parametrize(
    ("kind", "ranks", "routine"),
    [("blocked", [1], "doze"), ("io", [0], "save"), ("page_faults", [1], "touch")],
)
def test_a_rank_that_is_late_without_working_is_no_imbalance(mpi, kind, ranks, routine):
    report = trace_of(mpi, kind).report()
    assert cause_of(report, kind) == (ranks, routine)
    assert ("state.bin" in str(report["causes"])) == (kind == "io")


def test_a_rank_that_sleeps_between_polls_is_waiting(mpi):
    assert cause_of(trace_of(mpi, "polling").report(), "imbalance") == ([1], "refine")


def test_one_sleep_near_a_poll_does_not_make_all_polling_a_wait(mpich):
    """Open MPI's polls would yield a busy core, and so be most of the loop."""
    on_path = trace_of(mpich, "overlapping").report()["critical_path"]["computing_s_by_rank"]
    assert on_path[0] > 2 * on_path[1]


def test_a_few_counted_calls_do_not_hide_that_ranks_in_mpi_lack_cores(mpich):
    report = trace_of(mpich, "no_core_in_mpi", "--exclude", "MPI_Comm_rank").report()
    assert report["causes"][0]["kind"] == "no_core"


def test_ranks_on_one_core_lack_cores(mpi):
    cause = trace_of(mpi, "no_core").report()["causes"][0]
    assert (cause["kind"], cause["ranks"]) == ("no_core", [0, 1])


@pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2, reason="one core leaves a second thread nothing to gain"
)
@pytest.mark.parametrize("scene", ["thread_imbalance", "helped"])
def test_a_thread_that_works_alone_is_a_thread_imbalance(mpich, scene):
    ranks, routine = cause_of(trace_of(mpich, scene, ranks=1).report(), "thread_imbalance")
    assert ranks == [0] and routine.startswith("thread_imbalance")


def test_a_phase_has_its_own_cause_calls_and_routines(mpi):
    trace = trace_of(mpi, "phases")
    report = trace.report("--phase", "Adapt")
    assert cause_of(report, "imbalance") == ([1], "coarsen")
    assert [(row["name"], row["calls"]) for row in report["functions"]] == [("MPI_Allgather", 60)]
    totals = {row["code"]["symbol"]: row["total_s"] for row in report["routines"]}
    assert totals["coarsen"] > 5 * totals.get("smooth", 0)
    assert trace.report()["phases"][0]["count"] == 30
    (message,) = mpitap("report", trace.folder, "--phase", "solve", status=2).messages
    assert "which has 'adapt'" in message
