"""A trace tells the program's name, and its arguments only on request."""

import json
import re

import pytest

from support import LIBMPITAP, MPITAP, ROOT, Trace, line_of, run
from support.mpi import EMULATED

SECRET = "--password=hunter2"
FORMATS = "otf2,paje,perfetto,sqlite"


def files_with_the_secret(trace):
    return {f.name for f in trace.folder.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()}


def command_of(trace):
    return json.loads((trace.folder / "symbols.json").read_text())["command"]


def test_no_file_of_a_trace_holds_an_argument(mpi):
    trace = mpi.trace("rounds.c", 3, SECRET, options=["--format", FORMATS])
    assert FORMATS.replace(",", ", ") in trace.job.messages[0]
    assert not files_with_the_secret(trace)
    assert command_of(trace) == [str(mpi.compile("rounds.c"))]


@pytest.mark.parametrize("how", ["option", "variable"])
def test_arguments_are_stored_on_request(mpich, how):
    preloaded = ["env", f"LD_PRELOAD={LIBMPITAP}", "MPITAP_ARGUMENTS=1"]
    tracer = [MPITAP, "run", "--arguments", "--"] if how == "option" else preloaded
    job = mpich.run([*tracer, mpich.compile("rounds.c")], 3, SECRET)
    trace = Trace(job.folder / "mpitap-trace")
    assert command_of(trace)[1:] == ["3", SECRET]
    assert "traces.otf2" in files_with_the_secret(trace)


def test_a_script_keeps_its_name(openmpi, tmp_path):
    (tmp_path / "solver.py").write_text("from mpi4py import MPI\n")
    trace = openmpi.trace([openmpi.python, "-u", "-m", "mpi4py", tmp_path / "solver.py", SECRET], ranks=1)
    assert command_of(trace) == [openmpi.python, str(tmp_path / "solver.py")]
    assert not files_with_the_secret(trace)


@pytest.mark.skipif(EMULATED, reason="the loader of another processor is not at its own path")
def test_a_program_that_is_started_through_the_loader_keeps_its_name_and_lines(mpi):
    source = ROOT / "examples/imbalance.c"
    program = mpi.compile(source)
    loader = re.search(r"interpreter: (\S+)\]", run(["readelf", "-l", program]).stdout)[1]
    trace = mpi.trace([loader, program])
    assert command_of(trace) == [str(program)]
    assert line_of(source, "wait") in [row["site"]["line"] for row in trace.report()["sites"]]
