"""Jobs on several hosts, whose clocks differ by seconds and drift."""

import json
import os
import re
import shlex
import shutil

import pytest

from support import MPITAP, Trace, audit, mpitap, run
from support.hosts import run_on_hosts

ROUNDS = 40
SLEEP_US = 10_000
# faketime shifts the system's clocks and not the cycle counter, hence `--clock system`.
CLOCKS = {"node1": "+0s", "node2": "+3s x1.01", "node3": "-2s x0.99", "node4": "+1s"}


def trace_on_hosts(mpi, hosts, output, *options):
    """Runs a rank on each host. `output` is a word for the host's shell."""
    folder = mpi.new_folder()
    cases = "".join(f"{host}) clock='{clock}';; " for host, clock in CLOCKS.items())
    tracer = shlex.join(map(str, [MPITAP, "run", "--clock", "system", *options]))
    program = shlex.join(map(str, [*mpi.command("ring_rounds.c"), ROUNDS, SLEEP_US]))
    script = folder / "rank.sh"
    script.write_text(
        f'case $(hostname) in {cases}esac\nexec faketime -f "$clock" {tracer} -o {output} -- {program}\n'
    )
    run_on_hosts(mpi, hosts, ["sh", script], folder)
    return folder


@pytest.fixture(scope="module")
def hosts(mpi):
    # MPICH's ranks spin, and more than two over TCP sometimes never leave its own MPI_Finalize.
    return 4 if mpi.family == "openmpi" else 2


@pytest.fixture(scope="module")
def shared(mpi, hosts):
    return Trace(trace_on_hosts(mpi, hosts, "trace") / "trace")


def test_the_trace_written_at_finalize_has_no_receive_before_its_send(shared, hosts):
    assert shared.audit()["messages"] == 2 * ROUNDS * hosts


def test_finalize_writes_the_files_that_convert_does(shared, tmp_path):
    mpitap("convert", shared.folder, "--to", "otf2", "-o", tmp_path)
    for file in [tmp_path / "traces.def", *(tmp_path / "traces").iterdir()]:
        assert file.read_bytes() == (shared.folder / file.relative_to(tmp_path)).read_bytes(), file


def test_check_states_the_alignment_and_its_uncertainty(shared, hosts):
    said = shared.check().stdout
    assert f"on {hosts} hosts" in said
    assert "before the send" not in said
    found = re.findall(r"up to (\S+) s and (\S+) ppm; the remaining uncertainty is (\S+) us", said)
    offset, drift, uncertainty = map(float, found[0])
    assert offset == pytest.approx(3, abs=0.1)
    assert 0 < uncertainty < 50_000
    needed = 1e6 * max(abs(1 / rate - 1) for rate in (1, 1.01, 0.99, 1)[:hosts])  # of CLOCKS
    # Each end of the run may be off by the uncertainty, and the run sleeps for that many microseconds.
    assert drift == pytest.approx(needed, abs=200 + 4e6 * uncertainty / (ROUNDS * SLEEP_US))


@pytest.mark.parametrize("pauses", [[], ["pause"]], ids=["whole", "paused"])
def test_wildcards_and_pauses_do_not_make_the_bounds_contradict_each_other(openmpi, pauses):
    """The hosts differ only in their names, so the true bounds leave room for a fit."""
    folder = openmpi.new_folder()
    named = ["unshare", "--uts", "sh", "-c", 'hostname "node$OMPI_COMM_WORLD_RANK" && exec "$@"', "sh"]
    rank = [*named, MPITAP, "run", "-o", "trace", "--", *openmpi.command("random_messages.c"), 2, *pauses]
    run(["unshare", "--map-root-user", openmpi.mpirun, "-n", 3, *rank], cwd=folder, env=openmpi.env)
    clocks = json.loads((folder / "trace" / "clocks.json").read_text())["clocks"]
    assert [clock["keeps_order"] and clock["uncertainty_ns"] >= 0 for clock in clocks] == [True] * 3
    assert "before the send" not in Trace(folder / "trace").check(status=None).stdout


def test_the_fit_is_kept_and_used_until_the_journals_change(shared, tmp_path):
    copy = Trace(shutil.copytree(shared.folder, tmp_path / "trace"))
    stored = copy.folder / "clocks.json"
    fit = json.loads(stored.read_text())
    fit["clocks"][1]["offset_ns"] = 7e9
    stored.write_text(json.dumps(fit))
    assert "moving by up to 7.000000 s" in copy.check(status=None).stdout
    stored.write_text(json.dumps({**fit, "journals": "others"}))
    assert copy.check().stdout.splitlines()[1:] == shared.check().stdout.splitlines()[1:]


@pytest.mark.parametrize("mine", ['{"ticks": 3}', "", json.dumps({"clocks": [3]}, indent=1)])
def test_a_programs_own_clocks_file_stays_and_the_fit_goes_with_its_trace(shared, tmp_path, mine):
    copy = Trace(shutil.copytree(shared.folder, tmp_path / "mine"))
    (copy.folder / "clocks.json").write_text(mine)
    assert copy.check().stdout.splitlines()[1:] == shared.check().stdout.splitlines()[1:]
    other = shutil.copytree(shared.folder, tmp_path / "other")
    for file in tmp_path.rglob("*"):
        os.utime(file, (0, 0))
    mpitap("prune", tmp_path, "--older-than", "30d")
    assert (copy.folder / "clocks.json").read_text() == mine
    assert not (other / "clocks.json").exists()


def test_without_alignment_messages_arrive_before_they_are_sent(shared, tmp_path):
    copy = Trace(shutil.copytree(shared.folder / "journal", tmp_path / "journal").parent)
    assert re.search(
        r"arrival of \d+ messages before the send", mpitap("check", "--no-align", copy.folder).stdout
    )
    faults = audit.audit(str(copy.convert("otf2", "--no-align")), False)["faults"]
    assert faults["receive before its send"] >= 2 * ROUNDS


@pytest.fixture(scope="module")
def apart(mpi, hosts):
    """A folder with the traces of hosts that share none: on-node1 and so on."""
    return trace_on_hosts(mpi, hosts, "on-$(hostname)", "--format", "none")


@pytest.fixture
def together(apart, tmp_path):
    for own in apart.glob("on-*"):
        shutil.copytree(own / "journal", tmp_path / "journal", dirs_exist_ok=True)
    return Trace(tmp_path)


def test_journals_from_hosts_without_a_shared_folder_convert_as_one_job(hosts, apart, together):
    assert "no journal" in Trace(apart / "on-node2").check(status=1).stdout
    together.check()
    together.convert("otf2")
    assert together.audit()["messages"] == 2 * ROUNDS * hosts


def test_hosts_that_see_only_their_own_journals_give_the_report_of_one_process(mpi, hosts, apart, together):
    own = 'exec "$0" report "on-$(hostname)" --json'
    report = json.loads(run_on_hosts(mpi, hosts, ["sh", "-c", own, MPITAP], apart).stdout)
    assert report["complete"]
    assert sum(pair["messages"] for pair in report["pairs"]) == 2 * ROUNDS * hosts
    assert report == together.report()
