"""Other tools' layers see what they would without mpitap, and the trace has the program's calls."""

import re
import shutil
from pathlib import Path

import pytest

from support import LIBMPITAP, MPITAP, PROGRAMS, Trace, line_of, run

PLACES = ["linked", "preloaded", "preloaded-first"]


def with_layer(mpi, place, layer, source, *arguments):
    """Runs the job without mpitap and with it, and gives the trace."""
    layer = mpi.compile(layer, shared=True)
    linked = {"flags": ["-Wl,--no-as-needed", layer]} if place == "linked" else {}
    program = [mpi.compile(source, **linked), *arguments]
    preloading = [] if place == "linked" else ["env", f"LD_PRELOAD={layer}"]
    bare = mpi.run([*preloading, *program])
    assert "layer saw" in bare.stdout
    tracer = [*preloading, MPITAP, "run", "--"]
    job = mpi.run(
        [*(["env", f"LD_PRELOAD={layer}:{LIBMPITAP}"] if place == "preloaded-first" else tracer), *program]
    )
    assert sorted(job.stdout.split()) == sorted(bare.stdout.split())
    assert len([line for line in job.messages if "PMPI layer" in line]) == 1
    trace = Trace(job.folder / "mpitap-trace", job)
    trace.check()
    return trace


def sites(trace):
    rows = trace.report()["sites"]
    return sorted(
        (row["function"], Path(row["site"]["file"]).name, row["site"]["line"], row["calls"]) for row in rows
    )


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("layer", ["layer.c", "darshan_like.c"])
def test_a_layers_own_calls_and_lines_are_left_out(mpi, layer, place):
    source = {"layer.c": "unharmed.c", "darshan_like.c": "rounds.c"}[layer]
    trace = with_layer(mpi, place, layer, source, 3)
    assert sites(trace) == sites(mpi.trace(source, 3))
    assert trace.audit()["messages"] == 6


@pytest.mark.parametrize("place", PLACES)
def test_fortran_calls_reach_a_layer_once_and_the_trace_once(mpi, place):
    if mpi.family == "abi":
        pytest.skip("the standard ABI has no Fortran")
    barriers = [
        site
        for site in sites(with_layer(mpi, place, "darshan_like.c", "barriers.f90"))
        if "Barrier" in site[0]
    ]
    assert barriers == [
        ("MPI_Barrier", "barriers.f90", line_of("barriers.f90", mark), 2) for mark in ("first", "second")
    ]


def test_a_layer_inside_the_program_runs_and_the_messages_are_recorded(mpi):
    trace = mpi.trace(mpi.compile("unharmed.c", libraries=[PROGRAMS / "layer.c"]), 10)
    assert trace.job.stdout == "layer saw 40 bytes\nsum 45\n"
    assert len([line for line in trace.job.messages if "PMPI layer" in line]) == 1
    assert trace.audit()["messages"] == 20
    trace.check()


def test_a_fortran_binding_is_known_under_any_name(mpi, tmp_path):
    """Preloaded, the copy stands in for the original, whose soname it has."""
    program = mpi.compile("barriers.f90")
    original = re.search(
        r"=> (\S+/(libmpi_mpifh|libmpichfort|libmpifort)\.so\S*)", run(["ldd", program]).stdout
    )[1]
    renamed = shutil.copy(original, tmp_path / "libvendor.so")
    job = mpi.run(["env", f"LD_PRELOAD={renamed}", MPITAP, "run", "--", program])
    assert len(job.messages) == 1
    assert sites(Trace(job.folder / "mpitap-trace")) == sites(mpi.trace(program))
