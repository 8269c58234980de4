"""`mpitap check` on whole, damaged, mixed and running jobs."""

import os
import random
import re
import shutil
import struct

import pytest

from support import ROOT, Trace, mpitap

BATCHES = 20
MESSAGES = BATCHES * 1000
CALLS = 2 * (3 + BATCHES * 1001)
BLOCK = 16384


def counts(result):
    calls, messages = re.findall(r"(\d+) calls?, (\d+) messages? with both ends", result.stdout)[0]
    return int(calls), int(messages)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def within_block(path, number):
    """An offset in that block of events, which may be packed. The owner's block comes before them."""
    header, data, start = 40, path.read_bytes(), 0
    for _ in range(number + 1):
        start += (header + int.from_bytes(data[start + 32 : start + 36], "little") + 7) // 8 * 8
    return start + header + 50


@pytest.fixture(scope="module")
def whole(mpi):
    return mpi.trace("ring_batches.c", BATCHES, options=["--format", "none"])


@pytest.fixture
def trace(whole, tmp_path):
    return Trace(shutil.copytree(whole.folder, tmp_path / "trace"))


def test_a_whole_trace(whole):
    result = whole.check()
    assert result.stdout.splitlines() == [
        f"{whole.folder}: whole",
        f"2 ranks on 1 host, {CALLS} calls, {MESSAGES} messages with both ends",
    ]


def test_a_damaged_block_costs_only_its_own_calls(trace):
    events = trace.folder / "journal/1.0.events"
    overwrite(events, within_block(events, 2), b"damage")
    result = trace.check(status=1)
    assert "rank 1: the events are damaged in 1 place" in result.stdout
    calls, messages = counts(result)
    assert CALLS - BLOCK // 4 < calls < CALLS
    assert MESSAGES - BLOCK // 4 < messages < MESSAGES
    trace.convert("otf2")
    trace.audit(partial=True)


def test_a_cut_file_costs_only_its_end(trace):
    events = trace.folder / "journal/0.0.events"
    os.truncate(events, within_block(events, 3))
    result = trace.check(status=1)
    assert "rank 0: the end of the events is cut off" in result.stdout
    assert counts(result)[0] > CALLS // 2 + 3 * BLOCK // 16
    assert counts(result)[1] > 1000
    trace.convert("otf2")
    trace.audit(partial=True)


