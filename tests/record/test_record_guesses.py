"""Where MPI tells a tracer too little, the trace is true all the same, or says that it guesses."""

import sqlite3

from support import line_of

PROGRAM = "guessed_values.c"


def test_the_receive_of_isendrecv_has_the_size_of_its_message(mpich):
    trace = mpich.trace(PROGRAM, "roomy")
    sizes = [4 * count for count in range(1, 11)]
    for _ in "as the job wrote it", "converted":
        assert [event["Length"] for event in trace.events("MPI_IRECV", rank=1)] == sizes
        trace = type(trace)(trace.convert("otf2").parent, trace.job)
    (row,) = (row for row in trace.report()["functions"] if row["name"] == "MPI_Isendrecv")
    assert row["bytes"] == 2 * 2 * sum(sizes)  # sent and received, by both ranks
    stored = sqlite3.connect(trace.convert("sqlite")).execute("select bytes from messages order by 1")
    assert [size for (size,) in stored] == sorted(2 * sizes)
    assert "differ in size" not in trace.check().stdout and len(trace.job.messages) == 1


def test_a_reused_variable_holds_its_latest_request(mpi):
    trace = mpi.trace(PROGRAM, "reused", status=None)
    leaks = [error for error in trace.report()["errors"] if error["kind"] == "leak"]
    assert [(leak["site"]["line"], leak["count"]) for leak in leaks] == [(line_of(PROGRAM, "leaked"), 20)]
    assert "is a guess" not in trace.check(status=None).stdout


def test_a_leak_among_copied_handles_is_called_a_guess(openmpi):
    assert "which is a guess" in openmpi.trace(PROGRAM, "copied").check(status=None).stdout
