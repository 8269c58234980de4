"""What keeps a trace small: folded polls, --exclude, --max-size and MPI_Pcontrol. Counts stay exact."""

import re
from collections import Counter

import pytest

from support import line_of, mpitap
from support.paje import links, states
from support.transcript import assert_as_expected, site_of

UNSUCCESSFUL = {
    "alone": 1000,
    "testany": 1000,
    "testall": 1000,
    "testsome": 1000,
    "status": 1000,
    "improbe": 1000,
    "sometimes": 250,
    "napping": 20,
}


def calls_at(trace, marker, rank=0, source="polling.c"):
    return [call for call in trace.calls(rank=rank) if site_of(call) == (source, line_of(source, marker))]


def reported_at(trace, source, marker):
    line = line_of(source, marker)
    (site,) = [site for site in trace.report()["sites"] if site["site"]["line"] == line]
    return site


def assert_polls_are_counted(trace):
    polls = sum(int(file.read_text()) for file in trace.job.folder.glob("polls.*"))
    wanted = {marker: 2 * calls for marker, calls in UNSUCCESSFUL.items()} | {
        "successful": polls,
        "local": 2000,
    }
    reported = {site["site"]["line"]: site["calls"] for site in trace.report()["sites"]}
    assert {marker: reported[line_of("polling.c", marker)] for marker in wanted} == wanted


@pytest.fixture(scope="module")
def folded(mpi):
    return mpi.trace("polling.c")


def test_unsuccessful_polls_fold_into_a_record_for_each_site(folded):
    assert_as_expected(folded)
    folded.audit()
    folded.check()
    for marker, calls in UNSUCCESSFUL.items():
        folds = calls_at(folded, marker)
        assert sum(fold.leave.attributes["Folded calls"] for fold in folds) == calls
        assert len(folds) < 10, "one, unless the machine stalled the loop"


def test_the_report_counts_folded_polls(folded):
    assert_polls_are_counted(folded)


def test_the_work_between_polls_stays_computing(folded):
    napped = 20 * 0.005
    first = calls_at(folded, "napping")[0].enter.time
    following = calls_at(folded, "local")[0].enter.time
    polling = sum(fold.leave.time - fold.enter.time for fold in calls_at(folded, "napping"))
    assert following - first - polling >= 0.99 * napped * 1e9
    drawn = [state for state in states(folded.convert("paje")) if state.container == "rank-0"]
    assert sum(state.end - state.start for state in drawn if state.name == "computing") >= 0.99 * napped


def test_kept_polls_and_excluded_calls(mpi):
    trace = mpi.trace("polling.c", options=["--polls", "keep", "--exclude", "MPI_Comm_rank,mpi_type_size"])
    trace.audit()
    trace.check()
    assert_polls_are_counted(trace)
    at_line = Counter(site_of(call)[1] for call in trace.calls(rank=0))
    assert {marker: at_line[line_of("polling.c", marker)] for marker in UNSUCCESSFUL} == UNSUCCESSFUL
    assert not trace.calls("MPI_Comm_rank")


def test_past_the_size_limit_only_the_newest_events_are_kept_and_totals_go_on(mpi):
    trace = mpi.trace("polling.c", options=["--polls", "keep", "--max-size", "3K"])
    assert sum("--max-size" in message for message in trace.job.messages) == 1
    assert 500 < len(trace.calls(rank=0)) < sum(f["calls"] for f in trace.report()["functions"]) / 2
    assert trace.calls(rank=0)[-1].name == "MPI_Finalize"
    assert_polls_are_counted(trace)
    assert not trace.report()["complete"]
    assert "max-size" in trace.check(status=1).stdout
    trace.audit(partial=True)


def test_a_size_of_zero_gives_the_whole_profile_and_no_messages(mpi):
    def profile(trace):
        """Without events, a request's bytes count under the call that completes it, not under MPI_Irecv."""
        functions = trace.report()["functions"]
        calls = {f["name"]: f["calls"] for f in functions if not f["name"].startswith("MPI_Test")}
        blocking = {f["name"]: f["bytes"] for f in functions if not re.match("MPI_(I|Wait|Test)", f["name"])}
        # Each rank's MPI_Isendrecv takes 2 integers into room for 50, and MPICH does not tell.
        text = " ".join(mpitap("report", trace.folder).stdout.split())
        guessed = 2 * 48 * 4 if "having filled its buffer" in text else 0
        return calls, blocking, sum(f["bytes"] for f in functions) - guessed

    counted = mpi.trace("point_to_point.c", options=["--max-size", "0"])
    assert profile(counted) == profile(mpi.trace("point_to_point.c"))
    assert counted.audit()["messages"] == 0
    assert {call.name for call in counted.calls()} <= {"MPI_Init", "MPI_Finalize"}


@pytest.fixture(scope="module")
def paused(mpi):
    return mpi.trace("pausing.c")


def test_a_paused_trace_has_the_messages_with_both_ends_recorded(paused):
    paused.audit()
    assert_as_expected(paused)
    assert len(links(paused.convert("paje"))) == 10


def test_pauses_are_marked(paused):
    modes = [event["Mode"] for event in paused.events("MEASUREMENT_ON_OFF", rank=0)]
    assert modes[:11] == ["OFF", "ON"] * 5 + ["OFF"]


def test_paused_calls_are_counted_and_not_recorded(paused):
    assert not calls_at(paused, "paused-barrier", source="pausing.c")
    assert reported_at(paused, "pausing.c", "paused-barrier")["calls"] == 2
    assert reported_at(paused, "pausing.c", "paused-send")["calls"] == 5


def test_check_counts_the_messages_that_a_pause_cut(paused):
    assert "left out 4 message ends" in paused.check(status=None).stdout


@pytest.fixture(scope="module")
def phased(mpi):
    return mpi.trace("phases.c")


def test_a_program_with_phases_runs_without_mpitap(mpi):
    assert mpi.run("phases.c").stdout.replace("\n", "") == "done" * 2  # ranks may interleave


def test_phases_are_regions_around_their_calls(phased):
    phased.audit()
    steps = [
        f"{'+' if e.kind == 'ENTER' else '-'}{e['Region']}" for e in phased.events("ENTER", "LEAVE", rank=1)
    ]
    barrier = ["+MPI_Barrier", "-MPI_Barrier"]
    loop = [step for n in (0, 1, 0) for step in (f"+step {n}", *barrier, f"-step {n}")]
    assert (steps.pop(0), steps.pop()) == ("+program", "-program")
    assert steps[:17] == ["+MPI_Init", "-MPI_Init", "+solve", *loop, "-solve", "+never ended"]
    assert sorted(steps[17:]) == ["+MPI_Finalize", "-MPI_Finalize", "-never ended"]


def test_phases_are_states_in_paje(phased):
    names = Counter(state.name for state in states(phased.convert("paje")))
    assert [names[name] for name in ("solve", "step 0", "step 1", "never ended")] == [2, 4, 2, 2]


def test_phases_that_never_end_are_said_to_nest_too_deep(mpich, tmp_path):
    source = tmp_path / "unended.c"
    source.write_text(
        "#include <mpi.h>\n#include <mpitap.h>\nint main(void) { MPI_Init(0, 0);\n"
        '  for (int i = 0; i < 10000; i++) mpitap_phase_begin("step"), MPI_Barrier(MPI_COMM_WORLD);\n'
        "  return MPI_Finalize(); }\n"
    )
    trace = mpich.trace(source, ranks=1)
    assert "phases nest too deep" in trace.check().stdout
    assert trace.audit()["calls"]["MPI_Barrier"] == 10000
