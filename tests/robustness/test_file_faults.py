"""Whatever befalls the recorder's files, the job ends as it would have, and the trace is true."""

import errno
import os
import random
import re
import shlex
import shutil
from collections import Counter

import pytest

from support import MPITAP, Trace, mpitap, run, wait_until

RESULT = "sum 45\n"
PAIRS = {"0>1": [10, 40], "1>0": [10, 40]}
TAIL = "mpitap-trace/journal/0.0.tail"
TAILFUL = 60_000  # calls


def assert_whole(trace):
    trace.check()
    assert trace.audit()["pairs"] == PAIRS


def complaints(job):
    return [line for line in job.messages if not line.startswith("mpitap: the trace of")]


def calls(trace, function):
    return sum(f["calls"] for f in trace.report()["functions"] if f["name"] == function)


def with_mounts(mpi, mounts, options, *steps, before_run=()):
    """Runs meddled.c among mounts of its own, which are named disk and something."""
    job = [mpi.mpirun, "-n", 2, *before_run, MPITAP, "run", *options, "--", mpi.compile("meddled.c"), *steps]
    script = f"{mounts} || exit 91; {shlex.join(map(str, job))}; s=$?; umount disk*; exit $s"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    result = run(private, cwd=mpi.new_folder(), env=mpi.env)
    assert result.stdout == RESULT
    return result


def failing(mpi, call, at=1, error=errno.EIO, lasts=False):
    """The words that make one of the recorder's file operations fail."""
    words = ["env", f"LD_PRELOAD={mpi.compile('failing_files.c', shared=True)}", f"FAULT_CALL={call}"]
    return [*words, f"FAULT_AT={at}", f"FAULT_ERRNO={error}", *(["FAULT_LASTS=1"] if lasts else [])]


REFUSING = "mkdir server disk; bindfs -o direct_io server disk"


def test_a_temporary_folder_on_the_network_is_passed_over(mpich):
    in_disk = ["sh", "-c", 'TMPDIR=$PWD/disk exec "$@"', "sh"]
    job = with_mounts(mpich, REFUSING, ["-o", "disk/t"], before_run=in_disk)
    assert not complaints(job)
    assert_whole(Trace(job.folder / "server/t"))


def test_a_spool_that_refuses_mappings_costs_nothing(mpi):
    job = with_mounts(mpi, REFUSING, ["-o", "disk/t", "--spool", "disk/spool"], "chatter", TAILFUL)
    (line,) = complaints(job)
    assert "the spool" in line
    assert "No such device" in line
    assert_whole(Trace(job.folder / "server/t"))


def test_a_tail_in_memory_still_shows_where_a_job_hangs(mpich):
    words = [*failing(mpich, "mremap", error=errno.ENOMEM), MPITAP, "run", "--", mpich.compile("meddled.c")]
    with mpich.start(words, "hang") as job:
        job.wait_for_output("hung")
        folder = job.folder / "mpitap-trace"
        wait_until(lambda: len(list(folder.glob("journal/*.copy"))) == 2)
        wait_until(lambda: calls(Trace(folder), "MPI_Recv") == 2)
        assert job.stderr.count("cannot map a file") == 1


def test_a_folder_in_which_no_file_may_be_opened(mpich):
    words = [*failing(mpich, "open", error=errno.EACCES, lasts=True), MPITAP, "run", "--"]
    job = mpich.run([*words, mpich.compile("meddled.c")])
    assert job.stdout == RESULT
    assert "Permission denied" in job.messages[0]
    assert [folder.name for folder in job.folder.iterdir()] == ["mpitap-trace"]


def test_a_full_spool_is_named_and_costs_nothing(mpi):
    job = with_mounts(mpi, "mkdir disk; mount -t tmpfs -o size=100k none disk", ["--spool", "disk"])
    (line,) = complaints(job)
    assert f"the spool {job.folder}/disk: No space left" in line
    assert_whole(Trace(job.folder / "mpitap-trace"))


@pytest.mark.parametrize(
    "command",
    [
        f"truncate -s 0 {TAIL}",
        f"truncate -s 10 {TAIL}",
        f"yes | head -c 140000 | tr y '\\377' | dd of={TAIL} conv=notrunc status=none",
        "truncate -s 0 spool/*/0.0.tail; sleep 1.2",
    ],
    ids=["emptied", "cut", "overwritten", "spooled"],
)
def test_a_tail_spoilt_in_the_run(mpich, command):
    options = ["--spool", "spool"] if "spool" in command else []
    trace = mpich.trace("meddled.c", "shell", command, "chatter", TAILFUL, options=options)
    assert trace.job.stdout == RESULT
    (line,) = complaints(trace.job)
    assert "truncated or overwritten" in line
    assert "truncated or overwritten" in trace.check(status=1).stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [(": > 0.defs", "truncated"), (": > 0.0.events", "truncated"), ("mv ../journal ../other", "moved away")],
)
def test_other_files_spoilt_in_the_run_are_not_blamed_on_something_else(mpich, command, cause):
    steps = ["chatter", TAILFUL, "shell", f"cd mpitap-trace/journal; {command}"]
    job = mpich.run("meddled.c", *steps, traced=True, options=["--format", "none"])
    assert job.stdout == RESULT
    (line,) = complaints(job)
    assert cause in line
    assert "without mpitap" not in job.stderr


