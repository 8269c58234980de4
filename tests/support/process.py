"""Runs commands so that nothing outlives its test."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

Words = Sequence[object]
Env = Mapping[str, object]  # added to the environment; None removes a variable
TIMEOUT_S = float(
    os.environ.get("TEST_TIMEOUT", "120")
)  # only a hang should reach this, even on a loaded machine
ON_ONE_CORE = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]  # goes before a command


@dataclass
class Result:
    command: list[str]
    folder: Path
    status: int
    stdout: str
    stderr: str

    @property
    def messages(self) -> list[str]:
        """What mpitap said."""
        return [line for line in self.stderr.splitlines() if line.startswith("mpitap:")]

    def __str__(self) -> str:
        heading = f"{shlex.join(self.command)}\nin {self.folder}, exit status {self.status}"
        return f"{heading}\n--- stdout\n{self.stdout[-3000:]}\n--- stderr\n{self.stderr[-3000:]}"


def _environment(changes: Env) -> dict[str, str]:
    inherited: Env = {name: value for name, value in os.environ.items() if not name.startswith("MPITAP_")}
    return {name: str(value) for name, value in {**inherited, **changes}.items() if value is not None}


def _written(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


def _has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition: Callable[[], object], timeout: float = TIMEOUT_S, pause: float = 0.01) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(pause)


class Process:
    """A command in the background. Leaving its `with` block kills what is left of it."""

    def __init__(self, command: Words, *, cwd: Path | None = None, env: Env | None = None) -> None:
        self.command = [str(word) for word in command]
        self.folder = cwd or Path.cwd()
        # Files, since a pipe stays open for as long as any orphan holds it.
        self._stdout, self._stderr = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.popen = subprocess.Popen(
            self.command,
            cwd=self.folder,
            env=_environment(env or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            stderr=self._stderr,
        )
        self._root = psutil.Process(self.popen.pid)
        self._seen: set[psutil.Process] = set()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def stdout(self) -> str:
        return _written(self._stdout)

    @property
    def stderr(self) -> str:
        return _written(self._stderr)

    def descendants(self) -> list[psutil.Process]:
        """Launchers put each rank in a process group of its own, so only parentage finds them all."""
        found = []
        with contextlib.suppress(psutil.NoSuchProcess):
            found = self._root.children(recursive=True)
        self._seen.update(found)
        return found

    def wait_for_output(self, text: str, count: int = 1) -> None:
        wait_until(lambda: self.popen.poll() is not None or self.stdout.count(text) >= count)
        assert self.stdout.count(text) >= count, f"ended without printing {text!r}: {self._result()}"

    def kill(self) -> Result:
        """Sends SIGKILL to the command and all that it started, and waits until they are gone."""
        self.descendants()
        # All stop first, or one rank's death could let another's call return.
        for act in psutil.Process.suspend, psutil.Process.kill:
            for process in [*self._seen, self._root]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    act(process)
        self.popen.wait()
        wait_until(lambda: all(map(_has_ended, self._seen)))
        return self._result()

    def wait(self, *, status: int | None = 0, timeout: float = TIMEOUT_S) -> Result:
        """Waits for the end, and asserts the exit status unless that is None."""
        try:
            self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"killed after {timeout} s: {self.kill()}") from None
        except KeyboardInterrupt:
            self.kill()
            raise
        result = self._result()
        assert status is None or result.status == status, f"expected exit status {status}: {result}"
        return result

    def _result(self) -> Result:
        return Result(self.command, self.folder, self.popen.returncode, self.stdout, self.stderr)


def run(
    command: Words,
    *,
    cwd: Path | None = None,
    env: Env | None = None,
    status: int | None = 0,
    timeout: float = TIMEOUT_S,
) -> Result:
    return Process(command, cwd=cwd, env=env).wait(status=status, timeout=timeout)
