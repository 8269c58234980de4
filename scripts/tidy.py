#!/usr/bin/env python3
"""Runs clang-tidy on all cores, once for each file, though the build compiles some for each MPI.

clang-tidy spends nearly all its time in the libraries' headers. So the files of a few layers are
checked as one translation unit, except those whose private names clash.

usage: scripts/tidy.py BUILD_DIR FILE...
"""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MPI_PROGRAMS = ROOT / "tests" / "programs"  # built by the tests, with an MPI's own compiler wrapper
NO_COMPILE = "[clang-diagnostic-error]"
# Files that match the same one of these, or none and have the same flags, are checked together.
TOGETHER = [
    r"(support|journal|model|collectors(?!/\w+/(processor|stack_walker))|recorder|wrappers)/",
    r"(trace|writers|replay)/",
    r"(analysis|report)/",
    r"cli/(?!mpi/)",
    r"tests/unit/|bench/(journal|sample)_builder",
]

Flags = tuple[str, ...]


def clang_tidy(files: list[Path], flags: Flags) -> str:
    """Returns the findings."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"\n' for file in files)
        unit.flush()
        config = f"--config-file={ROOT / '.clang-tidy'}"
        command = ["clang-tidy", "--quiet", config, unit.name, "--", "-ferror-limit=0", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return (done.stdout or done.stderr or f"clang-tidy died on {files}\n") if done.returncode else ""


def blamed(files: list[Path], errors: str) -> list[Path]:
    """For each error, the first of these files that it or its notes point into."""
    place = re.compile(rf"^({'|'.join(re.escape(str(file)) for file in files)}):\d+", re.M)
    clashes = [error for error in re.split(r"(?m)^(?=.*: error: )", errors) if NO_COMPILE in error]
    found = {hit[1] for error in clashes if (hit := place.search(error))}
    return [file for file in files if str(file) in found]


def tidy(files: list[Path], flags: Flags) -> str:
    errors = clang_tidy(files, flags)
    if len(files) == 1 or NO_COMPILE not in errors:
        return errors
    apart = blamed(files, errors)
    if not apart:  # a header is at fault, and no split would mend that
        return errors
    rest = [file for file in files if file not in apart]
    return "".join(clang_tidy(batch, flags) for batch in [rest, *([file] for file in apart)] if batch)


def build_flags(build: Path) -> dict[Path, Flags]:
    """The last back end wins: in the tests' build, that is the one with the newest mpi.h."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        file = Path(entry["file"])
        is_unity = file.parent.name == "Unity"
        for source in re.findall(r'#include "(.+)"', file.read_text()) if is_unity else [file]:
            flags[Path(source).resolve()] = tuple(words[1 : words.index("-o")])
    return flags


def program_flags() -> Flags:
    shown = subprocess.check_output(["mpicc.mpich", "-show"], text=True).split()
    includes = [f"-isystem{word[2:]}" for word in shown if word.startswith("-I")]
    return ("-std=c++17", f"-I{ROOT}", f"-I{ROOT / 'shim/api'}", f"-I{MPI_PROGRAMS}", *includes)


def main(build: Path, files: list[Path]) -> int:
    program = program_flags()
    flags = build_flags(build) | {file: program for file in files if MPI_PROGRAMS in file.parents}
    # Another processor's file takes the flags of this one's.
    own = ROOT / "collectors" / platform.machine() / "processor.cpp"
    for file in ROOT.glob("collectors/*/processor.cpp"):
        flags.setdefault(file, (*flags[own], f"--target={file.parent.name}-linux-gnu"))
    groups = defaultdict(list)
    for file in files:
        if file not in flags:
            sys.exit(f"{build} does not compile {file}: configure it with -DMPITAP_BUILD_TESTS=ON")
        name = file.relative_to(ROOT).as_posix()
        alone = [name] if MPI_PROGRAMS in file.parents else []  # each has its own main()
        together = [pattern for pattern in TOGETHER if re.match(pattern, name)]
        groups[tuple(alone or together or flags[file])].append(file)
    batches = [
        (group, tuple(flag for some in dict.fromkeys(flags[file] for file in group) for flag in some))
        for group in sorted(groups.values(), key=len, reverse=True)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        findings = "".join(pool.map(lambda batch: tidy(*batch), batches))
    print(findings, end="")
    return bool(findings)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]))