@pytest.mark.parametrize("how", ["sigaction", "signal", "once"])
def test_the_programs_own_bus_errors_are_handled_as_without_mpitap(mpi, how):
    steps = ["show", "handle", how, "show", "vfork", "shell", f"! test -e {TAIL} || : > {TAIL}"]
    steps += ["fault", "show", "handle", how, "raise"]
    bare = mpi.run("meddled.c", *steps).stdout
    assert bare.count("caught 1\n") == 2
    assert mpi.trace("meddled.c", *steps).job.stdout == bare


@pytest.mark.parametrize("cause", ["fault", "raise"])
def test_an_unhandled_bus_error_ends_the_job_as_without_mpitap(mpich, cause):
    steps = ["handle", "once", "show", cause, cause]
    bare = mpich.run("meddled.c", *steps, status=None)
    assert bare.status != 0
    assert "Bus error" in bare.stdout
    assert "Bus error" in mpich.trace("meddled.c", *steps, status=bare.status).job.stdout


@pytest.mark.parametrize("options", [[], ["--spool", "spool"]], ids=["mapped", "spooled"])
def test_a_folder_renamed_in_the_run_is_followed(mpich, options):
    rename = "mv mpitap-trace moved; mkdir -p mpitap-trace/journal; echo other | tee " + TAIL
    job = mpich.run(
        "meddled.c",
        "shell",
        rename + " >&2",
        "threads",
        3,
        traced=True,
        options=[*options, "--format", "none"],
    )
    (line,) = complaints(job)
    assert f"renamed to {job.folder}/moved" in line
    Trace(job.folder / "moved").check()
    assert (job.folder / "moved/symbols.json").exists()  # the end of the job has followed too
    assert calls(Trace(job.folder / "moved"), "MPI_Comm_size") == 2 * 3 * TAILFUL
    assert [file.read_text() for file in job.folder.glob("mpitap-trace/*/*")] == ["other\n"]


def test_threads_do_not_use_up_the_programs_descriptors(mpich):
    def opened(*tracer):
        words = ["prlimit", "--nofile=100", *tracer, mpich.compile("meddled.c")]
        job = mpich.run(words, "threads", 20, "hoard", "chatter", TAILFUL)
        return job, int(re.match(r"opened (\d+)", job.stdout)[1])

    job, traced = opened(MPITAP, "run", "--format", "none", "--")
    assert opened()[1] - 4 <= traced
    assert not complaints(job)
    trace = Trace(job.folder / "mpitap-trace")
    trace.check()
    assert calls(trace, "MPI_Comm_size") == 2 * 21 * TAILFUL


@pytest.mark.parametrize("later", [[], ["again"]], ids=["then-idle", "then-busy"])
def test_a_thread_loses_nothing_while_the_program_has_all_descriptors(mpich, later):
    words = ["prlimit", "--nofile=100", MPITAP, "run", "--format", "none", "--", mpich.compile("meddled.c")]
    job = mpich.run(words, "threads", 3, "hoard", "again", "unhoard", *later)
    assert not complaints(job)
    assert calls(Trace(job.folder / "mpitap-trace"), "MPI_Comm_size") == 2 * (4 + len(later)) * TAILFUL
    Trace(job.folder / "mpitap-trace").check()


def test_a_small_stack_limit_is_enough_for_the_output(mpich):
    small = ["prlimit", f"--stack={128 << 10}"]
    job = mpich.run([*small, MPITAP, "run", "--", mpich.compile("meddled.c")])
    assert_whole(Trace(job.folder / "mpitap-trace", job))
    (job.folder / "mpitap-trace/symbols.json").unlink()
    assert "meddled.c:" in run([*small, MPITAP, "report", "mpitap-trace"], cwd=job.folder).stdout


@pytest.fixture(scope="module")
def two_runs(mpich):
    return [mpich.trace("meddled.c", "threads", 1, options=["--format", "none"]).folder for _ in range(2)]


