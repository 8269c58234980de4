"""Where convert writes, what it replaces, and what it leaves when it fails; on generated journals."""

import os
import pty
import signal
import subprocess

import pytest

from support import BUILD, MPITAP, Process, Trace, mpitap, run, wait_until
from support.trace import CONVERTED

FORMATS = ["otf2", "paje", "perfetto", "dot"]


def generate(folder, ranks, calls):
    run([BUILD / "bench" / "generate_journals", folder, ranks, calls])
    return Trace(folder)


@pytest.fixture
def trace(tmp_path):
    return generate(tmp_path / "a trace", 4, 100)


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("long") / "trace", 2, 2_000_000)


def outputs(folder):
    files = (file for file in folder.rglob("*") if not {"journal", "symbols.json"} & set(file.parts))
    return {file.relative_to(folder): file.is_file() and file.read_bytes() for file in files}


@pytest.mark.parametrize("to", FORMATS)
def test_converting_again_replaces_the_earlier_output(trace, tmp_path, to):
    other = generate(tmp_path / "other", 6, 50)
    mpitap("convert", other.folder, "--to", to, "-o", trace.folder)
    trace.convert(to)
    mpitap("convert", trace.folder, "--to", to.upper(), "-o", f"{tmp_path}/fresh/")
    again, fresh = outputs(trace.folder), outputs(tmp_path / "fresh")
    assert again.keys() == fresh.keys()
    assert all(again[name] == fresh[name] for name in fresh if name.suffix != ".otf2")  # it has a random id


@pytest.mark.parametrize(
    ("to", "name"),
    [*((to, CONVERTED[to]) for to in FORMATS), ("otf2", "traces.def"), ("otf2", "traces/notes")],
)
def test_someone_elses_file_is_never_replaced(trace, to, name):
    (trace.folder / name).parent.mkdir(exist_ok=True)
    (trace.folder / name).write_text("notes on my mpitap run\n")
    before = outputs(trace.folder)
    (message,) = mpitap("convert", trace.folder, "--to", to, status=2).messages
    assert "with -o" in message
    assert outputs(trace.folder) == before


needs_spare_core = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@needs_spare_core
def test_a_spare_core_changes_nothing_in_the_archive(tmp_path):
    trace = generate(tmp_path / "trace", 1, 200_000)
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    run([*one_core, MPITAP, "convert", trace.folder, "--to", "otf2", "-o", f"{tmp_path}/alone/"])
    trace.convert("otf2")
    assert outputs(trace.folder / "traces") == outputs(tmp_path / "alone" / "traces") != {}


@needs_spare_core
def test_a_write_that_fails_on_a_spare_core_names_its_cause(tmp_path):
    trace = generate(tmp_path / "trace", 1, 500_000)
    failed = run(["prlimit", "--fsize=5000000", MPITAP, "convert", trace.folder, "--to", "otf2"], status=2)
    (message,) = failed.messages
    assert "File too large" in message
    assert not outputs(trace.folder)


def test_the_output_may_have_any_name(trace, tmp_path):
    mpitap("convert", trace.folder, "--to", "otf2", "-o", "run.1.otf2", cwd=tmp_path)
    assert "MPI_ISEND" in run(["otf2-print", "-Werror", tmp_path / "run.1.otf2"]).stdout
    mpitap("convert", trace.folder, "--to", "paje", "-o", "new/run.txt", cwd=tmp_path)
    assert "MPI_LINK" in run(["pj_dump", tmp_path / "new" / "run.txt"]).stdout


@pytest.mark.parametrize("to", FORMATS)
def test_a_failed_write_names_its_cause_and_keeps_the_earlier_output(trace, to):
    trace.convert(to)
    before = outputs(trace.folder)
    failed = run(["prlimit", "--fsize=2000", MPITAP, "convert", trace.folder, "--to", to], status=2)
    (message,) = failed.messages
    assert "File too large" in message
    assert outputs(trace.folder) == before


def test_what_a_killed_conversion_left_is_cleared_by_the_next(long_trace, trace, tmp_path):
    with Process(
        [MPITAP, "convert", long_trace.folder, "--to", "perfetto", "-o", trace.folder]
    ) as converting:
        wait_until(lambda: list(trace.folder.glob(".*/*")))
        assert converting.kill().status == -signal.SIGKILL
    assert not (trace.folder / "trace.pftrace").exists()
    trace.convert("paje")
    assert not list(trace.folder.glob(".*"))


def test_a_damaged_journal_still_gives_valid_output_that_says_so(tmp_path):
    trace = generate(tmp_path / "trace", 3, 10_000)
    with (trace.folder / "journal" / "1.0.events").open("r+b") as events:
        events.seek(20_000)
        events.write(b"damage")
    (message,) = mpitap("convert", trace.folder, "--to", "otf2").messages
    assert "incomplete" in message
    trace.audit(partial=True)
    assert "damage" in run(["otf2-print", "-I", trace.anchor]).stdout
    run(["pj_dump", "--quiet", trace.convert("paje")])


def test_many_ranks_need_few_open_files(tmp_path):
    trace = generate(tmp_path / "trace", 300, 20)
    for to in "otf2", "paje":
        run(["prlimit", "--nofile=100", MPITAP, "convert", trace.folder, "--to", to])
    assert len(list((trace.folder / "traces").iterdir())) == 600


def test_progress_shows_on_a_terminal_only(long_trace, tmp_path):
    command = [MPITAP, "convert", long_trace.folder, "--to", "perfetto", "-o", tmp_path]
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stderr=terminal) as converting:
        os.close(terminal)
        assert b"\rmpitap: writing perfetto [" in os.read(screen, 100)
        converting.kill()
    os.close(screen)
    command[4] = "otf2"
    assert run(command).stderr == f"mpitap: wrote {tmp_path}/traces.otf2\n"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--to", "vampir"], "perfetto"),
        (["--to", "otf2", "--ranks", "0"], "--to dot, paje"),
        (["--to", "dot", "--ranks", "9"], "0-3"),
        (["--to", "dot", "--from", "1h"], "widen"),
        (["--to", "otf2", "--mpi", "lam"], "openmpi"),
    ],
)
def test_a_misuse_says_what_to_do(trace, options, advice):
    (message,) = mpitap("convert", trace.folder, *options, status=2).messages
    assert advice in message
