"""Each family of MPI calls leaves exactly the records that its program states beside each call."""

import re
from collections import Counter

import pytest

from support.paje import links, states
from support.transcript import assert_as_expected, transcript

RANKS = {
    "point_to_point.c": 2,
    "request_corners.c": 2,
    "datatypes.c": 2,
    "collectives.c": 3,
    "communicators.c": 3,
    "one_sided.c": 2,
    "file_io.c": 2,
}


@pytest.fixture(scope="module")
def traces(mpi):
    made = {}

    def trace_of(program):
        if program not in made:
            made[program] = mpi.trace(program, ranks=RANKS[program])
        return made[program]

    return trace_of


@pytest.mark.parametrize("program", RANKS)
def test_otf2_has_the_expected_records(traces, program):
    assert_as_expected(traces(program))


@pytest.mark.parametrize("program", RANKS)
def test_the_trace_is_whole(traces, program):
    trace = traces(program)
    trace.audit()
    trace.check()
    assert len(trace.job.messages) == 1, "nothing else but the closing line"


@pytest.mark.parametrize("program", RANKS)
def test_paje_and_the_report_agree_with_otf2(traces, program):
    trace = traces(program)
    pairs = trace.audit()["pairs"]
    report = trace.report()
    assert {f"{p['from']}>{p['to']}": [p["messages"], p["bytes"]] for p in report["pairs"]} == pairs
    calls = Counter()
    for call in trace.calls():
        calls[call.name] += call.leave.attributes.get("Folded calls", 1)
    assert {function["name"]: function["calls"] for function in report["functions"]} == calls

    paje = trace.convert("paje")
    assert Counter(f"{link.sender}>{link.receiver}" for link in links(paje)) == {
        p: pairs[p][0] for p in pairs
    }
    drawn = Counter(state.name for state in states(paje))
    assert drawn.pop("computing")
    assert drawn == Counter(call.name for call in trace.calls())


def test_converting_again_gives_the_same_records(mpi):
    trace = mpi.trace("request_corners.c", options=["--format", "none"])
    assert not (trace.folder / "traces.otf2").exists()
    trace.convert("otf2")
    assert_as_expected(trace)


def test_sends_follow_the_enter_and_receives_precede_the_leave(traces):
    for call in traces("point_to_point.c").calls():
        assert all(r.time == call.enter.time for r in call.of("MPI_SEND", "MPI_ISEND", "MPI_IRECV_REQUEST"))
        assert all(r.time == call.leave.time for r in call.of("MPI_RECV", "MPI_IRECV", "MPI_ISEND_COMPLETE"))


def test_large_count_collectives(mpich):
    assert_as_expected(mpich.trace(mpich.compile("collectives.c", flags=["-DLARGE"]), ranks=3))


def test_each_communicator_is_defined_once_with_its_parent(traces):
    defined = traces("communicators.c").definitions("COMM", "INTER_COMM")
    names = Counter(re.findall(r'(?i)name: "(.*?)" <', communicator.text)[0] for communicator in defined)
    assert {name: n for name, n in names.items() if n > 1} == {"alone": 3}
    parents = {c["Name"]: c["Parent"] for c in defined if c.kind == "COMM"}
    assert [parents[name] for name in ("dup", "column", "child of a", "child of b")] == [
        "MPI_COMM_WORLD",
        "grid",
        "a",
        "b",
    ]


def test_the_calls_that_mpi_io_makes_itself_are_absent(traces):
    called = {function for _, function, _ in transcript(traces("file_io.c"), 0)}
    harness = {"MPI_Init", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Barrier", "MPI_Finalize"}
    others = {"MPI_Wait", "MPI_Type_create_resized", "MPI_Type_commit", "MPI_Type_free"}
    assert {name for name in called if not name.startswith("MPI_File_")} == others | harness


def test_the_report_counts_bytes_by_function(traces):
    def moved(program):
        return {function["name"]: function["bytes"] for function in traces(program).report()["functions"]}

    assert moved("point_to_point.c")["MPI_Ssend"] == 8
    assert moved("datatypes.c")["MPI_Send"] == 48 + 24 + 16 + 96
    assert moved("datatypes.c")["MPI_Sendrecv"] == 2 * 4295032832
    assert moved("one_sided.c")["MPI_Put"] == 2 * (8 + 4 + 4)
    assert moved("file_io.c")["MPI_File_write_at_all"] == 2 * 8


@pytest.mark.parametrize("arguments", [[], ["truncate"]], ids=["refused", "truncated"])
def test_the_program_sees_the_same_errors_as_without_mpitap(mpi, arguments):
    bare = mpi.run("errors.c", *arguments)
    trace = mpi.trace("errors.c", *arguments)
    for name in "errors.0", "errors.1":
        assert (trace.job.folder / name).read_text() == (bare.folder / name).read_text()
    assert_as_expected(trace)
    assert len(links(trace.convert("paje"))) == (7 if arguments else 2)
    if not arguments:
        trace.audit()
        trace.check()


def test_refused_calls_on_a_window_leave_no_record_and_no_damage(mpi):
    if mpi.run("refused_windows.c", status=None).status != 0 and mpi.version >= (5,):
        pytest.skip("this MPI was built not to check arguments")
    trace = mpi.trace("refused_windows.c")
    assert_as_expected(trace)
    trace.audit()
    trace.check()


def test_the_refused_calls_include_bad_arguments(mpi):
    """Without this, the test above would pass on a program that skips most of its errors."""
    seen = (mpi.run("errors.c").folder / "errors.0").read_text()
    if "checks arguments: 0" in seen and (mpi.version >= (5,) or mpi.name == "mvapich"):
        pytest.skip("this MPI was built not to check arguments")
    assert "checks arguments: 1" in seen


def test_a_receive_freed_while_active_keeps_its_place_in_the_order(mpi):
    trace = mpi.trace("freed_receive.c")
    assert trace.audit()["pairs"] == {"0>1": [1, 2]}
    paje = trace.convert("paje")
    (link,) = links(paje)
    assert link.start == [state.start for state in states(paje) if state.name == "MPI_Send"][1]
    assert "1 message" in trace.check(status=None).stdout
