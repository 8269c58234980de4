"""mpitap's pages in a real browser, and the server of `mpitap view`."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.paths import MPITAP
from support.process import Process, wait_until


def start_browser(profile: Path) -> Any:
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "install chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update disable-dev-shm-usage window-size=1300,1500"
    for flag in [*flags.split(), f"user-data-dir={profile}"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(driver), options=options)


@contextmanager
def viewing(*words: object) -> Iterator[Process]:
    """Runs `mpitap view`. Its stdout is the address."""
    with Process([MPITAP, "view", *words]) as server:
        server.wait_for_output("/\n")
        yield server


class Page:
    """Each action returns when the page has caught up, and fails if a script did."""

    def __init__(self, browser: Any, address: str) -> None:
        self.browser = browser
        browser.get("about:blank")
        browser.get_log("browser")
        browser.get(address)
        self.settle()

    def settle(self) -> None:
        def idle() -> bool:
            errors = [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]
            assert not errors, errors
            return not self.all("[aria-busy=true]")

        wait_until(idle, timeout=60)

    def script(self, source: str, *args: object) -> Any:
        return self.browser.execute_script(source, *args)

    def all(self, selector: str) -> Any:
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector: str) -> Any:
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector: str) -> Any:
        return self.find(selector).text

    def texts(self, selector: str) -> Any:
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def section(self, title: str) -> Any:
        return self.browser.find_element(By.XPATH, f"//section[starts-with(h2, '{title}')]")

    def row(self, title: str, text: str) -> Any:
        """A table's first row that holds the text."""
        return self.section(title).find_element(By.XPATH, f".//tbody/tr[contains(., '{text}')]")

    def click(self, what: Any) -> None:
        """Takes an element, or a selector."""
        element = self.find(what) if isinstance(what, str) else what
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
        self.settle()

    def text_after_click(self, what: Any) -> Any:
        """What the timeline's panel then says."""
        self.click(what)
        return self.text("#inspector")

    def follow(self, words: str) -> None:
        self.click(self.browser.find_element(By.PARTIAL_LINK_TEXT, words))

    def type(self, selector: str, *keys: str) -> None:
        for key in keys:
            self.find(selector).send_keys(key)
            self.settle()

    @property
    def view(self) -> dict[str, str]:
        """What the address holds."""
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment))

    def place(self, section: str, across: float, down: float) -> tuple[int, int]:
        """Scrolls to a place in a plot, given in fractions of its size. Returns it in the window's pixels."""
        script = """const canvas = document.querySelector(`#${arguments[0]} canvas`);
            let box = canvas.getBoundingClientRect();
            scrollBy(0, box.top + box.height * arguments[2] - innerHeight / 3);
            box = canvas.getBoundingClientRect();
            return [box.left + box.width * arguments[1], box.top + box.height * arguments[2]];"""
        x, y = self.script(script, section, across, down)
        return round(x), round(y)

    def _mouse(self, section: str, across: float, down: float) -> Any:
        actions = webdriver.ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(1, 1)
        actions.w3c_actions.pointer_action.move_to_location(*self.place(section, across, down))
        return actions

    def tip_at(self, section: str, across: float, down: float) -> Any:
        self._mouse(section, across, down).perform()
        wait_until(lambda: self.text("#tip"), timeout=60)
        return self.text("#tip")

    def click_at(self, section: str, across: float, down: float) -> None:
        self._mouse(section, across, down).click().perform()
        self.settle()

    def color_at(self, across: float, down: float) -> Any:
        script = """const canvas = document.querySelector('#timeline canvas');
            const [x, y] = [canvas.width * arguments[0], canvas.height * arguments[1]];
            return [...canvas.getContext('2d').getImageData(x, y, 1, 1).data];"""
        return self.script(script, across, down)[:3]

    def theme_color(self, name: str) -> Any:
        return self.script("const {r, g, b} = themeColor(arguments[0]); return [r, g, b]", name)

    def pixels_of(self, name: str, rows: tuple[float, float] = (0, 1)) -> Any:
        """How many of the timeline's have that colour of the theme, between two fractions of its height."""
        script = """const canvas = document.querySelector('#timeline canvas');
            const [top, bottom] = arguments[1].map(fraction => fraction * canvas.height);
            const {data} = canvas.getContext('2d').getImageData(0, top, canvas.width, bottom - top);
            const hasIt = at => arguments[0].every((part, index) => data[at + index] === part);
            return d3.sum(d3.range(0, data.length, 4), hasIt);"""
        return self.script(script, self.theme_color(name), rows)
