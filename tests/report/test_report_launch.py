"""The report says what is wrong with how a job was started, and how one that did not finish ended."""

import json
import os

import pytest

from support import MPITAP, ON_ONE_CORE, Trace, line_of, mpitap, wait_until

OPTIONS = ["--format", "none", "--sample", "400"]
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is no other core")


def program_of(mpi):
    return mpi.compile("activities.c", flags=["-fopenmp"])


def notes_of(trace):
    return {note["kind"]: note["text"] for note in trace.report()["launch"]}


def team_on_one_core(mpich, threads, ranks=1):
    command = [*ON_ONE_CORE, program_of(mpich)]
    return mpich.trace(command, "run_team", ranks=ranks, options=OPTIONS, env={"OMP_NUM_THREADS": threads})


@needs_two_cores
def test_threads_that_are_bound_to_one_core_are_told_to_widen_that(mpich):
    summary = team_on_one_core(mpich, 2).report()["summary"]
    assert "2 threads (OpenMP) are bound to 1 core" in summary and "--bind-to none" in summary


@needs_two_cores
def test_ranks_that_pin_themselves_to_one_core_are_told_so(openmpi):
    summary = openmpi.trace(program_of(openmpi), "pin_to_one_core", options=OPTIONS).report()["summary"]
    assert "2 ranks are bound to 1 core" in summary


@needs_two_cores
def test_a_killed_job_is_told_of_its_binding_and_is_not_called_faster(mpich):
    command = [*ON_ONE_CORE, program_of(mpich)]
    how = {"ranks": 1, "traced": True, "options": OPTIONS, "env": {"OMP_NUM_THREADS": 2}}
    with mpich.start(command, "run_team", "run_team", "sleep_for_ever", **how) as job:
        killed = Trace(job.folder / "mpitap-trace")
        job.wait_for_output("asleep")
        wait_until(lambda: "sleep_for_ever" in str(killed.report()["routines"]))
    assert "2 threads (OpenMP) are bound to 1 core" in str(killed.report()["causes"])
    assert (
        "The second run did not finish"
        in mpitap("diff", team_on_one_core(mpich, 2).folder, killed.folder).stdout
    )


@needs_two_cores
def test_cores_that_one_thread_leaves_unused_are_named_and_diff_lists_the_setting(mpich):
    one, two = (team_on_one_core(mpich, threads) for threads in (1, 2))
    assert "runs OpenMP code on one thread" in notes_of(one)["unused_cores"]
    assert "unused_cores" not in notes_of(two)
    diff = json.loads(mpitap("diff", one.folder, two.folder, "--json").stdout)
    assert diff["launch"] == [{"what": "OMP_NUM_THREADS", "before": "1", "after": "2"}]
    assert diff["summary"].startswith("The second run is ") and "differ in OMP_NUM_THREADS" in diff["summary"]


@pytest.mark.parametrize("transport", ["tcp", "vader"])
def test_tcp_within_a_host_is_named(openmpi, transport):
    env = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": f"self,{transport}", "OMPI_MCA_btl_tcp_if_include": "lo"}
    trace = openmpi.trace(program_of(openmpi), "exchange", options=["--sample", "off"], env=env)
    assert ("local_tcp" in notes_of(trace)) == (transport == "tcp")


def test_the_launcher_of_another_mpi_is_named(openmpi, mpich):
    command = [MPITAP, "run", "--format", "none", "--", program_of(openmpi), "do_nothing"]
    job = mpich.run(command, env=openmpi.env)
    assert "the launcher started 2 processes, but MPI sees each as a job of one rank" in job.stderr
    assert "started 2 processes" in notes_of(Trace(job.folder / "mpitap-trace"))["other_launcher"]


def test_a_long_time_before_mpi_init_is_named(mpich):
    trace = mpich.trace(["sh", "-c", f"sleep 1.2; exec {program_of(mpich)} do_nothing"], ranks=1)
    assert "before MPI_Init ended" in trace.report()["summary"]


def assert_comes_to_say(mpi, words, program, scene):
    with mpi.start(program, scene, traced=True, options=OPTIONS) as job:
        folder = job.folder / "mpitap-trace"
        wait_until(lambda: words in mpitap("report", folder, status=None).stdout)
        assert words.lower() in Trace(folder).report()["summary"].lower()


def test_a_deadlock_of_sends_gets_its_reason(mpich):
    assert_comes_to_say(mpich, "MPI buffers only small messages", program_of(mpich), "send_first")


def test_a_rank_whose_samples_end_first_is_not_stuck(mpich):
    assert_comes_to_say(mpich, "rank 1 was probably killed first", program_of(mpich), "fall_silent")


def test_a_script_that_ended_on_one_rank_is_named(openmpi):
    words = (
        f"the script of rank 0 has ended after script_activities.py:{line_of('script_activities.py', 'last')}"
    )
    assert_comes_to_say(openmpi, words, "script_activities.py", "fail_on_one_rank")


def test_a_rank_does_not_take_turns_with_itself(mpich):
    report = mpich.trace(program_of(mpich), "poll_for_itself", ranks=1, options=OPTIONS).report()
    assert report["by_rank"][0]["waiting_s"] > 0
    assert "serialisation" not in [cause["kind"] for cause in report["causes"]]
