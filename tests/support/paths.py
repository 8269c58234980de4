"""Where the sources and the build under test are."""

import os
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")).resolve()
MPITAP = BUILD / "bin" / "mpitap"
LIBMPITAP = BUILD / "lib" / "libmpitap.so"
PYTHON = sys.executable


def _fetched(folder: Path, source: str) -> Path:
    """Something that tests/run.sh has downloaded. Without it the test skips, or fails under TEST_NO_SKIPS."""
    if not (folder / "installed").exists():
        reason = f"there is no {folder.relative_to(ROOT)}: tests/run.sh gets it {source}"
        assert not os.environ.get("TEST_NO_SKIPS"), reason
        pytest.skip(reason)
    return folder


def conda_environment(name: str) -> Path:
    return _fetched(ROOT / "build" / "conda" / name, "from conda-forge, with micromamba")


def newer_glibc() -> list[object]:
    """The words that run a program with glibc 2.41."""
    (loader,) = _fetched(ROOT / "build" / "glibc", "from Debian 13").glob("usr/lib/*-gnu/ld-linux*")
    return [loader, "--library-path", loader.parent]


def line_of(source: str | Path, marker: str) -> int:
    """The number of the one line of a program that holds `@marker`, as in `MPI_Send(...);  // @late`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    pattern = re.compile(rf"@{re.escape(marker)}(?![\w-])")
    found = [number for number, line in enumerate(lines, 1) if pattern.search(line)]
    assert len(found) == 1, f"{source} has @{marker} on lines {found}"
    return found[0]
