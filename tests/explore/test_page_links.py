"""Every link of a page leads to something that belongs to its row, by what a job on paper is known to do."""

import random
import re
from itertools import pairwise

import pytest
from selenium.webdriver import Keys

from support.page import Page
from support.paper_job import MS, US, PaperJob
from support.process import TIMEOUT_S

# Clicks each link in turn. For each it gives the section, the row, the view, and what the panel then says.
FOLLOW_ALL = """
const done = arguments[0];
const timeline = document.getElementById('timeline');
const caughtUp = () => new Promise(resolve => {
  const check = () => timeline.getAttribute('aria-busy') === 'false' && (observer.disconnect(), resolve());
  const observer = new MutationObserver(check);
  observer.observe(timeline, {attributes: true});
  check();
});
(async () => {
  const found = [];
  const note = async (title, row) => {
    await caughtUp();
    const lines = [...document.querySelectorAll('#inspector h3, #inspector li')];
    found.push([title, row, address.read(), lines.map(line => line.textContent)]);
  };
  for (const link of document.querySelectorAll('#causes a, td a')) {
    link.click();
    const cells = [...link.closest('tr')?.children ?? []];
    const row = Object.fromEntries(cells.map(cell => [cell.dataset.column, cell.textContent]));
    row.text = link.closest('tr, li').textContent;
    await note(link.closest('section').querySelector('h2').textContent, row);
  }
  const canvas = document.querySelector('#matrix canvas');
  for (const [from, to] of report.matrix.cells) {
    const {left, top, width} = canvas.getBoundingClientRect();
    const along = rank => (rank + 0.5) * width / report.matrix.ranks;
    canvas.dispatchEvent(new MouseEvent('click', {clientX: left + along(to), clientY: top + along(from)}));
    await note('Messages by pair', {from: `${from}`, to: `${to}`});
  }
  return found;
})().then(done, error => done(String(error)));
"""
STATE_OF = {"ready, without a core": "no core", "in file I/O": "file I/O", "asleep": "asleep"}
SIZE_OF = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20}


def random_job(seed):
    """Each kind of trouble comes in each job; the seed chooses its rank, its size and its step."""
    chance = random.Random(seed)
    job = PaperJob(chance.randint(2, 3))
    overloaded = chance.choice(job.ranks)
    troubles = [
        ("nap", "asleep"),
        ("dump", "file I/O", "a.dat"),
        ("dump", "file I/O", "b.dat"),
    ]
    for step, trouble in enumerate(chance.sample(troubles, 3) + [("extra",)] * 3):
        for rank in job.ranks:
            job.phase(rank, "early" if step < 2 else "late")
            job.work(rank, chance.randint(10, 90) * US)
            for _ in range(chance.randint(1, 3)):
                job.local(rank, 5)
                job.work(rank, chance.randint(3 * MS, 9 * MS), "solve")
            job.work(rank, chance.randint(15 * MS, 30 * MS), "solve", "no core")
            job.phase(rank)
        culprit = overloaded if trouble == ("extra",) else chance.choice(job.ranks)
        job.work(culprit, chance.randint(70 * MS, 110 * MS), *trouble)
        # A second thread works while the main one makes calls.
        rank = chance.choice(job.ranks)
        job.work(rank, chance.randint(4 * MS, 8 * MS), "solve", helper="assist")
        sender, receiver = chance.sample(job.ranks, 2)
        job.pass_on(sender, receiver, chance.choice([8, 1000]), 20)
        job.reduce(10)
        # The longest receive of the large messages is a short transfer after a long wait.
        job.work(sender, 60 * MS if step == 0 else US, "prepare")
        job.pass_on(sender, receiver, 2000 if step == 0 else chance.randint(20 * MS, 50 * MS), 30)
        job.reduce(11)
    return job


class Arrival:
    """Where a link has led, and what the job did there."""

    def __init__(self, job, view, lines):
        self.job, self.rank, self.at = job, view["row"], view["at"]
        self.heading, self.text = lines[0], "\n".join(lines)
        assert view["from"] <= self.at <= view["until"]
        assert self.heading.endswith(f" rank {self.rank}")
        self.begin, self.end = (round(float(time) * 1e9) for time in re.findall(r"(\d+\.\d{9}) s", lines[1]))

    def call(self):
        (call,) = (c for c in self.job.calls if c.rank == self.rank and c.enter <= self.at < c.leave)
        assert (self.heading, self.begin, self.end) == (
            f"{call.words}, on rank {self.rank}",
            call.enter,
            call.leave,
        )
        return call

    def is_longest_call(self, such, by=lambda call: call.leave - call.enter):
        # The run ends where the last rank calls MPI_Finalize.
        return such(self.call()) and by(self.call()) == max(by(call) for call in self.job.calls if such(call))

    def is_longest_transfer(self, site):
        return self.is_longest_call(lambda c: c.words == site, by=lambda c: c.leave - c.enter - c.waited)

    def passes(self):
        """Each with its rank, the calls around it, and its times."""
        for rank in self.job.ranks:
            ends = [call for call in self.job.calls if call.rank == rank and call.function != "MPI_Wtime"]
            yield rank, "MPI_Init at model.c:1", ends[0].words, 0, ends[0].enter
            yield from (
                (rank, one.words, other.words, one.leave, other.enter) for one, other in pairwise(ends)
            )

    def is_in_pass(self, such, longest):
        some = [one for one in self.passes() if such(*one[:3])]
        (found,) = (one for one in some if one[0] == self.rank and one[3] <= self.begin < self.end <= one[4])
        assert self.heading.startswith(f"computing between {found[1]} and {found[2]}")
        return not longest or self.end - self.begin == max(end - begin for *_, begin, end in some)

    def is_work(self, **such):
        """Whether the stretch is such work, but for a sample at each end and the calls in between."""
        works = (w for w in self.job.works if w.rank == self.rank and such.items() <= vars(w).items())
        covered = sum(max(0, min(w.end, self.end) - max(w.begin, self.begin)) for w in works)
        return covered > 0 and covered >= self.end - self.begin - 2 * self.job.period

    def is_state(self, words):
        (state,) = (state for named, state in STATE_OF.items() if named in words)
        return STATE_OF[self.heading.rpartition(", on ")[0]] == state and self.is_work(state=state)

    def is_slowest_message(self, such):
        return self.is_longest_call(
            lambda call: call.message and such(call.rank, *call.message[:2]),
            by=lambda call: call.leave - call.message[2],
        )


