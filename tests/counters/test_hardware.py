"""Hardware counters against loops of known length, on this machine or in the emulated one."""

import pytest
from pytest import approx

from support.known_loops import (
    CYCLES,
    FAULTS,
    INSTRUCTIONS,
    PAGES,
    between_barriers,
    messages_on,
    trace_loops,
    unit_on,
)
from support.machine import Guest
from support.paje import rows
from support.sampling import routines_of

EXACT = 0.005  # touching the pages and the calls take some instructions too


class TestTwoRanks:
    @pytest.fixture(scope="class")
    def trace(self, machine, mpich):
        return trace_loops(machine, mpich, f"ipc,{FAULTS}", ranks=2)

    def test_the_report_has_the_loops_length(self, machine, trace):
        report = trace.report()
        assert report["complete"]
        assert between_barriers(report)[INSTRUCTIONS] == approx(8 * unit_on(machine), rel=EXACT)
        computing = [row["computing"] for row in report["counters"] if row["name"] == INSTRUCTIONS]
        assert computing == approx([3 * unit_on(machine), 5 * unit_on(machine)], rel=EXACT)
        assert 0.5 < between_barriers(report)[INSTRUCTIONS] / between_barriers(report)[CYCLES] < 8

    def test_otf2_has_it(self, machine, trace):
        trace.convert("otf2")
        trace.audit()
        for rank in 0, 1:
            values = {m.time: m.attributes[INSTRUCTIONS] for m in trace.events("METRIC", rank=rank)}
            before, after = trace.calls("MPI_Barrier", rank=rank)
            counted = values[after.enter.time] - values[before.leave.time]
            assert counted == approx((3 + 2 * rank) * unit_on(machine), rel=EXACT)

    def test_paje_has_it(self, machine, trace):
        wanted = ["Variable", "rank-1", INSTRUCTIONS]
        values = [float(row[6]) for row in rows(trace.convert("paje")) if row[:3] == wanted]
        changes = [after - before for before, after in zip(values, values[1:])]
        assert approx(5 * unit_on(machine), rel=EXACT) in changes

    def test_routines_have_their_shares(self, machine, trace):
        if messages_on(trace, "routines get no counts"):
            pytest.skip("this processor has no room for its counters twice")
        found = routines_of(trace.report())
        assert found["first"]["counters"][INSTRUCTIONS] == approx(2 * unit_on(machine), rel=0.1)
        assert found["second"]["counters"][INSTRUCTIONS] == approx(6 * unit_on(machine), rel=0.1)


def test_the_kernels_names_count_each_thread_apart(machine, mpich):
    name = "perf::INSTRUCTIONS"
    report = trace_loops(machine, mpich, name, "threads").report()
    assert between_barriers(report)[name] == approx(3 * unit_on(machine), rel=EXACT)
    assert [row["computing"] for row in report["counters"]] == [approx(5 * unit_on(machine), rel=EXACT)]


def test_the_cheap_mode_counts_by_routine_in_all_threads(machine, mpich):
    trace = trace_loops(machine, mpich, f"ipc,{FAULTS}", "threads", at="samples")
    report = trace.report()
    found = routines_of(report)
    for routine, units in {"first": 1, "second": 2, "helper": 2}.items():
        assert found[routine]["counters"][INSTRUCTIONS] == approx(units * unit_on(machine), rel=0.1)
        assert found[routine]["counters"][FAULTS] < 0.1 * PAGES
        assert 0.5 < found[routine]["ratios"]["instructions per cycle"] < 8
    assert all(stretch["counters"] == {} for stretch in report["stretches"]), "no call has read a counter"


@pytest.mark.parametrize("at", ["calls", "samples"])
def test_of_more_events_than_fit_the_rest_are_exact(machine, mpich, at):
    # Each spelling takes a counter of its own.
    spellings = ["INSTRUCTIONS", "PERF_COUNT_HW_INSTRUCTIONS", "instructions"]
    names = [f"perf::{name}{mode}" for mode in ("", ":u", ":u=1", ":k=0", ":u:k=0") for name in spellings]
    trace = trace_loops(machine, mpich, ",".join([*names, FAULTS]), at=at)
    counted = {row["name"]: row["computing"] for row in trace.report()["counters"]}
    left_out = [name for name in names if messages_on(trace, f"counter {name} is left out")]
    assert left_out or not isinstance(machine, Guest)  # which has six counters; some processors have 31
    assert sorted([*counted, *left_out]) == sorted([*names, FAULTS])
    assert counted.pop(FAULTS) == approx(PAGES, rel=0.05)
    assert len(counted) >= 2
    assert counted == approx(
        dict.fromkeys(counted, 3 * unit_on(machine)), rel=EXACT if at == "calls" else 0.05
    )
