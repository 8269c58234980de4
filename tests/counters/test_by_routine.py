"""Counters that are read with the samples, by the program's own events, which work on any machine."""

import sqlite3

import pytest
from pytest import approx

from support import mpitap
from support.known_loops import messages_on
from support.page import Page
from support.paper_job import COUNTERS, MS, PaperJob
from support.sampling import confined, routines_of

CELLS, BYTES, LEVEL, TEMPERATURE = (
    f"sde:::model::{name}" for name in ("cells", "bytes", "level", "temperature")
)
KNOWN = {"dense": {CELLS: 9000 * 640}, "sparse": {CELLS: 1000 * 800}, "copy": {BYTES: 4000 * 560}}
TOTALS = {CELLS: 9000 * 640 + 1000 * 800, BYTES: 4000 * 560}


def trace_of(mpi, visits, at, *options, how="free"):
    options = ("--counters", f"{LEVEL},{CELLS},{TEMPERATURE},{BYTES}", "--counters-at", at, *options)
    return mpi.trace(confined(mpi, how, "counted_routines.c", "-lsde"), visits, ranks=1, options=options)


@pytest.fixture(scope="module", params=["calls free", "samples free", "samples no-perf"])
def trace(openmpi, request):
    at, how = request.param.split()
    return trace_of(openmpi, "long", at, "--sample", 199, how=how)


def test_each_routine_has_its_known_count(trace):
    found = routines_of(trace.report("--skip", "cpu_seconds"))
    for routine, known in KNOWN.items():
        assert set(found[routine]["counters"]) == {CELLS, BYTES}
        assert not found[routine]["counters_mixed"]
        for name, count in found[routine]["counters"].items():
            assert count == (
                approx(known[name], rel=0.1) if name in known else approx(0, abs=0.03 * TOTALS[name])
            )


def test_the_rank_has_the_totals(trace):
    assert {row["name"]: row["computing"] for row in trace.report()["counters"]} == approx(TOTALS, rel=0.02)


def test_readings_are_left_out_everywhere_with_a_reason(trace):
    report = trace.report()
    assert messages_on(trace, f"counter {TEMPERATURE} is left out: it is a reading")
    assert any(f"counter {LEVEL} is left out: it has decreased" in p["text"] for p in report["problems"])
    assert {member["Name"] for member in trace.definitions("METRIC_MEMBER")} <= {CELLS, BYTES}
    assert report["complete"]
    trace.audit()


def test_short_visits_are_marked_as_mixed(openmpi):
    trace = trace_of(openmpi, "short", "samples")
    found = routines_of(trace.report())
    assert all(found[routine]["counters_mixed"] for routine in KNOWN)
    assert "counts with a ~ are mixed" in " ".join(mpitap("report", trace.folder).stdout.split())


def test_the_cheap_mode_without_samples_says_so(openmpi):
    trace = trace_of(openmpi, "long", "samples", "--sample", "off")
    assert messages_on(trace, "--counters-at samples needs samples")
    assert trace.report()["counters"] == []


def test_a_set_gives_its_counters_or_says_what_it_lacks(openmpi):
    trace = openmpi.trace("rounds.c", 1, options=["--counters", "IPC"])
    counted = {row["name"] for row in trace.report()["counters"]}
    lacks = "".join(messages_on(trace, "the set 'ipc' lacks")).partition("lacks")[2].partition("PAPI")[0]
    assert ("PAPI_TOT_INS" in counted) != ("instructions" in lacks)
    assert ("PAPI_TOT_CYC" in counted) != ("cycles" in lacks)


def test_text_json_page_and_sql_have_counts_and_ratios(tmp_path, browser):
    job = PaperJob(2, counters_at="samples")
    for _ in range(10):
        for rank in job.ranks:
            job.work(rank, 10 * MS + 300_000, "gather", ipc=0.25)
            job.work(rank, 20 * MS + 400_000, "multiply", ipc=3)
        job.reduce(10)
    trace = job.trace(tmp_path)
    gather = routines_of(trace.report())["gather"]
    cycles = 2 * 10 * 10.3 * MS * 2
    assert gather["counters"] == approx({"PAPI_TOT_INS": cycles / 4, "PAPI_TOT_CYC": cycles}, rel=0.03)
    assert gather["ratios"] == approx({"instructions per cycle": 0.25}, rel=0.03)

    query = "SELECT name, value FROM routine_counters WHERE routine = 'gather' AND NOT mixed"
    assert (
        dict(sqlite3.connect(trace.convert("sqlite")).execute(query)) == gather["counters"] | gather["ratios"]
    )
    row = [f"{count:,}" for count in gather["counters"].values()]
    row.append(f"{gather['ratios']['instructions per cycle']:.3g} gather")
    assert " ".join(row) in " ".join(mpitap("report", trace.folder).stdout.split())
    mpitap("report", trace.folder, "--html", tmp_path / "page.html")
    page = Page(browser, (tmp_path / "page.html").as_uri())
    cells = page.script("return [...document.querySelectorAll('td')].map(cell => cell.textContent).join(' ')")
    assert " ".join(row) in cells


def test_a_count_that_lacks_some_of_its_routines_time_is_marked(tmp_path):
    job = PaperJob(1, counters_at="samples")
    job.work(0, 920 * MS, "solve")
    job.work(0, 40 * MS, "pack")
    job.work(0, 40 * MS, "pack", ipc=None)
    trace = job.trace(tmp_path)
    found = routines_of(trace.report())
    assert (found["solve"]["counters_too_low"], found["pack"]["counters_too_low"]) == ([], COUNTERS)
    assert "counts with a > lack" in " ".join(mpitap("report", trace.folder).stdout.split())
    query = "SELECT DISTINCT routine FROM routine_counters WHERE too_low"
    assert sqlite3.connect(trace.convert("sqlite")).execute(query).fetchall() == [("pack",)]
