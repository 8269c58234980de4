"""The end of a job: the ranks write the formats together, and one line tells how that went."""

import fcntl
import os
import random
import re
import shlex
import shutil
import signal
from collections import Counter

import pytest

from support import BUILD, MPITAP, Process, Trace, run, wait_until


def next_command(line):
    return shlex.split(line.partition("; next: ")[2])


def assert_no_litter(trace):
    assert not list(trace.folder.glob(".*"))


def test_64_ranks_write_one_archive(openmpi):
    trace = openmpi.trace("rounds.c", 2, ranks=64)
    assert len(trace.job.messages) == 1
    assert trace.audit()["messages"] == 128


@pytest.mark.parametrize(
    ("program", "options"),
    [(["rounds.c", 3], []), (["pausing.c"], []), (["rounds.c", 5000], ["--max-size", "8K"])],
    ids=["whole", "paused", "limited"],
)
def test_each_rank_writes_its_own_events_and_once(mpi, program, options):
    watch = ["strace", "-ff", "--seccomp-bpf", "-e", "trace=openat", "-o", "opened"]
    job = mpi.run([*watch, MPITAP, "run", *options, "--", *mpi.command(program[0]), *program[1:]])
    by_process = (re.findall(r"(\d+)\.evt", log.read_text()) for log in job.folder.glob("opened.*"))
    assert sorted(filter(None, by_process)) == [["0"], ["1"]]
    Trace(job.folder / "mpitap-trace", job).audit(partial=bool(options))


def test_a_rank_that_has_something_to_leave_out_writes_its_events_again_itself(mpi):
    watch = ["strace", "-ff", "--seccomp-bpf", "-e", "trace=openat", "-o", "opened"]
    job = mpi.run([*watch, MPITAP, "run", "--", *mpi.command("freed_receive.c")])
    by_process = (re.findall(r"(\d+)\.evt", log.read_text()) for log in job.folder.glob("opened.*"))
    assert sorted(filter(None, by_process)) == [["0", "0"], ["1", "1"]]
    Trace(job.folder / "mpitap-trace", job).audit(partial=True)


def test_the_closing_lines_command_works_as_typed(mpi):
    job = mpi.run("rounds.c", 3, traced=True, options=["-o", "it's a $trace", "--format", "none"])
    (line,) = job.messages
    assert "MPI_Sendrecv_replace" in run(["sh", "-c", line.partition("; next: ")[2]]).stdout
    assert not (job.folder / "it's a $trace" / "traces.otf2").exists()


def test_a_rank_that_fails_after_finalize_does_not_cost_the_output(mpi):
    trace = mpi.trace("rounds.c", 3, "fail", status=3)
    assert trace.audit()["messages"] == 6


def test_a_program_that_never_finalizes_has_its_output(mpi):
    trace = mpi.trace("rounds.c", 3, "return", status=None)
    assert len(trace.job.messages) == 1
    assert trace.audit(partial=True)["messages"] == 6
    assert_no_litter(trace)


def test_a_rank_that_abandons_the_others_does_not_wait_for_them(mpi):
    trace = mpi.trace("rounds.c", 3, "abandon", status=None)
    (line,) = trace.job.messages
    assert next_command(line)[1:] == ["convert", str(trace.folder), "--to", "otf2"]
    assert trace.audit(partial=True)["calls"]["MPI_Sendrecv_replace"] == 6


def test_a_file_operation_that_hangs_does_not_hold_the_job(mpi):
    folder = mpi.new_folder()
    (folder / "trace").mkdir()
    # Whoever opens this file, to see whether it may be replaced, waits for the lease.
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with (folder / "trace" / "traces.def").open("w") as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        job = mpi.run("rounds.c", 3, traced=True, options=["-o", "trace", "--patience", 1], cwd=folder)
    signal.signal(signal.SIGIO, handler)
    (line,) = job.messages
    assert job.stdout == "done\n"
    assert "a file operation has hung" in line
    (folder / "trace" / "traces.def").unlink()
    run(shlex.split(line.partition("run: ")[2]))
    assert Trace(folder / "trace").audit()["messages"] == 6


def test_a_file_quota_that_runs_out_at_any_point_lets_the_job_end(openmpi):
    def start_with(files):
        job = [openmpi.mpirun, "-n", 2, MPITAP, "run", "-o", "disk/t", "--", openmpi.compile("rounds.c"), 3]
        script = f"mkdir disk; mount -t tmpfs -o nr_inodes={files} none disk; {shlex.join(map(str, job))}"
        private = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
        return Process(private, cwd=openmpi.new_folder(), env=openmpi.env | {"MPITAP_PATIENCE": 2})

    for files in range(10, 28, 3):
        job = start_with(files).wait()
        assert (job.stdout, len(job.messages) in (1, 2)) == ("done\n", True), job


