"""The page with many ranks, with keys and fingers, in the dark and on a phone."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select

from support import BUILD, Trace, run, wait_until
from support.paper_job import MS, US, PaperJob


@pytest.fixture(scope="module")
def wide(written):
    """Rank 129 of 130 naps before it passes a message on."""
    job = PaperJob(130, period=20 * MS)
    for rank in job.ranks:
        job.work(rank, MS)
    job.work(129, 300 * MS, "nap", "asleep")
    job.pass_on(129, 0, 8, 20)
    job.reduce(10)
    return written(job)


@pytest.fixture(scope="module")
def thousands(tmp_path_factory):
    folder = tmp_path_factory.mktemp("thousands") / "trace"
    run([BUILD / "bench" / "generate_journals", folder, 2000, 200])
    return Trace(folder)


def span_of(page):
    return int(page.view["until"]) - int(page.view["from"])


def test_the_culprit_has_its_label_and_ranks_can_be_chosen_enlarged_and_sorted(show, wide):
    page = show(wide)
    assert "rank 129" in page.texts(".rows .culprit")
    assert len(page.texts(".rows text")) < 130
    page.click("#taller")
    page.click("#taller")
    assert len(page.texts(".rows text")) == 130
    Select(page.find("#sort")).select_by_value("computing")
    page.settle()
    assert page.texts(".rows text")[0] == "rank 129"

    page.type("#ranks", "3 - 4, 129\n")
    assert sorted(page.texts(".rows text")) == ["rank 129", "rank 3", "rank 4"]
    assert page.view == {"ranks": "3 - 4, 129", "sort": "computing", "height": "4"}
    page.type("#ranks", "x\n")
    assert "write a list such as" in page.text("#detail")
    page.type("#ranks", Keys.CONTROL + "a", "all\n")
    assert (page.view["ranks"], page.text("#detail")) == ("all", "")
    assert len(page.texts(".rows text")) == 130

    page.click(page.row("Waits", "MPI_Recv"))
    assert sorted(page.texts(".rows text")) == ["rank 0", "rank 129"]
    assert "for rank 129 to reach MPI_Send" in page.text("#inspector")


def test_sorting_a_scrolled_table_shows_its_top(show_offline, wide):
    page = show_offline(wide)
    scroller = page.section("Ranks").find_element("css selector", ".scroll")
    page.script("arguments[0].scrollTop = 1000", scroller)
    assert scroller.get_property("scrollTop") == 1000
    page.click(scroller.find_element("tag name", "button"))
    assert scroller.get_property("scrollTop") == 0


def test_thousands_of_ranks_are_a_heat_map_that_leads_to_calls(show, thousands):
    page = show(thousands)
    assert page.find("#timeline canvas").size["height"] < 600
    assert "in MPI" in page.text("#timeline .legend").splitlines()
    # Some ranks are between calls at any time.
    cold, hot = page.theme_color("computing")[1], page.theme_color("heat")[1]
    greens = [page.color_at(across / 20, 0.9)[1] for across in range(1, 20)]
    assert hot <= min(greens) < max(greens) <= cold
    page.click_at("timeline", 0.5, 0.02)
    assert "rank 40" in page.texts(".rows text")
    page.type("#timeline canvas", "n")
    assert page.text("#inspector h3").startswith("MPI_")
    page.click_at("matrix", 0.995, 0.995)
    assert "ends receive from rank 19" in page.text("#inspector")


def test_keys_move_zoom_and_pick(show_offline, uneven):
    page = show_offline(uneven)
    page.type("#timeline canvas", "+")
    half, begin = span_of(page), int(page.view["from"])
    assert half == pytest.approx(uneven.report()["elapsed_s"] * 1e9 / 2, abs=2)
    page.type("#timeline canvas", Keys.RIGHT)
    assert int(page.view["from"]) == pytest.approx(begin + half / 4, abs=2)
    page.click(page.row("Waits", "MPI_Wait"))
    page.type("#timeline canvas", Keys.ESCAPE, Keys.DOWN)
    assert "MPI_Wait" in page.text("#inspector h3")
    page.type("#timeline canvas", Keys.DOWN)
    assert page.text("#inspector h3") == "computing"
    page.type("#timeline canvas", Keys.ESCAPE, "0")
    assert page.view == {}
    page.row("Waits", "MPI_Wait").find_element("tag name", "a").send_keys(Keys.ENTER)
    page.settle()
    assert "MPI_Wait" in page.text("#inspector h3")


@pytest.fixture(scope="module")
def sparse(written):
    """Three ranks reduce after 10 ms. A second later they make 3,000 local calls, one every 2 us."""
    job = PaperJob(3, period=20 * MS)
    for rank in job.ranks:
        job.work(rank, (10 if rank else 5) * MS)
    job.reduce(10)
    for rank in job.ranks:
        job.work(rank, 1000 * MS)
        for call in range(3000):
            job.local(rank, 20 if call else 19)
            job.now[rank] += US
    job.reduce(30)
    return written(job)


def test_n_and_p_take_one_press_however_far_the_call_is(show, sparse):
    # Rank 0's first reduction begins left of this view.
    page = show(sparse, f"#from={9 * MS}&until={12 * MS}&row=0&at={11 * MS}")
    picked = []
    for key in "pnnppp":
        page.type("#timeline canvas", key)
        picked.append(page.text("#inspector h3").split()[2])
        assert int(page.view["from"]) <= int(page.view["at"]) < int(page.view["until"])
    assert picked == [f"model.c:{line}," for line in (10, 19, 20, 19, 10, 10)]
    page.type("#timeline canvas", "nnnp")
    assert int(page.view["at"]) == 1010 * MS + 4 * US, "keys that come at once take effect in their order"


def test_the_picked_row_stays_in_sight(show_offline, wide):
    page = show_offline(wide, "#height=64&ranks=0-19&row=19&at=1000")
    top_of_row = """const {top, height} = document.querySelector('#timeline canvas').getBoundingClientRect();
        return top + height * arguments[0] / 20"""
    page.script("document.querySelector('#timeline canvas').focus({preventScroll: true})")
    for row in range(18, 12, -1):
        ActionChains(page.browser).send_keys(Keys.UP).perform()
        page.settle()
        assert page.view["row"] == str(row)
        assert 0 <= page.script(top_of_row, row) < page.script("return innerHeight")


def test_keys_reach_any_table_soon_and_back_returns_to_the_row(show_offline, wide):
    page = show_offline(wide)

    def press(*keys):
        ActionChains(page.browser).send_keys(*keys).perform()
        page.settle()
        return page.browser.switch_to.active_element

    stops = "return [...document.querySelectorAll('#tables *')].filter(e => e.tabIndex >= 0).length"
    assert len(page.all("#tables a")) > 130
    assert page.script(stops) == 2 * len(page.all("#tables table")), "its headings, and its rows"
    assert {"Timeline", "Waits", "Ranks", "Functions", "About this trace"} <= set(page.texts("nav button"))

    page.browser.find_element("xpath", "//nav/button[. = 'Ranks']").send_keys(Keys.ENTER)
    third = page.section("Ranks").find_elements("tag name", "a")[2]
    assert press(Keys.TAB, Keys.TAB, Keys.DOWN, Keys.DOWN) == third
    assert press(Keys.ENTER) == page.find("#timeline canvas")
    page.browser.back()
    wait_until(lambda: page.browser.switch_to.active_element == third)
    page.settle()
    in_sight = "const {top} = arguments[0].getBoundingClientRect(); return 0 <= top && top < innerHeight"
    wait_until(lambda: page.script(in_sight, third))


def test_the_wheel_zooms_and_back_undoes_it(show, uneven):
    page = show(uneven)
    whole = page.texts(".time text")
    origin = ScrollOrigin.from_viewport(*page.place("timeline", 0.5, 0.5))
    ActionChains(page.browser).scroll_from_origin(origin, 0, -500).perform()
    wait_until(lambda: page.view, timeout=30)
    assert span_of(page) == pytest.approx(uneven.report()["elapsed_s"] * 1e9 / 2, rel=0.01)
    assert page.texts(".time text") != whole
    page.browser.back()
    wait_until(lambda: page.texts(".time text") == whole, timeout=30)


@pytest.fixture
def phone(browser):
    screen = {"width": 400, "height": 800, "deviceScaleFactor": 2, "mobile": True}
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)

    def touch(*moves):
        for kind, points in zip(["touchStart", *["touchMove"] * (len(moves) - 1)], moves, strict=True):
            fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)]
            browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    yield touch
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_phone_in_the_dark_fits_all_and_taps_and_pinches(phone, show_offline, uneven):
    page = show_offline(uneven)
    assert max(page.theme_color("paper")) < 64 < min(page.theme_color("ink"))
    assert page.find("#timeline").value_of_css_property("background-color") == "rgba(27, 33, 42, 1)"
    cut_off = """const right = element => element.getBoundingClientRect().right;
        return [...document.querySelectorAll('td, th, #tree span, #gains svg')]
        .filter(cell => right(cell) > right(cell.closest('section')))
        .map(cell => cell.textContent)"""
    assert page.script(cut_off) == [], "each row shows its names and all its figures"
    figure, *_, name, _ = page.row("Functions", "MPI_Wait").find_elements("tag name", "td")
    assert (name.rect["y"], name.rect["x"]) < (figure.rect["y"], figure.rect["x"]), "names come first"
    assert page.script("return getComputedStyle(arguments[0], '::before').content", figure) == '"time"'
    page.click(page.row("Waits", "MPI_Wait").find_element("tag name", "a"))
    page.type("#timeline canvas", Keys.ESCAPE)
    x, y = page.place("timeline", 0.5, 0.25)
    phone([(x, y)])
    wait_until(lambda: "MPI_Wait" in page.text("#inspector"), timeout=30)
    page.click("#zoom-all")
    assert page.script("return document.documentElement.scrollWidth") == 400

    x, y = page.place("timeline", 0.5, 0.25)
    phone(*([(x - apart, y), (x + apart, y)] for apart in (20, 40, 60, 80)))
    wait_until(lambda: "until" in page.view, timeout=30)
    assert span_of(page) == pytest.approx(uneven.report()["elapsed_s"] * 1e9 / 4, rel=0.05)

    x, y = page.place("timeline", 0.5, 0.25)
    before = page.script("return scrollY")
    phone(*([(x, y - up)] for up in range(0, 200, 20)))
    wait_until(lambda: page.script("return scrollY") > before + 100, timeout=30)
