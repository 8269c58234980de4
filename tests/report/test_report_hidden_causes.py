"""One cause does not make the report lose another, in jobs on paper."""

import random

import pytest

from support import cause_of
from support.paper_job import MS, PaperJob


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("most_lost_ms", [6, 10, 14, 18])
def test_an_imbalance_is_named_though_a_lack_of_cores_hides_its_gain(tmp_path, most_lost_ms, seed):
    chance = random.Random(seed)
    job = PaperJob(2)
    for _ in range(50):
        for rank, work_ms, lost_ms in (0, 3, most_lost_ms), (1, 10, 20):
            job.work(rank, work_ms * MS, "relax")
            job.work(rank, chance.randrange(lost_ms * MS), "relax", state="no core")
        job.reduce(line=9)
    report = job.trace(tmp_path).report()
    assert cause_of(report, "imbalance") == ([1], "relax")
    pairs = [{cause["kind"], (cause["together_with"] or cause)["kind"]} for cause in report["causes"]]
    assert {"imbalance"} in pairs or {"imbalance", "no_core"} in pairs