@pytest.mark.parametrize(
    ("run_index", "source", "target"),
    [
        (0, "1.0.events", "0.0.events"),
        (0, "0.1.events", "0.0.events"),
        (1, "0.0.events", "0.0.events"),
        (0, "1.1.tail", "0.1.tail"),
        (1, "0.1.tail", "0.1.tail"),
    ],
)
def test_anothers_file_is_not_taken_for_ones_own(two_runs, tmp_path, run_index, source, target):
    trace = Trace(shutil.copytree(two_runs[0], tmp_path / "trace"))
    trace.check()
    shutil.copy(two_runs[run_index] / "journal" / source, trace.folder / "journal" / target)
    assert "rank 0: an events file or tail is another" in trace.check(status=1).stdout


def test_the_advice_about_a_page_works(two_runs, tmp_path):
    (tmp_path / "mine").write_text("mine")
    (line,) = mpitap("report", two_runs[0], "--html", "mine", cwd=tmp_path, status=2).messages
    assert line.endswith("with --html")
    assert "</html>" in mpitap("report", two_runs[0], "--html", "-", cwd=tmp_path).stdout
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("early", [100_000, 1_000_000])
def test_calls_before_init_leave_the_trace_whole(mpich, early):
    trace = mpich.trace("meddled.c", "early", early, options=["--format", "none"])
    assert not complaints(trace.job)
    verdict = trace.check().stdout
    assert "20 messages" in verdict
    assert ("made before MPI started" in verdict) == (early > 100_000)
    assert calls(trace, "MPI_Initialized") == 2 * early


def test_calls_after_a_failure_are_not_blamed_on_the_size_limit(mpich):
    limit = "prlimit --fsize=200000 --pid $PPID"
    job = mpich.run("meddled.c", "shell", limit, "chatter", 100 * TAILFUL, traced=True)
    verdict = Trace(job.folder / "mpitap-trace").check(status=1).stdout
    assert "made after writing had failed" in verdict
    assert "max-size" not in verdict
    assert "ulimit -f" in complaints(job)[0]


def test_a_full_disk_that_only_close_reports_keeps_the_tail(mpich):
    log = mpich.new_folder() / "log"
    words = [MPITAP, "run", "--format", "none", "--", mpich.compile("meddled.c")]
    mpich.run([*failing(mpich, "none"), f"FAULT_LOG={log}", *words, ":", "-n", 1, *words], ranks=1)
    before_unlink = log.read_text().rpartition("unlink")[0]  # of the tail, just after its events file's close
    fault = failing(mpich, "close", before_unlink.count("close\n") - 2, errno.EDQUOT, lasts=True)
    job = mpich.run([*fault, *words, ":", "-n", 1, *words], ranks=1)
    assert "quota exceeded" in complaints(job)[0]
    assert (job.folder / TAIL).exists()


@pytest.mark.parametrize("options", [[], ["--spool", "spool"]], ids=["mapped", "spooled"])
def test_whichever_file_operation_fails_the_job_ends_as_it_would_have(mpich, options):
    """TEST_FAULTS=1000 tries them all. test_finish.py does the same to the writers."""

    def run_with(fault):
        words = [MPITAP, "run", "--format", "none", "--patience", 2, *options, "--"]
        words += [mpich.compile("meddled.c"), "threads", 2]
        return mpich.run([*fault, *words, ":", "-n", 1, *words], ranks=1)

    log = mpich.new_folder() / "log"
    run_with([*failing(mpich, "none"), f"FAULT_LOG={log}"])
    counts = Counter(log.read_text().split())
    assert {"open", "pwrite", "mmap", "mkdir", "close", "unlink"} <= counts.keys()
    chance = random.Random(len(options))
    faults = [(call, at) for call, count in sorted(counts.items()) for at in range(1, count + 1)]
    chance.shuffle(faults)
    # One of each kind comes first.
    faults.sort(key=lambda fault, seen=set(): fault[0] in seen or bool(seen.add(fault[0])))
    for call, at in faults[: int(os.environ.get("TEST_FAULTS", "14"))]:
        error = chance.choice([errno.EIO, errno.ENOSPC, errno.ESTALE, errno.EMFILE, errno.EACCES])
        job = run_with(failing(mpich, call, at, error, lasts=chance.random() < 0.3))
        assert job.stdout == RESULT, job
        assert len(complaints(job)) <= 2, job  # one about the spool, and one about the journal
        # A rank that cannot read its launcher's command line takes a folder of its own, and says so.
        folders = sorted(job.folder.glob("mpitap-trace*")) if "to another folder" in job.stderr else []
        verdict = mpitap("check", *(folders or [job.folder / "mpitap-trace"]), status=None)
        if verdict.status == 0:
            assert f"{2 * (2 * TAILFUL + 13)} calls, 20 messages" in verdict.stdout, job
        else:
            causes = [os.strerror(error), "out of memory" if call == "mmap" else "is not to be seen"]
            assert any(cause in job.stderr for cause in causes), f"{job}\n{verdict.stdout}"
