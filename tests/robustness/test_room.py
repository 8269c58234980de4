"""A trace stays within its bounds, and leaves the room on the disk to the job."""

import shlex

import pytest

from support import MPITAP, Trace, run

MIB = 1 << 20
MANY = 4_000_000  # calls; some 20 MB of journal in each rank
NAMED_SIZE = ["--max-size", "64M"]  # such a trace may take a quarter of the free room


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def calls(trace):
    return sum(f["calls"] for f in trace.report()["functions"] if f["name"] == "MPI_Bcast")


def on_disk(mpi, mib, *arguments, options=(), before_run=(), mount="mount -t tmpfs -o size={}m none disk"):
    """Runs results.c on a disk of its own, and gives a copy of the trace that it left there."""
    job = [mpi.mpirun, "-n", 2, *before_run, MPITAP, "run", "-o", "disk/t", *options, "--"]
    job = shlex.join(map(str, [*job, mpi.compile("results.c"), *arguments]))
    script = f"mkdir disk; {mount.format(mib)}; {job}; cp -r disk/t copy; umount disk"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
    result = run(private, cwd=mpi.new_folder(), env=mpi.env)
    assert result.stdout == "written\n"
    return Trace(result.folder / "copy", result)


def boasting(mpi):
    """The words that keep the ranks from seeing how little room there is."""
    return ["env", f"LD_PRELOAD={mpi.compile('boasting_disk.c', shared=True)}"]


def traced(mpi, count, *options):
    folder = mpi.new_folder()
    (folder / "disk").mkdir()
    return mpi.trace("results.c", count, 1, options=options, cwd=folder)


@pytest.mark.parametrize(
    ("options", "mib"), [([], 1), (NAMED_SIZE, 8)], ids=["default", "more-than-there-is"]
)
def test_a_trace_takes_its_part_of_the_free_room_and_still_counts_every_call(mpich, options, mib):
    trace = on_disk(mpich, 32, MANY, (31 - mib) << 10, options=options)
    assert mib * MIB / 4 < size_of(trace.folder) < mib * MIB
    assert "its share of the disk's free room" in trace.job.messages[0]
    assert calls(trace) == 2 * MANY


def test_max_total_bounds_the_whole_folder(mpi):
    trace = traced(mpi, MANY // 4, "--max-total", "4M", "--sample", 10_000)
    assert size_of(trace.folder) < 4 * MIB
    assert "its share of --max-total" in trace.job.messages[0]
    assert calls(trace) == 2 * (MANY // 4)


@pytest.mark.parametrize("options", [[], ["--spool", "spool"]], ids=["mapped", "spooled"])
def test_the_trace_gives_room_back_when_the_job_fills_the_disk(mpich, options):
    trace = on_disk(mpich, 32, MANY, 1 << 10, 29 << 10, options=[*options, *NAMED_SIZE])
    assert size_of(trace.folder) < 2 * MIB
    assert len([line for line in trace.job.messages if "to leave the job that room" in line]) == 1
    said = trace.check(status=1).stdout
    assert "to leave the job that room" in said and "truncated" not in said and "spool" not in said
    assert trace.report()["unfinished"] == []
    assert not list(trace.job.folder.glob("spool/*"))
    trace.convert("otf2")
    trace.audit(partial=True)


@pytest.mark.parametrize("options", [[], ["--spool", "spool"]], ids=["mapped", "spooled"])
def test_the_trace_gives_room_back_at_a_limit_that_it_could_not_see(mpich, options):
    """Like a quota on NFS: the file system claims to have plenty of room until a write fails."""
    trace = on_disk(
        mpich, 16, MANY, 6 << 10, options=[*options, "--format", "none"], before_run=boasting(mpich)
    )
    assert "No space left" in trace.job.messages[0]
    assert "to leave the job that room" in trace.check(status=1).stdout
    assert trace.report()["unfinished"] == []


def assert_left_to_convert(trace, why):
    line = trace.job.messages[-1]
    assert "without otf2" in line and why in line
    assert {file.name for file in trace.folder.iterdir()} == {"journal", "summary.json", "symbols.json"}
    assert shlex.split(line.partition("; next: ")[2])[1::2] == ["convert", "--to"]


def test_the_default_archive_gives_way_to_results_that_are_written_after_finalize(mpich):
    kept = on_disk(mpich, 32, 40_000, 1, options=NAMED_SIZE)
    assert kept.anchor.exists() and size_of(kept.folder / "traces") > 2 * MIB
    trace = on_disk(mpich, 32, 40_000, 30 << 10, options=NAMED_SIZE, before_run=["env", "PATIENT=1"])
    assert len(trace.job.messages) == 2 and "archive was deleted" in trace.job.messages[1]
    assert {file.name for file in trace.folder.iterdir()} == {"journal", "summary.json", "symbols.json"}
    trace.check()
    assert calls(trace) == 2 * 40_000


@pytest.mark.parametrize("count", [38_000, 100_000], ids=["found-by-writing", "foreseen"])
def test_max_size_bounds_the_default_archive_but_not_one_that_was_asked_for(mpich, count):
    assert_left_to_convert(traced(mpich, count, "--max-size", "1500K"), "size limit allows 2.93 MiB")
    named = traced(mpich, count, "--max-size", "1500K", "--format", "otf2")
    assert size_of(named.folder / "traces") > 2 * 1500 << 10


def test_an_archive_that_would_take_long_beside_the_run_is_left_to_convert(mpich):
    assert_left_to_convert(traced(mpich, MANY), "hold the job up")


def test_an_archive_that_was_asked_for_is_written_if_there_is_room(mpich):
    assert_left_to_convert(on_disk(mpich, 24, 100_000, 1), "the whole trace may have")
    assert on_disk(mpich, 24, 100_000, 1, options=["--format", "otf2"]).anchor.exists()
    too_small = on_disk(mpich, 10, 100_000, 7 << 10, options=["--format", "otf2"], before_run=boasting(mpich))
    assert_left_to_convert(too_small, "")
