"""A job's ranks find one folder, whatever started them, and no other job's."""

import errno
import os
import re
import shlex
import shutil

import pytest

from support import LIBMPITAP, MPITAP, Trace, mpitap, run, wait_until

# As in a container, the launcher is not among the rank's ancestors, so only variables can name the job.
HIDDEN = ["sh", "-c", '(sh -c \'sleep 0.1; exec "$@"\' sh "$@" &) | cat', "sh"]
# Nor does anything show that the launcher is MPICH's, which could be asked.
UNKNOWN = ["env", "-u", "MPI_LOCALNRANKS", *HIDDEN]


def traced(mpi, *options):
    return [MPITAP, "run", *options, "--", mpi.compile("rounds.c"), 3]


def folders(job):
    return sorted(folder.name for folder in job.folder.glob("mpitap-trace*"))


def assert_whole(folder, ranks=2):
    trace = Trace(folder)
    assert f"{ranks} ranks" in trace.check().stdout
    assert trace.audit()["messages"] == 3 * ranks


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"I_MPI_HYDRA_UUID": "u-1", "SLURM_STEP_ID": 9}, ["u-1"]),
        ({"FLUX_JOB_ID": "f2x", "SLURM_STEP_ID": 9}, ["f2x"]),
        ({"PALS_APID": "ap-3"}, ["ap-3"]),
        ({"JSM_NAMESPACE_SIZE": 2, "LSB_JOBID": 4410, "SLURM_STEP_ID": 9}, ["4410"]),
        ({"SLURM_JOB_ID": 771, "SLURM_STEP_ID": 55, "SLURM_RESTART_COUNT": 13}, ["771", "55", "13"]),
        ({"PMI_JOBID": "job-5"}, ["job-5"]),
        ({"MPITAP_JOB": "mine", "SLURM_STEP_ID": 9}, ["mine"]),
    ],
    ids=["intel", "flux", "pals", "jsrun", "slurm", "pmi2", "named"],
)
def test_a_launchers_variables_name_the_job(mpich, variables, words):
    job = mpich.run([*HIDDEN, *traced(mpich)], env=variables)
    assert (folders(job), len(job.messages)) == (["mpitap-trace"], 1)
    assert_whole(job.folder / "mpitap-trace")
    key = (job.folder / "mpitap-trace/journal/job").read_text().split()
    assert set(words) <= set(key)
    assert "9" not in key


def test_ranks_that_nothing_names_find_each_other_and_say_how(mpich):
    late = ["sh", "-c", '[ "$PMI_RANK" = 0 ] || sleep 1.1; exec "$@"', "sh"]
    job = mpich.run([*late, *UNKNOWN, *traced(mpich)])
    assert len([line for line in job.messages if "MPITAP_JOB" in line]) == 1
    mpich.run([*UNKNOWN, *traced(mpich)], cwd=job.folder)
    assert folders(job) == ["mpitap-trace", "mpitap-trace.1"]
    for name in folders(job):
        assert_whole(job.folder / name)


def test_ranks_in_containers_of_their_own_make_one_trace(mpich):
    container = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    job = mpich.run([*container, *traced(mpich)], env={"UCX_TLS": "self,sysv"})
    assert folders(job) == ["mpitap-trace"]
    assert_whole(job.folder / "mpitap-trace")


def test_jobs_that_start_together_in_containers_are_kept_apart(mpich):
    """The first's rank 1 has not started yet when the second's does."""
    folder = mpich.new_folder()
    words = [*HIDDEN, *traced(mpich)]
    with mpich.start([*words, ":", "-n", 1, "sleep", 999], ranks=1, cwd=folder):
        wait_until((folder / "mpitap-trace/journal/0.0.tail").exists)
        assert len(mpich.run(words, cwd=folder).messages) == 1
    assert_whole(folder / "mpitap-trace.1")


def test_elements_of_an_lsf_array_that_nothing_else_names_are_kept_apart(mpich):
    """The first's rank 1 never gets a journal, so only the key keeps the second's out."""
    folder = mpich.new_folder()
    words = [*UNKNOWN, *traced(mpich)]
    first = {"LSB_JOBID": 12, "LSB_JOBINDEX": 1}
    with mpich.start([*words, ":", "-n", 1, "sleep", 999], ranks=1, cwd=folder, env=first):
        wait_until((folder / "mpitap-trace/journal/0.0.tail").exists)
        mpich.run(words, cwd=folder, env=first | {"LSB_JOBINDEX": 2})
    assert_whole(folder / "mpitap-trace.1")


def test_the_advice_to_ranks_that_cannot_agree_works(mpich):
    def run_half_hidden(*options):
        words = traced(mpich, *options)
        return mpich.run([*words, ":", "-n", 1, *HIDDEN, *words], ranks=1)

    assert "the same word in --job" in run_half_hidden().stderr
    assert_whole(run_half_hidden("--job", "word").folder / "mpitap-trace")


def test_a_word_that_is_used_again_mixes_no_runs(mpi):
    folder = mpi.new_folder()
    words = traced(mpi, "--job", "same")
    mpi.run([*words, ":", "-n", 1, *words[-2:]], ranks=1, cwd=folder)  # leaves rank 1's name free
    for ranks in (2, 3):
        job = mpi.run(words, ranks=ranks, cwd=folder)
        assert_whole(folder / folders(job)[-1], ranks)
    assert len(folders(job)) == 3


