"""Call sites and call paths, as function, file and line."""

import shutil
from pathlib import Path

import pytest

from support import Trace, line_of, run
from support.transcript import path_of, site_of

LIBRARY = "call_sites_library.c"
BARRIER = ("meetInLibrary", LIBRARY, line_of(LIBRARY, "barrier"))


def frame(function, marker):
    return function, "call_sites.c", line_of("call_sites.c", marker)


def reported(trace, function):
    sites = [entry["site"] for entry in trace.report()["sites"] if entry["function"] == function]
    return [(site["symbol"], site["file"] and Path(site["file"]).name, site["line"]) for site in sites]


@pytest.fixture(scope="module")
def library(mpi):
    return mpi.compile(LIBRARY, shared=True)


@pytest.fixture(scope="module")
def program(mpi, library):
    return mpi.compile("call_sites.c", libraries=[library], flags=["-fPIE", "-pie"])


def test_by_default_a_call_has_its_own_line_also_in_a_shared_library(mpi, program):
    trace = mpi.trace(program)
    assert reported(trace, "MPI_Barrier") == [BARRIER]
    assert reported(trace, "MPI_Init") == [frame("main", "init")]
    assert {site_of(call) for call in trace.calls("MPI_Barrier")} == {BARRIER[1:]}


def test_deeper_paths_tell_callers_apart(mpi, program):
    trace = mpi.trace(program, options=["--stack", 3])
    assert [path_of(trace, call) for call in trace.calls("MPI_Barrier", rank=1)] == [
        [BARRIER, frame("inner", "inner"), frame("outer", "outer")],
        [BARRIER, frame("inner", "inner"), frame("main", "short-way")],
    ]


def test_a_depth_of_zero_keeps_no_site(mpi, program):
    trace = mpi.trace(program, options=["--stack", 0])
    assert reported(trace, "MPI_Barrier") == [(None, None, None)]
    assert {site_of(call) for call in trace.calls()} == {("", 0)}


@pytest.fixture
def own_library(mpi, library):
    """A copy of the library that a test may change, and that takes the original's place when preloaded."""
    return Path(shutil.copy(library, mpi.new_folder()))


def trace_with(mpi, program, library, *options):
    return mpi.trace(program, env={"LD_PRELOAD": library}, options=options)


def test_lines_come_from_a_separate_debug_file_and_stay_with_a_copied_trace(mpi, program, own_library):
    debug = own_library.with_suffix(".debug")
    run(["objcopy", "--only-keep-debug", own_library, debug])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", own_library])
    trace = trace_with(mpi, program, own_library)
    shutil.rmtree(own_library.parent)
    copy = Trace(shutil.copytree(trace.folder, mpi.new_folder() / "elsewhere"))
    assert reported(copy, "MPI_Barrier") == [BARRIER]
    copy.convert("otf2")
    assert site_of(copy.calls("MPI_Barrier")[0]) == BARRIER[1:]


def test_a_rebuilt_library_never_gives_wrong_lines(mpi, program, own_library):
    trace = trace_with(mpi, program, own_library)
    edited = own_library.with_name(LIBRARY)
    edited.write_text("\n" * 50 + (Path(__file__).parents[1] / "programs" / LIBRARY).read_text())
    shutil.copy(mpi.compile(edited, shared=True), own_library)
    assert reported(trace, "MPI_Barrier") == [BARRIER], "from the lines that were kept before the rebuild"
    (trace.folder / "symbols.json").unlink()
    assert [line for _, _, line in reported(trace, "MPI_Barrier")] == [None]


def test_the_archive_keeps_the_command_line_and_the_mpi_version(mpi, program):
    trace = mpi.trace(program, "two words", options=["--arguments"])
    properties = run(["otf2-print", "--show-info", trace.anchor]).stdout
    assert f"{program} 'two words'" in properties
    assert ".".join(map(str, mpi.version)) in properties.partition("MPI_VERSION")[2]
