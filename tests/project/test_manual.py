"""The manual's commands work, its links lead somewhere, and its reference is whole. See docs/testing.md."""

import json
import os
import re
import shlex
import shutil
from contextlib import ExitStack
from functools import cache

import pytest

from support import MPITAP, ROOT, Process, mpitap, run, wait_until

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md", *sorted(DOCS.glob("*.md"))]
WALKTHROUGH = DOCS / "walkthrough.md"
OPTION = r"(?<![\w-])--?[a-z][a-z-]*"
FIGURE = r"[-+]?\d+([.,]\d+)*( ?([num]?s|[KMG]i?B|[kKMG]?Bps|B)\b)?"


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
    return [block.replace("\\\n", "") for block in found]


def session(page):
    """Each command of the page, and the lines that are shown as its output."""
    parts = [part for block in blocks(page, "console") for part in re.split(r"^\$ ", block, flags=re.M)[1:]]
    return [(command, shown) for command, *shown in map(str.splitlines, parts)]


def without_figures(text):
    return " ".join(re.sub(FIGURE, "N", text).split())


def lines_missing(shown, result):
    printed = without_figures(result.stdout + result.stderr)
    return [line for line in shown if any(without_figures(part) not in printed for part in line.split("..."))]


def follow(page, folder, env):
    def attempt(command, shown, status):
        result = run(["bash", "-c", command], cwd=folder, env=env, status=status)
        return lines_missing(shown, result), result

    with ExitStack() as jobs:
        is_job_running = False
        for command, shown in session(page):
            if command.endswith("&"):
                jobs.enter_context(Process(["bash", "-c", command[:-1]], cwd=folder, env=env))
                is_job_running = True
            elif is_job_running:  # a reader waits until the job has got that far
                wait_until(lambda step=(command, shown): not attempt(*step, status=None)[0], pause=0.2)
            else:
                missing, result = attempt(command, shown, status=0)
                assert not missing, result


@pytest.fixture(scope="module")
def env(openmpi, tmp_path_factory):
    """Gives the tools under test the plain names that the manual uses."""
    folder = tmp_path_factory.mktemp("bin")
    tools = {"mpicc": openmpi.tool("mpicc"), "mpirun": openmpi.mpirun, "python3": openmpi.python}
    for name, tool in tools.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(shutil.which(tool))} "$@"\n')
        (folder / name).chmod(0o755)
    return {**openmpi.env, "PATH": f"{folder}:{MPITAP.parent}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def folder_after(env, tmp_path_factory):
    """Follows the walk-through and then a page, each only once, and gives the folder that they share."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "examples", folder / "examples")

    @cache
    def after(page):
        if page != WALKTHROUGH:
            after(WALKTHROUGH)
        follow(page, folder, env)
        return folder

    return after


# The causes' page shows the output for a program that is not among the examples.
@pytest.mark.parametrize("page", [p for p in PAGES if session(p) and p.name != "causes.md"], ids=name_of)
def test_the_commands_print_what_the_page_shows(page, folder_after):
    folder_after(page)  # which asserts each command's exit status and output


@cache
def options_by_subcommand():
    names = re.findall(r"^  (\w+) ", mpitap("--help").stdout.partition("Subcommands:")[2], re.M)
    helps = {name: mpitap(name, "--help").stdout for name in names if name not in ("mpirun", "mpitap")}
    assert {"run", "report"} < helps.keys()
    return {
        name: set(",".join(re.findall(r"^  (-\S+)", text, re.M)).split(",")) - {"-h", "--help"}
        for name, text in helps.items()
    }


def test_commands_that_are_not_run_have_only_real_options():
    used = set()
    for page in PAGES:
        for block in blocks(page, "(?:sh|console)"):
            for name, words in re.findall(r"(?<![\w/-])mpitap (\w+)((?: (?!-- |[#&|])\S+)*)", block):
                if name in options_by_subcommand():
                    used |= {(name_of(page), name, option) for option in re.findall(OPTION, words)}
    assert used
    assert not {use for use in used if use[2] not in options_by_subcommand()[use[1]]}


def test_the_reference_has_exactly_the_options_of_each_subcommand():
    sections = dict(
        re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", (DOCS / "options.md").read_text(), re.S | re.M)
    )
    for name, options in options_by_subcommand().items():
        assert set(re.findall(f"`({OPTION})", sections[name])) == options, name


def test_the_reference_has_every_variable():
    sources = [file for folder in ("cli", "recorder", "shim") for file in (ROOT / folder).rglob("*.[ch]*")]
    known = {name for file in sources for name in re.findall(r'"(MPITAP_[A-Z_]*[A-Z])"', file.read_text())}
    known |= set(re.findall(r"MPITAP_\w+", mpitap("run", "--help").stdout))
    known |= set(re.findall(r"MPITAP_\w+", (ROOT / "packaging/slurm-task-prolog").read_text()))
    known |= set(re.findall(r"(MPITAP_\w+)=", (ROOT / "packaging/site-defaults").read_text()))
    listed = set(re.findall(r"MPITAP_\w+", (DOCS / "options.md").read_text().partition("## Building")[0]))
    assert listed == known


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_reference_has_every_json_key(folder_after, env):
    commands = [
        "mpitap report before --what-if relax=0.5",
        "mpitap diff before after --gate calls=0",
        "mpitap scaling single before",
        "mpitap jobs before after",
        "mpitap predict before --latency 2x",
        "mpirun -n 2 mpitap replay before --scale 0",
    ]
    folder = folder_after(DOCS / "comparing.md")
    keys = keys_in(
        [json.loads(run([*line.split(), "--json"], cwd=folder, env=env).stdout) for line in commands]
    )
    keys |= keys_in(json.loads((folder / "before/summary.json").read_text()))
    # Some keys appear only for a job with a certain flaw, so the sources that write them are searched too.
    for source in (ROOT / "report").glob("*json*"):
        keys |= set(re.findall(r'(?:\{|\[|\.value\(|\.list\()"([a-z_]+)"', source.read_text()))
    assert {"near_miss", "replayed_s"} < keys

    reference = (DOCS / "json.md").read_text() + (DOCS / "causes.md").read_text()
    assert not keys - set(re.findall(r'(?<=[`"])\w+(?=[`"])', reference))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_page_is_listed():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert not broken
    contents = (ROOT / "README.md").read_text()
    assert not [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in contents]
