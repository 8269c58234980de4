"""The installed tree, moved to a path with a space in it, and the Debian package."""

import re

import pytest

from support import BUILD, PROGRAMS, PYTHON, ROOT, mpitap, run

SUBCOMMANDS = [
    "check",
    "convert",
    "counters",
    "diff",
    "jobs",
    "predict",
    "prune",
    "replay",
    "report",
    "run",
    "scaling",
    "view",
]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved here")


def options_of(subcommand):
    return set(re.findall(r"(?m)^  (?:-\w,)?(--[\w-]+)", mpitap(subcommand, "--help").stdout))


def test_no_installed_file_refers_to_the_build(tree):
    files = [file for file in tree.rglob("*") if file.is_file()]
    assert tree / "lib/libmpitap.so" in files
    assert [file for file in files if bytes(BUILD / "lib") in file.read_bytes()] == []


def test_moved_tree_traces_and_replays(tree, mpi):
    command = tree / "bin/mpitap"
    job = mpi.run([command, "run", "--", mpi.compile(ROOT / "examples/imbalance.c")])
    trace = job.folder / "mpitap-trace"
    assert (trace / "traces.otf2").exists(), job
    assert "imbalance.c" in run([command, "report", trace]).stdout
    assert "replayed_s" in mpi.run([command, "replay", trace, "--json"]).stdout


def test_cmake_package_builds_a_program_that_runs_without_mpitap(tree, tmp_path):
    run(["cmake", "-S", PROGRAMS / "consumer", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={tree}"])
    assert "back end" in run(["cmake", "--build", tmp_path]).stdout
    assert run([tmp_path / "solver"]).stdout == "solved\n"


def test_python_and_fortran_modules_are_installed(tree, tmp_path):
    script = "import mpitap; mpitap.phase_begin('solve'); print(mpitap.__file__)"
    found = run([PYTHON, "-B", "-c", script], env={"PYTHONPATH": tree / "lib/python3/dist-packages"})
    assert found.stdout.startswith(str(tree))
    run(["gfortran", "-c", tree / "include/mpitap.f90"], cwd=tmp_path)


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_man_page_has_each_option_and_an_example(tree, subcommand):
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", tree / "share/man/man1/mpitap.1"])
    assert page.stderr == ""
    (section,) = re.findall(rf"(?ms)^   mpitap {subcommand}$(.*?)^ {{0,3}}\w", page.stdout)
    assert set(re.findall(r"(?m)^       (?:-\w,)?(--[\w-]+)", section)) >= options_of(subcommand) - {"--help"}
    assert f"mpitap {subcommand}" in section.partition("Example:")[2]


def completions(tree, *words):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _mpitap "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    file = tree / "share/bash-completion/completions/mpitap"
    return set(run(["bash", "-c", script, file, tree / "bin/mpitap", *words]).stdout.split())


def test_completion(tree):
    assert completions(tree, "") == {*SUBCOMMANDS, "--help", "--version"}
    assert completions(tree, "rep") == {"replay", "report"}
    assert completions(tree, "run", "--") == options_of("run") >= {"--output", "--stack"}
    assert completions(tree, "convert", "DIR", "--to", "p") == {"paje", "perfetto"}
    assert completions(tree, "run", "--", "--") == set()


def test_deb_depends_on_what_is_linked_and_opened_and_on_either_mpi(tmp_path):
    run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path])
    (deb,) = tmp_path.glob("*.deb")
    depends = run(["dpkg-deb", "--field", deb, "Depends"]).stdout.strip().split(", ")
    for library in ("libc6", "libdw", "libopen-trace-format2", "libpapi", "libunwind"):
        assert any(package.startswith(library) for package in depends), library
    (mpis,) = (package for package in depends if "mpi" in package)
    assert re.fullmatch(r"libopenmpi\S+ \| libmpich\S+", mpis)
