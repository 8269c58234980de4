"""`mpitap report` and `mpitap diff` on jobs with delays of known length and place."""

import json
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from support import ON_ONE_CORE, PROGRAMS, Process, line_of, mpitap

PROGRAM = "planted_waits.c"
DELAY_MS = 300
# For each scene: the kind of wait, the function that waits, and whether the cause has a line of its own.
SCENES = {
    "late_sender": ("late_sender", "MPI_Recv", True),
    "late_receiver": ("late_receiver", "MPI_Send", True),
    "barrier": ("collective", "MPI_Barrier", False),
    "broadcast": ("collective", "MPI_Bcast", False),
    "reduce": ("collective", "MPI_Reduce", False),
    "nonblocking": ("collective", "MPI_Wait", True),
    "waitall": ("late_sender", "MPI_Waitall", True),
    "waitany": ("late_sender", "MPI_Waitany", True),
    "test_loop": ("late_sender", "MPI_Test", True),
    "probe": ("late_sender", "MPI_Probe", True),
    "iprobe_loop": ("late_sender", "MPI_Iprobe", True),
    "fence": ("collective", "MPI_Win_fence", False),
}


@pytest.fixture(scope="module")
def planted(mpi):
    return mpi.trace(PROGRAM, DELAY_MS, options=["--format", "none"])


@pytest.fixture(scope="module")
def report(planted):
    return planted.report()


@pytest.fixture(scope="module")
def slow(openmpi):
    return openmpi.trace(PROGRAM, 600, "late_sender", ranks=4, options=["--format", "none"])


@pytest.fixture(scope="module")
def quick(openmpi):
    return openmpi.trace(PROGRAM, 0, "late_sender", ranks=4, options=["--format", "none"])


def measured_waits(trace):
    """How long rank 1 was ahead of rank 0 in each scene, by the program's own clock."""
    reached = defaultdict(dict)
    for scene, rank, time in map(str.split, trace.job.stdout.splitlines()):
        reached[scene][int(rank)] = float(time)
    return {scene: times[0] - times[1] for scene, times in reached.items()}


def check_wait(report, scene, measured):
    kind, function, has_cause = SCENES[scene]
    wait = next(w for w in report["waits"] if w["site"]["line"] == line_of(PROGRAM, scene))
    assert (wait["kind"], wait["rank"], wait["function"]) == (kind, 1, function)
    assert Path(wait["site"]["file"]).name == PROGRAM
    assert wait["cause"]["rank"] == 0
    assert wait["cause"]["site"]["line"] == line_of(PROGRAM, f"cause_of_{scene}" if has_cause else scene)
    # A loop's time between polls is computing, and so may be the time in which the rank had no core.
    starved = report["system"][1]["no_core_s"] if scene.endswith("_loop") else 0
    assert 0.95 * measured - starved < wait["time_s"] < 1.05 * measured


@pytest.mark.parametrize("scene", SCENES)
def test_a_planted_delay_is_found_with_its_ranks_lines_and_length(planted, report, scene):
    check_wait(report, scene, measured_waits(planted)[scene])


def test_a_polling_loop_waits_also_when_each_poll_is_kept(mpi):
    trace = mpi.trace(PROGRAM, DELAY_MS, "test_loop", options=["--format", "none", "--polls", "keep"])
    report = trace.report()
    assert report["tracing"]["folded_polls"] == 0
    check_wait(report, "test_loop", measured_waits(trace)["test_loop"])


@pytest.mark.parametrize("scene", ["test_loop", "iprobe_loop"])
def test_a_polling_loop_waits_also_when_mpi_yields_its_core_to_another_process(openmpi, scene):
    with Process([*ON_ONE_CORE, "sh", "-c", "while :; do :; done"]):
        trace = openmpi.trace(
            [*ON_ONE_CORE, openmpi.compile(PROGRAM)], 1000, scene, options=["--format", "none"]
        )
    report = trace.report()
    assert report["by_rank"][1]["waiting_s"] > 0.9 * measured_waits(trace)[scene]
    assert report["critical_path"]["computing_s_by_rank"][0] >= 1


def test_the_parts_add_up_and_the_critical_path_follows_the_late_rank(planted, report):
    assert report["complete"]
    assert report["unfinished"] == []
    for parts in report["by_rank"]:
        assert min(parts.values()) >= 0
        total = parts["computing_s"] + parts["waiting_s"] + parts["transfer_s"]
        assert total == pytest.approx(report["elapsed_s"], rel=1e-3)
    path = report["critical_path"]
    assert sum(path["computing_s_by_rank"]) <= path["time_s"] <= report["elapsed_s"]
    assert path["computing_s_by_rank"][0] >= len(SCENES) * DELAY_MS / 1000
    assert report["efficiency"]["load_balance"] == pytest.approx(0.5, abs=0.05)


def test_each_phase_has_its_efficiencies(report):
    phases = {phase["name"]: phase for phase in report["phases"]}
    assert phases.keys() == SCENES.keys()
    assert phases["barrier"]["elapsed_s"] >= DELAY_MS / 1000
    assert phases["barrier"]["efficiency"]["load_balance"] == pytest.approx(0.5, abs=0.05)


def test_traffic_is_counted_by_function_pair_and_size(report):
    large = 4 << 20
    functions = {function["name"]: (function["calls"], function["bytes"]) for function in report["functions"]}
    assert functions["MPI_Send"] == (8, 7 * 4 + large)
    assert functions["MPI_Irecv"] == (4, 4 * 4)
    assert functions["MPI_Test"][0] > 1
    assert [tuple(pair.values()) for pair in report["pairs"]] == [(0, 1, 7, 28), (1, 0, 1, large)]
    assert [tuple(size.values()) for size in report["message_sizes"]] == [(4, 7, 28), (large, 1, large)]


