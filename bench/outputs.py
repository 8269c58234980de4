"""Each command on recorded traces, beside the same command of an earlier build."""

import json
import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from jobs import MPITAP, Run, Words, compile_calls, compile_ring, interleaved, on_cores, run, show, tracer
from reading import SHAPES, generated
from recording import lammps_example
from viewer import Viewer

CALLS = 2_000_000
# Each with the most of the earlier build's processor time that it should take.
TARGETS: dict[str, float | None] = {
    "check": None,
    "report": 0.7,
    "report --html": 1 / 3,
    "view": 1 / 3,
    "convert --to otf2": None,
    "convert --to paje": None,
    "convert --to perfetto": 1,
    "convert --to ti": 1 / 4,
    "convert --to sqlite": 1 / 4,
}
JOBS: dict[str, tuple[int, Words]] = {
    "`MPI_Sendrecv_replace`": (2, ["./ring", "replace", CALLS // 2]),
    "halo": (1, ["./calls", "halo", CALLS // 3, 1]),
}


def until_first_picture(mpitap: Path, trace: Path) -> Run:
    with Viewer([*on_cores(1), mpitap, "view", trace]) as viewer:
        viewer.ask("")
        viewer.picture(0, 10**11)
        return viewer.end()


def once(mpitap: Path, trace: Path, command: str) -> tuple[float, int]:
    """The processor seconds, and the bytes written."""
    if command == "view":
        return until_first_picture(mpitap, trace).cpu_seconds, 0
    output = trace.with_name("output")
    output.mkdir()
    verb, *options = command.split()
    where = ["-o", output] if verb == "convert" else [output / "page.html"] if options else []
    seconds = run([*on_cores(1), mpitap, verb, trace, *options, *where], trace.parent).cpu_seconds
    size = sum(file.stat().st_size for file in output.rglob("*") if file.is_file())
    shutil.rmtree(output)
    return seconds, size


def show_command(what: str, command: str, runs: list[dict[str, tuple[float, int]]]) -> None:
    measured = f"{median(one['ours'][0] for one in runs) / CALLS * 1e9:.0f} ns a call"
    target, met = "none", None
    if "earlier" in runs[0]:
        ratio = median(one["ours"][0] / one["earlier"][0] for one in runs)
        measured += f", {ratio:.2f} of the earlier build's"
        if most := TARGETS[command]:
            target, met = f"{most:.2g}", ratio <= most
    show(f"`{command}`, {what}", measured, target, met)
    if command.endswith("perfetto"):
        size = runs[0]["ours"][1] / CALLS
        show(f"Perfetto's file, {what}", f"{size:.0f} bytes a call", "60", size <= 60)


def beside(earlier: Path | None) -> Callable[[Path, int], None]:
    """Each build reads a trace that it has recorded, as an earlier one may not know today's journals."""
    builds = {"ours": MPITAP} | ({"earlier": earlier.resolve()} if earlier else {})

    def commands(folder: Path, rounds: int) -> None:
        compile_calls(folder)
        compile_ring(folder)
        for what, (ranks, program) in JOBS.items():
            for name, mpitap in builds.items():
                shutil.rmtree(folder / name, ignore_errors=True)
                record = [mpitap, "run", "-o", name, "--format", "none", "--"]
                run(["mpirun.openmpi", "-n", ranks, *record, *program], folder)
            for command in TARGETS:
                ways = {
                    name: partial(once, mpitap, folder / name, command) for name, mpitap in builds.items()
                }
                show_command(what, command, interleaved(ways, rounds))

    return commands


def other_verbs(folder: Path, _rounds: int) -> None:
    """On LAMMPS, which nothing is tuned to. Its small box makes many calls for its work."""
    example = lammps_example("/melt/in.melt").read_text().replace("0 10 0 10 0 10", "0 4 0 4 0 4")
    verbs: dict[str, Words] = {
        "diff": [MPITAP, "diff", "2", "2"],
        "scaling": [MPITAP, "scaling", "1", "2"],
        "replay": ["mpirun.openmpi", "-n", 2, MPITAP, "replay", "2"],
        "predict": [MPITAP, "predict", "2", "--latency", "2x"],
        "convert --to dot": [MPITAP, "convert", "2", "--to", "dot", "--until", "2ms"],
    }
    for steps in 300, 30_000:
        (folder / "in").write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", example))
        for ranks in 1, 2:
            shutil.rmtree(folder / str(ranks), ignore_errors=True)
            record = tracer("-o", ranks, "--format", "none")
            run(["mpirun.openmpi", "-n", ranks, *record, "lmp", "-in", "in", "-log", "none"], folder)
        report = run([MPITAP, "report", "--json", "2"], folder)
        calls = sum(function["calls"] for function in json.loads(report.stdout)["functions"])
        for verb, command in verbs.items():
            done = run(command, folder)
            measured = f"{done.seconds:.2f} s, {done.seconds / report.seconds:.1f} times `report`"
            show(f"`{verb}`, LAMMPS with {calls:,} calls", measured, "none", None)


def memory(folder: Path, _rounds: int) -> None:
    """No real job has so many ranks here, so the trace is generated."""
    with generated(folder, SHAPES["10,000 ranks"], 10_000_000) as trace:
        peaks = {
            "report": run([MPITAP, "report", trace], folder).peak_mb,
            "view": until_first_picture(MPITAP, trace).peak_mb,
        }
    for command, peak in peaks.items():
        show(f"`{command}`, 10,000 ranks", f"{peak:.0f} MB", "400 MB", peak <= 400)