def belongs_to_cause(text, found):
    if site := re.search(r"moving the bytes of messages.*? calls? of (MPI_\w+ at model.c:\d+)", text):
        return found.is_longest_transfer(site[1])
    first = text.removeprefix("Two bottlenecks hide each other. ").split(". ")[0]
    for words, state in ("I/O", "in file I/O"), ("asleep", "asleep"), ("a core", "ready, without a core"):
        if words in first:
            return found.is_state(state)
    return found.call().waited > 0 and found.call().words in text.split(" wait ", 1)[1]


def bytes_of(words):
    number, unit = words.split()
    return float(number) * SIZE_OF[unit]


def belongs(title, row, found):
    def between(_, before, after):
        return (before, after) == (row["from"], row["to"])

    match re.match(r"Messages by \w+|Call sites|\w+", title)[0]:
        case "Causes":
            return belongs_to_cause(row["text"], found)
        case "Routines":
            name = row["routine"].split()[0]
            return found.heading.startswith(f"{name}, on ") and found.is_work(routine=name)
        case "Threads":
            return found.rank == int(row["on rank"]) and found.is_state(row["what"])
        case "File":
            return found.is_work(file=row["file"])
        case "Waits" if row["kind"] == "no core":
            return found.is_longest_transfer(row["in"])
        case "Waits":
            return (
                found.call().words == row["in"] and f"to reach {row['late at']} ({row['kind']})" in found.text
            )
        case "Critical":
            return found.is_in_pass(between, longest=False) and "on the critical path" in found.text
        case "Compute":
            return found.is_in_pass(between, longest=True)
        case "Ranks":
            return found.is_in_pass(lambda rank, *_: rank == int(row["rank"]), longest=True)
        case "Phases" | "Efficiency":
            return (
                found.heading.startswith(f"phase {row['phase']}, ")
                and f"in phase {row['phase']}" in found.text
            )
        case "Functions":
            return found.is_longest_call(lambda call: call.function == row["function"])
        case "Call sites":
            return found.is_longest_call(lambda call: call.words == row["call"])
        case "Messages by pair":
            return found.is_slowest_message(lambda to, of, _: (of, to) == (int(row["from"]), int(row["to"])))
        case "Messages by size":
            return found.is_slowest_message(
                lambda _, __, size: bytes_of(row["from"]) <= size < bytes_of(row["below"])
            )
    raise AssertionError(f"nothing checks the links of {title}")


@pytest.mark.parametrize(("seed", "served"), [(4, False), (5, True), (7, False)])
def test_every_link_leads_to_something_of_its_row(browser, addresses, written, seed, served):
    job = random_job(seed)
    page = Page(browser, addresses(written(job).folder, served))
    browser.set_script_timeout(TIMEOUT_S)
    followed = browser.execute_async_script(FOLLOW_ALL)
    page.settle()
    assert len(followed) < 100, "a browser ignores more changes of the address in a few seconds"
    for title, row, view, lines in followed:
        assert belongs(title, row, Arrival(job, view, lines)), (title, row, view, lines)
    assert len({title for title, *_ in followed}) == 15, "the causes, the matrix and each table have links"
    causes = page.text("#causes")
    assert all(words in causes for words in ("moving the bytes", "without a core", "shared evenly"))
    assert len(page.all("#causes a")) == len(page.all("#causes li"))


def test_each_table_marks_the_order_that_its_rows_have(show_offline, written):
    page = show_offline(written(random_job(1)))
    script = """return [...document.querySelectorAll('table')].map(table => {
        const head = table.querySelector('[aria-sort]');
        const values = [...table.tBodies[0].rows].filter(row => !/MPI_(Init|Finalize)/.test(row.textContent))
            .map(row => d3.select(row).datum().cells[head?.cellIndex]?.[1]);
        return [table.ariaLabel, head?.ariaSort, values]})"""
    for title, order, values in page.script(script):
        assert (order is None) == title.startswith("Threads and the system"), title
        assert order is None or values == sorted(values, reverse=order == "descending"), title


def test_a_flame_box_zooms_and_shows_its_line_inside_the_window(show_offline, packing):
    page = show_offline(packing, "#ranks=1")
    assert page.texts(".flame button") == ["all", "main", "worker", "pack", "solve", "log"]
    page.script("document.querySelector('.flame').scrollIntoView({block: 'end'})")
    page.all(".flame button")[3].click()
    assert page.text("#routine h3") == "pack (model.c:1)", "the source is absent"
    assert page.script(
        "return document.getElementById('routine').getBoundingClientRect().bottom <= innerHeight + 1"
    )
    assert page.texts(".flame button") == ["all", "main", "worker", "pack"]
    assert page.all(".flame button")[3].rect["width"] == page.find(".flame").rect["width"]

    page.browser.switch_to.active_element.send_keys(Keys.HOME)
    page.browser.switch_to.active_element.send_keys(Keys.ENTER)
    assert len(page.all(".flame button")) == 6
    assert not page.find("#routine").is_displayed()
