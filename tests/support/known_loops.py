"""Jobs of tests/programs/known_loops.c, and their counts."""

from typing import Any

from support.machine import Machine
from support.mpi import Mpi
from support.trace import Trace

INSTRUCTIONS, CYCLES, FAULTS = "PAPI_TOT_INS", "PAPI_TOT_CYC", "perf::PAGE-FAULTS"
PAGES = 8000
MILLIONS = 60


def unit_on(machine: Machine) -> int:
    return MILLIONS * 1_000_000 * machine.speed


def trace_loops(
    machine: Machine, mpi: Mpi, counters: str, scene: str = "alone", at: str = "calls", **how: Any
) -> Trace:
    env = {"MPITAP_COUNTERS": counters, "MPITAP_COUNTERS_AT": at, "MPITAP_SAMPLE": 499}
    return machine.trace([mpi.compile("known_loops.c"), scene, MILLIONS * machine.speed], env=env, **how)


def between_barriers(report: Any) -> dict[str, int]:
    """Summed over ranks."""
    ends = ("from", "to")
    (loops,) = (s for s in report["stretches"] if {s[end]["function"] for end in ends} == {"MPI_Barrier"})
    return dict(loops["counters"])


def messages_on(trace: Trace, words: str) -> list[str]:
    assert trace.job
    return [message for message in trace.job.messages if words in message]
