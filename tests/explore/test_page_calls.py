"""From a cause, a row or a cell to the very call, and what the page knows of that."""

import json
import os
import re
import time

import pytest
from selenium.webdriver import Keys

from support import ON_ONE_CORE, PROGRAMS, Trace, line_of, mpitap, wait_until
from support.page import Page

PROGRAM = "explored.c"


def at(program, mark):
    return f"{program}:{line_of(program, mark)}"


def test_a_cause_leads_to_its_worst_instance_and_the_address_keeps_the_view(show, uneven):
    page = show(uneven)
    whole = page.texts(".time text")
    page.click(
        next(cause for cause in page.all("#causes li") if " in extra " in cause.text).find_element(
            "tag name", "a"
        )
    )
    there, facts = page.texts(".time text"), page.text("#inspector")
    assert f"MPI_Wait at {at(PROGRAM, 'wait')}, on rank 0" in facts
    assert f"for rank 1 to reach MPI_Send at {at(PROGRAM, 'send')} (late sender)" in facts
    assert "ends receive from rank 1, tag 2, 202 bytes, on MPI_COMM_WORLD" in facts
    assert int(re.search(r": ([\d,]+) ns", facts)[1].replace(",", "")) > 0.5e9

    link = page.browser.current_url
    page.browser.refresh()
    page.settle()
    assert (page.texts(".time text"), page.text("#inspector")) == (there, facts)
    page.browser.back()
    wait_until(lambda: not page.find("#inspector").is_displayed())
    assert page.texts(".time text") == whole
    assert Page(page.browser, link).text("#inspector") == facts


def test_a_call_has_its_own_peer_and_lights_up_its_message(show, uneven):
    page = show(uneven)
    assert page.pixels_of("lit") == 0
    page.click(page.row("Waits", "MPI_Wait"))
    page.follow("show its send")
    facts = page.text("#inspector")
    assert f"MPI_Send at {at(PROGRAM, 'send')}, on rank 1" in facts
    assert "send to rank 0, tag 2, 202 bytes, on MPI_COMM_WORLD" in facts
    assert "// @send" in page.text("#inspector .here")
    assert page.pixels_of("lit", rows=(0.3, 0.45)) > 0, "the message reaches into the other rank's row"
    page.follow("show its receive")
    assert "MPI_Wait" in page.text("#inspector h3")

    # The receive was posted just before rank 0's work of that step, and its send lies between.
    page.type("#timeline canvas", "p")
    assert "send to rank 1, tag 2, 102 bytes" in page.text("#inspector")
    page.type("#timeline canvas", "p")
    assert "starts receive from any rank, tag 2 (it got 202 bytes from rank 1)" in page.text("#inspector")


def test_clicking_and_pointing_tell_of_that_call_alone(show, uneven):
    page = show(uneven)
    page.click(page.row("Waits", "MPI_Wait"))
    page.follow("show its send")
    begin, end = (round(float(time) * 1e9) for time in re.findall(r"(\d+\.\d{9}) s", page.text("#inspector")))
    # Rank 0's message of this step is under way across this send.
    page = show(uneven, f"#from={2 * begin - end}&until={2 * end - begin}")
    tip = page.tip_at("timeline", 0.5, 0.75)
    assert "send to rank 0, tag 2, 202 bytes" in tip
    assert "102 b" not in tip.lower()
    page.click_at("timeline", 0.5, 0.75)
    assert f"{end - begin:,} ns" in page.text("#inspector")


def test_a_matrix_cell_leads_to_its_slowest_message(show, uneven):
    page = show(uneven)
    page.click_at("matrix", 0.75, 0.25)
    assert "ends receive from rank 0, tag 2, 102 bytes" in page.text("#inspector")
    page.type("#matrix canvas", Keys.DOWN, Keys.ENTER)
    assert "ends receive from rank 1" in page.text("#inspector")


def test_waiting_routines_and_sleep_are_on_the_timeline(show, uneven):
    page = show(uneven)
    page.click(page.row("Waits", "MPI_Wait"))
    page.type("#timeline canvas", "+", Keys.ESCAPE)
    assert page.color_at(0.75, 0.35) == page.theme_color("waiting")
    page.click("#zoom-all")
    assert page.pixels_of("blocked") > 500
    assert {"asleep", "waiting for another rank"} <= set(page.text("#timeline .legend").splitlines())
    page.click(page.row("Routines outside", "nap"))
    assert "by the samples, asleep in nap" in page.text("#inspector")
    page.click(page.row("Routines outside", "extra"))
    assert re.search(r"by the samples, [^\n]*(in extra|without a core)", page.text("#inspector"))


def test_time_without_a_core_is_on_the_timeline(show_offline, openmpi):
    one_core = [*ON_ONE_CORE, openmpi.compile(PROGRAM)]
    page = show_offline(openmpi.trace(one_core, 2, 400, 0, 0, 0, 0, options=["--format", "none"]))
    assert page.pixels_of("starved") > 500
    assert "ready, without a core" in page.text("#timeline .legend")
    starved = next(cause for cause in page.all("#causes li") if "without a core" in cause.text)
    page.click(starved.find_element("tag name", "a"))
    assert "by the samples, ready, without a core" in page.text("#inspector")


