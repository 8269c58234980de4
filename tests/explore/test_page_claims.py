"""The page says what the report says, and nothing that the trace does not tell."""

import json
import re

import psutil
import pytest
from selenium.webdriver.support.select import Select

from support import mpitap, wait_until
from support.page import Page, viewing
from support.paper_job import MS, US, PaperJob


def cells(page, table, text):
    """A row, by its columns."""
    script = "return [...arguments[0].children].map(cell => [cell.dataset.column, cell.textContent])"
    return dict(page.script(script, page.row(table, text)))


def test_the_summary_the_tree_and_the_gains_are_the_reports(show_offline, packing):
    page, report = show_offline(packing), packing.report()
    assert page.text("#summary p") == report["summary"]
    text = mpitap("report", packing.folder).stdout
    tree = re.search(r"Call tree.*\n((?:  .*\n)+)", text)[1]
    assert page.texts("#tree li > :not(i)") == tree.split()

    # Halving pack takes 10 ms off each step of 50 ms. Halving solve takes 15 ms off, and removing it 30 ms.
    assert page.texts("#gains h3") == ["solve (model.c:1)", "pack (model.c:1)"]
    gains = [float(re.search(r"([\d.]+)% shorter", tip)[1]) for tip in page.texts("#gains circle title")]
    assert gains == pytest.approx([0, 15, 30, 45, 60, 0, 10, 20, 30, 40], abs=1.5)
    twice = cells(page, "Routines outside", "pack")["if twice as fast"]
    assert page.texts("#gains .hint")[1].startswith(f"{twice} if it were twice as fast")


def test_a_routine_gains_only_until_another_rank_sets_the_pace(show_offline, written):
    job = PaperJob(2)
    for _ in range(10):
        job.work(0, 30 * MS, "ocean")
        job.work(1, 40 * MS, "air")
        job.reduce(10)
    page = show_offline(written(job))
    gains = [float(re.search(r"([\d.]+)% shorter", tip)[1]) for tip in page.texts("#gains circle title")]
    assert gains == pytest.approx([0, 25, 25, 25, 25] + [0] * 5, abs=1)


def test_the_flame_graph_names_and_marks_the_routine_of_the_cause(show, packing):
    page = show(packing, "#compare=1")
    (cause,) = packing.report()["causes"]
    assert " in pack " in cause["text"]
    assert page.text(".verdict") == f"The report says: {cause['text']}"
    assert page.texts(".flame .named") == ["pack"]
    colors = [box.value_of_css_property("background-color") for box in page.all(".flame button")]
    assert colors.count(page.find(".named").value_of_css_property("background-color")) == 1
    page.type("#compare", "\b0\n")
    assert page.text(".verdict") == "The report names no routine of rank 0 as a cause."


