"""A machine with hardware counters: this one, or the Arm guest of `scripts/test-aarch64.sh --guest`."""

import base64
import os
import re
import shlex
import subprocess
from functools import cache
from pathlib import Path
from typing import Protocol

import pytest

from support.mpi import Mpi
from support.paths import BUILD, LIBMPITAP
from support.process import TIMEOUT_S, Env, Result, Words, run
from support.trace import Trace, mpitap

# PAPI knows the first. It does not know the second, which signs return addresses.
KNOWN_PROCESSOR = "cortex-a57,pmu=on"
NEW_PROCESSOR = "max,pmu=on,pauth-impdef=on,sve=off"

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mkdir -p /dev/shm /tmp /job
ip link set lo up
hostname guest
echo 127.0.0.1 localhost guest >/etc/hosts
echo 2 >/proc/sys/kernel/perf_event_paranoid
cd /job
{setup}
{job} >stdout 2>stderr
echo $? >status
echo BEGIN; tar cz . | base64; echo END
poweroff -f
"""


class Machine(Protocol):
    speed: int  # how many times as many instructions it needs for the same number of samples

    def trace(self, command: Words, *, ranks: int = 1, env: Env | None = None) -> Trace:
        """`env` has mpitap's variables. The trace has no OTF2 archive yet."""


class Host:
    speed = 20

    def __init__(self, mpi: Mpi) -> None:
        self._mpi = mpi

    def trace(self, command: Words, *, ranks: int = 1, env: Env | None = None) -> Trace:
        return self._mpi.trace(command, ranks=ranks, env={"MPITAP_FORMAT": "none", **(env or {})})


class Guest:
    """Boots for each job. Its files lie where they do here, so that this machine finds their symbols. It has
    one processor, since qemu counts the instructions of all together. Each takes a cycle and a
    nanosecond."""

    speed = 1

    def __init__(self, mpi: Mpi, work: Path) -> None:
        self._mpi = mpi
        self._extras = work / "guest"
        roots = [work / "root", self._extras]
        self._libraries = [root / lib / "aarch64-linux-gnu" for root in roots for lib in ("lib", "usr/lib")]

    def _library(self, pattern: str) -> Path:
        return next(file for folder in self._libraries for file in sorted(folder.glob(pattern)))

    def _with_libraries(self, files: list[Path]) -> set[Path]:
        found: set[Path] = set()
        while files:
            if (file := files.pop()) not in found:
                found.add(file)
                files += map(self._library, _needed_by(file))
        return found

    def _pack(self, folder: Path, programs: list[Path], init: str) -> Path:
        # mpitap opens the last ones at run time.
        opened = ["libpapi.so.?.?", "libunwind.so.?", "libunwind-aarch64.so.?", "libgcc_s.so.1"]
        files = [*programs, LIBMPITAP, *BUILD.glob("lib/mpitap/*/backend.so"), *map(self._library, opened)]
        places = {str(file): file for file in self._with_libraries(files)}
        places |= {str(file): file for file in BUILD.glob("lib/mpitap/*/*")}
        places["/bin/busybox"] = self._extras / "bin/busybox"
        places["/lib/ld-linux-aarch64.so.1"] = self._library("ld-linux-aarch64.so.1")
        tree = folder / "tree"
        for place, file in places.items():
            link = tree / place.lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        for empty in "proc", "sys", "etc":
            (tree / empty).mkdir()
        (tree / "init").write_text(init)
        (tree / "init").chmod(0o755)
        subprocess.run("find . | cpio --quiet -oLH newc >../initramfs", shell=True, cwd=tree, check=True)
        return folder / "initramfs"

    def trace(
        self,
        command: Words,
        *,
        ranks: int = 1,
        env: Env | None = None,
        cpu: str = KNOWN_PROCESSOR,
        setup: str = "",
    ) -> Trace:
        """Words that are paths are taken along. `setup` has shell commands to run first."""
        folder = self._mpi.new_folder()
        hydra = [self._extras / "usr/bin" / name for name in ("mpiexec.hydra", "hydra_pmi_proxy")]
        variables = {"LD_PRELOAD": LIBMPITAP, "MPITAP_FORMAT": "none", **(env or {})}
        job = ["env", "LD_LIBRARY_PATH=" + ":".join(map(str, self._libraries)), "UCX_TLS=self,posix,sysv"]
        job += map(str, [hydra[0], "-n", ranks, "env", *(f"{k}={v}" for k, v in variables.items()), *command])
        programs = [*hydra, *(word for word in command if isinstance(word, Path))]
        initramfs = self._pack(folder, programs, INIT.format(setup=setup, job=shlex.join(job)))
        (kernel,) = self._extras.glob("boot/vmlinuz-*")
        qemu = f"qemu-system-aarch64 -M virt -cpu {cpu} -icount shift=0,sleep=off -smp 1 -m 1G"
        qemu += " -nic none -no-reboot"
        console = ["-display", "none", "-serial", "stdio", "-append", "console=ttyAMA0 loglevel=1 panic=-1"]
        booted = run(
            [*qemu.split(), *console, "-kernel", kernel, "-initrd", initramfs], timeout=2 * TIMEOUT_S
        )
        initramfs.unlink()
        packed = re.search(r"^BEGIN\s(.*)^END\s", booted.stdout, re.DOTALL | re.MULTILINE)
        assert packed, booted
        subprocess.run(["tar", "xzm"], input=base64.b64decode(packed[1]), cwd=folder, check=True)
        status, stdout, stderr = ((folder / name).read_text() for name in ("status", "stdout", "stderr"))
        result = Result(job, folder, int(status), stdout, stderr)
        assert result.status == 0, result
        return Trace(folder / "mpitap-trace", result)


@cache
def _needed_by(file: Path) -> list[str]:
    return re.findall(r"NEEDED +(\S+)", run(["aarch64-linux-gnu-objdump", "-p", file]).stdout)


def guest_or_host(mpi: Mpi) -> Machine:
    if work := os.environ.get("TEST_GUEST"):
        return Guest(mpi, Path(work))
    if not re.search("^ipc .*PAPI_TOT_INS.*PAPI_TOT_CYC", mpitap("counters").stdout, re.MULTILINE):
        pytest.skip("this machine has no hardware counters; 'scripts/test-aarch64.sh --guest' emulates them")
    return Host(mpi)