# The tests below start the ranks' processes themselves, to decide which come and when.


@pytest.fixture
def trace(tmp_path):
    run([BUILD / "bench" / "generate_journals", tmp_path / "trace", 3, 200])
    return Trace(tmp_path / "trace")


def finish_command(folder, rank, formats="otf2", patience=10):
    return [MPITAP, "finish", folder, "--rank", rank, "--format", formats, "--patience", patience]


def start(trace, rank, formats="otf2", limit=(), patience=10):
    return Process([*limit, *finish_command(trace.folder, rank, formats, patience)])


def wait_for_its_sign(trace):
    wait_until(lambda: any(file.is_file() and file.stat().st_size for file in trace.folder.glob(".*/**/*")))


def messages(processes):
    return [line for process in list(processes) for line in process.wait().messages]


def test_the_lowest_traced_rank_says_that_others_are_missing(trace):
    for file in (trace.folder / "journal").glob("0.*"):
        file.unlink()
    lowest, other = start(trace, 1), start(trace, 2)
    assert not messages([other])
    (line,) = messages([lowest])
    assert "only 2 of 3 ranks" in line
    assert next_command(line)[1] == "convert"
    trace.audit(partial=True)


def test_a_rank_that_was_killed_on_the_way_is_made_up_for(trace):
    with start(trace, 1):
        wait_for_its_sign(trace)
    assert len(messages([start(trace, 2), start(trace, 0, patience=1)])) == 1
    assert trace.audit()["ranks"] == 3
    assert_no_litter(trace)


def test_a_rank_that_wakes_up_too_late_spoils_nothing(trace):
    with start(trace, 1) as sleeper:
        wait_for_its_sign(trace)
        sleeper.popen.send_signal(signal.SIGSTOP)
        assert len(messages([start(trace, 2), start(trace, 0, patience=1)])) == 1
        sleeper.popen.send_signal(signal.SIGCONT)
        assert not messages([sleeper])
    assert trace.audit()["ranks"] == 3
    assert_no_litter(trace)


def test_another_rank_stands_in_for_a_leader_that_never_comes(trace):
    assert len(messages([start(trace, 1, patience=2), start(trace, 2, patience=2)])) == 1
    assert trace.audit()["ranks"] == 3
    assert not messages([start(trace, 0)])
    assert_no_litter(trace)


def test_a_slow_rank_may_take_longer_than_the_patience(tmp_path):
    run([BUILD / "bench" / "generate_journals", tmp_path / "trace", 2, 800_000])
    trace = Trace(tmp_path / "trace")
    slowly = ["strace", "-o", tmp_path / "slow", "-e", "trace=write", "-e", "inject=write:delay_exit=300ms"]
    watch = ["strace", "-f", "-o", tmp_path / "leader", "-e", "trace=openat"]
    (line,) = messages([start(trace, 1, limit=slowly, patience=3), start(trace, 0, limit=watch, patience=3)])
    assert "(otf2)" in line
    assert (tmp_path / "slow").read_text().count("DELAYED") * 0.3 > 4
    assert re.findall(r"(\d+)\.evt", (tmp_path / "leader").read_text()) == ["0"]


def on_three_hosts(folder, calls):
    run([BUILD / "bench" / "generate_journals", folder, 3, calls, 4, 3])
    return Trace(folder)


def assert_fit_is_that_of_one_process(trace):
    fit = trace.folder / "clocks.json"
    at_finalize = fit.read_text()
    fit.unlink()
    assert "before the send" not in trace.check().stdout
    assert fit.read_text() == at_finalize


def test_the_leader_aligns_the_clocks_without_reading_the_other_ranks_calls(tmp_path):
    trace = on_three_hosts(tmp_path / "trace", 600_000)
    size = (trace.folder / "journal" / "1.0.events").stat().st_size
    watch = ["strace", "-ff", "-y", "-o", tmp_path / "leader", "-e", "trace=read,pread64"]
    (line,) = messages([start(trace, 1), start(trace, 2), start(trace, 0, limit=watch)])
    assert "(otf2)" in line
    reads = "".join(log.read_text() for log in tmp_path.glob("leader.*"))
    assert 0 < sum(map(int, re.findall(r"/1\.0\.events>.* = (\d+)\n", reads))) < size / 2
    assert_fit_is_that_of_one_process(trace)
    assert_no_litter(trace)


