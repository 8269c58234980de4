"""Jobs under a real Slurm, from an installed tree."""

import json
import os
import pwd
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from support import BUILD, MPITAP, ROOT, Trace, cause_of, mpitap, run, wait_until
from support.slurm import start_slurm

PMI = {"openmpi": "--mpi=pmix", "mpich": "--mpi=pmi2"}
PAIRS = {"0>1": [3, 12], "1>0": [3, 12]}


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:  # a socket's path must be short
        run(["cmake", "--install", BUILD, "--prefix", Path(folder) / "tree"])
        Path(folder).chmod(0o755)
        for name, mode in ("summaries", 0o1733), ("local", 0o1777), ("users", 0o777):
            (Path(folder) / name).mkdir()
            (Path(folder) / name).chmod(mode)
        policy = f"MPITAP_SITE_SUMMARIES={folder}/summaries\nMPITAP_SITE_SPOOL={folder}/local\n"
        (Path(folder) / "mpitap-site.conf").write_text(policy)
        yield Path(folder)


@pytest.fixture(scope="module")
def slurm(home):
    with start_slurm(home, home / "tree/share/mpitap") as started:
        yield started


def srun(mpi):
    return ["srun", PMI[mpi.family], "-n", 2]


def traced(mpi, program="rounds.c", *arguments):
    return [MPITAP, "run", "--", mpi.compile(program), *(arguments or [3])]


def line(*words):
    return shlex.join(map(str, words))


def traces_in(folder):
    return sorted(path.name for path in folder.glob("mpitap-*"))


def assert_whole(folder):
    trace = Trace(folder)
    trace.check()
    if not (folder / "traces.otf2").exists():
        trace.convert("otf2")
    assert trace.audit()["pairs"] == PAIRS


