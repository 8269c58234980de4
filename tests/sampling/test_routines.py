"""Samples give each routine the time that the program is known to spend in it."""

import shutil

import pytest
from pytest import approx

from support import Trace, line_of, mpitap
from support.sampling import CONFINEMENTS, confined, routines_of

PROGRAM = "sampled.c"
EACH_WAY = pytest.mark.parametrize("how", CONFINEMENTS)


def trace_of(mpi, how, scene, ranks=1, options=()):
    return mpi.trace(confined(mpi, how, PROGRAM), scene, ranks=ranks, options=["--format", "none", *options])


@pytest.fixture(scope="module", params=["free", "no-perf"])
def stepped(mpi, request):
    return trace_of(mpi, request.param, "routines", ranks=2)


def test_routines_have_their_times_lines_and_callers(stepped):
    found = routines_of(stepped.report())
    chemistry = found["chemistry"]
    assert chemistry["self_s_by_rank"] == approx([0.2, 0.6], abs=0.12)
    assert (chemistry["least_s"], chemistry["most_s"]) == tuple(chemistry["self_s_by_rank"])
    assert chemistry["most_rank"] == 1
    assert chemistry["code"]["line"] == line_of(PROGRAM, "chemistry")
    assert [caller["symbol"] for caller in chemistry["callers"]] == ["step", "routines", "main"]
    assert chemistry["callers"][0]["line"] == line_of(PROGRAM, "step")
    assert found["main"]["total_s"] == approx(1.4, abs=0.1)  # without rank 0's wait in MPI


def test_an_inlined_routine_has_its_own_time(stepped):
    found = routines_of(stepped.report())
    assert found["stencil"]["self_s"] == approx(0.6, abs=0.15)
    assert found["stencil"]["code"]["line"] == line_of(PROGRAM, "stencil")
    assert found["advect"]["self_s"] < 0.05 and found["advect"]["total_s"] >= found["stencil"]["total_s"]


def test_a_skipped_routine_counts_for_its_caller(stepped):
    assert routines_of(stepped.report("--skip", "stencil"))["advect"]["self_s"] == approx(0.6, abs=0.15)


def test_filters_apply_to_samples(stepped):
    whole = stepped.report()
    assert routines_of(stepped.report("--ranks", "1"))["chemistry"]["self_s_by_rank"][0] == 0
    middle = f"{whole['elapsed_s'] / 2}s"
    halves = [routines_of(stepped.report(end, middle))["main"]["total_s"] for end in ("--from", "--until")]
    assert min(halves) > 0.1 and sum(halves) == approx(routines_of(whole)["main"]["total_s"], abs=1e-3)


def test_the_text_has_routines_and_the_report_is_the_same_under_mpirun(mpi, stepped):
    assert f"chemistry (sampled.c:{line_of(PROGRAM, 'chemistry')})" in mpitap("report", stepped.folder).stdout
    alone = mpitap("report", stepped.folder, "--json")
    assert mpi.run(alone.command).stdout == alone.stdout


def test_the_first_moments_are_sampled_though_the_sampler_starts_while_signals_are_blocked(mpi):
    library = mpi.compile("slow_thread_start.c", shared=True)
    report = mpi.trace(confined(mpi, "no-perf", PROGRAM, str(library)), "routines", ranks=1).report()
    assert "unseen_s" not in report["system"][0]["by_thread"][0]["states"]
    assert routines_of(report)["main"]["total_s"] == approx(0.5, abs=0.1)


@EACH_WAY
def test_threads_without_mpi_are_sampled_even_if_they_are_short_lived(openmpi, how):
    report = trace_of(openmpi, how, "threads").report()
    found = routines_of(report)
    assert found["assist"]["total_s"] == approx(0.4, abs=0.12)
    assert found["errand"]["total_s"] == approx(0.6, abs=0.2)
    assert report["system"][0]["cpu_s"] == approx(1.3, abs=0.12)
    assert report["system"][0]["threads"] >= 2


