"""Whatever the program does and whatever befalls the tracer, the job's output and exit status stay."""

import shlex

import pytest

from support import LIBMPITAP, MPITAP, PROGRAMS, Process, Trace, mpitap, run

ROUNDS = 10
RESULT = f"sum {sum(range(ROUNDS))}\n"
PAIRS = {"0>1": [ROUNDS, 4 * ROUNDS], "1>0": [ROUNDS, 4 * ROUNDS]}
CHATTER = {"CHATTER": 200_000}  # some 600 kB of journal in each rank
FLOOD = {"CHATTER": 6_000_000}  # more than the limits here allow, however well it packs


def assert_whole(trace, result=RESULT):
    assert trace.job is None or trace.job.stdout == result
    assert trace.audit()["pairs"] == PAIRS
    trace.check()


def assert_said_once(job, cause):
    assert job.stdout == RESULT
    assert len([line for line in job.messages if cause in line]) == 1, str(job)
    assert len(job.messages) <= 2, job  # and the closing line


def counted(trace, function):
    return sum(f["calls"] for f in trace.report()["functions"] if f["name"] == function)


@pytest.mark.parametrize("habit", ["fork", "chdir", "atexit"])
def test_habits(mpi, habit):
    trace = mpi.trace("unharmed.c", ROUNDS, habit)
    assert_whole(trace)
    assert counted(trace, "MPI_Comm_size") == 0  # a forked child's calls are not the rank's
    assert len(trace.job.messages) == 1


@pytest.mark.parametrize("habit", ["cancel", "small-stack"])
def test_habits_of_threads(mpi, habit):
    trace = mpi.trace("unharmed.c", ROUNDS, habit, options=["--stack", 64, "--format", "none"])
    assert trace.job.stdout == RESULT
    assert counted(trace, "MPI_Comm_size") == 400_000
    trace.check()


def test_reused_descriptors_are_left_alone(mpi):
    trace = mpi.trace("unharmed.c", ROUNDS, "descriptors", env=CHATTER, options=["--format", "none"])
    assert [file.stat().st_size for file in trace.job.folder.glob("own.*")] == [0, 0]
    assert counted(trace, "MPI_Comm_size") == 400_000


def test_signals_and_children_are_as_without_mpitap(mpi):
    assert_whole(mpi.trace("unharmed.c", ROUNDS, "signals"), mpi.run("unharmed.c", ROUNDS, "signals").stdout)


def test_a_status_after_finalize_is_kept(mpi):
    assert_whole(mpi.trace("unharmed.c", ROUNDS, env={"STATUS": 5}, status=5))


def test_a_plain_preload_keeps_the_folder_it_started_in(mpi):
    job = mpi.run(["env", f"LD_PRELOAD={LIBMPITAP}", mpi.compile("unharmed.c")], ROUNDS, "chdir")
    assert_whole(Trace(job.folder / "mpitap-trace", job))


def test_exceptions_and_static_destructors(mpi):
    library = mpi.compile("unwinding.cpp", flags=["-DLIBRARY"], shared=True)
    trace = mpi.trace(mpi.compile("unwinding.cpp", libraries=[library]), ranks=1)
    assert trace.job.stdout == "caught 20\n"
    found = trace.audit()
    assert [found["calls"][name] for name in ("MPI_Send", "MPI_Barrier", "MPI_Finalize")] == [20, 1, 1]
    assert found["messages"] == 0
    trace.check()


def test_a_program_that_uses_papi_keeps_it(mpi):
    program = mpi.compile("own_papi.c", flags=["-lpapi", "-lsde"])
    trace = mpi.trace(program, options=["--counters", "sde:::own::steps"])
    assert trace.job.stdout == "counted 5\n" * 2
    assert len([line for line in trace.job.messages if "uses PAPI itself" in line]) == 1
    assert trace.audit()["calls"]["MPI_Barrier"] == 12


@pytest.mark.parametrize("traced_rank", [0, 1])
def test_only_one_rank_is_traced(mpi, traced_rank):
    programs = [[mpi.compile("unharmed.c"), ROUNDS] for _ in range(2)]
    programs[traced_rank][:0] = [MPITAP, "run", "--"]
    job = mpi.run([*programs[0], ":", "-n", 1, *programs[1]], ranks=1)
    assert (job.stdout, len(job.messages)) == (RESULT, 1)
    trace = Trace(job.folder / "mpitap-trace", job)
    assert trace.audit(partial=True)["calls"]["MPI_Sendrecv"] == ROUNDS
    assert f"rank {1 - traced_rank}" in trace.check(status=1).stdout


