"""Call sites get their function, file and line, and keep them."""

import json
import os
import re
import shutil

import pytest

from support import MPITAP, PROGRAMS, Trace, line_of, mpitap, run
from support.process import Process

IN_LIBRARY = {
    "symbol": "libraryBarrier",
    "file": str(PROGRAMS / "symbols_library.c"),
    "line": line_of("symbols_library.c", "library"),
}


def sites(trace):
    return {site["function"]: site["site"] for site in trace.report()["sites"]}


class Job:
    """A run with its own copy of the library, whose symbols nobody has looked up yet."""

    def __init__(self, mpi, *flags):
        self.built = mpi.compile(
            "symbols_library.c", shared=True, flags=["-Wl,-soname,libsymbols.so", *flags]
        )
        self.library = mpi.new_folder() / "libsymbols.so"
        shutil.copy2(self.built, self.library)
        program = mpi.compile("symbols.cpp", libraries=[self.built])
        env = {"LD_LIBRARY_PATH": self.library.parent}
        options = ["--format", "none", "--sample", "off"]  # a chance sample would add modules
        self._recorded = mpi.trace(program, ranks=1, options=options, env=env).folder

    def fresh_trace(self, folder):
        shutil.copy2(self.built, self.library)
        shutil.copytree(self._recorded / "journal", folder / "trace" / "journal")
        return Trace(folder / "trace")


@pytest.fixture(scope="module")
def job(openmpi):
    return Job(openmpi, "-Wl,--build-id")


@pytest.fixture
def trace(job, tmp_path):
    return job.fresh_trace(tmp_path)


def test_sites_in_a_library_a_member_function_and_inlined_code(trace):
    def place(symbol, marker):
        return {
            "symbol": symbol,
            "file": str(PROGRAMS / "symbols.cpp"),
            "line": line_of("symbols.cpp", marker),
        }

    found = sites(trace)
    assert found["MPI_Barrier"] == IN_LIBRARY
    assert found["MPI_Comm_size"] == place("solver::Grid::size(double)", "member")
    assert found["MPI_Comm_rank"] == place("solver::ownRank()", "inlined")

    stored = json.loads((trace.folder / "symbols.json").read_text())
    assert stored["command"][0].endswith("symbols")
    assert "Open MPI" in stored["mpi"]
    chains = [entry["frames"] for module in stored["modules"] for entry in module["addresses"]]
    assert [place("solver::ownRank()", "inlined"), place("main", "inlining")] in chains


def test_a_procedure_of_a_fortran_module(openmpi):
    site = sites(openmpi.trace("symbols_module.f90", ranks=1, options=["--format", "none"]))["MPI_Barrier"]
    assert (site["symbol"], site["line"]) == ("halo::meet", line_of("symbols_module.f90", "module"))


def test_a_copied_trace_keeps_its_lines_without_the_library(job, trace, tmp_path):
    trace.check()
    job.library.unlink()
    copy = Trace(shutil.copytree(trace.folder, tmp_path / "elsewhere"))
    assert sites(copy)["MPI_Barrier"] == IN_LIBRARY
    assert "rebuilt" not in copy.check().stdout


def test_a_rebuilt_library_gives_no_lines_until_the_old_one_is_supplied(openmpi, job, trace):
    shutil.copy(openmpi.compile("symbols_library.c", shared=True, flags=["-O0"]), job.library)
    assert sites(trace)["MPI_Barrier"]["line"] is None
    assert f"{job.library} is gone or was rebuilt" in trace.check().stdout

    (trace.folder / "debug").mkdir()
    shutil.copy(job.built, trace.folder / "debug" / job.library.name)
    assert sites(trace)["MPI_Barrier"] == IN_LIBRARY


def test_without_a_build_id_size_and_time_tell_builds_apart(openmpi, tmp_path):
    job = Job(openmpi, "-Wl,--build-id=none")
    assert sites(job.fresh_trace(tmp_path / "same"))["MPI_Barrier"] == IN_LIBRARY
    touched = job.fresh_trace(tmp_path / "touched")
    os.utime(job.library)
    assert sites(touched)["MPI_Barrier"]["line"] is None


@pytest.mark.parametrize("found_by", ["debuglink", "build id"])
def test_a_separate_debug_file_that_comes_later(job, trace, found_by):
    build = re.findall(r"Build ID: (\w+)", run(["readelf", "-n", job.library]).stdout)[0]
    run(["strip", "--strip-debug", job.library])
    stripped = sites(trace)["MPI_Barrier"]
    assert (stripped["symbol"], stripped["line"]) == ("libraryBarrier", None)
    for rank in range(1, 10):  # as other hosts leave them, in whichever order they are read
        shutil.copy(trace.folder / "symbols.json", trace.folder / f"symbols.{rank}.json")

    debug = job.library.with_suffix(".dbg")
    if found_by == "build id":
        debug = trace.folder / "debug" / ".build-id" / build[:2] / f"{build[2:]}.debug"
        debug.parent.mkdir(parents=True)
    run(["objcopy", "--only-keep-debug", job.built, debug])
    if found_by == "debuglink":
        run(["objcopy", f"--add-gnu-debuglink={debug}", job.library])
    assert sites(trace)["MPI_Barrier"] == IN_LIBRARY
    assert sites(trace)["MPI_Barrier"] == IN_LIBRARY  # now from the stores


def test_several_readers_at_once_replace_a_damaged_store_with_a_whole_one(trace):
    (trace.folder / "symbols.json").write_text('{\n "mpitap_symbols": 1, "modules": [{"build": 3')
    for reader in [Process([MPITAP, "check", trace.folder]) for _ in range(4)]:
        reader.wait()
    assert len(json.loads((trace.folder / "symbols.json").read_text())["modules"]) == 2
    assert sorted(entry.name for entry in trace.folder.iterdir()) == ["journal", "symbols.json"]


