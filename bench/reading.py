"""How fast, and in how much memory, journals become output."""

import shutil
from pathlib import Path

from jobs import BENCH, BUILD, MPITAP, Run, run, show, tracer

MILLION = 1_000_000
VERBS = {
    "convert --to otf2": (10, "traces"),
    "convert --to paje": (10, "trace.paje"),
    "report": (5, None),
}


def read_generated(folder: Path, ranks: int, calls: int) -> dict[str, Run]:
    """Each verb on a ring of ranks, with at most 1,024 open files."""
    trace = folder / "generated"
    run([BUILD / "bench" / "generate_journals", trace, ranks, calls // ranks], folder)
    runs = {}
    for verb, (_, output) in VERBS.items():
        runs[verb] = run(["prlimit", "--nofile=1024", MPITAP, *verb.split(), trace], folder)
        if output:
            run(["rm", "-r", trace / output], folder)  # they are gigabytes
    shutil.rmtree(trace)
    return runs


def long_traces(folder: Path, _rounds: int) -> None:
    short, long = (read_generated(folder, 4, calls * MILLION) for calls in (10, 100))
    for verb, (least, _) in VERBS.items():
        speed = 100 / long[verb].cpu_seconds
        show(
            f"`{verb}`",
            f"{speed:.1f} million calls a CPU second; {100 / long[verb].seconds:.1f} million a second",
            f"{least}",
            speed >= least,
        )
        growth = long[verb].seconds / short[verb].seconds
        measured = (
            f"{growth:.1f} times the time; {short[verb].peak_mb:.0f} MB, then {long[verb].peak_mb:.0f} MB"
        )
        show(
            f"`{verb}`, from 10 to 100 million calls",
            measured,
            "11 times; 256 MB",
            growth <= 11 and long[verb].peak_mb < 256,
        )


def many_ranks(folder: Path, _rounds: int) -> None:
    for verb, done in read_generated(folder, 10_000, 10 * MILLION).items():
        show(
            f"`{verb}`, 10,000 ranks",
            f"{done.peak_mb:.0f} MB, {done.seconds:.1f} s",
            "1 GB",
            done.peak_mb < 1024,
        )
    run(["mpicc.openmpi", "-O2", "-pthread", BENCH / "calls.c", "-o", "calls"], folder)
    mpirun = ["mpirun.openmpi", "--oversubscribe", "--mca", "mpi_yield_when_idle", 1, "-n", 64]
    bare = run([*mpirun, "./calls", "halo", 10_000], folder).seconds
    traced = run([*mpirun, *tracer("-o", "wide"), "./calls", "halo", 10_000], folder).seconds
    run([MPITAP, "check", "wide"], folder)
    show(
        "a real job of 64 ranks, 30,000 calls each",
        f"{traced:.1f} s, and {bare:.1f} s bare",
        "a whole trace",
        (folder / "wide/traces.otf2").exists(),
    )