def test_threads_too_short_to_catch_do_not_count_for_a_long_one_that_has_ended(openmpi):
    found = routines_of(trace_of(openmpi, "no-perf", "fleeting_threads").report())
    assert found["assist"]["total_s"] == approx(0.4, abs=0.1)


@EACH_WAY
def test_a_sleeping_rank_is_not_called_efficient(openmpi, how):
    report = trace_of(openmpi, how, "asleep").report()
    doze = routines_of(report)["doze"]
    assert report["system"][0]["blocked_s"] == approx(0.6, abs=0.12)
    assert doze["states"]["asleep_s"] == approx(0.6, abs=0.15)
    assert doze["code"]["line"] == line_of(PROGRAM, "doze")
    assert [caller["symbol"] for caller in doze["callers"]] == ["asleep", "main"]
    assert report["efficiency"]["parallel"] > 0.9 and report["hybrid_efficiency"]["parallel"] < 0.35
    assert any(cause["kind"] == "blocked" and "doze" in cause["text"] for cause in report["causes"])


@EACH_WAY
def test_time_in_the_kernel_has_its_routine_and_its_file(openmpi, how):
    trace = trace_of(openmpi, how, "kernel")
    report = trace.report()
    found = routines_of(report)
    assert found["checkpoint"]["states"]["io_s"] > 0.15
    assert report["sampled_files"][0]["path"] == str(trace.job.folder / "field <1>.dat")
    assert found["touch_fresh_memory"]["states"]["page_faults_s"] > 0.15
    assert found["map_filled_memory"]["states"]["page_faults_s"] > 0.15
    assert "page_faults_s" not in found["checkpoint"]["states"]
    (system,) = report["system"]
    assert system["page_faults"] >= 16384 and system["peak_memory_bytes"] > 64 << 20
    assert len(system["over_time"]) >= 2


def test_ranks_that_share_a_core_are_told_so(mpi):
    report = trace_of(mpi, "free", "one_core", ranks=2).report()
    assert all(rank["no_core_s"] > 0.25 and rank["blocked_s"] < 0.1 for rank in report["system"])
    assert any(cause["kind"] == "no_core" for cause in report["causes"])


@pytest.mark.parametrize("runtime", ["libgomp.so.1", "libomp.so.5"])
@pytest.mark.parametrize("policy", ["active", "passive"])
def test_idle_openmp_threads_lower_the_hybrid_efficiency(openmpi, runtime, policy):
    program = confined(
        openmpi, "free", "idle_threads.f90", "-fopenmp", "-fno-inline", f"-l:{runtime}", "-J/dev/shm"
    )
    report = openmpi.trace(program, ranks=1, env={"OMP_WAIT_POLICY": policy}).report()
    assert report["routines"][0]["code"]["symbol"] == "model::chemistry"
    (system,) = report["system"]
    assert system["threads"] == 2
    main = system["by_thread"][0]["states"]
    assert system["openmp_idle_s"] + main.get("no_core_s", 0) > 0.7 * report["elapsed_s"]
    assert report["hybrid_efficiency"]["threads"]["parallel"] < 0.6 < report["efficiency"]["parallel"]


def test_sampling_can_be_turned_off(openmpi):
    trace = trace_of(openmpi, "free", "asleep", options=["--sample", "OFF"])
    report = trace.report()
    assert (report["routines"], report["system"], report["hybrid_efficiency"]) == ([], [], None)
    assert not list(trace.folder.glob("journal/*.samples"))


def test_damaged_or_foreign_samples_are_told_of_and_cost_no_events(stepped, tmp_path):
    copy = Trace(shutil.copytree(stepped.folder, tmp_path / "copy"))
    first, second = (copy.folder / f"journal/{rank}.samples" for rank in (0, 1))
    shutil.copy(first, second)
    first.write_bytes(first.read_bytes()[:-20])
    said = copy.check().stdout
    assert (
        "rank 0: the samples end early" in said and "rank 1: the samples file is damaged at its start" in said
    )
    assert routines_of(copy.report())["chemistry"]["self_s_by_rank"][1] == 0