def test_a_read_only_folder_still_gives_lines(trace):
    script = 'mount --bind -o ro "$1" "$1" && "$0" report --json "$1"'
    report = json.loads(
        run(["unshare", "--map-root-user", "--mount", "sh", "-c", script, MPITAP, trace.folder]).stdout
    )
    assert IN_LIBRARY in [site["site"] for site in report["sites"]]
    assert not (trace.folder / "symbols.json").exists()


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_a_call_that_became_a_jump_has_its_line_if_only_one_can_be_meant(openmpi, tmp_path, dwarf):
    program = shutil.copy(openmpi.compile("tail_calls.c", flags=["-O2", dwarf]), tmp_path)
    trace = openmpi.trace([program], ranks=1, options=["--format", "none"])
    marks = {"MPI_Barrier": "direct", "MPI_Bcast": "inner", "MPI_Comm_rank": "pointed"}
    expected = {function: line_of("tail_calls.c", mark) for function, mark in marks.items()}
    expected["MPI_Comm_size"] = None
    assert {function: sites(trace)[function]["line"] for function in expected} == expected
    os.remove(program)
    assert {function: sites(trace)[function]["line"] for function in expected} == expected
    assert sites(trace)["MPI_Comm_size"]["symbol"] == "another|one"
    text = " ".join(mpitap("report", trace.folder).stdout.split())
    assert text.count("that the compiler made jumps") == 1 and "build with -g" not in text


def test_without_debug_information_a_jump_has_the_function_that_was_called(openmpi):
    found = sites(openmpi.trace(openmpi.compile("tail_calls.c", flags=["-O2", "-g0"]), ranks=1))
    assert (found["MPI_Barrier"]["symbol"], found["MPI_Init"]["symbol"]) == ("direct", "main")


@pytest.mark.parametrize("form", ["-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4", "zstd", "separate zstd"])
def test_other_forms_of_debug_information_give_the_same_sites(openmpi, job, tmp_path, form):
    program = tmp_path / "symbols"
    flags = form.split() if form.startswith("-") else []
    run([openmpi.tool("mpicxx"), "-g", "-O1", *flags, PROGRAMS / "symbols.cpp", job.built, "-o", program])
    if "zstd" in form:
        run(["objcopy", "--compress-debug-sections=zstd", program])
    if "separate" in form:
        run(["objcopy", "--only-keep-debug", program, f"{program}.debug"])
        run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={program}.debug", program])
    shutil.copy2(job.built, job.library)
    trace = openmpi.trace([program], ranks=1, env={"LD_LIBRARY_PATH": job.library.parent})
    stored = json.loads((trace.folder / "symbols.json").read_text())
    chains = [entry["frames"] for module in stored["modules"] for entry in module["addresses"]]
    assert [
        {"symbol": symbol, "file": str(PROGRAMS / "symbols.cpp"), "line": line_of("symbols.cpp", marker)}
        for symbol, marker in [("solver::ownRank()", "inlined"), ("main", "inlining")]
    ] in chains


def test_missing_parts_of_split_debug_information_are_told_of(openmpi, tmp_path):
    run([openmpi.tool("mpicc"), "-g", "-gsplit-dwarf", PROGRAMS / "tail_calls.c", "-o", "a"], cwd=tmp_path)
    (part,) = tmp_path.glob("*.dwo")
    part.unlink()
    assert "lacks the .dwo files" in openmpi.trace([tmp_path / "a"], ranks=1).check().stdout


@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran_calls_without_a_line_get_it_from_the_source(mpi, module, level):
    source = "lost_lines.F90"
    trace = mpi.trace(mpi.compile(source, flags=[f"-DMODULE={module}", level]), ranks=1)
    marks = dict.fromkeys(["first", "second", "third"], "Barrier")
    marks |= {"conditional": "Comm_rank", "loop": "Comm_size", "finalize": "Finalize"}
    found = {(row["function"], row["site"]["line"]) for row in trace.report()["sites"]}
    expected = {(f"MPI_{function}", line_of(source, mark)) for mark, function in marks.items()}
    assert {site for site in found if site[0] != "MPI_Init"} == expected


@pytest.mark.parametrize("change", ["gone", "shifted"])
def test_without_its_source_such_a_call_has_no_line_rather_than_anothers(openmpi, tmp_path, change):
    source = shutil.copy(PROGRAMS / "lost_lines.F90", tmp_path)
    run([openmpi.tool("mpifort"), "-g", "-DMODULE=mpi", source, "-o", "a"], cwd=tmp_path)
    text = (PROGRAMS / "lost_lines.F90").read_text()
    os.remove(source)
    if change == "shifted":
        (tmp_path / "lost_lines.F90").write_text(text.replace("    field = field + 1\n", "    field = 1\n\n"))
    site = sites(openmpi.trace([tmp_path / "a"], ranks=1))["MPI_Comm_size"]
    assert site["symbol"] == "halo::swap" and site["line"] in (None, line_of("lost_lines.F90", "loop"))


def test_huge_template_names_are_shortened_and_stay_apart(openmpi):
    trace = openmpi.trace(openmpi.compile("huge_names.cpp", flags=["-g0"]), ranks=1)
    names = [row["site"]["symbol"] for row in trace.report()["sites"] if row["function"] == "MPI_Barrier"]
    assert len(set(names)) == 2 and all(re.fullmatch(r"Kernel<>::exchange\(#\w{8}\)", name) for name in names)
    assert "Kernel::exchange@" in mpitap("report", trace.folder).stdout
    assert sum(file.stat().st_size for file in trace.folder.rglob("*") if file.is_file()) < 1 << 20
