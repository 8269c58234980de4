"""Where a stuck or crashed rank was, outside MPI."""

import signal

import pytest

from support import Trace, line_of, mpitap, wait_until
from support.sampling import confined, routines_of

PROGRAM = "sampled.c"


def places(row):
    return [(frame["symbol"], frame["line"]) for frame in row["stack"]]


def killed_in_newton(job, rank):
    def has_stayed():
        """Time that a busy machine took may be guessed to lie elsewhere, so the stay may begin anew."""
        long_enough = routines_of(trace.report()).get("newton", {}).get("total_s", 0) > 0.5
        return long_enough and "within newton" in mpitap("report", trace.folder).stdout

    job.wait_for_output("ready")
    trace = Trace(job.folder / "mpitap-trace")
    wait_until(has_stayed)
    job.kill()
    return trace, trace.report()["unfinished"][rank]


@pytest.mark.parametrize("how", ["free", "no-perf"])
def test_a_stuck_rank_has_its_stack_after_sigkill(mpi, how):
    with mpi.start(confined(mpi, how, PROGRAM), "endless", traced=True) as job:
        trace, stuck = killed_in_newton(job, rank=1)
    assert places(stuck)[-3:-1] == [
        ("newton", line_of(PROGRAM, "newton")),
        ("endless", line_of(PROGRAM, "endless")),
    ]
    assert (stuck["state"], stuck["signal"]) == ("outside_mpi", None)
    assert places(trace.report()["unfinished"][0])[0] == ("endless", line_of(PROGRAM, "waiting"))
    text = mpitap("report", trace.folder).stdout
    assert "running, for the last" in text and "within newton" in text


def test_a_rank_that_is_stuck_after_its_samples_were_thinned_has_its_stack(mpich):
    little_room = ["--max-total", "32K", "--sample", 1000]
    with mpich.start(confined(mpich, "free", PROGRAM), "endless", traced=True, options=little_room) as job:
        job.wait_for_output("ready")
        samples = job.folder / "mpitap-trace/journal/1.samples"
        wait_until(lambda: b"thinned" in samples.read_bytes())
        _, stuck = killed_in_newton(job, rank=1)
    assert ("newton", line_of(PROGRAM, "newton")) in places(stuck)


@pytest.mark.parametrize(
    ("words", "number", "routine"),
    [
        (["segv"], signal.SIGSEGV, "update"),
        (["segv", "without MPI's handler"], signal.SIGSEGV, "update"),
        (["segv_in_thread"], signal.SIGSEGV, "update"),
        (["segv_beside_calls"], signal.SIGSEGV, "update"),
        (["mended"], signal.SIGSEGV, "update"),
        (["chained"], signal.SIGSEGV, "update"),
        (["divide"], signal.SIGFPE, "divide"),
        (["give_up"], signal.SIGABRT, "give_up"),
    ],
    ids=["segv", "unhandled", "thread", "beside calls", "after mended faults", "chained", "divide", "abort"],
)
def test_a_crash_has_its_signal_and_line_and_the_status_that_it_would_have(mpi, words, number, routine):
    program = confined(mpi, "free", PROGRAM)
    trace = mpi.trace(program, *words, ranks=1, status=None)
    assert trace.job.status == mpi.run(program, *words, ranks=1, status=None).status != 0
    (row,) = trace.report()["unfinished"]
    assert row["signal"] == number
    assert next(place for place in places(row) if place[1]) == (routine, line_of(PROGRAM, routine))
    text = mpitap("report", trace.folder).stdout
    assert f"crashed with signal {int(number)} ({number.name}" in text
    assert f"{routine} (sampled.c:{line_of(PROGRAM, routine)})" in text
    assert "out of stack" not in text


def test_a_stack_overflow_is_told_from_a_bad_address(mpi):
    program = ["sh", "-c", 'ulimit -s 8192 && exec "$@"', "sh", *confined(mpi, "free", PROGRAM)]
    trace = mpi.trace(program, "overflow", ranks=1, status=None)
    assert trace.job.status == mpi.run(program, "overflow", ranks=1, status=None).status != 0
    report = trace.report()
    assert "Rank 0 ran out of stack: raise 'ulimit -s'" in report["summary"]
    assert "overflow" in dict(places(report["unfinished"][0]))


def test_work_before_an_exit_without_finalize_is_in_the_report(mpich):
    report = mpich.trace(confined(mpich, "free", PROGRAM), "unfinalized", ranks=1, status=None).report()
    assert routines_of(report)["unfinalized"]["total_s"] == pytest.approx(0.3, abs=0.08)


def test_a_fault_that_the_program_handles_is_no_crash(mpi):
    with mpi.start(confined(mpi, "free", PROGRAM), "recovered", ranks=1, traced=True) as job:
        _, row = killed_in_newton(job, rank=0)
        assert job.stdout.startswith("signal 11 at 0x8, with a context\n")
    assert row["signal"] is None and ("newton", line_of(PROGRAM, "newton")) in places(row)


def test_a_fault_whose_thread_jumps_out_and_ends_hides_no_deadlock(mpi):
    with mpi.start(confined(mpi, "free", PROGRAM), "probed_deadlock", traced=True) as job:
        job.wait_for_output("ready", count=2)
        trace = Trace(job.folder / "mpitap-trace")
        wait_until(lambda: trace.report()["deadlocks"] == [[0, 1]])
    assert [row["signal"] for row in trace.report()["unfinished"]] == [None, None]


@pytest.mark.parametrize(("works", "deadlocks"), [(False, [[0, 1]]), (True, [])], ids=["watchdog", "worker"])
def test_an_abort_ends_a_deadlock_unless_its_thread_was_working(mpi, works, deadlocks):
    with mpi.start(confined(mpi, "free", PROGRAM), "watched_deadlock", traced=True) as job:
        job.wait_for_output("ready", count=2)
        trace = Trace(job.folder / "mpitap-trace")
        wait_until(lambda: trace.report()["deadlocks"])
        if works:
            (job.folder / "work first").touch()
        (job.folder / "too late").touch()
        job.wait(status=None)
    report = trace.report()
    assert (report["deadlocks"], report["unfinished"][0]["signal"]) == (deadlocks, signal.SIGABRT)
