from contextlib import ExitStack

import pytest

from support import PROGRAMS, mpitap
from support.page import Page, viewing
from support.paper_job import MS, PaperJob


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    """Gives the address of a trace's page, made or served once."""
    known = {}

    def address(folder, served):
        if (folder, served) not in known and served:
            known[folder, served] = servers.enter_context(
                viewing(folder, "--source", PROGRAMS)
            ).stdout.strip()
        elif (folder, served) not in known:
            file = tmp_path_factory.mktemp("page") / "report.html"
            mpitap("report", folder, "--html", file, "--source", PROGRAMS)
            known[folder, served] = file.as_uri()
        return known[folder, served]

    with ExitStack() as servers:
        yield address


@pytest.fixture(params=[False, True], ids=["offline", "served"])
def show(request, browser, addresses):
    """Opens a trace's page, in each of the two ways in turn."""
    return lambda trace, view="": Page(browser, addresses(trace.folder, request.param) + view)


@pytest.fixture
def show_offline(browser, addresses):
    return lambda trace, view="": Page(browser, addresses(trace.folder, False) + view)


@pytest.fixture(scope="session")
def uneven(openmpi):
    """In step 2 of 5, rank 1 of 2 works for 400 ms in `extra`, and then naps for 200 ms."""
    return openmpi.trace("explored.c", 5, 40, 0, 1, 400, 200, options=["--format", "none", "--sample", 500])


@pytest.fixture(scope="session")
def varied(openmpi):
    """Threads, phases, a counter, a window and a file: see views.c."""
    options = ["--counters", "sde:::views::steps", "--stack", 4, "--format", "none"]
    return openmpi.trace(openmpi.compile("views.c", flags=["-lsde"]), "<b>mine", options=options)


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """Gives a PaperJob's trace."""
    return lambda job: job.trace(tmp_path_factory.mktemp("paper"))


@pytest.fixture(scope="session")
def packing(written):
    """In 10 steps, both ranks solve for 30 ms through different callers, and rank 1 packs for 20 ms."""
    job = PaperJob(2)
    for step in range(10):
        job.work(0, 30 * MS, "master solve")
        job.work(1, 30 * MS, "worker solve")
        job.work(1, 20 * MS, "worker pack")
        if step < 3:
            job.work(1, MS, "worker some::rather::long::name::of::a::namespace::log")
        job.reduce(10)
    return written(job)