def test_a_rank_that_is_slow_to_write_the_key_splits_no_job(mpich):
    slow = ["strace", "-o", "slow", "-e", "trace=pwrite64", "-e", "inject=pwrite64:delay_enter=3s:when=1"]
    late = ["sh", "-c", 'until ls mpitap-trace/journal/job* >&2; do sleep 0.1; done; exec "$@"', "sh"]
    job = mpich.run([*slow, *traced(mpich), ":", "-n", 1, *late, *traced(mpich)], ranks=1)
    assert "DELAYED" in (job.folder / "slow").read_text()
    assert folders(job) == ["mpitap-trace"]
    assert_whole(job.folder / "mpitap-trace")


def test_a_file_system_without_links_serves(mpich):
    fault = {"FAULT_CALL": "link", "FAULT_AT": 1, "FAULT_ERRNO": errno.EPERM, "FAULT_LASTS": 1}
    job = mpich.run(
        ["env", f"LD_PRELOAD={mpich.compile('failing_files.c', shared=True)}", *traced(mpich)], env=fault
    )
    assert_whole(job.folder / "mpitap-trace")


@pytest.mark.parametrize(
    ("lie", "options"),
    [
        ("OMPI_COMM_WORLD_RANK=$(((OMPI_COMM_WORLD_RANK + 1) % 3))", []),
        ("OMPI_COMM_WORLD_RANK=$(((OMPI_COMM_WORLD_RANK + 1) % 3))", ["--spool", "spool"]),
        ("OMPI_COMM_WORLD_SIZE=7", []),
    ],
    ids=["rank", "rank-spooled", "size"],
)
def test_mpis_rank_counts_and_not_the_launchers(openmpi, lie, options):
    job = openmpi.run(["sh", "-c", f'{lie} exec "$@"', "sh", *traced(openmpi, *options)], ranks=3)
    assert len(job.messages) == 1
    assert_whole(job.folder / folders(job)[-1], 3)
    assert not [
        file
        for file in job.folder.rglob("*")
        if file.suffix in (".tail", ".copy", ".unsent") or file.name[0] == "-"
    ]


def test_a_singleton_that_was_told_a_larger_size_keeps_its_folder(mpich):
    told = {"PMIX_RANK": 2, "SLURM_STEP_NUM_TASKS": 4}
    job = run(traced(mpich), cwd=mpich.new_folder(), env=mpich.env | told)
    assert folders(job) == ["mpitap-trace"]
    assert Trace(job.folder / "mpitap-trace").audit()["messages"] == 3


def test_open_mpi_as_srun_starts_it_has_a_journal_before_init(openmpi):
    as_srun = ["env", "-u", "OMPI_COMM_WORLD_RANK", "-u", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS=2"]
    with openmpi.start([*as_srun, *traced(openmpi), ":", "-n", 1, "sleep", 999], ranks=1) as job:
        wait_until((job.folder / "mpitap-trace/journal/0.0.tail").exists)
        wait_until(lambda: "MPI_Init" in mpitap("report", job.folder / "mpitap-trace").stdout)


def test_programs_in_two_working_folders_get_advice_that_works(mpi):
    def run_coupled(*options):
        one, other = (["sh", "-c", f'mkdir {name}; cd {name}; exec "$@"', "sh"] for name in "ab")
        words = traced(mpi, *options)
        return mpi.run([*one, *words, ":", "-n", 1, *other, *words], ranks=1)

    lines = run_coupled().messages
    assert len(lines) == 2
    assert all("absolute path in -o" in line and "other hosts" not in line for line in lines)
    common = mpi.new_folder() / "trace"
    run_coupled("-o", common)
    assert_whole(common)


def test_hosts_that_remember_missing_names_write_one_whole_archive(mpich):
    """Each rank has its own mount, as on NFS. Rank 1 looks at the folder before rank 0 has a file there."""
    words = shlex.join(map(str, traced(mpich, "-o", "disk/t", "--patience", 999)))
    late = '[ "$PMI_RANK" = 1 ] || until [ -e ../server/t/journal/1.defs ]; do sleep 0.01; done'
    job = shlex.join([mpich.mpirun, "-n", "2", "sh", "-c", f"cd $PMI_RANK; {late}; exec {words}"])
    mounts = "for r in 0 1; do mkdir -p $r/disk; bindfs -o negative_timeout=999 server $r/disk; done"
    script = f"mkdir server; {mounts}; {job}; s=$?; umount 0/disk 1/disk; exit $s"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    result = run(private, cwd=mpich.new_folder(), env=mpich.env)
    (line,) = result.messages
    assert "the trace of 2 ranks" in line
    assert_whole(result.folder / "server/t")


def test_the_command_after_an_abort_works_for_one_who_only_preloads(mpi):
    path = os.pathsep.join(p for p in os.get_exec_path() if not shutil.which("mpitap", path=p))
    words = ["env", f"LD_PRELOAD={LIBMPITAP}", mpi.compile("meddled.c"), "abort"]
    job = mpi.run(words, ranks=1, env={"PATH": path}, status=None)
    command = re.search("; next: (.*)", job.stderr)[1]
    assert "MPI_Abort" in run(["sh", "-c", command], env={"PATH": path}).stdout
