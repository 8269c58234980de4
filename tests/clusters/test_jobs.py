"""`mpitap jobs` tells where many jobs' hours go, and trusts no file that it reads."""

import json
import os
import pwd
from itertools import count

import pytest

from support import mpitap
from support.page import Page

ME = pwd.getpwuid(os.geteuid()).pw_name
HOUR = 3600


@pytest.fixture(scope="module")
def real(mpich):
    return mpich.trace("rounds.c", 3, options=["--format", "none"])


@pytest.fixture
def add(real, tmp_path):
    """Puts a real job's summary, with other figures, into the test's folder. Each job starts later."""
    summary = json.loads((real.folder / "summary.json").read_text())
    numbers = count(1)

    def add(hours=1, lost=0, hosts=("a",), **keys):
        number = next(numbers)
        figures = {"elapsed_s": hours * HOUR, "core_s": 2 * hours * HOUR, "lost_core_s": lost * HOUR}
        names = {"started_s": number, "job_id": str(number), "hosts": hosts, "host_count": len(hosts)}
        file = tmp_path / f"{number}.json"
        file.write_text(json.dumps(summary | {"kind": None} | figures | names | keys))
        return file

    return add


def listed(*folders):
    return json.loads(mpitap("jobs", *folders, "--json").stdout)


def test_jobs_are_ranked_by_their_loss_and_summed(add, tmp_path):
    add(hours=50, program="climate")
    add(hours=10, lost=4, program="flow", kind="io")
    add(hours=5, lost=5, program="climate", kind="imbalance")
    add(hours=5, lost=2, program="flow", kind="io")
    census = listed(tmp_path)
    assert [job["job_id"] for job in census["jobs"]] == ["3", "2", "4", "1"]

    def sums(key):
        return [
            (row["name"], row["jobs"], row["core_s"] / HOUR, row["lost_core_s"] / HOUR) for row in census[key]
        ]

    assert sums("users") == [(ME, 4, 140, 11)]
    assert sums("programs") == [("flow", 2, 30, 6), ("climate", 2, 110, 5)]
    assert sums("kinds") == [("io", 2, 30, 6), ("imbalance", 1, 10, 5)]
    text = mpitap("jobs", tmp_path).stdout
    assert text.startswith("4 jobs used 140 core-hours, of which mending would save 11 (7.9%)\n")


def test_a_host_is_named_only_if_several_programs_mostly_find_it_slow(add, tmp_path):
    for program in "flow", "flow", "climate":
        add(program=program, hosts=["bad", "good"], slow_hosts=["bad"])
        add(program="uneven", hosts=["first", "good"], slow_hosts=["first"])
        add(program=program, hosts=["good", "unlucky"], slow_hosts=["unlucky"])
        add(program=program, hosts=["good", "unlucky"])
    assert listed(tmp_path)["slow_hosts"] == [
        {"name": "bad", "jobs": 3, "slow_in": 3, "programs": ["climate", "flow"]}
    ]


def test_a_run_that_is_slower_than_the_earlier_ones_of_its_size_is_named(add, tmp_path):
    for program, runs in {
        "slower": [10, 11, 15],
        "mixed": [20, 5, 5, 15],
        "mended": [10, 10, 15, 10],
    }.items():
        for hours in runs:
            add(program=program, hours=hours)
    add(program="mended", hours=30, ranks=1)
    add(program="mended", hours=30, finished=False)
    (slower,) = listed(tmp_path)["slower"]
    assert (slower["program"], slower["job_id"]) == ("slower", "3")
    assert (slower["earlier_runs"], slower["earlier_elapsed_s"]) == (2, 11 * HOUR)


def test_damaged_and_foreign_files_are_counted_and_passed_over(add, tmp_path):
    good = add(user="someone else")
    text = good.read_text()
    wrong = [{"lost": 3}, {"hours": -1}, {"hours": 1e300}, {"ranks": 1e30}, {"program": 7}, {"hosts": [[]]}]
    for keys in [*wrong, {"mpitap_summary": 99}, {"summary": "x" * 300_000}]:
        add(**keys)
    texts = ["", text[:100], "[]", "null", '{"a":' * 20_000 + "1" + ',"b":1}' * 20_000, "\0\xff"]
    for number, broken in enumerate(texts):
        (tmp_path / f"broken{number}.json").write_text(broken)
    os.mkfifo(tmp_path / "pipe.json")
    (tmp_path / "link.json").symlink_to(good)
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "notes.txt").write_text(text)
    (tmp_path / "folder").mkdir()
    census = listed(tmp_path)
    assert [(job["job_id"], job["user"]) for job in census["jobs"]] == [("1", ME)]
    assert census["passed_over"] == {"damaged": 8 + 6 + 3, "foreign": 2}


def test_a_stray_summary_hides_no_others(add, tmp_path):
    add().rename(tmp_path / "summary.json")
    add()
    assert len(listed(tmp_path)["jobs"]) == 2


def test_a_summary_that_an_editor_has_saved_is_read(add, tmp_path):
    file = add()
    file.write_text(json.dumps(json.loads(file.read_text()), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert len(listed(tmp_path)["jobs"]) == 1


def test_users_text_stays_text(add, tmp_path, browser):
    hostile = "</script><img src=x onerror=alert(1)>"
    add(program=hostile, summary="one\n\x1b[2Jtwo")
    assert "\x1b" not in mpitap("jobs", tmp_path).stdout
    mpitap("jobs", tmp_path, "--html", tmp_path / "jobs.html")
    page = Page(browser, (tmp_path / "jobs.html").as_uri())
    assert page.text("#headline").startswith("1 job used 2 core-hours")
    assert page.texts("td[data-column=program]") == [hostile, hostile]
    assert not page.all("img")


def test_traces_are_listed_once_also_if_their_job_was_killed(mpich, tmp_path):
    (tmp_path / "all").mkdir()
    mpich.run("rounds.c", 3, traced=True, cwd=tmp_path, options=["--summaries", "all"])
    program = mpich.compile("activities.c", flags=["-fopenmp"])
    with mpich.start(program, "sleep_for_ever", traced=True, cwd=tmp_path) as job:
        job.wait_for_output("asleep", 2)
    for folders in [tmp_path, tmp_path / "all"], tmp_path.glob("mpitap-*"):
        jobs = sorted((job["program"], job["finished"]) for job in listed(*folders)["jobs"])
        assert jobs == [("activities", False), ("rounds", True)]


def test_a_folder_that_cannot_be_read_is_an_error(tmp_path):
    assert "No such file" in mpitap("jobs", tmp_path / "gone", status=2).stderr
