"""Waits for progress, locks, epochs and the making of objects, in a job with delays of known length."""

import json
from collections import defaultdict

import pytest

from support import MPITAP, line_of, mpitap

PROGRAM = "planted_stalls.c"
DELAY_MS = 300
KINDS = {
    "stalled_send": "no_progress",
    "stalled_polls": "no_progress",
    "lock": "lock_contention",
    "late_post": "late_post",
    "late_complete": "late_complete",
    "new_window": "creation",
    "open_file": "creation",
    "new_group": "creation",
}


@pytest.fixture(scope="module")
def planted(mpi):
    return mpi.trace(PROGRAM, DELAY_MS, options=["--format", "none"])


@pytest.fixture(scope="module")
def report(planted):
    return planted.report()


@pytest.fixture(scope="module")
def delays(planted):
    """How long rank 1 was ahead of rank 0 in each scene, by the program's own clock."""
    reached = defaultdict(dict)
    for scene, rank, time in map(str.split, planted.job.stdout.splitlines()):
        reached[scene][int(rank)] = float(time)
    return {scene: times[0] - times[1] for scene, times in reached.items()}


@pytest.mark.parametrize("scene", KINDS)
def test_a_delay_is_a_wait_of_its_kind_for_the_line_that_ended_it(report, delays, scene):
    cause = (0, line_of(PROGRAM, f"cause_of_{scene}"))
    waits = [w for w in report["waits"] if (w["cause"]["rank"], w["cause"]["site"]["line"]) == cause]
    assert (waits[0]["kind"], waits[0]["rank"]) == (KINDS[scene], 1)
    # The time in polls is an estimate, which can miss the time that the rank had no core.
    missed = report["system"][1]["no_core_s"] if scene == "stalled_polls" else 0
    assert 0.9 * delays[scene] - missed <= waits[0]["time_s"] <= 1.1 * delays[scene]


def test_the_delays_are_no_transfer_and_the_path_goes_through_them(report, delays):
    total = sum(delays.values()) - min(report["system"][1]["no_core_s"], delays["stalled_polls"])
    assert report["by_rank"][1]["waiting_s"] >= 0.9 * total
    assert report["critical_path"]["computing_s_by_rank"][0] >= 0.95 * len(KINDS) * DELAY_MS / 1000


def test_the_text_names_them(planted):
    text = " ".join(mpitap("report", planted.folder).stdout.split())
    assert all(kind.replace("_", " ") in text for kind in KINDS.values()), text


def test_several_processes_find_the_same(mpi, planted, report):
    assert json.loads(mpi.run([MPITAP, "report", planted.folder, "--json"]).stdout) == report
