"""What the tests need to build MPI programs, run them and read their traces. See docs/testing.md."""

from support.mpi import Mpi
from support.otf2_print import Call, Record
from support.paths import BUILD, LIBMPITAP, MPITAP, PROGRAMS, PYTHON, ROOT, conda_environment, line_of
from support.process import ON_ONE_CORE, Process, Result, run, wait_until
from support.trace import Trace, cause_of, mpitap

__all__ = [
    "BUILD",
    "LIBMPITAP",
    "MPITAP",
    "ON_ONE_CORE",
    "PROGRAMS",
    "PYTHON",
    "ROOT",
    "Call",
    "Mpi",
    "Process",
    "Record",
    "Result",
    "Trace",
    "cause_of",
    "conda_environment",
    "line_of",
    "mpitap",
    "run",
    "wait_until",
]
