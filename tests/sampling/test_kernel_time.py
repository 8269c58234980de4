"""Time in the kernel has the same state, routine and file, whatever the system lets the sampler see."""

from pathlib import Path

import pytest
from pytest import approx

from support import line_of
from support.paths import newer_glibc
from support.sampling import confined, routines_of

PROGRAM = "kernel_time.cpp"
needs_perf_for_users = pytest.mark.skipif(
    int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2,
    reason="this kernel refuses perf_event_open to users",
)
OLD_KERNEL = pytest.param("old-kernel", marks=needs_perf_for_users)


def play(mpi, how, scene, *flags, ranks=1, **more):
    """The report, rank 0's time by state, and the CPU time that it has measured for the scene."""
    trace = mpi.trace(
        confined(mpi, how, PROGRAM, *flags), scene, ranks=ranks, options=["--format=none"], **more
    )
    report = trace.report()
    return report, report["system"][0]["by_thread"][0]["states"], float(trace.job.stdout)


def assert_file_io(report, states, seconds, routine):
    assert states["io_s"] == approx(seconds, rel=0.3)
    assert states.get("page_faults_s", 0) < 0.1 * seconds
    assert routines_of(report)[routine]["states"]["io_s"] == approx(seconds, rel=0.35)
    assert Path(report["sampled_files"][0]["path"]).name == "field.dat"
    assert report["sampled_files"][0]["time_s"] > 0.6 * seconds


@pytest.mark.parametrize("how", [OLD_KERNEL, "blind"])
@pytest.mark.parametrize("scene", ["overwrite", "dump", "stream", "loadInPieces"])
def test_hidden_io_has_its_routine_and_file(openmpi, how, scene):
    assert_file_io(*play(openmpi, how, scene), scene)


@needs_perf_for_users
def test_hidden_io_has_its_routine_in_unoptimised_code(openmpi):
    assert_file_io(*play(openmpi, "old-kernel", "overwrite", "-O0", "-fno-omit-frame-pointer"), "overwrite")


@pytest.mark.parametrize("how", [OLD_KERNEL, "blind", "unprivileged"])
def test_hidden_page_faults_have_their_routine(openmpi, how):
    report, states, seconds = play(openmpi, how, "touchFresh")
    assert states["page_faults_s"] == approx(seconds, rel=0.3)
    assert routines_of(report)["touchFresh"]["states"]["page_faults_s"] > 0.6 * seconds
    assert states.get("io_s", 0) < 0.1 * seconds


@pytest.mark.parametrize("how", ["free", "no-perf", OLD_KERNEL, "blind"])
def test_faults_in_a_mapped_file_are_its_io(openmpi, how):
    report, states, seconds = play(openmpi, how, "touchMapped")
    assert states["io_s"] > 0.5 * seconds > 4 * states.get("page_faults_s", 0)
    assert Path(report["sampled_files"][0]["path"]).name == "field.dat"


@pytest.mark.parametrize("how", [OLD_KERNEL, "blind"])
@pytest.mark.parametrize("transport", ["vader", "tcp"])
def test_the_kernels_copies_of_messages_are_mpis_time(openmpi, how, transport):
    env = {"OMPI_MCA_btl": f"self,{transport}", "OMPI_MCA_btl_tcp_if_include": "lo"}
    _, states, seconds = play(openmpi, how, "exchange", ranks=2, env=env)
    assert states["mpi_running_s"] > 0.75 * seconds
    assert states.get("io_s", 0) < 0.1 * seconds


def test_a_run_has_its_states_from_the_start(openmpi):
    """Before the sampler has found that it needs a timer."""
    trace = openmpi.trace(confined(openmpi, "unprivileged", PROGRAM), "overwrite", ranks=1)
    whole = trace.report()
    states = trace.report("--until", f"{whole['elapsed_s'] / 5}s")["system"][0]["by_thread"][0]["states"]
    assert states["io_s"] > 3 * states.get("unseen_s", 0)


@pytest.mark.parametrize("how", ["free", "no-perf", OLD_KERNEL])
def test_io_is_known_through_the_shared_stub_of_glibc_2_41(openmpi, how):
    *confinement, program = confined(openmpi, how, PROGRAM)
    trace = openmpi.trace([*confinement, *newer_glibc(), program], "dump", ranks=1, options=["--format=none"])
    report = trace.report()
    assert_file_io(report, report["system"][0]["by_thread"][0]["states"], float(trace.job.stdout), "dump")


@pytest.mark.parametrize("how", ["free", "no-perf"])
def test_a_large_frame_keeps_its_callers(openmpi, how):
    found = routines_of(openmpi.trace(confined(openmpi, how, "sampled.c"), "large_frames", ranks=1).report())
    assert [caller["symbol"] for caller in found["smooth"]["callers"]] == ["relax", "large_frames", "main"]
    assert found["smooth"]["callers"][0]["line"] == line_of("sampled.c", "relax")
    assert found["main"]["total_s"] == approx(0.8, abs=0.15)


def test_a_thread_that_blocks_in_a_function_without_a_frame_has_its_callers(openmpi):
    found = routines_of(
        openmpi.trace(confined(openmpi, "free", "sampled.c"), "leaf_asleep", ranks=1).report()
    )
    assert [caller["symbol"] for caller in found["nap_directly"]["callers"]] == ["leaf_asleep", "main"]
    assert found["nap_directly"]["states"]["asleep_s"] > 0.4


def test_io_is_not_charged_to_the_next_file_with_its_descriptor(openmpi):
    trace = openmpi.trace("reused_descriptor.c", ranks=1, options=["--format=none"])
    seconds = {Path(file["path"] or "").name: file["time_s"] for file in trace.report()["sampled_files"]}
    assert "table.dat" in seconds
    assert seconds.get("energies.dat", 0) < 0.2 * sum(seconds.values())