def test_a_folder_that_cannot_be_made(mpi):
    assert_said_once(
        mpi.run("unharmed.c", ROUNDS, traced=True, options=["-o", "/dev/null/trace"]), "Not a directory"
    )


@pytest.mark.parametrize("env", [{}, CHATTER], ids=["seen-at-finalize", "seen-in-the-run"])
def test_a_folder_deleted_in_the_run(mpi, env):
    job = mpi.run("unharmed.c", ROUNDS, "delete", traced=True, env=env)
    assert_said_once(job, "deleted")
    assert not list(job.folder.iterdir())


def test_a_file_size_limit_in_the_run(mpi):
    trace = mpi.trace("unharmed.c", ROUNDS, "limit-early", env=FLOOD)
    assert_said_once(trace.job, "File too large")
    trace.check(status=1)
    assert counted(trace, "MPI_Comm_size") > 100_000
    assert trace.report()["unfinished"] == []


def test_a_file_size_limit_at_finalize(mpi):
    trace = mpi.trace("unharmed.c", ROUNDS, "limit-late", env={"CHATTER": 50_000})
    assert_said_once(trace.job, "too large")
    assert not (trace.folder / "traces.otf2").exists()
    trace.check()


def in_own_mounts(mpi, mount, options=(), env=None):
    """Runs the job with `disk` mounted for it alone, and keeps a copy of what it wrote there."""
    folder = mpi.new_folder()
    job = [
        mpi.mpirun,
        "-n",
        2,
        MPITAP,
        "run",
        "-o",
        "disk/trace",
        *options,
        "--",
        mpi.compile("unharmed.c"),
        ROUNDS,
    ]
    keep = "s=$?; cp -r disk copy; umount disk; exit $s"
    script = f"mkdir disk; {mount} || exit 91; {shlex.join(map(str, job))}; {keep}"
    return run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script], cwd=folder, env=mpi.env | (env or {})
    )


@pytest.mark.parametrize(
    ("size", "calls", "cause", "status"),
    [
        ("16k", CHATTER, "No space left", 1),
        ("700k", FLOOD, "No space left", 1),
        ("2m", CHATTER, "the disk has only", 0),
    ],
    ids=["start", "run", "finalize"],
)
def test_a_full_disk(mpi, size, calls, cause, status):
    """The ranks are told that there is room, or they would plan for less; see test_room.py."""
    boasting = {"LD_PRELOAD": mpi.compile("boasting_disk.c", shared=True)}
    job = in_own_mounts(mpi, f"mount -t tmpfs -o size={size} none disk", env=calls | boasting)
    assert_said_once(job, cause)
    trace = Trace(job.folder / "copy/trace")
    trace.check(status=status)
    assert not (trace.folder / "traces.otf2").exists()


def test_a_network_file_system_gets_a_spool(mpi, tmp_path):
    """FUSE counts as one. The mount refuses nothing, so the journal is what shows the spool."""
    job = in_own_mounts(mpi, "mkdir server; bindfs server disk", env={"TMPDIR": tmp_path})
    assert_whole(Trace(job.folder / "copy/trace", job))
    assert f"{tmp_path}/mpitap-spool-".encode() in (job.folder / "copy/trace/journal/0.defs").read_bytes()
    assert not list(tmp_path.glob("mpitap-*"))


def test_max_size_is_said_once_and_kept(mpi):
    trace = mpi.trace("unharmed.c", ROUNDS, env=CHATTER, options=["--max-size", "20K", "--format", "otf2"])
    assert_said_once(trace.job, "--max-size")
    assert (trace.folder / "journal/0.0.events").stat().st_size < 21 * 1024
    assert counted(trace, "MPI_Comm_size") == 400_000


def test_runs_into_one_folder_stay_apart(mpi):
    folder = mpi.new_folder()
    program = mpi.compile("unharmed.c")
    mpi.run(program, 1, traced=True, cwd=folder)
    first = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    with (
        mpi.start(program, 2, traced=True, cwd=folder) as one,
        mpi.start(program, 3, traced=True, cwd=folder) as other,
    ):
        said = {rounds: job.wait().messages[0] for rounds, job in ((2, one), (3, other))}
    assert all(file.read_bytes() == content for file, content in first.items())
    for name in ("mpitap-trace.1", "mpitap-trace.2"):
        pairs = Trace(folder / name).audit()["pairs"]
        assert pairs["0>1"] == pairs["1>0"]
        assert name in said.pop(pairs["0>1"][0])


