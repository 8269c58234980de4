"""`convert --to sqlite`, read by Python's sqlite3 and by pandas."""

import re
import shutil
import sqlite3

import pytest

from support import PYTHON, ROOT, Trace, line_of, mpitap, run, wait_until
from support.sql import assert_sums_are_the_reports


def database(trace, *options):
    return sqlite3.connect(trace.convert("sqlite", *options))


def rows(db, query):
    return db.execute(query).fetchall()


def test_the_tables_have_what_the_program_did(varied):
    db = database(varied)
    assert rows(db, "PRAGMA integrity_check") == [("ok",)]
    query = """SELECT sender, receiver, tag, bytes, name, thread, function, send_ns < receive_ns
        FROM messages JOIN communicators c ON c.id = communicator
        JOIN calls ON calls.id = send_call ORDER BY tag"""
    assert rows(db, query) == [
        (0, 1, 1, 11, "<b>mine", 0, "MPI_Send", 1),
        (1, 0, 2, 22, "<b>mine", 0, "MPI_Send", 1),
        (0, 1, 3, 33, "<b>mine", 1, "MPI_Send", 1),
    ]
    query = """SELECT rank, kind, line, cause_rank, cause_line, time_ns > 3e8 FROM waits
        WHERE function = 'MPI_Recv' ORDER BY time_ns"""
    assert rows(db, query)[-1] == (
        0,
        "late_sender",
        line_of("views.c", "waiting"),
        1,
        line_of("views.c", "late"),
        1,
    )
    assert rows(
        db, "SELECT count(*) FROM collectives WHERE kind = 'Barrier' GROUP BY communicator, ordinal"
    ) == [(2,), (2,)]
    assert rows(db, "SELECT rank, kind, target, bytes_sent FROM transfers") == [(0, "put", 1, 44)]
    assert rows(db, "SELECT rank, file_offset, bytes FROM file_accesses WHERE kind = 'write'") == [
        (1, 100, 55)
    ]
    assert rows(db, "SELECT sum(count) FROM calls WHERE function = 'MPI_Iprobe'") == [(500,)]
    assert rows(db, "SELECT DISTINCT name, change FROM counters") == [("sde:::views::steps", 0)]
    assert sorted(rows(db, "SELECT rank, name FROM phases")) == [
        (0, "<b>mine"),
        (1, "<b>mine"),
        (1, "prelude"),
    ]


def test_each_of_many_messages_has_its_own_call_and_receive(openmpi):
    db = database(openmpi.trace("rounds.c", 10_007, "stray", options=["--format", "none"]))
    query = """SELECT sender, tag, count(DISTINCT send_call), count(DISTINCT receive_ns) FROM messages
        JOIN calls ON id = send_call AND rank = sender AND enter_ns = send_ns GROUP BY sender, tag"""
    assert rows(db, query) == [(0, 0, 10_007, 10_007), (0, 7, 1, 0), (1, 0, 10_007, 10_007)]


def test_a_callbacks_operations_are_its_own_and_not_the_outer_calls(openmpi):
    db = database(openmpi.trace("callbacks.c", options=["--format", "none"]))
    query = "SELECT function, depth FROM messages JOIN calls ON id = send_call WHERE receive_ns NOT NULL"
    assert rows(db, query) == [("MPI_Sendrecv_replace", 1)] * 2
    query = "SELECT function, depth FROM collectives c JOIN calls ON id = call WHERE c.rank = 0 ORDER BY id"
    assert rows(db, query) == [("MPI_Comm_dup", 0), ("MPI_Barrier", 1)]


def test_sums_are_the_reports(uneven):
    assert_sums_are_the_reports(uneven)
    db = database(uneven)
    assert ("imbalance", "[1]", "extra") in rows(db, "SELECT kind, ranks, routine FROM causes")
    assert rows(database(uneven, "--no-samples"), "SELECT count(*) FROM samples") == [(0,)]


def test_filters_keep_the_calls_that_reach_into_the_window_and_the_ranks_messages(uneven):
    query = (
        "SELECT enter_ns, leave_ns FROM calls WHERE rank = 0 AND function = 'MPI_Wait' ORDER BY time_ns DESC"
    )
    enter, leave = rows(database(uneven), query)[0]
    db = database(uneven, "--ranks", "0", "--from", f"{enter + 1000}ns", "--until", f"{leave - 1}ns")
    assert rows(db, "SELECT rank, function, enter_ns, leave_ns FROM calls") == [(0, "MPI_Wait", enter, leave)]
    assert rows(db, "SELECT sender, receiver, bytes FROM messages") == [(1, 0, 202)]
    assert rows(db, "SELECT count(*) FROM notes WHERE text LIKE 'this is only rank 0, from %'") == [(1,)]
    assert rows(db, "SELECT DISTINCT rank FROM samples UNION SELECT rank FROM waits") == [(0,)]


def test_a_message_that_never_arrived_and_a_call_that_never_returned_say_so(openmpi):
    with openmpi.start("standstill.c", "ring", ranks=3, traced=True) as job:
        trace = Trace(job.folder / "mpitap-trace")
        wait_until(lambda: "deadlock: rank 0" in mpitap("report", trace.folder, status=None).stdout)
    db = database(trace)
    assert rows(db, "SELECT function FROM calls WHERE unfinished") == [
        ("MPI_Recv",),
        ("MPI_Ssend",),
        ("MPI_Waitall",),
    ]
    assert rows(db, "SELECT sender, receiver, tag FROM messages WHERE receive_ns IS NULL") == [(1, 2, 2)]
    assert rows(db, "SELECT count(*) > 0 FROM notes WHERE incomplete") == [(1,)]


def test_it_replaces_only_its_own_database(uneven, tmp_path):
    mine = tmp_path / "mine.sqlite"
    sqlite3.connect(mine).executescript("CREATE TABLE systemtap (x)")
    before = mine.read_bytes()
    assert (
        "mine.sqlite" in mpitap("convert", uneven.folder, "--to", "sqlite", "-o", mine, status=2).messages[0]
    )
    assert mine.read_bytes() == before


def test_a_job_writes_it_at_its_end(mpich):
    trace = mpich.trace("explored.c", 3, 0, 0, 0, 0, 0, options=["--format", "sqlite"])
    assert rows(sqlite3.connect(trace.folder / "trace.sqlite"), "SELECT count(*) FROM messages") == [(6,)]


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "sql.md").read_text(), re.S)


@pytest.mark.parametrize("query", examples("sql"), ids=lambda query: query.splitlines()[0].strip("- "))
def test_each_query_of_the_manual_finds_something(uneven, query):
    assert rows(database(uneven), query)


def test_the_manuals_pandas_finds_who_waited_for_whom(uneven, tmp_path):
    (tmp_path / "mpitap-trace").mkdir()
    shutil.copy(uneven.convert("sqlite"), tmp_path / "mpitap-trace")
    (script,) = examples("python")
    check = "\nassert waited.loc[0, 1] == waited.max().max() > 0.5"
    run([PYTHON, "-c", script + check], cwd=tmp_path)