def test_the_first_screen_says_whose_fault_it_was(slow):
    text = mpitap("report", slow.folder).stdout
    waiting, cause = (line_of(PROGRAM, mark) for mark in ("late_sender", "cause_of_late_sender"))
    finding = (
        rf"ranks 1-3 waited [\d.]+ m?s \(\d+%\) in MPI_Recv at planted_waits.c:{waiting} for rank 0, "
        rf"which was computing before its send at planted_waits.c:{cause}"
    )
    screen = "\n".join(text.splitlines()[:24])
    assert "Rank 0 spends" in screen and "in arrive (planted_waits.c:" in screen
    assert re.search(finding, text), text
    assert all(word in screen for word in ("computing", "waiting", "transfer"))
    assert "\x1b" not in text


def test_filters_narrow_the_report(slow):
    report = slow.report("--ranks", "1, 3")
    assert {wait["rank"] for wait in report["waits"]} == {1, 3}
    assert {f["name"]: f["calls"] for f in report["functions"]}["MPI_Recv"] == 2
    assert "MPI_Send" not in {function["name"] for function in report["functions"]}
    assert slow.report("--from", "0.1", "--until", "350MS")["elapsed_s"] == 0.25


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--ranks", "2-9"], "ranks are 0-3"),
        (["--ranks", "one"], "such as 0-3,7"),
        (["--from", "soon"], "such as 1.5s"),
        (["--from", "2", "--until", "1"], "must be later"),
        (["--from", "1h"], "past the end"),
        (["--top=-1"], "0 for all"),
    ],
)
def test_a_wrong_option_is_explained(slow, options, words):
    result = mpitap("report", slow.folder, *options, status=2)
    assert words in result.messages[0]
    assert result.stdout == ""


def test_a_profile_alone_still_counts_every_call(openmpi):
    trace = openmpi.trace(PROGRAM, DELAY_MS, "barrier", options=["--format", "none", "--max-size", "0"])
    report = trace.report()
    assert {f["name"]: f["calls"] for f in report["functions"]}["MPI_Barrier"] == 4
    assert report["by_rank"][1]["transfer_s"] >= 0.95 * measured_waits(trace)["barrier"]
    assert report["efficiency"]["load_balance"] == pytest.approx(0.5, abs=0.05)
    assert "past --max-size" in mpitap("report", trace.folder).stdout


def test_a_named_library_is_skipped_and_stretches_have_counter_ratios(openmpi):
    library = openmpi.compile("layered_library.c", shared=True)
    program = openmpi.compile("layered.c", libraries=[library], flags=["-lsde"])
    counters = "sde:::layered::INSTRUCTIONS,sde:::layered::CYCLES"
    trace = openmpi.trace(program, options=["--format", "none", "--stack", 4, "--counters", counters])

    def lines(report):
        return sorted(site["site"]["line"] for site in report["sites"] if site["function"] == "MPI_Allreduce")

    assert lines(trace.report()) == [line_of("layered_library.c", "in_library")]
    report = trace.report("--skip", "LibLayered")
    first, second = line_of("layered.c", "first"), line_of("layered.c", "second")
    assert lines(report) == [first, second]
    (stretch,) = [stretch for stretch in report["stretches"] if stretch["from"]["site"]["line"] == first]
    assert list(stretch["counters"].values()) == [2 * 3000, 2 * 1000]
    assert stretch["ratios"] == {"instructions per cycle": 3}
    assert "no library" in mpitap("report", trace.folder, "--skip", "petsc").messages[0]


def test_blacs_is_skipped_unasked_if_the_stack_is_deep_enough(openmpi, tmp_path):
    library = openmpi.compile(shutil.copy(PROGRAMS / "layered_library.c", tmp_path / "blacs.c"), shared=True)
    program = openmpi.compile("layered.c", libraries=[library], flags=["-lsde"])
    deep, shallow = (openmpi.trace(program, options=["--format", "none", "--stack", n]) for n in (2, 1))
    assert {Path(site["site"]["file"]).name for site in deep.report()["sites"]} == {"layered.c"}
    assert "deeper --stack" in mpitap("report", shallow.folder).stdout


def test_diff_puts_the_largest_change_first(quick, slow):
    diff = json.loads(mpitap("diff", quick.folder, slow.folder, "--json").stdout)
    assert diff["functions"][0]["name"] == "MPI_Recv"
    site = diff["sites"][0]
    assert site["site"]["line"] == line_of(PROGRAM, "late_sender")
    assert site["before"]["calls"] == site["after"]["calls"] == 3
    assert site["change_s"] == pytest.approx(site["after"]["time_s"] - site["before"]["time_s"])
    assert site["change_s"] > 0.2
    assert re.search(r"\+.* MPI_Recv at planted_waits.c", mpitap("diff", quick.folder, slow.folder).stdout)


def test_the_threshold_of_diff_sets_the_exit_status(quick, slow):
    assert "grew by" in mpitap("diff", quick.folder, slow.folder, "--threshold", "10%", status=1).messages[0]
    mpitap("diff", slow.folder, quick.folder, "--threshold", "50", status=0)
    mpitap("diff", slow.folder, slow.folder, "--threshold", "0", status=0)
    assert "percentage" in mpitap("diff", slow.folder, slow.folder, "--threshold", "x", status=2).messages[0]
