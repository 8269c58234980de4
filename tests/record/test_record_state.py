"""The recorder leaves the process as it found it, and bears calls from signal handlers."""

import pytest

from support import line_of
from support.mpi import EMULATED

CHATS = 30_000
COUNTERS = "PAPI_TOT_CYC,perf::TASK-CLOCK"  # the first starts PAPI, whether or not it works


@pytest.mark.parametrize("scene", ["flags", "traps", "stack"])
@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--stack", 16, "--counters", COUNTERS, "--max-size", "300K", "--spool", "spool", "--format", "otf2"],
    ],
    ids=["usual", "all-options"],
)
def test_floating_point_state_errno_masks_and_small_stacks(mpi, scene, options):
    program = mpi.compile("process_state.c", flags=["-lm"])
    trace = mpi.trace(program, scene, ranks=1, options=options)
    assert trace.job.stdout == mpi.run(program, scene, ranks=1).stdout
    assert {f["name"]: f["calls"] for f in trace.report()["functions"]}["MPI_Isend"] == 900
    assert trace.anchor.exists()


@pytest.mark.parametrize("scene", ["new-site", "known-site", "no-defer"])
def test_calls_from_a_signal_handler_do_no_damage(mpi, scene):
    period_us = 5000 if EMULATED else 100  # a handler that outlasts it would nest without end
    trace = mpi.trace("signal_calls.c", scene, period_us, ranks=1, options=["--format", "none"])
    said = trace.check().stdout
    assert f"{CHATS} messages with both ends" in said
    assert "calls from signal handlers" in said
    calls = {function["name"]: function["calls"] for function in trace.report()["functions"]}
    assert (calls["MPI_Comm_rank"], calls["MPI_Iprobe"]) == (20 * CHATS, 5 * CHATS)


@pytest.mark.skipif(EMULATED, reason="the handler would outlast its period")
@pytest.mark.parametrize("limit", ["1G", "20K"])
def test_a_handler_that_interrupts_malloc_changes_no_block(mpi, limit):
    options = ["--format", "none", "--max-size", limit]
    trace = mpi.trace("signal_calls.c", "allocate", 200, ranks=1, options=options)
    assert "calls from signal handlers" in trace.check(status=None).stdout


def test_a_handler_allocates_nothing_during_a_pause(mpi):
    trace = mpi.trace("handler_allocations.c", ranks=1, options=["--format", "none"])
    assert trace.job.stdout == "0\n"
    assert "3 calls made while paused" in trace.check().stdout, "the handler's is one of them"


def test_an_abort_from_a_signal_handler_is_the_end_of_the_trace(mpi):
    trace = mpi.trace("signal_calls.c", "abort", ranks=1, status=7)
    assert "10 messages with both ends" in trace.check(status=1).stdout
    (rank,) = trace.report()["unfinished"]
    assert (rank["function"], rank["site"]["line"]) == ("MPI_Abort", line_of("signal_calls.c", "abort"))


@pytest.mark.parametrize("things", ["phases", "communicators", "requests"])
def test_memory_does_not_grow_with_the_length_of_the_run(mpich, things):
    # The sampler's fixed buffers would still be filling in so short a run.
    trace = mpich.trace("churn.c", things, 150_000, ranks=1, options=["--format", "none", "--sample", "off"])
    assert int(trace.job.stdout) < 1000
    if things == "phases":
        assert "more than 10000 names of phases" in trace.check().stdout
        names = [phase["name"] for phase in trace.report()["phases"]]
        assert sorted(names) == sorted(["(other phases)", *(f"step {n}" for n in range(10_000))])
