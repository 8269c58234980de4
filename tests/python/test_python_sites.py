"""Calls from Python have the script's function, file and line."""

import os
import re
import shutil
from collections import Counter

import pytest

from support import PROGRAMS, Mpi, conda_environment, line_of, mpitap, run
from support.transcript import path_of

SCRIPT = "script_sites.py"
CTYPES = "script_ctypes.py"
OWN = "mpi4py's own calls"


def calls_by_place(report):
    """The number of calls for each MPI function, caller, file and line."""
    found = Counter()
    for row in report["sites"]:
        site = row["site"] or {}
        function = row["function"].removesuffix("_c")  # mpi4py 4 takes the large-count forms
        found[function, site.get("symbol"), site.get("file"), site.get("line")] += row["calls"]
    return found


def at(script, function, caller, marker):
    return function, caller, str(PROGRAMS / script), line_of(script, marker)


def method(python, name):
    """Before 3.11, a function's code does not know its class."""
    minor = int(run([python, "-c", "import sys; print(sys.version_info.minor)"]).stdout)
    return f"Löser.{name}" if minor >= 11 else name


@pytest.fixture(scope="module", params=["system", "python3.14", "mpi4py-python3.10"])
def with_mpi4py(request, openmpi, tmp_path_factory):
    """Debian's Python and mpi4py 3 on Open MPI; conda-forge's, with mpi4py 4 on its own MPICH."""
    if request.param == "system":
        return openmpi
    folder = tmp_path_factory.mktemp("jobs")
    return Mpi(str(conda_environment(request.param) / "bin/mpicc"), folder, folder)


@pytest.fixture(scope="module")
def traced(with_mpi4py):
    return with_mpi4py.trace(SCRIPT)


def test_mpi4py_calls_are_at_the_scripts_lines(with_mpi4py, traced):
    found = calls_by_place(traced.report())
    expected = {
        at(SCRIPT, "MPI_Comm_dup", method(with_mpi4py.python, "__init__"), "dup"): 2,
        at(SCRIPT, "MPI_Isend", method(with_mpi4py.python, "交换"), "objects"): 200,
        at(SCRIPT, "MPI_Allreduce", "sums", "generator"): 200,
        at(SCRIPT, "MPI_Sendrecv", "step", "buffers"): 200,
        at(SCRIPT, "MPI_Barrier", "in_thread", "thread"): 2,
    }
    assert {place: found[place] for place in expected} == expected
    assert found[at(SCRIPT, "MPI_Bcast", "<module>", "pkl5")] >= 2
    assert {place[0] for place in found if place[2] != str(PROGRAMS / SCRIPT)} == {OWN, "MPI_Finalize"}
    traced.audit()


def test_local_calls_are_shown_if_the_script_asked_for_them(traced):
    markers = ["import", "rank", "dup", "objects", "generator", "buffers", "count", "both", "thread", "pkl5"]
    markers += ["vector", "commit", "free", "release"]
    shown = {marker: set() for marker in markers}
    by_line = {line_of(SCRIPT, marker): marker for marker in markers}
    for function, _, file, line in calls_by_place(traced.report()):
        if file == str(PROGRAMS / SCRIPT) and line in by_line:
            shown[by_line[line]].add(function)
    assert shown == {
        "import": {"MPI_Init_thread"},
        "rank": {"MPI_Comm_rank"},
        "dup": {"MPI_Comm_dup"},
        "objects": {"MPI_Isend", "MPI_Mprobe", "MPI_Mrecv", "MPI_Wait"},
        "generator": {"MPI_Allreduce"},
        "buffers": {"MPI_Sendrecv"},
        "count": {"MPI_Get_count"},
        "both": {"MPI_Comm_size", "MPI_Bcast"},
        "thread": {"MPI_Barrier"},
        "pkl5": {"MPI_Bcast"},
        "vector": {"MPI_Type_vector"},
        "commit": {"MPI_Type_commit"},
        "free": {"MPI_Type_free"},
        "release": {"MPI_Comm_free"},
    }


def test_mpi4pys_own_calls_are_one_row_and_none_is_lost(traced):
    report = traced.report()
    calls = {row["name"].removesuffix("_c"): row["calls"] for row in report["functions"]}
    assert calls["MPI_Comm_rank"] == 2 and calls["MPI_Get_count"] == 200
    assert sum(calls.values()) == len([call for call in traced.calls() if call.name.startswith("MPI_")])
    assert [row["calls"] for row in report["sites"] if row["function"] == OWN] == [calls[OWN]]
    assert OWN in mpitap("diff", traced.folder, traced.folder, "--json").stdout


