"""Folders that each hold some ranks of one job are read as one."""

import json
import shutil

import pytest

from support import MPITAP, ROOT, Trace, cause_of, line_of, mpitap

SOURCE = ROOT / "examples/imbalance.c"


def run_coupled(mpi):
    """Two programs, each in a working folder of its own."""
    one, other = (["sh", "-c", f'mkdir {name}; cd {name}; exec "$@"', "sh"] for name in "ab")
    words = [MPITAP, "run", "--format", "none", "--", mpi.compile(SOURCE)]
    job = mpi.run([*one, *words, ":", "-n", 1, *other, *words], ranks=1)
    return [job.folder / name / "mpitap-trace" for name in "ab"]


@pytest.fixture(scope="module")
def parts(openmpi):
    return run_coupled(openmpi)


def test_the_report_is_that_of_the_folders_copied_together(parts, tmp_path):
    for part in parts:
        shutil.copytree(part, tmp_path, dirs_exist_ok=True)
    whole = Trace(tmp_path).report()
    assert line_of(SOURCE, "wait") in [row["site"]["line"] for row in whole["sites"]]
    assert cause_of(whole, "imbalance") == ([1], "relax")
    for given in parts, parts[::-1]:
        report = json.loads(mpitap("report", *given, "--json").stdout)
        # Each part had an end of its own, and the copy keeps the length of only one.
        assert report | {"tracing": report["tracing"] | {"end_s": whole["tracing"]["end_s"]}} == whole


def test_check_convert_and_replay_take_them_too(openmpi, parts):
    assert "which you can name too" in mpitap("check", parts[0], status=1).stdout
    assert ": whole\n2 ranks" in mpitap("check", *parts).stdout
    openmpi.run([MPITAP, "convert", *parts, "--to", "otf2"])
    assert Trace(parts[0]).audit()["calls"]["MPI_Allreduce"] == 2 * 50
    assert "replayed_s" in openmpi.run([MPITAP, "replay", *parts, "--scale", 0, "--json"]).stdout


def test_folders_of_different_jobs_are_refused(openmpi, parts):
    alone = openmpi.trace("rounds.c", 1, ranks=1).folder
    later = run_coupled(openmpi)
    for other, why in (
        (later[0], "both hold rank 0"),
        (alone, "2 and 1 ranks"),
        (later[1], "had ended before"),
    ):
        (line,) = mpitap("report", parts[0], other, status=2).messages
        assert f"{parts[0]} and {other} are not parts of one job" in line
        assert why in line
