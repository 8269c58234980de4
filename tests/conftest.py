"""Fixtures for the MPIs under test, and a browser. See docs/testing.md."""

import os
import tempfile
from functools import cache
from pathlib import Path

import pytest

from support import Mpi
from support.machine import guest_or_host
from support.mpi import label_of
from support.page import start_browser

MPICCS = os.environ.get("TEST_MPICCS", "mpicc.openmpi:mpicc.mpich").split(":")


@pytest.fixture(scope="session")
def mpi_of(tmp_path_factory):
    """Gives the Mpi of a compiler wrapper."""
    with tempfile.TemporaryDirectory(prefix="mpitap-tests-", dir="/dev/shm") as scratch:
        yield cache(lambda mpicc: Mpi(mpicc, tmp_path_factory.mktemp("jobs"), Path(scratch)))


@pytest.fixture(scope="module", params=MPICCS, ids=label_of)
def mpi(request, mpi_of):
    """Each MPI in turn."""
    return mpi_of(request.param)


def _of_family(mpi_of, family):
    found = [mpi for mpi in map(mpi_of, MPICCS) if mpi.family == family]
    return found[-1] if found else pytest.skip(f"TEST_MPICCS names no MPI of the {family} family")


@pytest.fixture(scope="session")
def openmpi(mpi_of):
    return _of_family(mpi_of, "openmpi")


@pytest.fixture(scope="session")
def mpich(mpi_of):
    return _of_family(mpi_of, "mpich")


@pytest.fixture(scope="session")
def machine(mpich):
    """One with hardware counters."""
    return guest_or_host(mpich)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("browser")) as driver:
        yield driver
