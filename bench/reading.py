"""How fast, and in how much memory, journals become output."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from statistics import median

from jobs import BUILD, MPITAP, Run, compile_calls, interleaved, on_cores, run, show, tracer
from viewer import Viewer

MILLION = 1_000_000
CALLS = 10 * MILLION
# Each with what it writes.
COMMANDS = {
    "check": None,
    "report": None,
    "convert --to paje": "trace.paje",
    "convert --to perfetto": "trace.pftrace",
    "convert --to otf2": "traces",
}
# Ranks, requests in flight, hosts and neighbours.
RING = (4, 4, 1, 2)
SHAPES = {
    "64 ranks on 8 hosts": (64, 4, 8, 2),
    "64 ranks with 26 neighbours": (64, 52, 1, 26),
    "10,000 ranks": (10_000, 4, 1, 2),
}


@contextmanager
def generated(folder: Path, shape: tuple[int, int, int, int], calls: int) -> Iterator[Path]:
    trace = folder / "generated"
    ranks, *rest = shape
    run([BUILD / "bench" / "generate_journals", trace, ranks, calls // ranks, *rest], folder)
    run([MPITAP, "check", trace], folder)  # stores the clock fit, as a job's end does
    yield trace
    rmtree(trace)


def read(trace: Path, command: str, cores: int = 1) -> Run:
    """With at most 1,024 open files."""
    done = run([*on_cores(cores), "prlimit", "--nofile=1024", MPITAP, *command.split(), trace], trace)
    if output := COMMANDS.get(command):
        run(["rm", "-r", output], trace)  # they are gigabytes
    return done


def quickest(trace: Path, command: str, rounds: int) -> tuple[Run, Run]:
    """On one core and on two. Other users of the machine only ever add time."""
    runs = interleaved({"one": lambda: read(trace, command), "two": lambda: read(trace, command, 2)}, rounds)
    one, two = (min((each[way] for each in runs), key=lambda done: done.seconds) for way in ("one", "two"))
    return one, two


def nanoseconds(done: Run) -> float:
    return done.cpu_seconds / CALLS * 1e9


def show_speed(what: str, one: Run, two: Run, beside: str) -> None:
    gain = one.seconds / two.seconds
    measured = (
        f"{nanoseconds(one):.0f} ns a call, {beside}; {gain:.2f} times on two cores; {two.peak_mb:.0f} MB"
    )
    show(what, measured, "1.7 times", gain >= 1.7)


def shapes(folder: Path, rounds: int) -> None:
    with generated(folder, RING, CALLS) as trace:
        ring = {command: quickest(trace, command, rounds) for command in COMMANDS}
        run([MPITAP, "convert", "--to", "otf2", trace], folder)
        peer = min(nanoseconds(run(["otf2-print", "--silent", "traces.otf2"], trace)) for _ in range(rounds))
    for command, (one, two) in ring.items():
        show_speed(
            f"`{command}`, 4 ranks", one, two, f"{nanoseconds(one) / peer:.2f} of `otf2-print --silent`"
        )
    for name, shape in SHAPES.items():
        with generated(folder, shape, CALLS) as trace:
            for command in COMMANDS:
                one, two = quickest(trace, command, rounds)
                ratio = one.cpu_seconds / ring[command][0].cpu_seconds
                show_speed(f"`{command}`, {name}", one, two, f"{ratio:.1f} times that at 4 ranks")


def long_traces(folder: Path, _rounds: int) -> None:
    window = "report --from 1s --until 1.01s"
    runs = []
    for calls in (CALLS, 10 * CALLS):
        with generated(folder, RING, calls) as trace:
            read(trace, window)  # makes the index
            runs.append({command: read(trace, command, 2) for command in [*COMMANDS, window]})
    for command, short in runs[0].items():
        long = runs[1][command]
        growth = long.seconds / short.seconds
        show(
            f"`{command}`, from 10 to 100 million calls",
            ", then ".join(f"{done.seconds:.2f} s in {done.peak_mb:.0f} MB" for done in (short, long)),
            "11 times; 256 MB",
            growth <= 11 and long.peak_mb < 256,
        )


def zoom_seconds(viewer: Viewer, length: int) -> list[float]:
    """Of windows from the whole run down to a microsecond, and of one call in each."""
    chance = random.Random(1)
    times = []
    for halvings in range((length // 1000).bit_length()):
        for _ in range(3):
            span = length >> halvings
            begin = chance.randint(0, length - span)
            times += [viewer.picture(begin, begin + span), viewer.ask(f"call?row=1&at={begin}")]
    return times


def single_calls(folder: Path, _rounds: int) -> None:
    with generated(folder, RING, CALLS) as trace:
        report = read(trace, "report")
        for command, output in ("report --html page", "page"), ("convert --to sqlite", "trace.sqlite"):
            done = read(trace, command)
            size = (trace / output).stat().st_size / 1e6
            measured = f"{done.cpu_seconds / report.cpu_seconds:.1f} times `report`; {size:.1f} MB written"
            show(
                f"`{command}`, 10 million calls",
                f"{measured}; {done.peak_mb:.0f} MB",
                "256 MB",
                done.peak_mb < 256,
            )


def viewing(folder: Path, _rounds: int) -> None:
    for name, shape in {"4 ranks": RING, **SHAPES}.items():
        with generated(folder, shape, 10 * CALLS) as trace:
            report = run([MPITAP, "report", "--json", trace], folder)
            with Viewer([MPITAP, "view", trace]) as viewer:
                times = zoom_seconds(viewer, round(json.loads(report.stdout)["elapsed_s"] * 1e9))
                files = [file.stat() for file in Path(f"/proc/{viewer.server.pid}/fd").iterdir()]
                peak_mb = viewer.end().peak_mb
        slowest = max(times) / report.seconds
        show(
            f"`view`, 100 million calls, {name}",
            f"`report` takes {report.seconds:.1f} s "
            f"and opening {viewer.opening / report.seconds:.1f} times that; "
            f"a zoom {median(times[::2]) * 1e3:.0f} ms, and at most {slowest:.2%} of `report`; "
            f"{peak_mb:.0f} MB, and {max(file.st_size for file in files) / 1e6:.0f} MB in TMPDIR",
            "1%; 500 MB",
            slowest < 0.01 and peak_mb < 500,
        )


def many_ranks(folder: Path, _rounds: int) -> None:
    compile_calls(folder)
    mpirun = ["mpirun.openmpi", "--oversubscribe", "--mca", "mpi_yield_when_idle", 1, "-n", 64]
    bare = run([*mpirun, "./calls", "halo", 10_000, 1], folder).seconds
    traced = run(
        [*mpirun, *tracer("-o", "wide", "--format", "otf2"), "./calls", "halo", 10_000, 1], folder
    ).seconds
    run([MPITAP, "check", "wide"], folder)
    show(
        "a real job of 64 ranks, 30,000 calls each",
        f"{traced:.1f} s, and {bare:.1f} s bare",
        "a whole trace",
        (folder / "wide/traces.otf2").exists(),
    )