def test_the_launcher_forwards_mpitap_to_other_hosts(mpi):
    """The remote shell starts its command here, with the empty environment of a real one."""
    folder = mpi.new_folder()
    shell = folder / "remote-shell"
    keep = "PATH=$PATH OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"
    shell.write_text(
        f'#!/bin/sh\nhost=$1; shift; touch "$0.$host"\nexec env -i {keep} TMPDIR={folder}/$host sh -c "$*"\n'
    )
    shell.chmod(0o755)
    (folder / "hosts").write_text("127.0.0.1 localhost\n10.9.0.1 here\n10.9.0.2 one\n10.9.0.3 two\n")
    for host in ("one", "two"):
        (folder / host).mkdir()
    how = {
        "openmpi": [
            "--mca",
            "plm_rsh_agent",
            shell,
            "--mca",
            "plm_rsh_no_tree_spawn",
            1,
            "--mca",
            "btl",
            "self,tcp",
            "--mca",
            "btl_tcp_if_include",
            "lo",
            "--mca",
            "rtc",
            "^hwloc",
        ],
        "mpich": ["-launcher", "rsh", "-launcher-exec", shell, "-iface", "lo"],
    }[mpi.family]
    job = [
        MPITAP,
        "run",
        "--stack",
        0,
        "--",
        mpi.mpirun,
        *how,
        "-host",
        "one,two",
        "-n",
        2,
        mpi.compile("unharmed.c"),
        ROUNDS,
    ]
    script = (
        f"ip link set lo up; hostname here; mount --bind hosts /etc/hosts; exec {shlex.join(map(str, job))}"
    )
    result = run(
        ["unshare", "--map-root-user", "--mount", "--net", "--uts", "sh", "-ec", script],
        cwd=folder,
        env=mpi.env,
    )
    assert sorted(file.suffix for file in folder.glob("remote-shell.*")) == [".one", ".two"]
    trace = Trace(folder / "mpitap-trace", result)
    assert_whole(trace)
    assert {site["site"]["line"] for site in trace.report()["sites"]} == {None}


def without_mpi(folder, *flags):
    run(["cc", PROGRAMS / "without_mpi.c", "-o", folder / "program", *flags])
    return folder / "program"


@pytest.mark.parametrize(
    ("flags", "cause"), [([], "no MPI call was seen"), (["-static"], "it is linked statically")]
)
def test_run_says_when_nothing_can_be_traced(tmp_path, flags, cause):
    command = shlex.join([str(MPITAP), "run", "--", str(without_mpi(tmp_path, *flags))])
    job = Process(["bash", "-o", "pipefail", "-c", f"{command} 2>&1 | sort"], cwd=tmp_path).wait(status=3)
    printed, said = job.stdout.splitlines()
    assert printed == "initialized 0"
    assert said.startswith("mpitap:")
    assert cause in said
    assert not (tmp_path / "mpitap-trace").exists()


def test_serial_stubs_keep_their_calls(tmp_path):
    stubs = without_mpi(tmp_path, "-DSTUBS", "-shared", "-fPIC").rename(tmp_path / "libstubs.so")
    job = run([without_mpi(tmp_path, "-Wl,--no-as-needed", stubs)], env={"LD_PRELOAD": LIBMPITAP}, status=3)
    assert (job.stdout, job.stderr) == ("initialized 42\n", "")


def test_run_answers_a_missing_program_as_a_shell_does(tmp_path):
    assert "No such file" in mpitap("run", "--", "./absent", cwd=tmp_path, status=127).messages[0]


def said_by_run(folder, *command, status):
    """Through a pipe, which stays open until the watcher that `mpitap run` leaves behind has spoken."""
    line = shlex.join(map(str, [MPITAP, "run", "--", *command]))
    job = run(["bash", "-o", "pipefail", "-c", f"{line} 2>&1 | cat"], cwd=folder, status=status)
    return job.stdout.splitlines()


def test_run_names_a_missing_interpreter(tmp_path):
    (tmp_path / "script").write_text("#!/absent/python\n")
    (tmp_path / "script").chmod(0o755)
    assert said_by_run(tmp_path, "./script", status=127) == [
        "mpitap: cannot run ./script: its interpreter is missing"
    ]


def test_a_static_starter_of_a_traced_program_is_not_complained_of(mpich, tmp_path):
    source = tmp_path / "starter.c"
    source.write_text("#include <unistd.h>\nint main(int n, char** words) { execv(words[1], words + 1); }\n")
    run(["cc", "-static", source, "-o", tmp_path / "starter"])
    job = mpich.run([tmp_path / "starter", mpich.compile("unharmed.c")], ROUNDS, traced=True)
    assert len(job.messages) == 1
    assert_whole(Trace(job.folder / "mpitap-trace", job))
