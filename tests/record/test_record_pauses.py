"""Operations find their partners after a pause, whichever thread paused and however they are numbered."""

import re

import pytest

from support import line_of


def calls_of(report, function):
    return sum(f["calls"] for f in report["functions"] if f["name"] == function)


def problems_of(report):
    return [re.sub(r"^ranks? [-\d, ]+: ", "", problem["text"]) for problem in report["problems"]]


def test_messages_match_while_another_thread_pauses_and_resumes(mpi):
    trace = mpi.trace("pausing_threads.c", ranks=1, options=["--format", "none"])
    report = trace.report()
    assert calls_of(report, "MPI_Isend") == calls_of(report, "MPI_Recv") == int(trace.job.stdout)
    # A pause can cut one message of each thread at each of its ends.
    (cut,) = re.findall(r"left out ([\d,]+) message ends? whose other", str(report["problems"])) or ["0"]
    assert int(cut.replace(",", "")) <= 2 * 200
    assert not [text for text in problems_of(report) if not re.search("paused|whose other end", text)]
    assert int(re.findall(r"([\d,]+) messages with both", trace.check(None).stdout)[0].replace(",", "")) > 500


@pytest.mark.parametrize("lingers", [[], ["lingers"]], ids=["ends", "lingers"])
def test_requests_that_another_thread_completes_in_a_pause_leave_no_calls(mpi, lingers):
    messages = 20_000
    trace = mpi.trace("handing_threads.c", messages, *lingers, ranks=1)
    report = trace.report()
    assert problems_of(report) == ["paused by MPI_Pcontrol"]
    assert report["errors"] == []
    assert calls_of(report, "MPI_Isend") == messages + 10
    assert calls_of(report, "MPI_Waitall") == messages // 50 + 1
    assert len(trace.calls("MPI_Waitall")) == 1
    assert trace.audit()["messages"] == 10
    assert sum(file.stat().st_size for file in trace.folder.glob("journal/*.events")) < messages * 4


def test_a_wait_in_a_pause_is_recorded_only_for_a_recorded_request_and_loses_no_bytes(mpi):
    trace = mpi.trace("paused_waits.c", ranks=1)
    rows = {row["name"]: row for row in trace.report()["functions"]}
    assert (rows["MPI_Waitall"]["calls"], rows["MPI_Wait"]["calls"]) == (1, 1)
    assert sum(rows[name]["bytes"] for name in ("MPI_Irecv", "MPI_Waitall", "MPI_Wait")) == 3 * 400
    assert (len(trace.calls("MPI_Waitall")), len(trace.calls("MPI_Wait"))) == (1, 0)


@pytest.mark.parametrize("options", [[], ["--max-size", 0]], ids=["paused", "size-0"])
def test_a_rank_that_is_killed_while_it_counts_has_every_call_in_its_totals_and_none_as_events(mpi, options):
    calls = 100_001
    trace = mpi.trace("killed_counting.c", calls, ranks=1, options=options, status=None)
    (row,) = [row for row in trace.report()["functions"] if row["name"] == "MPI_Sendrecv"]
    assert (row["calls"], row["bytes"]) == (calls, 2 * 4 * calls)
    assert trace.report()["unfinished"][0]["after"]["function"] == "MPI_Sendrecv"
    assert (trace.folder / "journal/0.0.events").stat().st_size < 1000
    trace.convert("otf2")
    assert not trace.calls("MPI_Sendrecv")


@pytest.mark.parametrize(
    ("scene", "mark", "cut"),
    [
        ("fences", "fences", "left out 1 collective call that some member did not record"),
        ("files", "files", "left out 2 collective calls that some member did not record"),
        ("persistent", "requests", "left out 2 collective calls that some member did not record"),
        ("partitioned", "requests", "left out 2 message ends whose other end was not recorded"),
    ],
    ids=["fences", "files", "persistent", "partitioned"],
)
def test_numbered_operations_keep_their_partners_through_a_pause(mpi, scene, mark, cut):
    if mark == "requests" and mpi.family == "openmpi" and mpi.version < (5,):
        pytest.skip("persistent collectives and partitioned messages came with MPI 4")
    if scene == "persistent" and mpi.name == "intel":
        pytest.skip("Intel MPI hangs when ranks start two persistent collectives in opposite orders")
    trace = mpi.trace("numbered.c", scene)
    trace.audit(partial=True)
    report = trace.report()
    assert [text for text in problems_of(report) if "paused" not in text] == [cut]
    (site,) = [site for site in report["sites"] if site["site"]["line"] == line_of("numbered.c", mark)]
    assert site["waiting_s"] > 0.075, "rank 1 waits 0.15 s, unless the machine holds it up"
