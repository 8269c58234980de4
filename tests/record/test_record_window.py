"""`run --from` and `--until`."""

import re
import sqlite3

import pytest

from support import mpitap

PROGRAM = "explored.c"
STEPS = 200


def trace_window(mpi, *window):
    """A step is 10 ms of work in `serial`, a message each way and a reduction."""
    return mpi.trace(PROGRAM, STEPS, 0, 10 * STEPS, 0, 0, 0, options=window)


def reductions(trace, rank):
    query = "SELECT enter_ns / 1e9 FROM calls WHERE function = 'MPI_Allreduce' AND rank = ? ORDER BY enter_ns"
    return [time for (time,) in sqlite3.connect(trace.convert("sqlite")).execute(query, [rank])]


def test_only_the_window_has_events_and_the_totals_have_all(mpi):
    trace = trace_window(mpi, "--from", "500 MS", "--until", "1.2")
    for rank in 0, 1:
        times = reductions(trace, rank)
        assert (times[0], times[-1]) == pytest.approx((0.55, 1.2), abs=0.2)
    report = trace.report()
    assert {f["name"]: f["calls"] for f in report["functions"]}["MPI_Allreduce"] == 2 * STEPS
    assert "outside the window of --from 500MS --until 1.2" in str(report["problems"])
    # Each step's messages have its own tag and sizes, so a wrong match would show.
    assert trace.audit(partial=True)["messages"] >= 2 * len(times) - 6
    assert "differ in size" not in str(report["problems"])


def test_either_edge_works_alone_and_a_window_around_the_run_changes_nothing(openmpi):
    def short(*window):
        return openmpi.trace(PROGRAM, 50, 0, 500, 0, 0, 0, options=["--format", "none", *window])

    assert 0 < len(reductions(short("--from", "250ms"), 0)) < 50
    assert 0 < len(reductions(short("--until", "250ms"), 0)) < 50
    assert reductions(short("--from", "1h"), 0) == []
    whole = short("--from", "0", "--until", "1h")
    assert len(reductions(whole, 0)) == 50
    assert "paused" not in whole.check().stdout


def test_the_report_finds_the_cause_inside_the_window_and_estimates_it_outside(openmpi):
    # Rank 1 naps for 1.5 s in step 2, which begins after 200 ms of work.
    options = ["--format", "none", "--from", "50ms", "--until", "1h"]
    trace = openmpi.trace(PROGRAM, 4, 0, 400, 1, 0, 1500, options=options)
    inside = trace.report("--from", f"{reductions(trace, 1)[0]}s")
    assert ("blocked", [1]) in [(cause["kind"], cause["ranks"]) for cause in inside["causes"]]
    counted = openmpi.trace(PROGRAM, 4, 0, 400, 1, 0, 1500, options=["--format", "none", "--from", "1h"])
    causes = counted.report("--from", "1ms")["causes"]
    assert ("blocked", [1], True) in [(cause["kind"], cause["ranks"], cause["estimated"]) for cause in causes]


def test_messages_of_threads_match_across_the_edges_and_the_programs_own_pauses(mpi):
    options = ["--format", "none", "--from", "5ms", "--until", "60ms"]
    trace = mpi.trace("pausing_threads.c", ranks=1, options=options)
    report = trace.report()
    calls = {f["name"]: f["calls"] for f in report["functions"]}
    assert calls["MPI_Isend"] == calls["MPI_Recv"] == int(trace.job.stdout)
    assert all("paused" in p["text"] or "whose other end" in p["text"] for p in report["problems"])
    query = "SELECT count(*) FROM messages"
    assert sqlite3.connect(trace.convert("sqlite")).execute(query).fetchone()[0] > 0


def test_where_a_window_opens_in_a_long_step_the_report_names_a_time_that_works(openmpi):
    options = ["--format", "none", "--from", "150ms", "--sample", "off"]
    trace = openmpi.trace(PROGRAM, 3, 0, 1500, 0, 0, 0, options=options)
    in_gap = f"{trace.report()['diagnosed']['counted_s'] / 2:.3f}s"
    text = " ".join(mpitap("report", trace.folder, "--from", in_gap).stdout.split())
    later = re.search(r"try --from (\d+ms)", text)
    assert "Causes are not looked for" not in mpitap("report", trace.folder, "--from", later[1]).stdout
