"""A Paje trace as pj_dump shows it."""

import csv
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from support.process import run


class Link(NamedTuple):
    sender: int
    receiver: int
    start: float
    end: float


class State(NamedTuple):
    container: str
    name: str
    start: float
    end: float


@cache
def rows(path: Path) -> list[list[str]]:
    dump = run(["pj_dump", "--float-precision=9", path]).stdout
    return list(csv.reader(dump.splitlines(), skipinitialspace=True))


def _rank(container: str) -> int:
    return int(re.findall(r"rank-(\d+)", container)[0])


def links(path: Path) -> list[Link]:
    """The messages."""
    found = (row for row in rows(path) if row[0] == "Link" and row[6] == "PTP")
    return [Link(_rank(row[7]), _rank(row[8]), float(row[3]), float(row[4])) for row in found]


def states(path: Path) -> list[State]:
    return [State(row[1], row[7], float(row[3]), float(row[4])) for row in rows(path) if row[0] == "State"]