@pytest.mark.parametrize(
    ("gone", "said"),
    [
        ("1.*", "rank 1: no journal"),
        ("1.defs", "rank 1: the definitions file is missing"),
        ("1.0.events", "rank 1: an events file is missing"),
    ],
)
def test_a_missing_file_costs_only_its_rank(trace, gone, said):
    for path in (trace.folder / "journal").glob(gone):
        path.unlink()
    result = trace.check(status=1)
    assert said in result.stdout
    assert counts(result) == (CALLS // 2, 0)


def test_a_damaged_site_keeps_its_calls(trace):
    definitions = trace.folder / "journal/0.defs"
    overwrite(definitions, definitions.read_bytes().index(b"MPI_Waitall"), b"X")
    result = trace.check(status=1)
    assert "rank 0: the definitions file is damaged" in result.stdout
    assert counts(result) == (CALLS, MESSAGES)
    assert {row["name"]: row["calls"] for row in trace.report()["functions"]}["unknown"] == BATCHES


def test_seeded_damage_anywhere_is_noticed_and_still_converts(whole, tmp_path):
    generator = random.Random(1)
    for attempt in range(6):
        trace = Trace(shutil.copytree(whole.folder, tmp_path / str(attempt)))
        path = trace.folder / "journal" / ["0.defs", "1.0.events"][attempt % 2]
        offset = generator.randrange(16, path.stat().st_size - 64)
        overwrite(path, offset, generator.randbytes(generator.choice([16, 64, 40000])))
        trace.check(status=1)
        assert not trace.report()["complete"]
        trace.convert("paje")


def test_a_journal_of_another_job_is_not_mixed_in(mpi, trace):
    other = mpi.trace("ring_batches.c", 1, options=["--format", "none"])
    for path in (other.folder / "journal").glob("1.*"):
        shutil.copy(path, trace.folder / "journal")
    result = trace.check(status=1)
    assert "rank 1: the folder holds a journal of another job" in result.stdout
    assert counts(result) == (CALLS // 2, 0)


def test_a_newer_format_is_refused(trace):
    overwrite(trace.folder / "journal/1.defs", 8, struct.pack("<Ii", 99, ~99))
    [message] = trace.check(status=2).messages
    assert "1.defs has format version 99" in message
    assert "use a newer mpitap" in message


def test_what_is_no_trace_is_unreadable(tmp_path):
    assert "No such file or directory" in mpitap("check", tmp_path / "nowhere", status=2).stderr
    (tmp_path / "journal").mkdir()
    assert "holds no journal" in mpitap("check", tmp_path, status=2).stderr
    (tmp_path / "journal/0.defs").write_text("words")
    os.mkfifo(tmp_path / "journal/1.defs")
    assert "holds no readable journal" in mpitap("check", tmp_path, status=2).stderr


def test_a_running_job_and_then_a_dead_one(mpi):
    with mpi.start("ring_rounds.c", 5, 0, "stuck", traced=True) as job:
        job.wait_for_output("stuck", count=2)
        trace = Trace(job.folder / "mpitap-trace")
        running = trace.check(status=1)
    assert "ranks 0-1: died, or still running" in running.stdout
    assert counts(running) == (2 * (4 + 10), 20)
    assert trace.check(status=1).stdout == running.stdout


def test_excluded_calls_and_the_size_limit_are_counted(mpi):
    options = ["--format", "none", "--exclude", "MPI_Comm_rank", "--max-size", "20K"]
    result = mpi.trace("ring_batches.c", BATCHES, options=options).check(status=1)
    assert counts(result)[0] == CALLS
    assert "2 calls excluded" in result.stdout
    assert re.search(r"\d{5} calls made past --max-size", result.stdout)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_trace_of_each_format_version_stays_readable(tmp_path, version):
    trace = Trace(shutil.copytree(ROOT / f"tests/fixtures/version-{version}", tmp_path / "trace"))
    assert counts(trace.check()) == (2 * (5 + 6), 12)
    sites = [site for site in trace.report()["sites"] if site["function"] == "MPI_Barrier"]
    assert [(site["site"]["symbol"], site["calls"]) for site in sites] == [("main", 2)]
    trace.convert("otf2")
    assert trace.audit()["pairs"] == {"0>1": [6, 24], "1>0": [6, 24]}


def test_packed_blocks_and_segments_stay_readable(tmp_path):
    """The fixture is of long_run.c's 3,000 steps."""
    trace = Trace(shutil.copytree(ROOT / "tests/fixtures/version-2-limited", tmp_path / "trace"))
    assert "damaged" not in trace.check(status=1).stdout
    sends = [row for row in trace.report()["functions"] if row["name"] == "MPI_Isend"]
    assert [(row["calls"], row["bytes"]) for row in sends] == [(2 * 3000, 2 * 3 * sum(range(1000)))]
    trace.convert("otf2")
    trace.audit(partial=True)
    assert trace.events("MPI_ISEND", rank=0)[-1]["Length"] == 999


def test_stored_samples_stay_readable_and_damage_costs_only_themselves(tmp_path):
    trace = Trace(shutil.copytree(ROOT / "tests/fixtures/version-2-sampled", tmp_path / "trace"))
    cause = trace.report()["causes"][0]
    assert (cause["kind"], cause["ranks"], cause["code"]["symbol"]) == ("imbalance", [1], "relax")
    samples = trace.folder / "journal/1.samples"
    whole = samples.read_bytes()
    for at in range(0, len(whole), 97):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]:
            samples.write_bytes(damaged)
            cause = trace.report()["causes"][0]
            assert (cause["kind"], cause["ranks"]) == ("imbalance", [1])


@pytest.mark.parametrize(
    ("version", "source"), [(1, "version-2/journal/0.0.events"), (2, "version-1/journal/0.0.events")]
)
def test_events_of_another_format_version_are_anothers(tmp_path, version, source):
    trace = Trace(shutil.copytree(ROOT / f"tests/fixtures/version-{version}", tmp_path / "trace"))
    shutil.copy(ROOT / "tests/fixtures" / source, trace.folder / "journal")
    assert "rank 0: an events file or tail is another" in trace.check(status=1).stdout
