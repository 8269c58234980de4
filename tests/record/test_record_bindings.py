"""The ways in which a program reaches MPI: Fortran, Python, a late library, threads, sessions, callbacks."""

import re
from collections import Counter

import pytest

from support import PROGRAMS, Trace, line_of, run
from support.paje import links, states
from support.transcript import assert_as_expected, assert_same, site_of, transcript

BINDINGS = {"mpif.h": ["-DHEADER", "-fallow-argument-mismatch"], "mpi": [], "mpi_f08": ["-DF08"]}
LOOPBACK = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}  # between two jobs


def fortran_calls(peer):
    for number, text in enumerate((PROGRAMS / "bindings.F90").read_text().splitlines(), 1):
        if call := re.match(r" *call (MPI_\w+)", text):
            yield number, call[1], text.partition("!> ")[2].replace("PEER", str(peer))


@pytest.mark.parametrize("binding", BINDINGS)
def test_each_fortran_call_appears_once_at_its_line(mpi, binding):
    program = mpi.compile("bindings.F90", flags=["-O0", "-ffree-line-length-none", *BINDINGS[binding]])
    trace = mpi.trace(program)
    for rank in 0, 1:
        assert_same(transcript(trace, rank), list(fortran_calls(1 - rank)), f"rank {rank}")
    assert {site_of(call)[0] for call in trace.calls()} == {"bindings.F90"}
    trace.audit()


def test_python(openmpi):
    trace = openmpi.trace("exchange.py")
    pickled = trace.job.stdout.split()[0]
    assert [(function, records) for _, function, records in transcript(trace, 0) if records] == [
        ("MPI_Irecv", "r0 post"),
        ("MPI_Send", "send to=1 tag=1 bytes=24"),
        ("MPI_Wait", "r0 recv from=1 tag=1 bytes=24"),
        ("MPI_Isend", f"r0 send to=1 tag=2 bytes={pickled}"),
        ("MPI_Mprobe", "r1 post"),
        ("MPI_Mrecv", f"r1 recv from=1 tag=2 bytes={pickled}"),
        ("MPI_Wait", "r0 sent"),
        ("MPI_Ibarrier", "r0 begin"),
        ("MPI_Wait", "r0 barrier"),
    ]
    trace.check()


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    path = tmp_path_factory.mktemp("loader") / "late_loader"
    run(["cc", PROGRAMS / "late_loader.c", "-o", path, "-ldl"])
    return path


def test_mpi_opened_late_and_privately(mpi, loader):
    assert_as_expected(mpi.trace([loader, mpi.compile("point_to_point.c", shared=True)]))


def test_fortran_opened_late_and_privately(mpi, loader):
    library = mpi.compile("bindings.F90", flags=["-O0", "-ffree-line-length-none"], shared=True)
    assert_same(transcript(mpi.trace([loader, library]), 0), list(fortran_calls(1)), "rank 0")


def test_one_thread_completes_the_requests_of_another_that_has_gone(mpi):
    trace = mpi.trace("threads.c", "turns")
    assert_as_expected(trace)
    trace.audit()
    location = {site_of(call)[1]: call.enter.id for call in trace.calls(rank=0)}
    threads = [location[line_of("threads.c", marker)] for marker in ("first-thread", "second-thread")]
    assert len({trace.calls("MPI_Init_thread", rank=0)[0].enter.id, *threads}) == 3


def test_racing_threads_each_have_a_location(mpi):
    trace = mpi.trace("threads.c", "race")
    found = trace.audit()
    trace.check()
    assert trace.call_locations() == 2 * (1 + 4)
    assert found["pairs"] == {pair: [8 * 200, 2 * 200 * (4 + 8 + 12 + 16)] for pair in ("0>1", "1>0")}
    ends = trace.events("MPI_ISEND", "MPI_IRECV", rank=0)
    tags = Counter((event.id, event["Tag"], event["Length"]) for event in ends)
    assert sum(tags.values()) == 8 * 2 * 200
    assert set(tags.values()) <= {2 * 200, 4 * 200}, (
        "a thread of the second wave takes a location of the first"
    )
    paje = trace.convert("paje")
    assert len(links(paje)) == 2 * 8 * 200
    assert len({state.container for state in states(paje) if state.name == "MPI_Isend"}) == 2 * 4


def test_a_program_that_uses_only_sessions(mpi):
    if "MPI_Session_init" not in run([mpi.tool("mpicc"), "-E", PROGRAMS / "expect.h"]).stdout:
        assert mpi.version < (5,), "only an MPI from before sessions may lack them"
        pytest.skip("this MPI has no sessions")
    trace = mpi.trace("sessions.c")
    assert_as_expected(trace)
    trace.audit()
    trace.check()
    assert len(trace.calls("MPI_Session_init")) == len(trace.calls("MPI_Session_finalize")) == 4


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_calls_from_callbacks_are_the_programs(mpi, optimisation):
    trace = mpi.trace(mpi.compile("callbacks.c", flags=[optimisation]))
    trace.check()
    assert trace.audit()["pairs"] == {"0>1": [1, 4], "1>0": [1, 4]}
    nested, stack = set(), []
    for event in trace.events("ENTER", "LEAVE", rank=0)[1:-1]:
        if event.kind == "LEAVE":
            stack.pop()
            continue
        stack.append(event["Region"])
        nested |= {tuple(stack)} if len(stack) > 1 else set()
    assert nested == {
        ("MPI_Comm_dup", "MPI_Comm_test_inter"),
        ("MPI_Send", "MPI_Error_class"),
        ("MPI_Reduce_local", "MPI_Type_size"),
        ("MPI_Wait", "MPI_Status_set_cancelled"),
        ("MPI_Finalize", "MPI_Comm_rank"),
        ("MPI_Finalize", "MPI_Sendrecv_replace"),
        ("MPI_Finalize", "MPI_Barrier"),
    }
    assert site_of(trace.calls("MPI_Sendrecv_replace")[0]) == (
        "callbacks.c",
        line_of("callbacks.c", "farewell"),
    )


@pytest.mark.parametrize("function", ["MPI_Comm_spawn", "MPI_Comm_spawn_multiple"])
def test_a_spawned_job_gets_a_trace_of_its_own(mpi, function):
    arguments = ["two"] if function.endswith("multiple") else []
    bare = mpi.run("spawning.c", *arguments, ranks=1, env=LOOPBACK, status=None)
    if bare.status != 0:
        # MPICH over UCX cannot, nor Intel MPI over shared memory alone. Nothing else may fail.
        assert "Error in spawn call" in bare.stderr or mpi.name == "intel"
        pytest.skip("this MPI cannot spawn here, without mpitap too")
    parent = mpi.trace("spawning.c", *arguments, ranks=1, env=LOOPBACK)
    children = Trace(parent.folder.with_name("mpitap-trace.1"), parent.job)
    assert (parent.audit()["ranks"], parent.audit()["calls"][function]) == (1, 1)
    assert children.audit()["pairs"] == {"0>1": [1, 16], "1>0": [1, 16]}
    assert len(parent.calls("MPI_Send")) == len(children.calls("MPI_Recv")) == 1
    for trace in parent, children:
        assert len(links(trace.convert("paje"))) == trace.audit()["messages"]
        trace.check()
