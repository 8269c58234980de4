"""A job that fails on a network file system is read from a login node, which lacks its spool."""

import os
import re
import shutil
import signal

import psutil
import pytest

from support import MPITAP, Trace, mpitap, run, wait_until

SPOOLED = ["--spool", "spool", "--format", "none"]


def from_login_node(folder):
    (folder / "spool").rename(folder / "out-of-reach")
    return Trace(folder / "mpitap-trace")


def failed(mpi, how, *options):
    job = mpi.run("failing_late.c", how, traced=True, options=[*SPOOLED, *options], status=None)
    assert job.status != 0
    return job


def age(spools):
    """Makes them older than the week for which they are kept."""
    for spool in spools:
        os.utime(spool, (0, 0))


def reductions(trace, rank):
    return sum(f["calls"] for f in trace.report("--ranks", rank)["functions"] if f["name"] == "MPI_Allreduce")


def assert_no_false_word(trace):
    """A rank that was killed without warning is only said to be last seen."""
    said = mpitap("report", trace.folder).stdout + trace.check(status=1).stdout
    assert not re.search("never made|no receive completed|deadlock", said)
    for thread in trace.report()["unfinished"]:
        if thread["last_seen"]:
            assert re.search(rf"ranks? (0-1|{thread['rank']}): last seen", said)
        else:
            assert reductions(trace, thread["rank"]) == 150


@pytest.mark.parametrize(
    ("how", "function"),
    [("bad-rank", "MPI_Send"), ("abort", "MPI_Abort"), ("fault", None), ("term", None), ("handled", None)],
)
def test_a_failing_rank_sends_its_last_calls(mpi, how, function):
    trace = from_login_node(failed(mpi, how).folder)
    waiting, failing = trace.report()["unfinished"]
    assert (failing["function"], failing["last_seen"]) == (function, False)
    assert failing["signal"] == (11 if how == "fault" else None)
    assert waiting["last_seen"] or (waiting["function"], waiting["waits_for"]) == ("MPI_Recv", [1])
    assert_no_false_word(trace)


def test_ranks_that_get_sigterm_send_theirs_and_leave_no_spool(mpi):
    with mpi.start("doomed.c", 20, "hang", traced=True, options=[*SPOOLED, "--sample", "off"]) as job:
        job.wait_for_output("done", count=2)
        ranks = [p for p in job.descendants() if p.name() == "doomed"]
        for process in job.popen.pid, *(p.pid for p in job.descendants() if p not in ranks):
            os.kill(process, signal.SIGSTOP)  # so that the launcher does not kill one when the other has died
        for rank in ranks:
            rank.terminate()
        wait_until(lambda: all(rank.status() == psutil.STATUS_ZOMBIE for rank in ranks))
    assert not list((job.folder / "spool").iterdir())
    trace = Trace(job.folder / "mpitap-trace")
    assert [thread["last_seen"] for thread in trace.report()["unfinished"]] == [False, False]
    assert "40 messages with both ends" in trace.check(status=1).stdout


def test_a_killed_rank_is_last_seen_until_the_next_job_sends_its_spool_on(mpich):
    folder = failed(mpich, "kill").folder
    trace = from_login_node(folder)
    assert [thread["last_seen"] for thread in trace.report()["unfinished"]] == [True, True]
    assert_no_false_word(trace)

    (folder / "out-of-reach").rename(folder / "spool")
    with mpich.start("doomed.c", 1, "hang", traced=True, options=SPOOLED, cwd=folder) as living:
        living.wait_for_output("done", count=2)
        wait_until(lambda: len(list((folder / "spool").iterdir())) == 2)
        mpich.run("rounds.c", 3, traced=True, options=SPOOLED, cwd=folder)
        assert len(list(folder.glob("spool/*/*.tail"))) == 2, "the living job's stay"
    assert [thread["last_seen"] for thread in trace.report()["unfinished"]] == [False, False]
    assert [reductions(trace, rank) for rank in (0, 1)] == [150, 150]


def test_a_dead_spool_is_not_sent_into_a_later_trace(mpich):
    folder = failed(mpich, "kill", "--job", "same").folder
    shutil.rmtree(folder / "mpitap-trace")
    mpich.run("rounds.c", 3, traced=True, options=["--job", "same"], cwd=folder)
    before = sorted((folder / "mpitap-trace/journal").iterdir())
    age(folder.glob("spool/*"))
    with mpich.start("doomed.c", 1, "hang", traced=True, options=SPOOLED, cwd=folder) as job:
        job.wait_for_output("done", count=2)
        wait_until(lambda: len(list((folder / "spool").iterdir())) == 2)
    assert sorted((folder / "mpitap-trace/journal").iterdir()) == before


def test_the_spool_of_a_trace_that_was_renamed_outlasts_the_next_jobs(mpich):
    folder = failed(mpich, "kill").folder
    trace = Trace((folder / "mpitap-trace").rename(folder / "failed"))
    for output in "elsewhere", "mpitap-trace":
        mpich.run("rounds.c", 3, traced=True, options=[*SPOOLED, "-o", output], cwd=folder)
    assert [thread["last_seen"] for thread in trace.report()["unfinished"]] == [False, False]
    assert [reductions(trace, rank) for rank in (0, 1)] == [150, 150]


@pytest.mark.parametrize(("how", "options"), [("deadlock", ["--sample", "off"]), ("polling", [])])
def test_a_deadlock_is_found_once_the_copies_have_stood_still(openmpi, how, options):
    with openmpi.start("failing_late.c", how, traced=True, options=[*SPOOLED, *options]) as job:
        wait_until((job.folder / "waiting").exists)
        trace = from_login_node(job.folder)
        wait_until(lambda: trace.report()["deadlocks"] == [[0, 1]], pause=0.3)
        assert "rank 0: last seen in MPI_Recv" in mpitap("report", trace.folder).stdout


def test_a_reader_who_may_not_enter_the_spool_gets_what_the_folder_holds(mpich):
    """In a user namespace without a mapping, not even root passes over a file's mode."""
    folder = failed(mpich, "kill").folder
    for spool in (folder / "spool").iterdir():
        spool.chmod(0)
    said = run(["unshare", "--user", MPITAP, "check", folder / "mpitap-trace"], status=1).stdout
    assert "the last second of calls may be only in the spool" in said
    for spool in (folder / "spool").iterdir():
        spool.chmod(0o700)
