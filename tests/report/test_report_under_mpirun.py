"""`mpirun mpitap report` shares the ranks out, and says what one process says."""

import json
import re

import pytest

from support import MPITAP, PROGRAMS, mpitap

# Between them: every kind of wait, phases, pauses, threads, windows, files and many communicators.
JOBS = {
    "planted_waits.c": ([20], 2),
    "ring_rounds.c": ([3000, 0], 5),
    "pauses_and_phases.c": ([], 2),
    "threads.c": (["turns"], 2),
    "one_sided.c": ([], 2),
    "file_io.c": ([], 2),
    "callers.cpp": ([], 3),
}


@pytest.fixture(scope="module")
def traces(openmpi):
    options = ["--format", "none"]
    return {name: openmpi.trace(name, *args, ranks=n, options=options) for name, (args, n) in JOBS.items()}


@pytest.fixture(scope="module")
def ring(traces):
    return traces["ring_rounds.c"]


@pytest.mark.parametrize("program", JOBS)
def test_four_processes_give_the_figures_of_one(mpi, traces, program):
    trace = traces[program]
    assert json.loads(mpi.run([MPITAP, "report", trace.folder, "--json"], ranks=4).stdout) == trace.report()


def test_the_text_the_filters_and_the_page_are_the_same_too(mpi, ring, tmp_path):
    words = ["report", ring.folder, "--ranks", "1-3", "--from", "1ms", "--source", PROGRAMS]
    assert mpi.run([MPITAP, *words], ranks=3).stdout == mpitap(*words).stdout
    mpi.run([MPITAP, *words, "--html", tmp_path / "shared.html"], ranks=3)
    mpitap(*words, "--html", tmp_path / "alone.html")
    assert (tmp_path / "shared.html").read_bytes() == (tmp_path / "alone.html").read_bytes()


def test_no_process_opens_anothers_journals(mpi, ring):
    watch = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat"]
    own = 'exec "$@" -o "opened.$$" "$MPITAP" report "$TRACE"'
    job = mpi.run(["sh", "-c", own, "sh", *watch], env={"MPITAP": MPITAP, "TRACE": ring.folder})
    read = [set(re.findall(r"journal/(\d+)\.", log.read_text())) for log in job.folder.glob("opened.*")]
    assert sorted(map(sorted, read)) == [["0", "1"], ["2", "3", "4"]]


def test_a_failure_is_said_once(mpi, ring):
    failed = mpi.run([MPITAP, "report", ring.folder, "--from", "1h"], status=2)
    (message,) = failed.messages
    assert "--from is past the end of the run" in message