@pytest.fixture(scope="module", autouse=True)
def overdue(slurm, openmpi):
    """A job past its time limit. Slurm looks at those only every 30 s, so the other tests run meanwhile."""
    folder = openmpi.new_folder()
    script = line(*srun(openmpi), *traced(openmpi, "doomed.c", 20, "hang"))
    job = slurm.submit(script, "--time=1", cwd=folder, env=openmpi.env)
    wait_until(lambda: (folder / "log").exists() and (folder / "log").read_text().count("done") == 2)
    slurm.run("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    return job, folder


@pytest.fixture(scope="module", autouse=True)
def centre(slurm, home, mpich):
    """Four jobs that know nothing of mpitap, by their ids. They are two users', if we may be another."""
    one, other = (1, 65534) if os.geteuid() == 0 else (None, None)
    folder = home / "users"
    shutil.copy(mpich.compile("activities.c", flags=["-fopenmp"]), folder)
    shutil.copy(mpich.compile(ROOT / "examples/imbalance.c"), folder)

    def submit(user, script):
        options = ["--time=1", "--output=log-%j"]
        env = mpich.env | {"MPITAP_SITE": None, "TMPDIR": None}
        return slurm.submit(script, *options, user=user, cwd=folder, env=env)

    launch = line(*srun(mpich))
    jobs = {
        "healthy": submit(one, f"{launch} ./activities do_nothing"),
        "opted out": submit(one, f"export MPITAP_SITE=off; {launch} ./activities do_nothing"),
        "imbalanced": submit(other, f"{launch} ./imbalance"),
    }
    assert [slurm.wait_for(job) for job in jobs.values()] == ["COMPLETED"] * 3
    jobs["overdue"] = submit(one, f"{launch} ./activities sleep_for_ever")
    log = folder / f"log-{jobs['overdue']}"
    wait_until(lambda: log.exists() and log.read_text().count("asleep") == 2)
    slurm.run("scontrol", "update", f"JobId={jobs['overdue']}", "EndTime=now+3")
    return jobs, [pwd.getpwuid(user or os.geteuid()).pw_name for user in (one, other)]


def test_srun_gives_one_trace_and_the_verbs_find_their_mpi(slurm, mpi):
    def under_srun(*words):
        return slurm.run(*srun(mpi), *words, cwd=folder, env=mpi.env)

    folder = mpi.new_folder()
    job = under_srun(*traced(mpi))
    assert (job.stdout, len(job.messages), traces_in(folder)) == ("done\n", 1, ["mpitap-trace"])
    trace = Trace(folder / "mpitap-trace")
    assert_whole(trace.folder)
    assert json.loads(under_srun(MPITAP, "report", trace.folder, "--json").stdout) == trace.report()
    assert len(under_srun(MPITAP, "convert", trace.folder, "--to", "otf2").messages) == 1
    assert_whole(trace.folder)
    assert json.loads(under_srun(MPITAP, "replay", trace.folder, "--json").stdout)["replayed_s"] > 0


def test_a_rank_with_a_fatal_error_sends_its_last_calls_before_slurm_kills_the_step(slurm, mpi):
    folder = mpi.new_folder()
    words = [MPITAP, "run", "--spool", "spool", "--", mpi.compile("failing_late.c"), "bad-rank"]
    slurm.run(*srun(mpi), "--kill-on-bad-exit", *words, cwd=folder, env=mpi.env, status=None)
    (folder / "spool").rename(folder / "out-of-reach")
    failing = Trace(folder / "mpitap-trace").report()["unfinished"][1]
    assert (failing["function"], failing["last_seen"]) == ("MPI_Send", False)


def test_tasks_that_get_no_mpi_are_told_what_to_add(slurm, mpich):
    trace = mpich.trace("rounds.c", 3)
    (said,) = slurm.run("srun", "--mpi=none", "-n", 2, MPITAP, "report", trace.folder).messages
    assert "--mpi=pmix" in said
    assert "srun --mpi=pmix" in slurm.run("srun", "-n", 1, MPITAP, "replay", trace.folder, status=2).stderr


def test_each_mpirun_of_a_batch_script_gets_its_own_trace(slurm, mpi):
    folder = mpi.new_folder()
    inside = line(mpi.mpirun, "-n", 2, *traced(mpi))
    in_front = line(MPITAP, "run", "--", mpi.mpirun, "-n", 2, mpi.compile("rounds.c"), 3)
    assert slurm.wait_for(slurm.submit(f"{inside} && {in_front}", cwd=folder, env=mpi.env)) == "COMPLETED"
    assert traces_in(folder) == ["mpitap-trace", "mpitap-trace.1"]
    for name in traces_in(folder):
        assert_whole(folder / name)


def test_a_hang_in_init_leaves_a_trace_and_the_requeued_job_gets_another(slurm, mpi):
    """At the first try, rank 1 never starts MPI, so its name in the first folder stays free."""
    folder = mpi.new_folder()
    late = ["sh", "-c", '[ "$SLURM_PROCID$SLURM_RESTART_COUNT" != 1 ] || sleep 999; exec "$@"', "sh"]
    job = slurm.submit(line(*srun(mpi), *late, *traced(mpi)), "--requeue", cwd=folder, env=mpi.env)
    wait_until((folder / "mpitap-trace/journal/0.0.tail").exists)
    slurm.run("scontrol", "requeue", job)
    wait_until(lambda: slurm.state_of(job) == "PENDING", pause=0.1)
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now+2")  # when its revoked credential is past
    assert slurm.wait_for(job) == "COMPLETED"
    (rank,) = Trace(folder / "mpitap-trace").report()["unfinished"]
    assert (rank["rank"], rank["function"]) == (0, "MPI_Init")
    assert_whole(folder / "mpitap-trace.1")


def test_the_sites_prolog_traces_jobs_that_know_nothing_of_mpitap(slurm, openmpi, mpich):
    folder = mpich.new_folder()
    steps = [line(*srun(openmpi), openmpi.compile("rounds.c"), 3), "hostname"]
    steps += [line(mpich.mpirun, "-n", 2, mpich.compile("rounds.c"), 3)]
    steps += [line("env", "MPITAP_SITE=off", *srun(mpich), mpich.compile("rounds.c"), 3)]
    job = slurm.submit(" && ".join(steps), cwd=folder, env=openmpi.env | {"MPITAP_SITE": None})
    assert slurm.wait_for(job) == "COMPLETED"
    assert traces_in(folder) == [f"mpitap-{job}", f"mpitap-{job}.1"]
    assert (folder / "log").read_text().count("mpitap:") == 2
    for name in traces_in(folder):
        assert not (folder / name / "traces.otf2").exists()
        assert_whole(folder / name)


def test_the_module_file_works_through_a_link(home, tmp_path):
    (tmp_path / "mpitap").mkdir()
    (tmp_path / "mpitap/1").symlink_to(home / "tree/share/modulefiles/mpitap")
    script = f". /usr/share/modules/init/sh; module use {tmp_path}; module load mpitap; command -v mpitap"
    assert run(["bash", "-ec", script]).stdout == f"{home}/tree/bin/mpitap\n"


def test_a_job_that_meets_its_time_limit_keeps_all_its_calls(slurm, overdue):
    job, folder = overdue
    assert slurm.wait_for(job) == "TIMEOUT"
    assert "40 messages with both ends" in mpitap("check", folder / "mpitap-trace", status=1).stdout


def test_the_centre_learns_of_each_traced_job_and_its_cause(slurm, home, centre):
    ids, (one, other) = centre
    assert slurm.wait_for(ids["overdue"]) == "TIMEOUT"
    listed = json.loads(mpitap("jobs", home / "summaries", "--json").stdout)["jobs"]
    jobs = {name: job for name, number in ids.items() for job in listed if job["job_id"] == number}
    assert len([job for job in listed if job["job_id"] in ids.values()]) == 3
    facts = {name: (job["user"], job["finished"]) for name, job in jobs.items()}
    assert facts == {"healthy": (one, True), "imbalanced": (other, True), "overdue": (one, False)}
    assert jobs["healthy"]["kind"] in (None, "no_core")
    assert jobs["overdue"]["kind"] == "standstill"
    summary = json.loads((home / f"users/mpitap-{ids['imbalanced']}/summary.json").read_text())
    assert cause_of(summary, "imbalance") == ([1], "relax")
    assert summary["summary"] == jobs["imbalanced"]["summary"]
    assert not list((home / "local").iterdir())