def test_the_leader_aligns_the_clocks_alone_if_a_rank_was_killed_on_the_way(tmp_path):
    trace = on_three_hosts(tmp_path / "trace", 200)
    with start(trace, 1):
        wait_for_its_sign(trace)
    assert len(messages([start(trace, 2), start(trace, 0, patience=1)])) == 1
    assert trace.audit()["ranks"] == 3
    assert_fit_is_that_of_one_process(trace)
    assert_no_litter(trace)


def test_a_file_system_that_remembers_missing_names_holds_nobody_up(tmp_path):
    """Each rank has its own mount, as on NFS, and a wait in vain would outlast the test."""
    trace = on_three_hosts(tmp_path / "trace", 200)
    mounts = [f"mkdir {r}; bindfs -f -o negative_timeout=999 trace {r} &" for r in range(3)]
    mounted = [f"until mountpoint -q {r}; do sleep 0.01; done;" for r in range(3)]
    ranks = [
        shlex.join(map(str, finish_command(str(r), r, patience=999))) + ' & p="$p $!"; sleep 0.2;'
        for r in range(3)
    ]
    script = " ".join([*mounts, *mounted, *ranks, "wait $p; umount 0 1 2; wait"])
    (line,) = run(["unshare", "--map-root-user", "--mount", "sh", "-c", script], cwd=tmp_path).messages
    assert "(otf2)" in line
    assert trace.audit()["ranks"] == 3


def file_operations(log, folder):
    """Each system call on the trace's folder: its name, and which of that name's calls it was."""
    seen = Counter()
    for line in log.read_text().splitlines():
        name = line.partition("(")[0]
        seen[name] += 1
        if str(folder) in line and name not in ("execve", "mmap") and "mpitap: " not in line:
            yield name, seen[name]


def test_whichever_file_operation_fails_the_ranks_end_and_leave_no_broken_archive(tmp_path):
    """TEST_FAULTS=1000 tries them all."""

    def start_both(name, options):
        copy = Trace(shutil.copytree(tmp_path / "pristine", tmp_path / name))
        straces = (["strace", "-y", "-o", f"{copy.folder}.{rank}", *options.get(rank, [])] for rank in (0, 1))
        return copy, [start(copy, rank, limit=strace, patience=1) for rank, strace in enumerate(straces)]

    run([BUILD / "bench" / "generate_journals", tmp_path / "pristine", 2, 200, 4, 2])
    sound, processes = start_both("sound", {})
    messages(processes)
    faults = [(r, *call) for r in (0, 1) for call in file_operations(tmp_path / f"sound.{r}", sound.folder)]
    chance = random.Random(1)
    chance.shuffle(faults)
    for rank, call, ordinal in faults[: int(os.environ.get("TEST_FAULTS", "20"))]:
        fault = f"{call}:error={chance.choice(['EIO', 'ENOSPC', 'ESTALE'])}:when={ordinal}"
        trace, processes = start_both(f"{rank}-{call}-{ordinal}", {rank: ["-e", f"inject={fault}"]})
        said = messages(processes)
        assert len(said) == 1, (rank, fault, said)
        if (trace.folder / "traces.otf2").exists():
            trace.audit(partial=True)


@pytest.mark.parametrize("recorder_spoke", [False, True])
def test_a_size_limit_gives_one_message_and_no_broken_output(trace, recorder_spoke):
    if recorder_spoke:
        (trace.folder / "journal" / "said.failure").touch()
    (line,) = messages(start(trace, rank, "otf2,paje", ["prlimit", "--fsize=2000"]) for rank in range(3))
    assert ("File too large" in line) != recorder_spoke
    assert {file.name for file in trace.folder.iterdir()} == {"journal", "summary.json", "symbols.json"}
    run(next_command(line))
    trace.audit()


def test_damage_gives_a_valid_archive_and_is_told(tmp_path):
    run([BUILD / "bench" / "generate_journals", tmp_path / "trace", 3, 10_000])
    trace = Trace(tmp_path / "trace")
    with (trace.folder / "journal" / "1.0.events").open("r+b") as events:
        events.seek(20_000)
        events.write(b"damage")
    (line,) = messages(start(trace, rank) for rank in range(3))
    assert "(otf2); it is incomplete" in line
    trace.audit(partial=True)


def test_a_format_that_fails_does_not_cost_the_others(trace):
    (trace.folder / "dag.dot").write_text("mine")
    (line,) = messages(start(trace, rank, "dot,otf2") for rank in range(3))
    assert "(otf2), without dot" in line
    assert trace.audit()["ranks"] == 3


def test_convert_clears_what_a_job_killed_at_its_end_left(trace):
    with start(trace, 1):
        wait_for_its_sign(trace)
    trace.convert("otf2")
    assert_no_litter(trace)
