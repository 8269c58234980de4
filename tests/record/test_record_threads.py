"""Threads that come and go, and what a program does before MPI_Init."""

from collections import Counter

import pytest

from support import line_of

PROGRAM = "thread_lives.c"
CLOCK = "perf::TASK-CLOCK"


def calls_of(report):
    return {function["name"]: function["calls"] for function in report["functions"]}


def test_threads_that_follow_each_other_share_a_location(mpi):
    trace = mpi.trace(PROGRAM, "short")
    trace.check()
    trace.audit()
    assert trace.call_locations() == 2 * 2
    assert len(list(trace.folder.glob("journal/*.events"))) == 2 * 2
    assert not list(trace.folder.glob("journal/*.tail"))
    assert calls_of(trace.report())["MPI_Barrier"] == 2 * 2000
    steps = [e.kind for e in trace.events("ENTER", "LEAVE", rank=0) if e["Region"] == "left open"]
    assert steps == ["ENTER", "LEAVE"] * 2000, "a phase ends with its thread"


def test_nobody_computes_between_two_threads_of_a_location(mpich):
    stretches = mpich.trace(PROGRAM, "apart", ranks=1).report()["stretches"]
    (own,) = (s for s in stretches if s["to"] and s["to"]["site"]["line"] == line_of(PROGRAM, "last"))
    assert own["passes"] == 3 and own["time_s"] >= 3 * 0.05
    assert not [s for s in stretches if s["from"] and s["from"]["site"]["line"] == line_of(PROGRAM, "last")]


def test_counters_go_on_rising_from_one_thread_to_the_next(mpich):
    trace = mpich.trace(PROGRAM, "short", ranks=1, options=["--counters", CLOCK])
    if "left out" in trace.job.stderr:
        pytest.skip("this machine allows no counters")
    (location, readings), _ = Counter(event.id for event in trace.events("METRIC")).most_common()
    assert readings >= 2 * 2000
    values = [e.attributes[CLOCK] for e in trace.events("METRIC") if e.id == location]
    assert values == sorted(values)
    assert values[-1] > values[0]


@pytest.mark.parametrize(
    ("scene", "early_calls"), [("early", 2), ("background", 1), ("delegated", 1), ("fork", 1)]
)
def test_whatever_comes_before_init_the_trace_is_whole_and_its_efficiencies_right(mpi, scene, early_calls):
    trace = mpi.trace(PROGRAM, scene)
    trace.check()
    trace.audit()
    assert len(trace.job.messages) == 1
    report = trace.report()
    calls = calls_of(report)
    assert (calls["MPI_Initialized"], calls["MPI_Barrier"]) == (2 * early_calls, 2 * 3)
    assert 0.45 < report["efficiency"]["load_balance"] < 0.75, "one of two ranks computes"


def test_the_time_before_init_is_not_the_runs(mpich):
    report = mpich.trace(PROGRAM, "prologue").report()
    assert calls_of(report)["MPI_Initialized"] == 2 * 500
    assert report["elapsed_s"] < 1, "the program slept a second before MPI_Init"
