"""What `mpitap report` says of a job that is stuck or dead."""

import shutil

import pytest

from support import ROOT, Trace, line_of, mpitap, wait_until

PROGRAM = "standstill.c"
# For each rank: the state, the function, the mark of its line, and whom it waits for.
DEADLOCKS = {
    "ring": [
        ("in_call", "MPI_Recv", "ring_receive", [1]),
        ("in_call", "MPI_Ssend", "ring_send", [2]),
        ("in_call", "MPI_Waitall", "ring_waitall", [0]),
    ],
    "polling": [("polling", "MPI_Test", "polling", [1]), ("in_call", "MPI_Probe", "probe", [0])],
    "window": [("in_call", "MPI_Win_fence", "fence", [1]), ("in_call", "MPI_Win_wait", "window_wait", [0])],
    "finalize": [
        ("in_call", "MPI_Barrier", "lonely_barrier", [1]),
        ("in_call", "MPI_Finalize", "finalize", [0]),
    ],
    "resumed": [("in_call", "MPI_Wait", "paused_send", [1]), ("in_call", "MPI_Wait", "paused_barrier", [0])],
    "epochs": [
        ("in_call", "MPI_Win_fence", "late_fence", [1]),
        ("in_call", "MPI_Win_wait", "late_wait", [0]),
    ],
    "outlived": [("in_call", "MPI_Recv", "old_receive", [1]), ("in_call", "MPI_Barrier", "old_barrier", [0])],
    "crowded": [
        ("in_call", "MPI_Recv", "first_receive", [1]),
        ("in_call", "MPI_Barrier", "first_barrier", [0]),
    ],
    "mismatch": [("in_call", "MPI_Recv", "wrong_tag", [1]), ("in_call", "MPI_Wait", "barrier_request", [0])],
}
# mpitap's options, and the program's arguments after the scene.
UNRECORDED = {
    "size-0": (["--max-size", "0"], [10, -1, 2]),
    "size-1k": (["--max-size", "1K"], [200, -1, 2]),
    "paused": ([], [10, 5, 2]),
    "many-tags": (["--max-size", "0"], [400, -1, 400]),
    "dropped-tags": (["--max-size", "8K"], [3000, -1, 3000]),
    "dropped-and-paused": (["--max-size", "4K"], [3000, 2500, 2]),
}


def standing(report):
    return [(u["state"], u["function"], u["site"]["line"], u["waits_for"]) for u in report["unfinished"]]


def expected_in(scene):
    return [(state, name, line_of(PROGRAM, mark), whom) for state, name, mark, whom in DEADLOCKS[scene]]


def when_in(job, functions):
    """The running job's trace, once its ranks have reached these functions."""
    job.wait_for_output("ready", count=len(functions))
    trace = Trace(job.folder / "mpitap-trace")
    wait_until(lambda: [u["function"] for u in trace.report()["unfinished"]] == functions)
    return trace


def test_a_rank_in_a_collective_of_its_own_waits_for_nobody(mpi):
    with mpi.start(PROGRAM, "alone", traced=True, options=["--sample", "off"]) as job:
        job.wait_for_output("reducing", count=2)
        report = Trace(job.folder / "mpitap-trace").report()
    assert [(u["function"], u["waits_for"]) for u in report["unfinished"]] == [("MPI_Allreduce", [])] * 2
    assert report["deadlocks"] == []


@pytest.mark.parametrize("scene", DEADLOCKS)
def test_a_deadlock_is_named_while_the_job_hangs_and_after_it_is_killed(mpi, scene):
    expected = expected_in(scene)
    ranks = list(range(len(expected)))
    with mpi.start(PROGRAM, scene, ranks=len(ranks), traced=True) as job:
        trace = when_in(job, [name for _, name, _, _ in expected])
        running = trace.report()
    for report in running, trace.report():
        assert not report["complete"]
        assert standing(report) == expected
        assert report["deadlocks"] == [ranks]

    text = mpitap("report", trace.folder).stdout
    assert "deadlock: rank 0 waits for rank 1, which waits for rank" in text
    assert f"rank 0: {'polling' if scene == 'polling' else 'in'} {expected[0][1]} at {PROGRAM}:" in text


@pytest.mark.parametrize(
    ("scene", "how"),
    [(scene, "size-0") for scene in DEADLOCKS]
    + [("ring", "size-1k"), ("ring", "many-tags"), ("window", "paused"), ("mismatch", "paused")]
    + [
        ("ring", "dropped-tags"),
        ("ring", "dropped-and-paused"),
        ("window", "size-1k"),
        ("mismatch", "size-1k"),
        ("ring", "paused"),
        ("polling", "paused"),
        ("finalize", "paused"),
        ("epochs", "paused"),
        ("epochs", "size-1k"),
        ("resumed", "dropped-and-paused"),
    ],
)
def test_a_deadlock_is_named_though_its_calls_were_not_recorded(mpi, scene, how):
    expected = expected_in(scene)
    options, arguments = UNRECORDED[how]
    with mpi.start(PROGRAM, scene, *arguments, ranks=len(expected), traced=True, options=options) as job:
        trace = when_in(job, [name for _, name, _, _ in expected])
        wait_until(lambda: standing(trace.report()) == expected)
    report = trace.report()
    assert standing(report) == expected
    assert report["deadlocks"] == [list(range(len(expected)))]


