"""Whatever a program does on its way out, it ends as it would have, and soon."""

import fcntl
import signal
from contextlib import contextmanager

import psutil
import pytest

from support import LIBMPITAP, MPITAP, Process, Trace, run, wait_until

WAYS = ["reading-thread", "loader-locked", "malloc-locked", "broken-heap", "running-thread", "alarm"]
WAYS += ["small-stack", "other-thread", "thread-with-stack", "thread-in-handler", "term-pending"]


def leaving(mpi):
    return mpi.compile("leaving.c", flags=["-Wl,-z,now"])


@pytest.mark.parametrize("way", WAYS)
def test_a_rank_exits_as_it_would_have_and_leaves_its_trace(openmpi, way):
    """The other rank never ends, so the writer waits a second, in which things could go wrong."""
    trace = openmpi.trace(leaving(openmpi), way, status=2, options=["--spool", "spool"])
    assert trace.job.stdout == "leaving\n"
    assert "rank 0: exited without MPI_Finalize" in trace.check(status=1).stdout
    assert trace.audit(partial=True)["calls"]["MPI_Barrier"] == 2


@pytest.mark.parametrize("way", ["running-thread", "thread-in-fiber"])
def test_other_threads_are_held_without_harm_also_when_sampling_is_off(openmpi, way):
    assert (
        openmpi.trace(leaving(openmpi), way, status=2, options=["--sample", "off"]).job.stdout == "leaving\n"
    )


@pytest.mark.parametrize("attempt", range(3))
def test_an_exit_from_a_handler_that_may_have_interrupted_mpitap(mpich, attempt):
    options = ["--format", "none", *(["--spool", "spool"] if attempt else [])]
    job = run(
        [MPITAP, "run", *options, "--", leaving(mpich), "during-calls"], cwd=mpich.new_folder(), status=2
    )
    assert job.stdout == "leaving\n"
    Trace(job.folder / "mpitap-trace").check(status=1)


@pytest.mark.parametrize("way", ["last-thread", "last-thread-without-proc"])
def test_a_process_ends_with_the_programs_last_thread(mpich, way):
    private = ["unshare", "--map-root-user", "--mount"]
    words = ["env", f"LD_PRELOAD={LIBMPITAP}", leaving(mpich), way]
    job = run([*private, *words], cwd=mpich.new_folder(), env=mpich.env)
    assert job.stdout == "leaving\n"
    assert (job.folder / "mpitap-trace" / "traces.otf2").exists()


@contextmanager
def stuck_writer(mpich, *program):
    """A rank at its end, whose writer waits for a lease on a file that it is to replace."""
    folder = mpich.new_folder()
    (folder / "trace").mkdir()
    told = []
    handler = signal.signal(signal.SIGIO, lambda *_: told.append(True))
    with (folder / "trace" / "traces.def").open("w") as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        words = [MPITAP, "run", "-o", "trace", "--patience", 999, "--", *program]
        with Process(words, cwd=folder, env=mpich.env) as job:
            wait_until(lambda: told)
            yield job
    signal.signal(signal.SIGIO, handler)


@pytest.mark.parametrize("way", ["finalize", "plain", "term-blocked", "term-handled"])
def test_sigterm_during_the_output_ends_the_rank_and_its_writer(mpich, way):
    """A rank that has called exit would be gone without mpitap, so it keeps its status."""
    program = [mpich.compile("rounds.c"), 3] if way == "finalize" else [leaving(mpich), way]
    with stuck_writer(mpich, *program) as job:
        helpers = job.descendants()
        assert len(helpers) == 2
        job.popen.terminate()
        # The kernel breaks a lease after 45 s.
        job.wait(status=-signal.SIGTERM if way == "finalize" else 2, timeout=30)
    wait_until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in helpers), 10)


@pytest.mark.parametrize(("source", "argument", "status"), [("leaving.c", "plain", 2), ("rounds.c", 3, 0)])
def test_a_journal_that_cannot_be_closed_does_not_hold_the_rank(mpich, source, argument, status):
    """Removing the tail is part of closing, and here it never returns."""
    folder = mpich.new_folder()
    hanging = {"LD_PRELOAD": mpich.compile("hanging_unlink.c", shared=True)}
    words = [MPITAP, "run", "--patience", 1, "--", mpich.compile(source), argument]
    job = run(words, cwd=folder, env=mpich.env | hanging, status=status)
    (line,) = job.messages
    assert "gave up on closing the trace" in line
    assert "MPI_Comm_rank" in [f["name"] for f in Trace(folder / "mpitap-trace").report()["functions"]]


@pytest.mark.parametrize("closed", ["by the shell", "by the program"])
def test_no_message_lands_in_a_data_file_that_has_stderrs_descriptor(mpich, tmp_path, closed):
    source = tmp_path / "data.c"
    source.write_text(
        "#include <fcntl.h>\n#include <mpi.h>\n#include <unistd.h>\n"
        'int main(void) { close(2); int file = open("data", O_WRONLY | O_CREAT, 0644); MPI_Init(0, 0);\n'
        '  return file != 2 || write(file, "DATA", 4) != 4 || MPI_Finalize(); }\n'
    )
    redirection = "2>&-" if closed == "by the shell" else ""
    words = [MPITAP, "run", "--max-size", 1, "--counters", "absent", "--", mpich.compile(source)]
    run(["sh", "-c", f'exec "$@" {redirection}', "sh", *words], cwd=tmp_path, env=mpich.env)
    assert (tmp_path / "data").read_text() == "DATA"
    assert (tmp_path / "mpitap-trace/traces.otf2").exists()
