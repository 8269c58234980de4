"""Runs `mpitap view`, and asks it what a page would."""

import os
import subprocess
import time
from subprocess import DEVNULL, PIPE
from urllib.request import urlopen

from jobs import Run, Words


class Viewer:
    def __init__(self, command: Words) -> None:
        self.start = time.monotonic()
        self.server = subprocess.Popen(list(map(str, command)), stdout=PIPE, stderr=DEVNULL, text=True)
        self.address = self.server.stdout.readline().strip() if self.server.stdout else ""
        self.opening = time.monotonic() - self.start

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        with self.server:
            self.server.terminate()

    def ask(self, question: str) -> float:
        """The seconds until the answer."""
        start = time.monotonic()
        with urlopen(self.address + question) as answer:
            answer.read()
        return time.monotonic() - start

    def picture(self, begin: int, end: int) -> float:
        return self.ask(f"picture?from={begin}&until={end}&columns=1200")

    def end(self) -> Run:
        self.server.terminate()
        _, self.server.returncode, usage = os.wait4(self.server.pid, 0)
        return Run.of(self.address, time.monotonic() - self.start, usage)