@pytest.mark.parametrize("version", [2, 3])
def test_the_live_state_of_each_format_version_stays_readable(tmp_path, version):
    """The fixtures are of the scene "mismatch", after 3,000 rounds of which all but five were paused."""
    report = Trace(shutil.copytree(ROOT / f"tests/fixtures/version-{version}-stuck", tmp_path / "t")).report()
    assert [(u["function"], u["waits_for"]) for u in report["unfinished"]] == [
        ("MPI_Recv", [1]),
        ("MPI_Wait", [0]),
    ]
    assert report["deadlocks"] == [[0, 1]]
    assert {f["name"]: f["calls"] for f in report["functions"]}["MPI_Waitall"] == 2 * 3000


def test_a_deadlock_is_named_though_the_journal_could_not_be_written(openmpi):
    expected = expected_in("mismatch")
    with openmpi.start(PROGRAM, "mismatch", 30_000, -1, 2, traced=True, env={"FILE_LIMIT": 1}) as job:
        trace = when_in(job, [name for _, name, _, _ in expected])
        assert "cannot write" in job.stderr
    assert standing(trace.report()) == expected
    assert trace.report()["deadlocks"] == [[0, 1]]


@pytest.mark.parametrize("how", UNRECORDED)
def test_a_message_under_way_is_no_deadlock_though_it_was_not_recorded(mpich, how):
    options, arguments = UNRECORDED[how]
    with mpich.start(PROGRAM, "slow", *arguments, traced=True, options=options) as job:
        trace = when_in(job, ["MPI_Recv", "MPI_Recv"])
    report = trace.report()
    assert report["deadlocks"] == []
    assert report["unfinished"][1]["waits_for"] == [0]
    if how.endswith("-tags"):
        assert "rank 1 to send a message with tag 1, unless that" in mpitap("report", trace.folder).stdout
    else:
        assert report["unfinished"][0]["waits_for"] == []


def test_a_collective_that_the_counts_had_no_room_for_is_no_deadlock(openmpi):
    linear = {"OMPI_MCA_coll": "basic,self,libnbc"}  # only the root waits in a gather
    with openmpi.start(
        PROGRAM, "forgotten", ranks=3, traced=True, options=["--max-size", 0], env=linear
    ) as job:
        trace = when_in(job, ["MPI_Gather", "MPI_Recv", None])
    report = trace.report()
    assert report["deadlocks"] == []
    assert 2 in report["unfinished"][0]["waits_for"]


def test_a_killed_job_lasts_until_its_last_counted_call(mpich):
    with mpich.start(PROGRAM, "polling", traced=True, options=["--max-size", 0]) as job:
        trace = when_in(job, ["MPI_Test", "MPI_Probe"])
        wait_until(lambda: trace.report()["elapsed_s"] > 0.3)
    report = trace.report()
    (polls,) = [function for function in report["functions"] if function["name"] == "MPI_Test"]
    assert polls["time_s"] <= report["elapsed_s"]


def test_a_rank_that_is_stuck_in_an_excluded_call_is_shown_in_it(mpich):
    with mpich.start(
        PROGRAM, "local", ranks=1, traced=True, options=["--exclude", "MPI_Reduce_local"]
    ) as job:
        trace = when_in(job, ["MPI_Reduce_local"])
    assert standing(trace.report()) == [("in_call", "MPI_Reduce_local", line_of(PROGRAM, "local"), [])]


def test_a_rank_that_died_outside_mpi_is_told_apart_and_is_no_deadlock(mpi):
    with mpi.start(PROGRAM, "outside", traced=True) as job:
        trace = when_in(job, ["MPI_Recv", None])
        (job.folder / "die").touch()
        assert job.wait(status=None).status != 0
    report = trace.report()
    assert standing(report) == [
        ("in_call", "MPI_Recv", line_of(PROGRAM, "for_the_dead"), [1]),
        ("outside_mpi", None, None, []),
    ]
    assert report["unfinished"][1]["after"]["site"]["line"] == line_of(PROGRAM, "before_dying")
    assert report["deadlocks"] == []
    assert "rank 1: outside MPI" in mpitap("report", trace.folder).stdout
    assert "did not finish" in mpitap("diff", trace.folder, trace.folder, "--threshold", 5, status=1).stderr
