"""One quick test of each thing that depends on the MPI or the processor.

Unless TEST_MPICCS is set, these run under the MPIs that do not get all of this folder's tests every time.
"""

import os
from collections import Counter

import pytest
from test_record_bindings import BINDINGS, fortran_calls

from support import ROOT, line_of
from support.mpi import label_of, other_mpicc
from support.transcript import assert_as_expected, assert_same, transcript

NAMED = os.environ.get("TEST_MPICCS")


@pytest.fixture(
    scope="module", params=NAMED.split(":") if NAMED else ["intel", "mvapich", "abi"], ids=label_of
)
def mpi(request, mpi_of):
    return mpi_of(request.param if NAMED else other_mpicc(request.param))


def assert_whole_and_quiet(trace):
    trace.audit()
    trace.check()
    assert len(trace.job.messages) == 1


@pytest.mark.parametrize("program", ["point_to_point.c", "request_corners.c", "one_sided.c"])
def test_calls_from_c(mpi, program):
    trace = mpi.trace(program)
    assert_as_expected(trace)
    assert_whole_and_quiet(trace)


def test_calls_from_fortran_have_the_programs_lines(mpi):
    program = mpi.compile("bindings.F90", flags=["-O0", "-ffree-line-length-none", *BINDINGS["mpif.h"]])
    trace = mpi.trace(program)
    assert_same(transcript(trace, 0), list(fortran_calls(1)), "rank 0")
    assert_whole_and_quiet(trace)


def test_call_paths_through_frames_of_varying_size(mpi):
    trace = mpi.trace("varying_frames.c", ranks=1, options=["--stack", 2])
    paths = Counter(call.enter.text.partition("CALLING_CONTEXT")[2] for call in trace.calls("MPI_Barrier"))
    assert list(paths.values()) == [32 * 32, 32 * 32]


def test_the_clock_and_the_samples_name_the_cause(mpi):
    source = ROOT / "examples/imbalance.c"
    report = mpi.trace(source).report()
    causes = [
        (cause["kind"], cause["ranks"], (cause["code"] or {}).get("symbol")) for cause in report["causes"]
    ]
    assert ("imbalance", [1], "relax") in causes
    assert line_of(source, "wait") in [row["site"]["line"] for row in report["sites"]]
