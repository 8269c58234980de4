"""Measures mpitap against its targets, and prints a Markdown table. Run it on an idle machine."""

import argparse
import tempfile
from pathlib import Path

import ending
import file_system
import outputs
import reading
import recording
import sampler
import summaries

PARTS = {
    "calls": recording.per_call,
    "leader": ending.leader,
    "outputs": outputs.beside(None),
    "verbs": outputs.other_verbs,
    "memory": outputs.memory,
    "paths": recording.other_paths,
    "python": recording.from_python,
    "counters": recording.counters,
    "sizes": recording.sizes,
    "empty": recording.empty_job,
    "lammps": recording.lammps,
    "sampling": sampler.cost,
    "routines": sampler.beside_perf,
    "reading": reading.shapes,
    "long": reading.long_traces,
    "single-calls": reading.single_calls,
    "view": reading.viewing,
    "wide": reading.many_ranks,
    "summary": summaries.making,
    "jobs": summaries.listing,
    "file-system": file_system.operations,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="a part to run (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of this many")
    parser.add_argument(
        "--earlier", type=Path, metavar="MPITAP", help="another build, to compare the outputs with"
    )
    args = parser.parse_args()
    parts = PARTS | {"outputs": outputs.beside(args.earlier)}
    print("| what | measured | target | met |\n|---|---|---|---|")
    for part in args.only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder), args.rounds)


if __name__ == "__main__":
    main()
