"""A trace cannot choose which of its reader's files go into a page."""

import json
import shutil
from urllib.request import urlopen

import pytest

from support import MPITAP, Process, mpitap

SECRET = "swordfish"


@pytest.fixture(scope="module")
def recorded(openmpi):
    return openmpi.trace("explored.c", 2, 0, 0, 1, 0, 10, options=["--format", "none", "--sample", "off"])


@pytest.fixture
def naming(recorded, tmp_path):
    """Gives a trace whose frames all name one file, which it makes."""
    (tmp_path / "work").mkdir()

    def trace(name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{SECRET}\n")
        recorded.check()
        folder = shutil.copytree(recorded.folder, tmp_path / "trace")
        symbols = json.loads((folder / "symbols.json").read_text())
        for entry in (entry for module in symbols["modules"] for entry in module["addresses"]):
            entry["frames"] = [{"symbol": "main", "file": str(path), "line": 1}]
        (folder / "symbols.json").write_text(json.dumps(symbols))
        return folder

    return trace


def page_of(folder, *options):
    return mpitap("report", folder, "--html", "-", *options, cwd=folder.parent / "work")


@pytest.mark.parametrize("name", ["work/solver.c", "work/src/Model.F90", "work/run.py"])
def test_a_source_file_under_the_working_folder_is_taken_and_named(naming, tmp_path, name):
    made = page_of(naming(name))
    said = f"the page holds lines of these source files: {tmp_path / name}"
    assert SECRET in made.stdout and said in made.stdout.replace("\\/", "/")
    assert made.stderr == f"mpitap: {said}\n"


@pytest.mark.parametrize(
    "name", ["work/notes.txt", "work/id_rsa", "work/.config/keys.py", "work2/a.c", "work/../other/a.c"]
)
def test_other_files_are_not_taken(naming, name):
    assert SECRET not in page_of(naming(name)).stdout


@pytest.mark.parametrize("target", ["other/a.c", "work/notes.txt"])
def test_a_symbolic_link_counts_as_its_target(naming, tmp_path, target):
    (tmp_path / "other").mkdir()
    (tmp_path / "work/a.c").symlink_to(tmp_path / target)
    assert SECRET not in page_of(naming("work/a.c")).stdout


def test_the_user_can_allow_further_folders(naming, tmp_path):
    folder = naming("other/a.c")
    assert f"files in {tmp_path / 'other'} are left out; --source DIR" in page_of(folder).stderr
    assert SECRET in page_of(folder, "--source", "/usr", "--source", "../other").stdout
    assert SECRET not in page_of(folder, "--source", "../other", "--no-source").stdout
    for command in ("report", "view"):
        assert "is not a folder" in mpitap(command, folder, "--source", tmp_path / "none", status=2).stderr


@pytest.mark.parametrize(("options", "shown"), [([], False), (["--source", "../other"], True)])
def test_the_server_keeps_to_the_same_folders(naming, tmp_path, options, shown):
    with Process([MPITAP, "view", naming("other/a.c"), *options], cwd=tmp_path / "work") as server:
        server.wait_for_output("/\n")
        answer = urlopen(f"{server.stdout.strip()}picture?from=0&until=10000000000&columns=100").read()
    assert (SECRET.encode() in answer) == shown
