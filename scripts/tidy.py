#!/usr/bin/env python3
"""Runs clang-tidy on all cores, once for each file, though the build compiles some for each MPI.

usage: scripts/tidy.py BUILD_DIR FILE...
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# These are built by the tests, with an MPI's own compiler wrapper.
MPI_PROGRAMS = ROOT / "tests" / "programs"


def tidy(file: Path, database: str) -> bool:
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(file)]
    if file.is_relative_to(MPI_PROGRAMS):
        shown = subprocess.check_output(["mpicc.mpich", "-show"], text=True).split()
        includes = [f"-isystem{word[2:]}" for word in shown if word.startswith("-I")]
        command += ["--", "-std=c++17", f"-I{ROOT / 'shim'}", *includes]
    else:
        command += ["-p", database, "--extra-arg=-Wno-unknown-warning-option"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main(build: Path, files: list[Path]) -> int:
    # The last back end wins: on Debian that is MPICH, whose mpi.h is the newer one.
    entries = {Path(e["file"]): e for e in json.loads((build / "compile_commands.json").read_text())}
    for file in files:
        if file not in entries and not file.is_relative_to(MPI_PROGRAMS):
            sys.exit(f"{build} does not compile {file}: configure it with -DMPITAP_BUILD_TESTS=ON")
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(entries.values())))
        return not all(list(pool.map(lambda file: tidy(file, database), files)))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]))
