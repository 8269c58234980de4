"""What recording adds to a job, beside EZTrace and beside its own usual call."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

from jobs import BENCH, MPITAP, Words, added, compile_calls, interleaved, run, show, tracer

EZTRACE = ["eztrace", "-t", "openmpi"]
ITERATIONS = {"allreduce": 4_000_000, "polling": 4_000_000, "pingpong": 1_000_000, "in-flight": 4_500_000}
BINDINGS = {"mpif.h": "MPIF_H", "use mpi": "USE_MPI", "use mpi_f08": "USE_MPI_F08"}
COUNTER = "perf::TASK-CLOCK"


@dataclass(frozen=True)
class Loop:
    """A pattern of calls.c, and mpitap's options for it."""

    pattern: str = "halo"
    options: Words = ()
    program: Words = ("calls",)  # the last word is a file in the benchmark's folder
    scale: float = 1
    pieces: int = 1  # of the run, of which the fastest counts


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


class Calls:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder = folder
        self.rounds = rounds
        compile_calls(folder)

    def once(self, loop: Loop, launcher: Words) -> dict[str, float]:
        ranks = 2 if loop.pattern == "pingpong" else 1
        mpirun = [
            "mpirun.openmpi",
            "-n",
            ranks,
            *(["--bind-to", "none"] if "threads" in loop.pattern else []),
        ]
        iterations = max(1, int(ITERATIONS.get(loop.pattern, 1_500_000) * loop.scale / loop.pieces))
        program = [*loop.program[:-1], self.folder / str(loop.program[-1])]
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            job = run([*mpirun, *launcher, *program, loop.pattern, iterations, loop.pieces], Path(scratch))
            size = bytes_in(Path(scratch))
        calls, each, peak_kb = map(float, re.findall(r"calls: +(\S+) +(\S+) +(\S+)", job.stdout)[0])
        return {
            "in_run": each,
            "total": job.seconds * 1e9 / calls,
            "bytes": size / calls / ranks,
            "mb": peak_kb / 1024,
        }

    def traced(self, loop: Loop) -> dict[str, float]:
        return self.once(loop, tracer("--format", "none", *loop.options))

    def compare(self, loop: Loop, **launchers: Words) -> list[dict[str, dict[str, float]]]:
        ways = {name: partial(self.once, loop, how) for name, how in dict(bare=[], **launchers).items()}
        return interleaved(ways, self.rounds)

    def brief_cost(self, loop: Loop) -> tuple[float, float]:
        """The nanoseconds that mpitap adds to a call, and a bare call's, from two short jobs."""
        loop = replace(loop, scale=loop.scale / 10, pieces=15)
        bare = self.once(loop, [])["in_run"]
        return self.traced(loop)["in_run"] - bare, bare


def show_ratio(what: str, ours: float, other: float, other_name: str, most: float) -> None:
    measured = f"{ours:.0f} ns, {ours / other:.2f} of {other_name} {other:.0f} ns"
    show(what, measured, f"{most:.3g}", ours <= most * other)


def per_call(folder: Path, rounds: int) -> None:
    calls = Calls(folder, rounds)
    clock = min(calls.once(Loop("clock"), [])["in_run"] for _ in range(3))
    for pattern in ("halo", "irregular", "allreduce", "polling", "pingpong"):
        runs = calls.compare(Loop(pattern), mpitap=tracer("--format", "otf2"), eztrace=EZTRACE)
        ours, theirs = (added(runs, name, "in_run") for name in ("mpitap", "eztrace"))
        measured = f"{ours:.0f} ns, {ours / theirs:.2f} of EZTrace's {theirs:.0f} ns"
        measured += f", {ours / clock:.2f} of the clock's"
        show(f"{pattern}, in the run", measured, "0.125, or 1.3", ours <= max(theirs / 8, 1.3 * clock))
        ours, theirs = (added(runs, name, "total") for name in ("mpitap", "eztrace"))
        show_ratio(f"{pattern}, with OTF2", ours, theirs, "EZTrace's", 0.5)


def other_paths(folder: Path, rounds: int) -> None:
    calls = Calls(folder, rounds)
    for macro in BINDINGS.values():
        run(["mpifort.openmpi", "-g", "-O2", f"-D{macro}", BENCH / "calls.F90", "-o", macro], folder)
    cases = {f"Fortran, `{name}`": (Loop(program=[macro]), 1.25) for name, macro in BINDINGS.items()} | {
        "derived datatypes": (Loop("derived"), 1.25),
        "600 call sites in turn": (Loop("sites"), 1.25),
        "`MPI_THREAD_MULTIPLE`": (Loop("thread-multiple"), 1.25),
        "two threads at once": (Loop("two-threads"), 1.25),
        "a phase around each step": (Loop("phases"), 1.25),
        "`--max-size 0`": (Loop(options=["--max-size", 0]), 1.4),
        "paused, or outside the window": (Loop(options=["--from", "1h"]), 1.4),
        "past `--max-size 1M`": (Loop(options=["--max-size", "1M"]), 2),
        "`--stack 8`, eight frames deep": (Loop("deep", ["--stack", 8]), 2),
        "100,000 requests in flight": (Loop("in-flight", scale=0.1), 2),
        "10,000 communicators": (Loop("communicators"), 2),
    }
    # A shared machine changes its speed within seconds, so each round has its own usual call.
    for name, (loop, most) in cases.items():
        pairs = [(calls.brief_cost(loop)[0], calls.brief_cost(Loop())[0]) for _ in range(2 * rounds + 1)]
        ours, usual = sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds]
        show_ratio(name, ours, usual, "the usual", most)


