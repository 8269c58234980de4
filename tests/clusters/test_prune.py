"""`mpitap prune` removes old traces, and can remove nothing else."""

import json
import os
import shutil
import time

import pytest

from support import ROOT, mpitap


@pytest.fixture(scope="module")
def traces(mpich):
    """A whole one, and one of a job that was killed past its size limit."""
    whole = mpich.trace("rounds.c", 3)
    whole.report("--from", "1ns")
    with mpich.start("doomed.c", 3000, "hang", traced=True, options=["--max-size", "8K"]) as job:
        job.wait_for_output("done", 2)
    return whole.folder, job.folder / "mpitap-trace"


def copy(trace, to, days_old=40):
    shutil.copytree(trace, to)
    for file in to.rglob("*"):
        os.utime(file, (time.time() - days_old * 86400,) * 2)
    return to


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_old_traces_go_at_any_depth_and_new_ones_stay(traces, tmp_path):
    old = [copy(traces[0], tmp_path / "a/b/whole"), copy(traces[1], tmp_path / "killed")]
    new = copy(traces[0], tmp_path / "new", days_old=20)
    before = names(tmp_path)
    assert mpitap("prune", tmp_path, "--older-than", "30d", "--dry-run").stdout.split() == list(map(str, old))
    assert names(tmp_path) == before
    assert "removed 2 traces" in mpitap("prune", tmp_path, "--older-than", "30D").stderr
    assert names(tmp_path) == ["a", "a/b", "new", *(f"new/{name}" for name in names(new))]
    mpitap("check", new)


@pytest.mark.parametrize("version", ["version-1", "version-2"])
def test_a_trace_of_an_earlier_release_goes_whole(tmp_path, version):
    old = copy(ROOT / "tests/fixtures" / version / "journal", tmp_path / "old/journal").parent
    shutil.copy(ROOT / "tests/fixtures" / version / "symbols.json", old)
    (old / "clocks.json").write_text('{"clocks": [{"host": "a", "offset_ns": 0}], "journals": "1"}')
    mpitap("prune", tmp_path, "--older-than", "30d")
    assert names(tmp_path) == []


@pytest.mark.parametrize("keys", [["clocks"], ["clocks", "journals", "more"], ["command", "modules"], []])
def test_a_programs_own_json_stays_though_it_has_keys_of_ours(traces, tmp_path, keys):
    old = copy(traces[0], tmp_path / "old")
    for name in "clocks.json", "symbols.json":
        (old / name).write_text(json.dumps(dict.fromkeys(keys, []), indent=1))
    mpitap("prune", old, "--older-than", "30d")
    assert names(old) == ["clocks.json", "symbols.json"]


def test_a_job_that_may_still_live_keeps_its_trace_for_a_week(traces, tmp_path):
    whole, _ = (copy(trace, tmp_path / str(number), days_old=2) for number, trace in enumerate(traces))
    assert mpitap("prune", tmp_path, "--older-than", "12h").stdout.split() == [str(whole)]


def test_a_summary_can_stay(traces, tmp_path):
    old = copy(traces[0], tmp_path / "old")
    mpitap("prune", old, "--older-than", "30d", "--keep-summary")
    assert names(old) == ["summary.json"]
    assert mpitap("jobs", old).stdout.startswith("1 job used")


def test_other_files_stay_and_no_link_is_followed(traces, tmp_path):
    outside = copy(traces[0], tmp_path / "outside")
    old = copy(traces[0], tmp_path / "tree/old")
    shutil.rmtree(old / "traces")
    (old / "traces").symlink_to(outside / "traces")
    (tmp_path / "tree/link").symlink_to(outside)
    (tmp_path / "tree/borrower").mkdir()
    (tmp_path / "tree/borrower/journal").symlink_to(outside / "journal")
    (tmp_path / "tree/diary/journal").mkdir(parents=True)
    mine = [
        "old/results.h5",
        "old/summary.json",
        "old/symbols.json",
        "old/clocks.json",
        "old/journal/0.txt",
        "diary/journal/0.defs",
        "diary/summary.json",
    ]
    for name in mine:
        (tmp_path / "tree" / name).write_text("mine")
        os.utime(tmp_path / "tree" / name, (0, 0))
    os.utime(old / "journal", (0, 0))
    assert mpitap("prune", tmp_path / "tree", "--older-than", "30d").stdout.split() == [str(old)]
    assert names(outside) == names(traces[0])
    left = sorted(path.name for path in old.iterdir())
    assert left == ["clocks.json", "journal", "results.h5", "summary.json", "symbols.json", "traces"]
    assert all((tmp_path / "tree" / name).read_text() == "mine" for name in mine)


@pytest.mark.parametrize("age", ["30", "6M", "6M1d", "-1d", "soon"])
def test_an_age_must_have_its_unit(traces, tmp_path, age):
    old = copy(traces[0], tmp_path / "old")
    assert "such as 30d" in mpitap("prune", old, f"--older-than={age}", status=2).stderr
    assert names(old) == names(traces[0])