def test_a_trace_needs_no_script_and_names_stay_as_they_are(with_mpi4py, tmp_path):
    script = tmp_path / os.fsdecode("größe 😀".encode() + b"\xff") / "运行.py"
    script.parent.mkdir()
    shutil.copy(PROGRAMS / "exchange.py", script)
    trace = with_mpi4py.trace(script)
    script.unlink()
    (file,) = {place[2] for place in calls_by_place(trace.report()) if place[0] == "MPI_Ibarrier"}
    assert re.fullmatch(rf"{tmp_path}/größe 😀.+/运行\.py", file)
    assert "运行.py:" in mpitap("report", trace.folder).stdout
    trace.check()


def test_stack_gives_python_frames_and_skip_passes_over_them(with_mpi4py):
    trace = with_mpi4py.trace(SCRIPT, options=["--stack", 2])
    (call, *_) = trace.calls("MPI_Isend", "MPI_Isend_c", rank=0)
    frames = [(method(with_mpi4py.python, "交换"), "objects"), ("step", "step")]
    assert path_of(trace, call) == [(name, SCRIPT, line_of(SCRIPT, marker)) for name, marker in frames]
    found = calls_by_place(trace.report("--skip", method(with_mpi4py.python, "交换")))
    assert found[at(SCRIPT, "MPI_Isend", "step", "step")] == 200


@pytest.fixture(scope="module")
def extension(mpich):
    return mpich.compile("script_extension.c", shared=True)


@pytest.fixture(scope="module")
def through_ctypes(mpich, python, extension):
    return mpich.trace([python, PROGRAMS / CTYPES, extension], ranks=1, options=["--stack", 3])


def test_each_version_has_lines(python, through_ctypes):
    assert (
        calls_by_place(through_ctypes.report())[at(CTYPES, "MPI_Barrier", method(python, "步骤"), "barrier")]
        == 600
    )
    assert "cannot read" not in through_ctypes.job.stderr
    frames = [(method(python, "步骤"), "barrier"), (method(python, "__init__"), "init"), ("<module>", "loop")]
    paths = {tuple(path_of(through_ctypes, call)) for call in through_ctypes.calls("MPI_Barrier")}
    assert paths == {tuple((name, CTYPES, line_of(CTYPES, marker)) for name, marker in frames)}


def test_an_extensions_own_call_keeps_its_c_line(through_ctypes):
    place = at("script_extension.c", "MPI_Allreduce", "reduce_in_c", "own")
    assert calls_by_place(through_ctypes.report())[place] == 1


def test_freed_code_leaves_its_name_and_line_to_no_other(through_ctypes):
    found = calls_by_place(through_ctypes.report())
    made = {("MPI_Bcast", f"made_{n // 6}", f"made {n // 3}.py", 2 + n % 3): 1 for n in range(10, 60)}
    assert {place: calls for place, calls in found.items() if place[0] == "MPI_Bcast"} == made


def test_an_unknown_version_keeps_native_sites_and_says_so_once(mpich, extension):
    trace = mpich.trace([conda_environment("python3.8") / "bin/python", PROGRAMS / CTYPES, extension])
    assert trace.job.stderr.count("cannot read the frames of Python 3.8.") == 1
    (row,) = [row for row in trace.report()["sites"] if row["function"] == "MPI_Barrier"]
    assert row["calls"] == 1200 and "libffi" in row["site"]["module"]
    trace.check()


def sampled_and_measured(mpi, length):
    trace = mpi.trace("script_routines.py", length, ranks=1, options=["--sample", "250"])
    routines = {row["code"]["symbol"]: row["total_s"] for row in trace.report()["routines"]}
    return [routines["pack"], routines["count"]], list(map(float, trace.job.stdout.split()))


def test_samples_have_the_scripts_functions(with_mpi4py):
    sampled, measured = sampled_and_measured(with_mpi4py, 50)
    assert sampled == pytest.approx(measured, rel=0.3)


def test_work_is_not_charged_to_the_sleep_that_soon_follows(with_mpi4py):
    """On a busy machine the frames are read too late to tell such short turns apart, so their sum counts."""
    sampled, measured = sampled_and_measured(with_mpi4py, 1)
    assert sum(sampled) == pytest.approx(sum(measured), rel=0.25)