def from_python(folder: Path, rounds: int) -> None:
    loop = Loop("allreduce", program=[sys.executable, BENCH / "allreduce.py"], scale=0.25)
    calls = Calls(folder, rounds)
    ours, own = sorted(calls.brief_cost(loop) for _ in range(2 * rounds + 1))[rounds]
    measured = f"{ours:.0f} ns, {ours / own:.1%} of mpi4py's {own:.0f} ns"
    show("Python's `Allreduce`", measured, "5%, or 100 ns", ours <= max(0.05 * own, 100))


def counters(folder: Path, rounds: int) -> None:
    calls = Calls(folder, rounds)
    run(["cc", "-O2", BENCH / "counter_reads.c", "-o", "counter_reads"], folder)
    ways = {
        "reads": lambda: float(run(["./counter_reads"], folder).stdout),
        "with": lambda: calls.traced(Loop(options=["--counters", COUNTER], scale=0.15))["in_run"],
        "without": lambda: calls.traced(Loop(scale=0.15))["in_run"],
    }
    runs = interleaved(ways, rounds)
    ours = median(one["with"] - one["without"] for one in runs)
    show_ratio(f"a counter, `{COUNTER}`", ours, median(one["reads"] for one in runs), "two bare reads'", 1.1)
    cheap = Loop(options=["--counters", f"ipc,{COUNTER},perf::PAGE-FAULTS", "--counters-at", "samples"])
    pairs = [(calls.traced(cheap)["in_run"], calls.traced(Loop())["in_run"]) for _ in range(2 * rounds + 1)]
    ours, usual = sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds]
    show_ratio("a whole call with `--counters-at samples`", ours, usual, "one without counters'", 1.1)


def empty_job(folder: Path, rounds: int) -> None:
    runs = Calls(folder, 3 * rounds).compare(Loop("empty", scale=0), mpitap=tracer())
    ours, bare = added(runs, "mpitap", "total") / 1e6, median(one["bare"]["total"] for one in runs) / 1e6
    measured = f"{ours:.0f} ms more than {bare:.0f} ms"
    show("start and finalize of an empty job", measured, "50 ms, or 10%", ours <= max(50, bare / 10))


def sizes(folder: Path, rounds: int) -> None:
    calls = Calls(folder, rounds)
    for pattern, most in {"halo": 1.5, "irregular": 8, "polling": 0.01}.items():
        size = calls.traced(Loop(pattern))["bytes"]
        show(f"{pattern}, journal", f"{size:.3g} bytes a call", f"{most}", size <= most)
    lammps_input(folder)
    run(lammps_job(tracer("--format", "none", "-o", "lammps")), folder)
    size = bytes_in(folder / "lammps" / "journal")
    report = json.loads(run([MPITAP, "report", "--json", "lammps"], folder).stdout)
    size_per_call = size / sum(function["calls"] for function in report["functions"])
    show("LAMMPS, journal with samples", f"{size_per_call:.3g} bytes a call", "4", size_per_call <= 4)
    for what, loop in {
        "4.5 million calls": Loop(),
        "45 million calls": Loop(scale=10),
        "100,000 requests": Loop("in-flight", scale=0.1),
    }.items():
        grown = calls.traced(loop)["mb"] - calls.once(replace(loop, scale=0.1), [])["mb"]
        show(f"memory added, {what}", f"{grown:.1f} MB", "16", grown < 16)


def lammps_job(launcher: Words) -> Words:
    return ["mpirun.openmpi", "-n", 2, *launcher, "lmp", "-in", "in", "-log", "none"]


def lammps_example(ending: str) -> Path:
    files = subprocess.check_output(["dpkg", "-L", "lammps-examples"], text=True).split()
    return Path(next(file for file in files if file.endswith(ending)))


def lammps_input(folder: Path) -> None:
    script = lammps_example("/peptide/in.peptide")
    shutil.copy(script.with_name("data.peptide"), folder)
    (folder / "in").write_text(re.sub(r"(?m)^run\s+\d+", "run 1000", script.read_text()))


def lammps(folder: Path, _rounds: int) -> None:
    """Ten pairs. Each bare run against the next gives the machine's own spread."""
    lammps_input(folder)

    def once(launcher: Words) -> float:
        return run(lammps_job(launcher), folder).seconds

    pairs = interleaved({"bare": partial(once, []), "mpitap": partial(once, tracer())}, 10)
    bare = [pair["bare"] for pair in pairs]
    slower = median(pair["mpitap"] / pair["bare"] - 1 for pair in pairs)
    spread = median(abs(after / before - 1) for before, after in zip(bare, bare[1:], strict=False))
    measured = f"{slower:+.1%} on {median(bare):.1f} s; bare against bare {spread:.1%}"
    show("LAMMPS, two ranks, finalize included", measured, "1%, or the spread", slower < max(0.01, spread))
