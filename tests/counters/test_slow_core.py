"""More work, or a slower core? Jobs on paper, since no test can throttle a processor."""

import json

import pytest
from pytest import approx

from support import mpitap
from support.paper_job import MS, PaperJob

HOSTS = ["north", "north", "south", "south"]
WAYS = {
    "calls": {"counters_at": "calls"},
    "samples": {"counters_at": "samples"},
    "calls-without-samples": {"counters_at": "calls", "period": 0},
}
EACH_WAY = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def run(folder, late=(3,), work=1.0, ipc=1.0, frequency=1.0, step=30 * MS, extra=None, hosts=HOSTS, **way):
    """The late ranks have those factors, and an extra piece of work if one is given."""
    job = PaperJob(len(hosts), hosts=hosts, **way)
    for rank in late:
        job.gigahertz[rank] *= frequency
    for _ in range(600 * MS // step):
        for rank in job.ranks:
            stretch, pace = (work / ipc / frequency, ipc) if rank in late else (1, 1)
            job.work(rank, round(0.41 * step * stretch), "advect", ipc=2 * pace)
            job.work(rank, round(0.62 * step * stretch), "solve", ipc=0.8 * pace)
            if extra and rank in late:
                job.work(rank, step // 2, **extra)
        job.reduce(10)
    folder.mkdir(exist_ok=True)
    return job.trace(folder)


def cause_in(trace):
    (cause,) = trace.report()["causes"]
    return cause


def factors(instructions=1, ipc=1, frequency=1):
    return approx({"instructions": instructions, "ipc": ipc, "frequency": frequency}, abs=0.02)


@EACH_WAY
def test_more_instructions_are_an_imbalance(tmp_path, way):
    cause = cause_in(run(tmp_path, work=1.5, **way))
    assert (cause["kind"], cause["ranks"], cause["hosts"]) == ("imbalance", [3], [])
    assert cause["factors"] == factors(instructions=1 / 1.5)
    assert "% more instructions" in cause["text"] and "less of this work" in cause["advice"]


@pytest.mark.parametrize("at", ["calls", "samples"])
def test_fewer_instructions_per_cycle_are_a_slow_core(tmp_path, at):
    cause = cause_in(run(tmp_path, ipc=0.6, counters_at=at))
    assert (cause["kind"], cause["ranks"], cause["hosts"]) == ("slow_core", [3], ["south"])
    assert cause["factors"] == factors(ipc=0.6) and not cause["whole_hosts"]
    assert "% fewer instructions per cycle" in cause["text"] and "memory" in cause["advice"]


@pytest.mark.parametrize("at", ["calls", "samples"])
def test_a_lower_frequency_is_a_slow_core(tmp_path, at):
    report = run(tmp_path, frequency=0.6, counters_at=at).report()
    (cause,) = report["causes"]
    assert (cause["kind"], cause["ranks"], cause["hosts"]) == ("slow_core", [3], ["south"])
    assert cause["factors"] == factors(frequency=0.6)
    assert cause["gain_s"] == approx(0.4 * report["elapsed_s"], rel=0.05)
    assert "south" in report["summary"] and "throttling" in report["summary"]
    assert "less of this work" not in report["summary"]


@pytest.mark.parametrize("ipc", [1, 0.8])
def test_without_samples_a_sleep_is_not_taken_for_a_slow_core(tmp_path, ipc):
    cause = cause_in(run(tmp_path, ipc=ipc, extra={"state": "asleep"}, **WAYS["calls-without-samples"]))
    assert (cause["kind"], cause["hosts"]) == ("imbalance", []) and "pauses" in cause["text"]


@pytest.mark.parametrize("at", ["calls", "samples"])
def test_more_of_a_routine_that_waits_for_memory_is_no_slow_core(tmp_path, at):
    job = PaperJob(4, hosts=HOSTS, counters_at=at)
    for _ in range(10):
        for rank in job.ranks:
            job.work(rank, 100 * MS, "solve", ipc=2)
            job.work(rank, (70 if rank == 3 else 20) * MS, "search", ipc=0.1)
        job.reduce(10)
    cause = cause_in(job.trace(tmp_path))
    assert (cause["kind"], cause["code"]["symbol"]) == ("imbalance", "search")


def test_a_slow_host_is_named_as_a_whole(tmp_path):
    cause = cause_in(run(tmp_path, late=(2, 3), frequency=0.6, counters_at="calls"))
    assert (cause["kind"], cause["hosts"], cause["whole_hosts"]) == ("slow_core", ["south"], True)
    assert "All ranks of south are slow" in cause["text"]


def test_more_work_on_a_slower_core_is_an_imbalance_with_both_factors(tmp_path):
    cause = cause_in(run(tmp_path, work=1.4, frequency=0.8, counters_at="calls"))
    assert cause["kind"] == "imbalance" and cause["factors"] == factors(instructions=1 / 1.4, frequency=0.8)


@pytest.mark.parametrize("at", ["calls", "samples"])
@pytest.mark.parametrize(
    "extra",
    [{"stack": "search", "ipc": 0.05}, {"stack": "solve", "state": "system call"}],
    ids=["waiting-for-memory", "in-the-kernel"],
)
def test_extra_work_with_few_instructions_is_no_slow_core(tmp_path, extra, at):
    assert cause_in(run(tmp_path, extra=extra, counters_at=at))["kind"] == "imbalance"


def test_waits_shorter_than_a_sample_leave_only_the_frequency_known(tmp_path):
    """The others' spinning in MPI then lies between their samples, and would pass for the program's work."""
    way = {"step": MS, "period": 3 * MS + 1, "counters_at": "samples"}
    report = run(tmp_path / "busy", work=1.5, **way).report()  # two steps take about one period
    (busy,) = report["causes"]
    assert all(routine["counters_mixed"] for routine in report["routines"] if routine["counters"])
    assert busy["kind"] == "imbalance" and busy["factors"] == factors(instructions=None, ipc=None)
    assert "--counters-at calls" in busy["text"]
    assert cause_in(run(tmp_path / "slow", frequency=0.6, **way))["kind"] == "slow_core"


def test_without_counters_a_host_that_is_slower_throughout_is_suspected(tmp_path):
    cause = cause_in(run(tmp_path, late=(2, 3), frequency=0.6))
    assert (cause["kind"], cause["hosts"], cause["factors"]) == ("imbalance", ["south"], None)
    assert "that host may be the cause" in cause["text"] and "--counters ipc" in cause["advice"]
    assert "less of this work" in cause["advice"]


@pytest.mark.parametrize(
    "how",
    [
        {"late": (2, 3), "extra": {"stack": "solve"}},
        {"late": (1, 2), "work": 1.5},
        {"work": 1.5, "hosts": ["a"] * 4},
    ],
    ids=["one-routine", "across-hosts", "one-host"],
)
def test_without_counters_other_imbalances_suspect_no_host(tmp_path, how):
    cause = cause_in(run(tmp_path, **how))
    assert (cause["kind"], cause["hosts"]) == ("imbalance", []) and "host" not in cause["text"]


@pytest.mark.parametrize("at", ["calls", "samples"])
def test_scaling_splits_the_computation_in_the_same_way(tmp_path, at):
    small = run(tmp_path / "small", late=(), hosts=HOSTS[:2], counters_at=at)
    large = run(tmp_path / "large", late=range(4), work=0.6, ipc=0.8, frequency=0.9, counters_at=at)
    runs = json.loads(mpitap("scaling", small.folder, large.folder, "--json").stdout)["runs"]
    assert [one["factors"] for one in runs] == [factors(), factors(0.5 / 0.6, 0.8, 0.9)]
    assert runs[1]["computation"] == approx(0.5 / 0.6 * 0.8 * 0.9, abs=0.01)
    assert "4 60% 83% 80% 90%" in " ".join(mpitap("scaling", small.folder, large.folder).stdout.split())
