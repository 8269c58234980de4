"""One installed MPI: its compilers and its launcher."""

import fcntl
import hashlib
import os
import platform
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from support.paths import BUILD, MPITAP, PROGRAMS, PYTHON, ROOT, conda_environment
from support.process import TIMEOUT_S, Env, Process, Result, Words, run
from support.trace import Trace

Program = str | Path | Words  # a source file, an executable, or a whole command
COMPILERS = {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpifort", ".F90": "mpifort", ".f": "mpifort"}
EMULATED = "TEST_EMULATED" in os.environ  # by scripts/test-aarch64.sh
needs_perf_events = pytest.mark.skipif(EMULATED, reason="qemu has no perf_event_open")


def label_of(mpicc: str) -> str:
    """`mpich` for mpicc.mpich, and for .../mpich/bin/mpicc."""
    return Path(mpicc).suffix[1:] or Path(mpicc).parent.parent.name or mpicc


def other_mpicc(name: str) -> str:
    """One that scripts/other-mpis.sh has prepared."""
    if name != "abi" and platform.machine() != "x86_64":
        pytest.skip(f"there is no {name} for this processor")
    conda_environment("mpich5" if name == "abi" else name)
    return str(ROOT / "build" / "mpis" / name / "bin" / "mpicc")


def _open_mpi_settings(major: int, scratch: Path) -> dict[str, object]:
    """Lets any user start more ranks than there are cores, beside other jobs, without a network."""
    return {
        "OMPI_ALLOW_RUN_AS_ROOT": 1,
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_mpi_yield_when_idle": 1,
        "OMPI_MCA_btl_vader_backing_directory": scratch,  # a killed job leaves its segments behind
        "OMPI_MCA_orte_tmpdir_base": scratch,  # launchers race to make and remove a common one
        "OMPI_MCA_oob_tcp_if_include": "lo" if major < 5 else None,
        "OMPI_MCA_rmaps_base_oversubscribe": 1,
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        "PMIX_MCA_gds": "hash" if major >= 5 else None,  # its shared store fails on some kernels
    }


class Mpi:
    def __init__(self, mpicc: str, folders: Path, scratch: Path) -> None:
        self._mpicc = Path(mpicc)
        self._folders = folders
        self.mpirun = self.tool("mpirun")
        beside = self._mpicc.with_name("python")  # a conda environment has its own mpi4py
        self.python = str(beside) if beside.is_absolute() and beside.exists() else PYTHON
        banner = run([self.mpirun, "--version"]).stdout
        self.name = label_of(mpicc)
        self.family = (
            "abi" if self.name == "abi" else "mpich" if re.search("HYDRA|Intel", banner) else "openmpi"
        )
        self.version = tuple(map(int, re.findall(r"(\d+)\.(\d+)", banner)[0]))
        if self.name == "mvapich":  # its launcher is MPICH's, and has that one's version
            header = run([mpicc, "-E", "-dM", "-xc", "-include", "mpi.h", "/dev/null"]).stdout
            self.version = tuple(map(int, re.findall(r'MPICH_VERSION "(\d+)\.(\d+)', header)[0]))
        self.env: dict[str, object] = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}
        self.env["HWLOC_COMPONENTS"] = "-opencl"  # it would load PoCL, whose handler hides divisions by zero
        if self.family == "openmpi":
            self.env |= _open_mpi_settings(self.version[0], scratch)

    def tool(self, name: str) -> str:
        """This MPI's `mpifort`, `mpirun` and so on."""
        return str(self._mpicc.with_name(self._mpicc.name.replace("mpicc", name)))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{self.family}-", dir=self._folders))

    def compile(
        self, source: str | Path, *, flags: Words = (), libraries: Sequence[Path] = (), shared: bool = False
    ) -> Path:
        """Builds a program or shared library, once. A relative `source` is in tests/programs."""
        source = PROGRAMS / source
        if COMPILERS[source.suffix] == "mpifort" and self.family == "abi":
            pytest.skip("the standard ABI has no Fortran")
        if "-DF08" in flags and self.name == "intel":
            pytest.skip("Intel MPI's run time has no mpi_f08 for gfortran")
        command = [self.tool(COMPILERS[source.suffix]), "-g", "-O1", "-pthread", source]
        command += [f"-I{PROGRAMS}", f"-I{ROOT / 'shim/api'}", *(["-shared", "-fPIC"] if shared else [])]
        words = [*command, *libraries, *flags]
        inputs = [source, *_included(source)]
        key = hashlib.sha256(repr([self.version, words, [file.read_bytes() for file in inputs]]).encode())
        folder = BUILD / "test-programs" / key.hexdigest()[:16]
        output = folder / (f"lib{source.stem}.so" if shared else source.stem)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                run([*words, "-o", "partial"], cwd=folder)
                (folder / "partial").rename(output)
        return output

    def command(self, program: Program) -> list[object]:
        """The words that start a program, which is compiled if it is a source file."""
        if not isinstance(program, str | Path):
            return list(program)
        if Path(program).suffix == ".py":
            return [self.python, PROGRAMS / program]
        return [self.compile(program) if Path(program).suffix in COMPILERS else program]

    def start(
        self,
        program: Program,
        *args: object,
        ranks: int = 2,
        traced: bool = False,
        options: Words = (),
        launcher_options: Words = (),
        env: Env | None = None,
        cwd: Path | None = None,
    ) -> Process:
        """Starts `mpirun LAUNCHER_OPTIONS -n RANKS [mpitap run OPTIONS --] PROGRAM ARGS` in a new folder."""
        tracer = [MPITAP, "run", *options, "--"] if traced else []
        words = [self.mpirun, *launcher_options, "-n", ranks, *tracer, *self.command(program), *args]
        return Process(words, cwd=cwd or self.new_folder(), env={**self.env, **(env or {})})

    def run(
        self, program: Program, *args: object, status: int | None = 0, timeout: float = TIMEOUT_S, **how: Any
    ) -> Result:
        """Runs a job to its end. Takes the arguments of `start`."""
        return self.start(program, *args, **how).wait(status=status, timeout=timeout)

    def trace(self, program: Program, *args: object, **how: Any) -> Trace:
        """Runs a job under `mpitap run`, with the default output folder. Takes the arguments of `run`."""
        job = self.run(program, *args, traced=True, **how)
        return Trace(job.folder / "mpitap-trace", job)


def _included(source: Path) -> list[Path]:
    """The project's own files that `source` includes, at any depth."""
    names = re.findall(r"""include\s*["'<]([^"'>]+)""", source.read_text(errors="replace"))
    candidates = [folder / name for name in names for folder in (source.parent, PROGRAMS, ROOT / "shim/api")]
    direct = sorted({file for file in candidates if file.is_file() and file != source})
    return [file for header in direct for file in (header, *_included(header))]
