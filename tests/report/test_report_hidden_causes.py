"""One cause does not make the report lose another, in jobs on paper."""

import random

import pytest

from support import cause_of
from support.paper_job import MS, PaperJob


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("most_lost_ms", [6, 10, 14, 18])
@pytest.mark.parametrize("output_ms", [0, 2])
def test_an_imbalance_is_named_though_other_causes_hide_its_gain(tmp_path, output_ms, most_lost_ms, seed):
    chance = random.Random(seed)
    job = PaperJob(2)
    for _ in range(50):
        for rank, work_ms, lost_ms in (0, 3, most_lost_ms), (1, 10, 20):
            job.work(rank, work_ms * MS, "relax")
            job.work(rank, chance.randrange(lost_ms * MS), "relax", state="no core")
        job.work(0, output_ms * MS, "dump", state="file I/O")
        job.reduce(line=9)
    report = job.trace(tmp_path).report()
    ranks, routine = cause_of(report, "imbalance")
    assert routine == "relax"
    (cause,) = (c for c in report["causes"] if "imbalance" in (c["kind"], (c["together_with"] or c)["kind"]))
    assert {cause["kind"], (cause["together_with"] or cause)["kind"]} <= {"imbalance", "io", "no_core"}
    # A gain that takes mending both causes is given with the ranks of both.
    is_joint = cause["kind"] == "imbalance" and cause["gain_s"] == (cause["together_with"] or {}).get(
        "gain_s"
    )
    assert ranks == ([0, 1] if is_joint else [1])
