"""What only the emulated machine can show, where tests are root and the processor is known."""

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
from support.machine import KNOWN_PROCESSOR, NEW_PROCESSOR
from support.sampling import routines_of

EACH_WAY = pytest.mark.parametrize("cpu", [KNOWN_PROCESSOR, NEW_PROCESSOR], ids=["papi", "kernel"])


@EACH_WAY
def test_counters_that_others_hold_cost_only_the_events_that_do_not_fit(machine, mpich, cpu):
    third = "perf::INSTRUCTIONS"
    trace = trace_loops(machine, mpich, f"ipc,{third},{FAULTS}", "watched", cpu=cpu)
    (message,) = messages_on(trace, "left out")
    assert f"counter {third} is left out: the processor has no free counter" in message
    report = trace.report()
    loops = 3 * unit_on(machine)
    assert between_barriers(report) == approx({INSTRUCTIONS: loops, CYCLES: loops, FAULTS: PAGES}, rel=0.005)
    assert messages_on(trace, f"routines get no counts of {INSTRUCTIONS}, {CYCLES}")
    assert routines_of(report)["touch"]["counters"] == {FAULTS: approx(PAGES, rel=0.1)}


@EACH_WAY
def test_counters_that_are_taken_away_say_so_and_the_others_go_on(machine, mpich, cpu):
    trace = trace_loops(machine, mpich, f"ipc,{FAULTS}", "robbed", cpu=cpu)
    assert len(messages_on(trace, f"counting of {INSTRUCTIONS}, {CYCLES} stopped early")) == 1
    report = trace.report()
    assert not report["complete"]
    assert between_barriers(report)[FAULTS] == approx(PAGES, rel=0.005)
    found = routines_of(report)
    assert found["first"]["counters"][INSTRUCTIONS] == approx(unit_on(machine), rel=0.1)
    assert INSTRUCTIONS not in found["second"]["counters"] and FAULTS in found["second"]["counters"]


def test_the_sampler_reads_an_event_that_only_papi_knows(machine, mpich):
    trace = trace_loops(machine, mpich, "INST_RETIRED", "threads", at="samples")
    found = routines_of(trace.report())
    for routine, units in {"first": 1, "second": 2, "helper": 2}.items():
        assert found[routine]["counters"] == {"INST_RETIRED": approx(units * unit_on(machine), rel=0.1)}


def test_a_set_takes_what_there_is_and_says_what_it_lacks(machine, mpich):
    trace = trace_loops(machine, mpich, "cache,flops", at="samples")
    names = {row["name"] for row in trace.report()["counters"]}
    assert {INSTRUCTIONS, CYCLES, "PAPI_L1_DCM", "PAPI_L2_DCM"} <= names
    assert messages_on(trace, "the set 'cache' lacks last-level misses:")


def test_a_kernel_that_cannot_be_told_the_kind_of_core_still_counts(machine, mpich):
    devices = "/sys/bus/event_source/devices"
    setup = f"""cp -r {devices}/armv8*/ /tmp/big; mount -t tmpfs none {devices}
        cp -r /tmp/big {devices}/big; cp -r /tmp/big {devices}/little"""
    trace = trace_loops(machine, mpich, f"{INSTRUCTIONS},INST_RETIRED", setup=setup)
    loops = approx(3 * unit_on(machine), rel=0.005)
    assert between_barriers(trace.report()) == {INSTRUCTIONS: loops, "INST_RETIRED": loops}
    assert messages_on(trace, "several kinds of core, and PAPI counts INST_RETIRED on only one")


@pytest.mark.parametrize("how", ["free", "unprivileged"])
def test_samples_and_call_paths_pass_signed_return_addresses(machine, mpich, how):
    program = mpich.compile("known_loops.c", flags=["-mbranch-protection=pac-ret+leaf"])
    # Timers are refused, so only perf_event_open can give these samples.
    setup = "grep -qw paca /proc/cpuinfo || poweroff -f; ulimit -i 0"
    command = [mpich.compile("confined.c"), how, program, "alone", 60]
    env = {"MPITAP_SAMPLE": 499, "MPITAP_STACK": 4}
    report = machine.trace(command, env=env, cpu=NEW_PROCESSOR, setup=setup).report()
    found = routines_of(report)
    for routine, seconds in {"first": 0.06, "second": 0.12}.items():
        assert found[routine]["self_s"] == approx(seconds, rel=0.1)
        assert [caller["symbol"] for caller in found[routine]["callers"]] == ["compute", "main"]
    (asking,) = (site for site in report["sites"] if site["function"] == "MPI_Get_version")
    assert [caller["symbol"] for caller in asking["paths"][0]["callers"]][:2] == ["compute", "main"]
