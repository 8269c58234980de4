"""A job of any length in bounded space: past --max-size, the journal keeps its newest events too."""

import sqlite3

import pytest

from support import Trace, line_of, mpitap, wait_until

PROGRAM = "long_run.c"
STEPS = 20_000
LIMIT = 100 * 1024
OPTIONS = ["--max-size", LIMIT]


def size_of(trace, *patterns):
    return sum(
        file.stat().st_size for pattern in patterns for file in trace.folder.glob(f"journal/{pattern}")
    )


def calls_of(report, function):
    return sum(row["calls"] for row in report["functions"] if row["name"] == function)


def sizes_sent_by(trace, rank):
    query = "SELECT bytes FROM messages WHERE sender = ? AND tag = 3 AND receive_ns ORDER BY send_ns"
    return [size for (size,) in sqlite3.connect(trace.convert("sqlite")).execute(query, [rank])]


def assert_has_first_and_last_steps(trace):
    sizes = sizes_sent_by(trace, 0)
    assert sizes[:1000] == list(range(1000))
    assert sizes[-300:] == list(range(700, 1000))
    assert len(sizes) < STEPS * 0.8
    assert "differ in size" not in trace.check(status=1).stdout


@pytest.mark.parametrize("spool", [[], ["--spool", "spool"]], ids=["direct", "spooled"])
def test_a_long_job_keeps_its_start_its_end_and_exact_counts(mpi, spool):
    trace = mpi.trace(PROGRAM, STEPS, "finalize", options=[*OPTIONS, *spool, "--format", "otf2"])
    assert sum("--max-size" in message for message in trace.job.messages) == 1
    assert LIMIT * 0.8 < size_of(trace, "1.0.*") < LIMIT * 1.01
    assert not list(trace.job.folder.glob("spool/*"))
    assert_has_first_and_last_steps(trace)
    trace.audit(partial=True)

    report = trace.report()
    assert not report["complete"]
    assert [calls_of(report, name) for name in ("MPI_Waitall", "MPI_Irecv", "MPI_Barrier")] == [
        2 * STEPS,
        2 * (STEPS + 2),
        2 * STEPS // 10,
    ]
    (sends,) = [row for row in report["functions"] if row["name"] == "MPI_Isend"]
    assert sends["bytes"] == 2 * sum(step % 1000 for step in range(STEPS))
    assert [(phase["name"], phase["count"]) for phase in report["phases"]] == [("second half", 1)]
    query = "SELECT tag, count(*) FROM messages WHERE tag < 3 AND receive_ns GROUP BY tag"
    assert dict(sqlite3.connect(trace.convert("sqlite")).execute(query)) == {1: 2, 2: 2}


def stuck(job):
    def lines():
        return [row["site"] and row["site"]["line"] for row in trace.report()["unfinished"]]

    job.wait_for_output("ready", count=2)
    trace = Trace(job.folder / "mpitap-trace")
    wait_until(lambda: lines() == [line_of(PROGRAM, "stuck")] * 2)
    return trace


@pytest.mark.parametrize("spool", [[], ["--spool", "spool"]], ids=["direct", "spooled"])
def test_a_late_hang_comes_with_the_steps_before_it(mpi, spool):
    with mpi.start(PROGRAM, STEPS, "hang", traced=True, options=[*OPTIONS, *spool]) as job:
        trace = stuck(job)
    report = trace.report()
    assert [row["waits_for"] for row in report["unfinished"]] == [[1], [0]]
    assert report["deadlocks"] == [[0, 1]]
    assert "to send a message with tag 2" in mpitap("report", trace.folder).stdout
    assert calls_of(report, "MPI_Waitall") == 2 * STEPS
    assert_has_first_and_last_steps(trace)


def test_without_the_spool_the_folder_has_a_quiet_jobs_newest_steps(openmpi):
    with openmpi.start(PROGRAM, STEPS, "hang", traced=True, options=[*OPTIONS, "--spool", "spool"]) as job:
        trace = stuck(job)
        (job.folder / "spool").rename(job.folder / "gone")
        wait_until(lambda: trace.report()["deadlocks"] == [[0, 1]])
    assert_has_first_and_last_steps(trace)


def test_with_too_many_tags_the_newest_messages_are_unmatched_and_the_hang_is_still_named(openmpi):
    with openmpi.start(PROGRAM, STEPS, "tags", traced=True, options=OPTIONS) as job:
        trace = stuck(job)
    assert trace.report()["deadlocks"] == [[0, 1]]
    verdict = trace.check(status=1).stdout
    assert "cannot be matched" in verdict and "differ in size" not in verdict
    assert size_of(trace, "1.0.events", "1.0.newest*") < 1.5 * LIMIT


@pytest.mark.parametrize("scene", ["shared", "cancel", "early"])
def test_threads_that_drop_events_at_different_times_cause_no_wrong_match(openmpi, scene):
    trace = openmpi.trace("dropping_threads.c", scene, options=["--max-size", "40K", "--format", "none"])
    verdict = trace.check(status=1).stdout
    assert not any(words in verdict for words in ("differ in size", "before the send", "a different one"))
    assert ("cannot be matched" in verdict) == (scene == "cancel")
    assert trace.report()["errors"] == []


def test_definitions_stay_bounded_too(openmpi):
    trace = openmpi.trace(PROGRAM, STEPS, "communicators", options=["--max-size", "20K"])
    assert "too many communicators" in trace.check(status=1).stdout
    assert size_of(trace, "1.defs") < 100_000
    assert calls_of(trace.report(), "MPI_Comm_dup") == 2 * STEPS


def test_causes_are_estimated_for_the_whole_run_and_exact_among_the_newest_events(openmpi):
    trace = openmpi.trace(PROGRAM, STEPS, "finalize", options=[*OPTIONS, "--format", "none"])
    assert "Causes are not looked for" not in mpitap("report", trace.folder).stdout
    assert "is an estimate" in mpitap("report", trace.folder, "--what-if", "latency=2").stdout
    query = "SELECT send_ns FROM messages WHERE sender = 0 ORDER BY send_ns DESC LIMIT 1 OFFSET 300"
    ((late,),) = sqlite3.connect(trace.convert("sqlite")).execute(query)
    newest = mpitap("report", trace.folder, "--from", f"{late // 1000}us", "--what-if", "latency=2").stdout
    assert "Causes are not looked for" not in newest and "is an estimate" not in newest


@pytest.mark.parametrize(("limit", "status"), [("1G", 0), ("3M", 1)])
def test_a_dense_loop_is_packed_at_the_end_and_reads_as_before(openmpi, limit, status):
    calls = 3_000_000
    trace = openmpi.trace("dense.c", calls, ranks=1, options=["--format", "none", "--max-size", limit])
    written = min(3 * calls, 0.75 * (3 << 20) if status else 1 << 30)
    assert size_of(trace, "0.0.events") < written * 0.55
    assert not list(trace.folder.glob("journal/.*"))
    assert "damaged" not in trace.check(status=status).stdout
    assert calls_of(trace.report(), "MPI_Comm_size") == calls
