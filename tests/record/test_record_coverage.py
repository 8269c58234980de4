"""Every function of the installed MPI is wrapped, and each one that communicates has a handler."""

import re
from pathlib import Path

import pytest

from support import BUILD, LIBMPITAP, ROOT, run

BACK_ENDS = BUILD / "lib" / "mpitap"
FUNCTION = r"MPIX?_[A-Z][a-z_]\w*"  # predefined callbacks, such as MPI_DUP_FN, are all capitals
CONVERSION = r"MPI_\w+_((c|f|f08)2(c|f|f08)|toint|fromint)"
NO_PROFILING_NAME = r"MPIX_Query_\w+_support"  # Open MPI gives these no PMPIX_ name to pass the call to
# Vendors' experiments, which docs/recording.md lists as only timed: fault tolerance, streams, thread ranks.
EXPERIMENTAL = r"MPIX_(Comm_(revoke|failure_ack|iagree)|Stream_\w+|\w+_enqueue(_c)?|Threadcomm_\w+)"
BUFFER_FLUSH = r"MPI_(Buffer_iflush|\w+_i?flush_buffer)"  # the messages were recorded when they were sent
READ_COVERAGE = """
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char** argv) {
  const char* (*coverage)(void) = dlsym(dlopen(argv[1], RTLD_LAZY), "mpitap_coverage");
  return fputs(coverage(), stdout) < 0;
}
"""


def exported(library):
    """Each symbol's kind, by name."""
    rows = (line.split() for line in run(["nm", "-D", "--defined-only", library]).stdout.splitlines())
    return {name.partition("@")[0]: kind for _, kind, name in rows}


def unless(pattern, names):
    return {name for name in names if not re.fullmatch(pattern, name)}


def communicates(parameters):
    """Judges by a signature alone, so that it owes nothing to mpitap's own lists."""

    def has(pattern):
        return re.search(pattern, parameters)

    moves_data = has(r"void \*") and has("MPI_Datatype") and has(r"MPI_(Comm|Win|File|Message)\b")
    makes_or_frees = has(r"MPI_(Comm|Win|File) \*")
    starts_or_ends = has(r"MPI_(Request|Message) (\*|\w+\[\])") or has(r"MPI_Request .*MPI_Status")
    probes = has(r"int tag, MPI_Comm")
    ends_file_access = has(r"MPI_File .*void \*.*MPI_Status")
    synchronises = re.fullmatch(r"MPI_Comm \w+|((int|MPI_Group) \w+, )*MPI_Win \w+", parameters)
    only_local = has(r"position|_function \*|_[Cc]lass\b")  # packing, and generalised requests
    found = moves_data or makes_or_frees or starts_or_ends or probes or ends_file_access or synchronises
    return bool(found and not only_local)


@pytest.fixture(scope="module")
def library(mpi):
    libraries = run(["ldd", mpi.compile("point_to_point.c")]).stdout
    return Path(re.findall(r"=> (\S*/libmpi(?:ch|_abi)?\.so\S*)", libraries)[0]).resolve()


@pytest.fixture(scope="module")
def coverage(mpi, library):
    """What the back end says of each function: how it is treated, and why."""
    manifests = [
        file for file in BACK_ENDS.glob("*/manifest") if str(library) in file.read_text().split("\n")
    ]
    if not manifests and mpi.name in ("intel", "mvapich"):
        pytest.skip("another MPI's back end serves this one, and may lack its newest functions")
    (manifest,) = manifests
    folder = mpi.new_folder()
    (folder / "read.c").write_text(READ_COVERAGE)
    run(["cc", "read.c", "-ldl", "-o", "read"], cwd=folder)
    text = run([folder / "read", manifest.with_name("backend.so")]).stdout
    return {name: (how, why) for name, how, why in (line.split("\t") for line in text.splitlines())}


@pytest.fixture(scope="module")
def functions(library):
    return {name for name, kind in exported(library).items() if kind in "TW" and re.fullmatch(FUNCTION, name)}


@pytest.fixture(scope="module")
def signatures(mpi):
    flags = ["-E", "-P", "-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", "-xc"]
    header = " ".join(run([mpi.tool("mpicc"), *flags, ROOT / "wrappers" / "mpi_api.h"]).stdout.split())
    return dict(re.findall(rf"\b({FUNCTION}) ?\( ?([^()]*?) ?\)", re.sub(r" ?\* ?", " *", header)))


def test_every_exported_function_is_wrapped(mpi, functions, signatures, coverage):
    if mpi.family == "abi":  # the library has more than a program of that ABI may call
        functions = functions & signatures.keys()
    assert len(functions) > 400
    assert unless(NO_PROFILING_NAME, functions - coverage.keys()) == set()
    recorded = {name for name in functions & coverage.keys() if coverage[name][0] != "unrecorded"}
    assert recorded - exported(LIBMPITAP).keys() == set()


def test_every_function_that_communicates_has_a_handler(functions, signatures, coverage):
    communicating = {name for name in functions & signatures.keys() if communicates(signatures[name])}
    samples = {"MPI_Send", "MPI_Barrier", "MPI_Testany", "MPI_Win_fence", "MPI_File_read", "MPI_Cart_sub"}
    assert samples <= communicating
    unhandled = {name for name in communicating if coverage[name][0] != "handled"}
    assert unless(f"{CONVERSION}|{BUFFER_FLUSH}|{EXPERIMENTAL}", unhandled) == set()


def test_the_table_of_functions_agrees_with_the_wrappers(coverage, tmp_path):
    program = tmp_path / "function_table"
    sources = [ROOT / "tests" / "programs" / "function_table.cpp", ROOT / "model" / "functions.cpp"]
    run(["c++", "-std=c++20", "-I", ROOT, *sources, "-o", program])
    rows = dict(line.split() for line in run([program, *coverage]).stdout.splitlines())
    assert {name for name, (how, _) in coverage.items() if how == "handled"} - rows.keys() == set()
    wrappers = "".join(source.read_text() for source in (ROOT / "wrappers").rglob("*.cpp"))
    polls = {f"MPI_{name}" for name in re.findall(r"MPITAP_BIND\((\w+), Poll\b", wrappers)}
    assert {name for name, kind in rows.items() if kind == "poll"} == polls & coverage.keys() != set()


def test_few_functions_are_unrecorded_and_each_has_a_reason(coverage):
    unrecorded = {name: why for name, (how, why) in coverage.items() if how == "unrecorded"}
    assert "MPI_Wtime" in unrecorded
    assert all(unrecorded.values())
    assert unless(rf"MPI_(Wtime|Wtick|Aint_add|Aint_diff|T_\w+)|{CONVERSION}", unrecorded) == set()


def test_the_libraries_export_only_mpi_and_mpitap_names_and_their_hooks():
    hooks = {"dlsym", "__gmon_start__", "__asan_default_options", "sigaction", "signal", "__sysv_signal"}
    hooks |= {
        "bsd_signal",
        "ssignal",
        "sysv_signal",
        "sigset",
        "sigaltstack",
        "pthread_create",
        "_exit",
        "_Exit",
    }
    back_ends = list(BACK_ENDS.glob("*/backend.so"))
    assert back_ends
    for library in [LIBMPITAP, *back_ends]:
        assert {name for name in exported(library) if not re.match(r"P?MPIX?_|mpi_\w+_$|mpitap_", name)} == (
            hooks if library == LIBMPITAP else set()
        )


def test_the_preloaded_library_links_no_mpi_papi_or_libunwind():
    assert not re.findall(r"lib(?:mpi|mpich|papi|unwind)\.so", run(["ldd", LIBMPITAP]).stdout)
