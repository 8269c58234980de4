"""Each job leaves its answer as it ends: on its last line, in its folder, and in a site's collection."""

import json
import os
import pwd
import shlex
import shutil

import pytest

from support import MPITAP, ROOT, cause_of, mpitap, run
from support.paper_job import MS, PaperJob

SOURCE = ROOT / "examples/imbalance.c"


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def test_the_closing_line_and_the_file_have_the_reports_answer(mpi):
    trace = mpi.trace(SOURCE, env={"SLURM_JOB_ID": None, "PBS_JOBID": "17.server"})
    report, summary = trace.report(), summary_in(trace.folder)
    assert cause_of(summary, "imbalance") == ([1], "relax")
    assert (summary["summary"], summary["causes"]) == (report["summary"], report["causes"][:3])
    (line,) = trace.job.messages
    assert f'; it says: "{report["summary"]}"; next: ' in line
    assert (summary["program"], summary["job_id"], summary["ranks"]) == ("imbalance", "17.server", 2)
    assert summary["user"] == pwd.getpwuid(os.geteuid()).pw_name
    assert summary["core_s"] == pytest.approx(2 * report["elapsed_s"])
    assert summary["lost_core_s"] == pytest.approx(2 * report["causes"][0]["gain_s"])


def test_a_job_without_a_cause_only_says_where_its_trace_is(mpich):
    trace = mpich.trace("rounds.c", 1, ranks=1, options=["--sample", "off"])
    assert (summary_in(trace.folder)["causes"], summary_in(trace.folder)["lost_core_s"]) == ([], 0)
    assert "it says" not in trace.job.stderr


def test_a_job_of_very_many_calls_gets_its_answer_from_the_samples(openmpi):
    program = openmpi.compile("activities.c", flags=["-fopenmp"])
    trace = openmpi.trace(program, "chatter_and_lag", options=["--format", "none"])
    summary, report = summary_in(trace.folder), trace.report()
    assert cause_of(summary, "imbalance") == cause_of(report, "imbalance") == ([1], "lag")
    assert "from the samples alone" in summary["causes"][0]["text"]
    assert summary["elapsed_s"] == pytest.approx(report["elapsed_s"], rel=0.1)


def test_a_programs_own_summary_stays(mpich, tmp_path):
    (tmp_path / "summary.json").write_text('{"energy": 1}')
    mpich.run("rounds.c", 3, traced=True, options=["-o", tmp_path])
    assert summary_in(tmp_path) == {"energy": 1}
    assert mpitap("jobs", tmp_path).stdout.startswith("1 job used")


@pytest.mark.parametrize("mine", ['["H", "He"]', "", json.dumps({"command": ["run"]}, indent=1)])
def test_a_programs_own_symbols_stay_and_the_trace_has_its_own_beside_them(mpich, tmp_path, mine):
    (tmp_path / "symbols.json").write_text(mine)
    mpich.run("rounds.c", 3, traced=True, options=["-o", tmp_path])
    assert (tmp_path / "symbols.json").read_text() == mine
    assert "rounds.c" in (tmp_path / "symbols.0.json").read_text()


def test_a_pipe_by_the_summarys_name_does_not_hold_up_the_job(mpich, tmp_path):
    os.mkfifo(tmp_path / "summary.json")
    assert mpich.run("rounds.c", 3, traced=True, options=["-o", tmp_path]).stdout == "done\n"


def test_ones_own_trace_is_listed_though_all_can_write_to_its_folder(mpich):
    folder = mpich.trace("rounds.c", 3).folder
    (folder / "summary.json").unlink()
    folder.chmod(0o777)
    assert mpitap("jobs", folder).stdout.startswith("1 job used")


def test_the_epilog_summarises_each_killed_step_once_and_removes_nothing(mpich, tmp_path):
    program = mpich.compile("activities.c", flags=["-fopenmp"])
    with mpich.start(program, "sleep_for_ever", traced=True, options=["-o", tmp_path / "job"]) as job:
        job.wait_for_output("asleep", 2)
    for name in "job.2", "job.bak", "job2":
        shutil.copytree(tmp_path / "job", tmp_path / name)
    (tmp_path / "all").mkdir()
    site = {"OUTPUT": tmp_path / "job", "SUMMARIES": tmp_path / "all", "SPOOL": tmp_path, "KEEP": "summary"}
    for _host in range(2):
        mpitap("epilog", env={f"MPITAP_SITE_{name}": value for name, value in site.items()})
    assert sorted(file.parent.name for file in tmp_path.glob("*/summary.json")) == ["job", "job.2"]
    assert (len(list(tmp_path.glob("all/*"))), len(list(tmp_path.glob("*/journal/0.defs")))) == (2, 4)


def test_the_summary_of_many_ranks_stays_small(tmp_path):
    job = PaperJob(400)
    for _ in range(10):
        for rank in job.ranks:
            job.work(rank, (9 if rank % 2 else 3) * MS, "solve")
        job.reduce(line=10)
    folder = job.trace(tmp_path).folder
    mpitap("epilog", env={"MPITAP_SITE_OUTPUT": folder, "MPITAP_SITE_SPOOL": tmp_path})
    assert (folder / "summary.json").stat().st_size < 4096
    (cause,) = summary_in(folder)["causes"]
    assert (cause["kind"], cause["ranks"]) == ("imbalance", list(range(1, 128, 2)))
    assert summary_in(folder)["lost_core_s"] == pytest.approx(400 * 10 * 0.003, rel=0.02)


@pytest.mark.parametrize(("of_folder", "of_file"), [(0o1733, 0o600), (0o3773, 0o640)])
def test_a_collection_gets_a_copy_that_other_users_cannot_read(mpich, tmp_path, of_folder, of_file):
    (tmp_path / "all").mkdir()
    (tmp_path / "all").chmod(of_folder)
    trace = mpich.trace("rounds.c", 3, cwd=tmp_path, options=["--summaries", "all"])
    (copy,) = (tmp_path / "all").iterdir()
    assert copy.read_bytes() == (trace.folder / "summary.json").read_bytes()
    assert copy.stat().st_mode & 0o777 == of_file


@pytest.mark.parametrize(
    ("before", "why"),
    [
        ("true", "No such file"),
        ("mkdir all; mount -t tmpfs -o size=4k none all; echo > all/filler", "No space left"),
        (
            "mkdir all server; bindfs -f server all & server=$!; trap 'kill -KILL $server' EXIT; "
            "until mountpoint -q all; do sleep 0.05; done; kill -STOP $server",
            "timed out",
        ),
    ],
    ids=["missing", "full", "hanging"],
)
def test_a_collection_that_fails_does_not_hold_the_job_up(mpich, before, why):
    words = [mpich.mpirun, "-n", 2, MPITAP, "run", "--summaries", "all", "--", mpich.compile("rounds.c"), 3]
    script = f"{before}; {shlex.join(map(str, words))}"
    job = run(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec", script],
        cwd=mpich.new_folder(),
        env=mpich.env,
        timeout=25,  # before a rank would give up on its writer
    )
    (line,) = job.messages
    assert "its summary did not reach" in line and why in line
    assert job.stdout == "done\n" and summary_in(job.folder / "mpitap-trace")["finished"]
