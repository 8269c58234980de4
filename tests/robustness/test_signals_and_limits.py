"""The program's signals, stacks, address space and locked memory stay its own."""

import pytest

from support import LIBMPITAP, MPITAP, ROOT, Trace, run
from support.sampling import confined, routines_of

THREADS = 12


def with_timers(mpi, habit):
    return mpi.trace(
        confined(mpi, "no-perf", "own_signals.c", "-Wl,-z,now"), habit, ranks=1, options=["--sample", 1000]
    )


@pytest.mark.parametrize("habit", ["handlers", "blocked", "fibers", "preempted", "setuid"])
def test_the_timers_sample_a_program_that_never_meets_their_signal(mpi, habit):
    trace = with_timers(mpi, habit)
    assert (trace.job.stdout, len(trace.job.messages)) == ("fine\n", 1)
    computed = {"blocked": 0.6, "fibers": 0.6}.get(habit, 0.3)
    assert routines_of(trace.report())["compute"]["total_s"] > 0.6 * computed


@pytest.mark.parametrize("habit", ["alternate-stack", "no-alternate-stack", "moved-fiber", "flipping"])
def test_the_programs_own_handlers_run_as_without_mpitap(mpi, habit):
    assert with_timers(mpi, habit).job.stdout == "fine\n"


def sizes(mpi, limit, *tracer):
    """The KiB of address space and of pinned memory, in a user namespace, where the limits bind root too."""
    words = ["unshare", "--map-current-user", "prlimit", limit, *tracer, mpi.compile("own_limits.c"), THREADS]
    job = mpi.run(words, ranks=1)
    return job, *map(int, job.stdout.split())


@pytest.mark.parametrize(
    "options", [[], ["--spool", "spool", "--until", "1h"]], ids=["plain", "more-threads"]
)
def test_each_thread_costs_little_address_space_whatever_the_stack_limit(mpich, options):
    limit = f"--stack={256 << 20}"
    job, traced, _ = sizes(mpich, limit, MPITAP, "run", "--format", "none", *options, "--")
    assert len(job.messages) == 1
    assert traced - sizes(mpich, limit)[1] < (24 + 4 * THREADS) << 10


def test_the_samplers_rings_leave_the_job_its_locked_memory(mpich):
    limit = f"--memlock={4 << 20}"
    job, _, pinned = sizes(mpich, limit, MPITAP, "run", "--format", "none", "--")
    assert pinned == sizes(mpich, limit)[2]
    assert routines_of(Trace(job.folder / "mpitap-trace").report())["work"]["total_s"] > 0.02 * THREADS


def test_the_preloaded_library_works_before_its_constructors_have_run():
    """Other libraries' come first, and start threads. An initialiser would then undo what they did."""
    symbols = run(["nm", LIBMPITAP]).stdout
    assert "signalStacks" in symbols
    sources = (ROOT / "shim/preload").glob("*.cpp")
    assert not [source.name for source in sources if f"_GLOBAL__sub_I_{source.name}" in symbols]