def sharing(ranks, cores):
    job = PaperJob(ranks)
    for _ in range(10):
        for rank in job.ranks:
            job.work(rank, 40 * MS // ranks, "solve")
            if ranks > cores:
                job.work(rank, (20 + 20 * (rank % 2)) * MS, "solve", "no core")
        job.reduce(10)
    return job


def test_scaling_blames_the_lack_of_cores_and_not_the_calls(browser, written, uneven, tmp_path):
    folders = [written(sharing(ranks, cores=2)).folder for ranks in (2, 4)]
    mpitap("scaling", *folders, "--html", tmp_path / "scaling.html")
    page = Page(browser, (tmp_path / "scaling.html").as_uri())
    assert "without a core" in page.text("#summary")
    assert page.texts("#plots section:last-child .legend > span") == ["without a core, also while waiting"]
    assert "MPI_Allreduce" in page.section("Calls that the lack of cores holds up").text
    (caveat,) = json.loads(mpitap("scaling", *folders, "--json").stdout)["caveats"]
    assert caveat.startswith(f"{folders[1]} lacks cores")
    assert caveat in page.text("#caveats") and caveat in mpitap("scaling", *folders).stdout

    mpitap("scaling", uneven.folder, folders[1], "--html", tmp_path / "scaling.html")
    page = Page(browser, (tmp_path / "scaling.html").as_uri())
    assert "is a run of built, and the smallest is one of explored" in page.text("#caveats")
    assert page.find("#caveats").rect["y"] < page.find("#plots").rect["y"]


def test_a_red_label_marks_the_late_sender_and_not_its_last_victim(show_offline, written):
    job = PaperJob(3)
    for _ in range(10):
        job.work(0, 20 * MS, "solve")
        for worker in 1, 2:
            job.pass_on(0, worker, 4, 20)
            job.work(worker, 20 * MS + worker * 100 * US, "solve")
        job.reduce(10)
    page = show_offline(written(job))
    assert "take turns" in page.text("#causes")
    assert page.texts(".rows .culprit") == ["rank 0"]
    assert "red label: at the root of a cause" in page.text("#timeline .legend")
    assert "the message took 2.00 us from send to receipt" in page.text_after_click(
        page.row("Waits", "MPI_Recv")
    )
    assert "µ" not in page.text("main")

    # Rank 1 only waits for a message, and that makes it the last to finalize.
    job = PaperJob(3)
    job.work(0, 200 * MS, "load", "file I/O", "input")
    job.pass_on(0, 1, 4, 20)
    assert show_offline(written(job)).texts(".rows .culprit") == ["rank 0"]


def test_a_deadlock_has_its_length_in_the_headline_and_the_tables(show, written):
    job = PaperJob(2, period=10 * MS)
    for rank in job.ranks:
        job.work(rank, 10 * MS)
        job.hang(rank, 1 - rank, 20, until=4720 * MS)
    page = show(written(job))
    assert re.search(r"10\.0 ms elapsed, then deadlocked for 4\.7\d s", page.text("#headline"))
    for table in "Functions", "Call sites":
        assert re.fullmatch(r"9\.4\d s", cells(page, table, "MPI_Recv")["not returned"])
        assert "has not returned" in page.text_after_click(page.row(table, "MPI_Recv"))


def test_the_time_before_a_ranks_start_or_after_its_death_is_not_drawn_as_computing(show, written):
    job = PaperJob(3, period=10 * MS, last_start=200 * MS)
    job.work(0, 2000 * MS)
    job.kill(0)
    job.work(1, 100 * MS)
    job.kill(1)
    job.hang(2, 1, 20, until=2000 * MS)
    page = show(written(job), "#path=0")
    assert page.color_at(0.4, 0.5) == page.color_at(0.05, 0.8) == page.theme_color("paused")
    assert page.tip_at("timeline", 0.4, 0.5).startswith("not recorded")
    assert page.tip_at("timeline", 0.02, 0.5).startswith("computing")
    assert page.tip_at("timeline", 0.4, 0.15).startswith("computing")
    assert page.texts(".rows .culprit") == ["rank 1"]


def test_time_that_is_not_loaded_is_hatched_while_the_server_is_silent(browser, packing):
    with viewing(packing.folder) as server:
        page = Page(browser, f"{server.stdout.strip()}#from=0&until={50 * MS}")
        hatching = [page.theme_color("paper"), page.theme_color("paused")]
        psutil.Process(server.popen.pid).suspend()
        page.find("#zoom-all").click()
        wait_until(page.find("#loading").is_displayed)
        assert page.color_at(0.5, 0.15) in hatching and page.color_at(0.02, 0.15) not in hatching
        assert "not loaded" in page.text("#timeline .legend")
        assert page.tip_at("timeline", 0.5, 0.15).startswith("not loaded")
        psutil.Process(server.popen.pid).resume()
        page.settle()
        assert page.color_at(0.5, 0.15) not in hatching
        assert "not loaded" not in page.text("#timeline .legend") and not page.find("#loading").is_displayed()


def test_a_sample_does_not_colour_gaps_that_are_far_shorter_than_its_period(show, written):
    job = PaperJob(1, period=10 * MS)
    job.work(0, 55 * MS, "solve", "no core")
    for _ in range(6):
        job.local(0, 20, "no core")
        job.work(0, 5 * US, "solve", "no core")
    job.work(0, 55 * MS, "solve", "no core")
    trace = written(job)
    for begin, end in (0, 31 * US), (2 * US, 4 * US):
        page = show(trace, f"#from={55 * MS + begin}&until={55 * MS + end}")
        assert page.pixels_of("starved") == 0
    assert "too short for the samples" in page.tip_at("timeline", 0.5, 0.2)
    page = show(trace, f"#from={55 * MS - 4 * US}&until={55 * MS - 2 * US}")
    assert page.color_at(0.5, 0.2) == page.theme_color("starved"), "the long gap before them has its colour"


def test_the_matrix_draws_what_its_selector_says_after_back(show_offline, uneven):
    page = show_offline(uneven)
    Select(page.find("#matrix select")).select_by_visible_text("messages")
    scale = page.texts("#matrix svg > g:last-child text")
    assert scale == ["0", "3", "5"]
    page.browser.get("about:blank")
    page.browser.back()
    wait_until(lambda: page.all("#timeline[aria-busy=false]"))
    assert page.find("#matrix select").get_property("value") == "messages"
    assert page.texts("#matrix svg > g:last-child text") == scale
