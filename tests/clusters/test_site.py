"""What a site's preload does to jobs that know nothing of mpitap."""

import shlex
import shutil

import pytest

from support import BUILD, LIBMPITAP, MPITAP, ROOT, Trace, run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Another copy of mpitap, laid out as an installation."""
    tree = tmp_path_factory.mktemp("site")
    shutil.copytree(BUILD / "bin", tree / "bin")
    shutil.copytree(BUILD / "lib", tree / "lib", ignore=shutil.ignore_patterns("*.a"))
    (tree / "share/mpitap").mkdir(parents=True)
    for script in "slurm-task-prolog", "site-defaults":
        shutil.copy(ROOT / "packaging" / script, tree / "share/mpitap")
    return tree


def as_slurm(site, mpi, script, policy=""):
    """`task` does what Slurm does with a TaskProlog, and `job N FOLDER` what sbatch does. $P is a program."""
    folder = mpi.new_folder()
    (folder / "prolog").symlink_to(site / "share/mpitap/slurm-task-prolog")
    (folder / "mpitap-site.conf").write_bytes(policy.encode())
    prolog = shlex.quote(str(folder / "prolog"))
    functions = f'task() {{ eval "$({prolog} | sed "s/=.*/\'&\'/")"; }}; '
    functions += 'job() { mkdir -p "$2"; export SLURM_JOB_ID=$1 SLURM_SUBMIT_DIR=$PWD/$2; task; }; '
    return run(["sh", "-ec", functions + script], cwd=folder, env=mpi.env | {"P": mpi.compile("rounds.c")})


def traces(job):
    return sorted(str(path.parent.relative_to(job.folder)) for path in job.folder.rglob("journal"))


@pytest.mark.parametrize("launch", ["(task; $P 3)", "mpirun.mpich -n 2 $P 3"], ids=["srun", "mpirun"])
def test_a_batch_script_can_opt_out(site, mpich, launch):
    job = as_slurm(
        site, mpich, f"job 1 one; export MPITAP_SITE=off; {launch.replace('mpirun.mpich', mpich.mpirun)}"
    )
    assert (job.stdout, job.stderr, traces(job)) == ("done\n", "", [])


def test_a_line_break_in_the_folders_name_gives_slurm_no_stray_line(site):
    env = {"SLURM_JOB_ID": 1, "SLURM_SUBMIT_DIR": "/one\ntwo"}
    lines = run([site / "share/mpitap/slurm-task-prolog"], env=env).stdout.splitlines()
    assert "export MPITAP_SITE_OUTPUT=./mpitap-1" in lines
    assert all(line.startswith("export ") for line in lines)


def test_one_who_opts_out_can_still_ask_for_a_trace(site, mpich):
    job = as_slurm(site, mpich, f"export MPITAP_SITE=off; job 1 one; {MPITAP} run -- $P 3")
    assert traces(job) == ["mpitap-trace"]
    assert Trace(job.folder / "mpitap-trace").audit()["messages"] == 3


def test_a_job_that_a_job_submits_gets_a_folder_of_its_own(site, mpich):
    script = "job 2 one; (task; $P 3); job 3 two; (task; $P 3); export MPITAP_OUTPUT=mine; (task; $P 3)"
    job = as_slurm(site, mpich, script)
    assert traces(job) == ["mine", "one/mpitap-2", "two/mpitap-3"]
    assert not list(job.folder.rglob("*.otf2"))


def test_mpitap_goes_before_other_layers_and_stays_out_of_containers(site, mpich):
    show = 'echo "$LD_PRELOAD"; echo "$APPTAINERENV_LD_PRELOAD"'
    job = as_slurm(site, mpich, f"export LD_PRELOAD='libm.so.6 librt.so.1'; job 1 one; task; {show}")
    assert job.stdout.split() == [f"{site}/lib/libmpitap.so:libm.so.6:librt.so.1", "libm.so.6:librt.so.1"]


@pytest.mark.parametrize("how", ["run", "preload"])
def test_a_users_own_copy_traces_in_place_of_the_sites(site, mpi, how):
    preload = {"run": "", "preload": f"{LIBMPITAP}:"}[how] + str(site / "lib/libmpitap.so")
    tracer = [MPITAP, "run", "--"] if how == "run" else []
    job = mpi.run(["env", f"LD_PRELOAD={preload}", *tracer, mpi.compile("rounds.c")], 3)
    (line,) = job.messages
    assert str(MPITAP) in line or "next: mpitap" in line
    assert traces(job) == ["mpitap-trace"]
    assert Trace(job.folder / "mpitap-trace").audit()["messages"] == 6


@pytest.mark.parametrize(
    "tracer", [f"{MPITAP} run --", f"env LD_PRELOAD={LIBMPITAP}"], ids=["run", "preload"]
)
def test_a_job_whose_working_folder_is_gone_runs_untraced(site, mpich, tracer):
    job = as_slurm(site, mpich, f"mkdir gone; cd gone; rmdir ../gone; {tracer} $P 3")
    (line,) = job.messages
    assert "the working folder has been deleted; the job runs untraced" in line
    assert job.stdout == "done\n"


@pytest.mark.parametrize(
    "policy",
    ["MPITAP_SITE_SKIP=other,rou*", "MPITAP_SITE_LEAST_RANKS=3", "MPITAP_SITE_LEAST_TIME=10m"],
    ids=["skipped", "small", "short"],
)
def test_a_job_that_the_policy_leaves_out_leaves_nothing_unless_its_user_asks(site, mpi, policy):
    launch = f"job 1 one; mkdir all; export MPITAP_SUMMARIES=all; {mpi.mpirun} -n 2"
    job = as_slurm(site, mpi, f"{launch} $P 3", policy)
    assert (job.stdout, job.stderr, list(job.folder.glob("*/*"))) == ("done\n", "", [])
    assert traces(as_slurm(site, mpi, f"{launch} {MPITAP} run -- $P 3", policy)) == ["one/mpitap-1"]


def test_a_site_can_keep_only_summaries_and_each_step_has_its_own(site, mpi):
    step = f"CHATTER=3000000 {mpi.mpirun} -n 2 {mpi.compile('unharmed.c')} 3"  # enough to be packed anew
    job = as_slurm(site, mpi, f"job 1 one; {step}; {step}", "MPITAP_SITE_KEEP=summary")
    kept = sorted(str(path.relative_to(job.folder)) for path in job.folder.glob("one/*/*"))
    assert kept == ["one/mpitap-1.1/summary.json", "one/mpitap-1/summary.json"]
    assert run(["sh", "-c", job.messages[0].partition("; next: ")[2]]).stdout.startswith("1 job used")


def test_keeping_only_the_summary_spares_a_programs_json_with_the_keys_of_an_earlier_release(site, mpich):
    write = """mkdir one/mpitap-1; echo '{"clocks": [], "journals": "1"}' > one/mpitap-1/clocks.json"""
    job = as_slurm(site, mpich, f"job 1 one; {write}; $P 3", "MPITAP_SITE_KEEP=summary")
    assert sorted(path.name for path in job.folder.glob("one/mpitap-1/*")) == ["clocks.json", "summary.json"]


@pytest.mark.parametrize(
    "policy",
    [
        "MPITAP_SITE_QUIET=on",
        '\ufeff export mpitap_site_quiet = "On"  # for all\r\n\r\n# MPITAP_SITE_QUIET=off',
    ],
    ids=["plain", "as-typed"],
)
def test_a_site_can_do_without_messages(site, mpich, policy):
    job = as_slurm(site, mpich, f"job 1 one; {mpich.mpirun} -n 2 $P 3", policy)
    assert (job.stdout, job.stderr, traces(job)) == ("done\n", "", ["one/mpitap-1"])


def test_a_wrong_policy_is_told_and_removes_nothing(site, mpich):
    job = as_slurm(site, mpich, "job 1 one; $P 3", "MPITAP_SITE_KEEP=nothing")
    assert "MPITAP_SITE_KEEP: 'nothing' is not valid" in job.stderr
    assert traces(job) == ["one/mpitap-1"]
