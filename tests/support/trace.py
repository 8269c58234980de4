"""A trace's folder, seen through mpitap's subcommands and through otf2-print."""

import json
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from support import audit, otf2_print
from support.otf2_print import Call, Record
from support.paths import MPITAP
from support.process import Result, run

CONVERTED = {
    "otf2": "traces.otf2",
    "paje": "trace.paje",
    "ti": "ti/index.txt",
    "dot": "dag.dot",
    "perfetto": "trace.pftrace",
    "sqlite": "trace.sqlite",
}


def mpitap(*words: object, **how: Any) -> Result:
    """Runs the command. Takes the arguments of `run`."""
    return run([MPITAP, *words], **how)


class Trace:
    def __init__(self, folder: Path, job: Result | None = None) -> None:
        self.folder = folder
        self.job = job

    def report(self, *options: object) -> Any:
        return json.loads(mpitap("report", self.folder, "--json", *options).stdout)

    def check(self, status: int | None = 0) -> Result:
        return mpitap("check", self.folder, status=status)

    def convert(self, to: str, *options: object) -> Path:
        """Returns the default path of that format's output."""
        mpitap("convert", self.folder, "--to", to, *options)
        return self.folder / CONVERTED[to]

    @property
    def anchor(self) -> Path:
        """The OTF2 archive that is there: call `convert` first if the job did not write one."""
        path = self.folder / CONVERTED["otf2"]
        assert path.exists(), f"there is no {path}: {self.job}"
        return path

    def audit(self, partial: bool = False) -> dict[str, Any]:
        """Asserts that the OTF2 archive has no fault, and returns what the audit counted."""
        found = audit.audit(str(self.anchor), partial)
        assert not found["faults"], f"{self.anchor}: {dict(found['faults'])}"
        return found

    def definitions(self, *kinds: str) -> list[Record]:
        return [record for record in self._definitions if not kinds or record.kind in kinds]

    def call_locations(self) -> int:
        """Without those for samples, which a thread has or lacks by how long it happened to run."""
        names = [location["Name"] for location in self.definitions("LOCATION")]
        return sum(name == "Master thread" or name.startswith("Thread ") for name in names)

    def events(self, *kinds: str, rank: int | None = None) -> list[Record]:
        return [e for e in self._events if (not kinds or e.kind in kinds) and rank in (None, e.rank)]

    def calls(self, *names: str, rank: int | None = None) -> list[Call]:
        """In the order of their enters."""
        return [c for c in self._calls if (not names or c.name in names) and rank in (None, c.enter.rank)]

    @cached_property
    def _definitions(self) -> list[Record]:
        return otf2_print.read_definitions(self.anchor)

    @cached_property
    def _events(self) -> list[Record]:
        return otf2_print.read_events(self.anchor, audit.definitions(str(self.anchor), Counter())[0])

    @cached_property
    def _calls(self) -> list[Call]:
        return otf2_print.group_into_calls(self._events)


def cause_of(report: Any, kind: str) -> tuple[list[int], str | None]:
    """The ranks and the routine of the cause of that kind. On a busy machine, a lack of cores may hide it."""
    named = [part for cause in report["causes"] for part in (cause, cause["together_with"]) if part]
    (cause,) = (cause for cause in named if cause["kind"] == kind)
    return cause["ranks"], (cause["code"] or {}).get("symbol")
