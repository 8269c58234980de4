"""Runs the jobs and commands that the benchmarks time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from resource import struct_rusage
from statistics import median
from typing import TypeVar

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
MPITAP = BUILD / "bin" / "mpitap"
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMP_NUM_THREADS": "1",
}

Words = Sequence[object]
Result = TypeVar("Result")


@dataclass
class Run:
    stdout: str
    seconds: float
    cpu_seconds: float
    peak_mb: float

    @staticmethod
    def of(stdout: str, seconds: float, usage: struct_rusage) -> "Run":
        return Run(stdout, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run(command: Words, folder: Path, env: Mapping[str, str] | None = None) -> Run:
    """Ends the benchmark if the command fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.monotonic()
        child = subprocess.Popen(
            words, cwd=folder, env={**os.environ, **OPEN_MPI, **(env or {})}, stdout=stdout, stderr=stderr
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - start
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{stderr.read()[-800:]}")
        return Run.of(stdout.read(), seconds, usage)


def on_cores(cores: int) -> Words:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


def compile_calls(folder: Path) -> None:
    flags = ["-g", "-O2", "-pthread", f"-I{BENCH.parent / 'shim/api'}"]
    run(["mpicc.openmpi", *flags, BENCH / "calls.c", "-o", "calls"], folder)


def compile_ring(folder: Path) -> None:
    run(["mpicc.openmpi", "-g", "-O2", BENCH / "ring.c", "-o", "ring"], folder)


def tracer(*options: object) -> list[object]:
    return [MPITAP, "run", *options, "--"]


def interleaved(ways: Mapping[str, Callable[[], Result]], rounds: int) -> list[dict[str, Result]]:
    """One of each way in every round, so that a drifting machine treats them alike."""
    return [{name: way() for name, way in ways.items()} for _ in range(rounds)]


def added(rounds: Sequence[Mapping[str, Mapping[str, float]]], name: str, figure: str) -> float:
    return median(one[name][figure] - one["bare"][figure] for one in rounds)


def show(what: str, measured: str, target: str, met: bool | None) -> None:
    """Prints a row of a Markdown table."""
    print(f"| {what} | {measured} | {target} | {'' if met is None else 'yes' if met else 'no'} |", flush=True)
