"""The report finds each example's flaw, as examples/README.md says."""

from support import ROOT, Trace, cause_of, line_of, mpitap, wait_until

EXAMPLES = ROOT / "examples"


def waiting(report, kind, source):
    """The waits of that kind at the line that the example marks."""
    place = (source.name, line_of(source, "wait"))
    waits = [wait for wait in report["waits"] if wait["kind"] == kind]
    return [w for w in waits if ((w["site"]["file"] or "").rpartition("/")[2], w["site"]["line"]) == place]


def test_imbalance(mpi):
    source = EXAMPLES / "imbalance.c"
    trace = mpi.trace(source)
    assert trace.job.stdout == "relaxed 80200 cells in each step\n"
    report = trace.report()
    worst = max(waiting(report, "collective", source), key=lambda wait: wait["time_s"])
    assert (worst["rank"], worst["cause"]["rank"]) == (0, 1)
    assert cause_of(report, "imbalance") == ([1], "relax")


def test_late_sender(mpi):
    source = EXAMPLES / "late_sender.f90"
    waits = waiting(mpi.trace(source, ranks=3).report(), "late_sender", source)
    assert {wait["rank"] for wait in waits} == {1, 2}
    causes = {(wait["cause"]["rank"], wait["cause"]["site"]["line"]) for wait in waits}
    assert causes == {(0, line_of(source, "cause"))}


def test_deadlock(openmpi):
    with openmpi.start(EXAMPLES / "deadlock.py", ranks=3, traced=True) as job:
        trace = Trace(job.folder / "mpitap-trace")

        def stuck():
            assert job.popen.poll() is None, job.stderr
            started = mpitap("check", trace.folder, status=None).status == 1
            return started and [row["function"] for row in trace.report()["unfinished"]] == ["MPI_Recv"] * 3

        wait_until(stuck)
    assert {row["rank"]: row["waits_for"] for row in trace.report()["unfinished"]} == {0: [2], 1: [0], 2: [1]}
    text = mpitap("report", trace.folder).stdout
    assert "deadlock" in text.lower() and f"deadlock.py:{line_of(EXAMPLES / 'deadlock.py', 'wait')}" in text