def test_the_flame_graph_follows_the_view_and_compares_a_rank_with_the_rest(show, uneven):
    page = show(uneven)
    assert {"main", "shared", "extra", "nap"} <= set(page.texts(".flame button"))
    page.click("#compare-slowest")
    cause = next(cause for cause in uneven.report()["causes"] if " in extra " in cause["text"])
    assert cause["text"][:500] in page.text(".verdict")
    assert "extra" in page.texts(".flame .named")
    page.click(next(box for box in page.all(".flame button") if box.text == "extra"))
    assert "// @extra" in page.text("#routine .here")

    assert "extra" not in show(uneven, "#ranks=0").texts(".flame button")
    page = show(uneven)
    page.click(page.row("Routines outside", "nap"))
    page.type("#timeline canvas", "+", "+")
    assert set(page.texts(".flame button")) == {"all", "main", "nap"}

    page.click(page.row("Waits", "MPI_Wait"))
    inside = int(page.view["at"]) + 1000
    assert show(uneven, f"#ranks=0&from={inside}&until={inside + 1000}").all(".flame") == []


@pytest.mark.parametrize(
    ("table", "row", "expected"),
    [
        ("I/O by file", "<b>mine", "<b>mine"),
        ("Functions", "MPI_File_write_at", "write of 55 bytes at offset 100"),
        ("Functions", "MPI_Put", "put at rank 1, 44 bytes out and 0 in, on <b>mine"),
        ("Functions", "MPI_Barrier", "sde:::views::steps: 0 in this call"),
        ("Call sites", at("views.c", "waiting"), f"main ({at('views.c', 'exchange')})"),
        ("Compute regions", at("views.c", "late"), "rank 1, in phase <b>mine"),
        ("Phases", "prelude", "rank 1"),
        ("Messages by size", "33 B", "receive from rank 0, tag 3, 33 bytes, on <b>mine"),
    ],
)
def test_a_row_leads_to_an_instance_of_its_own(show_offline, varied, table, row, expected):
    page = show_offline(varied)
    page.click(page.row(table, row))
    assert expected in page.text("#inspector")
    assert page.all("#inspector b") == []


def test_threads_and_phases_are_on_the_timeline(show, varied):
    page = show(varied)
    assert page.texts(".rows text") == ["rank 0", "rank 0.1", "rank 1"]
    assert {"phase prelude", "phase <b>mine"} <= set(page.text("#timeline .legend").splitlines())
    assert page.tip_at("timeline", 0.3, 0.5).startswith("outside this thread's calls")
    page.click(page.row("Messages by size", "33 B"))
    page.follow("show its send")
    assert "on rank 0.1" in page.text("#inspector h3")


def test_with_a_phase_the_links_stay_inside_it(browser, varied, tmp_path):
    mpitap("report", varied.folder, "--phase", "prelude", "--html", tmp_path / "page.html")
    page = Page(browser, (tmp_path / "page.html").as_uri())
    page.click(page.row("Functions", "MPI_File_open"))
    assert "main (views.c" in page.text("#inspector .stack")
    assert "onlyInRankOne" in page.text("#inspector .stack")
    page.click(page.row("Ranks", "1").find_element("xpath", "../tr[.//a]"))
    # Its longest computation may lie between the polls of the phase's loop.
    assert any(words in page.text("#inspector") for words in ("in phase prelude", "500 unsuccessful polls"))


def test_source_lines_show_only_where_the_file_is_and_say_if_it_changed(browser, openmpi, tmp_path):
    source = tmp_path / PROGRAM
    source.write_bytes(b"\xef\xbb\xbf" + (PROGRAMS / PROGRAM).read_bytes().replace(b"\n", b"\r\n"))
    trace = openmpi.trace(source, 5, 0, 0, 1, 0, 100, options=["--format", "none"])

    def inspected(*options):
        mpitap("report", trace.folder, "--html", tmp_path / "page.html", *options, cwd=tmp_path)
        page = Page(browser, (tmp_path / "page.html").as_uri())
        page.click(page.row("Functions", "MPI_Wait"))
        return page.text("#inspector")

    assert "// @wait\n" in inspected()
    assert "has changed since the run" not in inspected()
    assert "@wait" not in inspected("--no-source")
    os.utime(source, (time.time() + 5,) * 2)
    assert "has changed since the run" in inspected()
    source.unlink()
    assert "@wait" not in inspected()


@pytest.fixture(scope="module")
def stuck(openmpi):
    with openmpi.start("standstill.c", "ring", ranks=3, traced=True) as job:
        trace = Trace(job.folder / "mpitap-trace")
        wait_until(lambda: deadlocked(trace))
    return trace


def deadlocked(trace):
    done = mpitap("report", trace.folder, "--json", status=None)
    return done.status == 0 and json.loads(done.stdout)["deadlocks"] == [[0, 1, 2]]


def test_a_hung_job_shows_its_unfinished_calls_and_the_cycle(show, stuck):
    page = show(stuck)
    assert [page.color_at(0.9, (rank + 0.8) / 3) for rank in range(3)] == [page.theme_color("stuck")] * 3
    assert page.all("#efficiency") == []
    assert page.texts(".cycle span") == [
        f"rank 0 in MPI_Recv at {at('standstill.c', 'ring_receive')}",
        f"rank 1 in MPI_Ssend at {at('standstill.c', 'ring_send')}",
        f"rank 2 in MPI_Waitall at {at('standstill.c', 'ring_waitall')}",
        "back to rank 0",
    ]
    page.follow("rank 1 in MPI_Ssend")
    assert "and has not returned\nit waits for rank 2\nsend to rank 2, tag 2, 4 bytes" in page.text(
        "#inspector"
    )
    page.click_at("timeline", 0.9, 0.9)
    assert "MPI_Waitall" in page.text("#inspector h3")
    assert "it waits for rank 0" in page.text("#inspector")


def test_a_pause_is_not_drawn_as_computing(show_offline, openmpi):
    trace = openmpi.trace(PROGRAM, 20_000, 0, 0, 0, 0, 0, options=["--format", "none", "--until", "1ms"])
    page = show_offline(trace)
    assert page.tip_at("timeline", 0.9, 0.1).startswith("not recorded")
