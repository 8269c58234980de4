"""Time in known libraries belongs to the routine that called them, and the report says what it was for."""

import shutil

import pytest

from support import cause_of, mpitap, run

OPTIONS = ["--format", "none", "--sample", "400"]


def report_of(mpi, scene, ranks=1):
    program = mpi.compile("activities.c", flags=["-fopenmp"])
    return mpi.trace(program, *scene.split(), ranks=ranks, options=OPTIONS).report()


def report_of_script(openmpi, scene):
    how = {"ranks": 1, "options": OPTIONS, "launcher_options": ["--bind-to", "none"]}
    return openmpi.trace("script_activities.py", scene, **how).report()


def hottest(report):
    routine = report["routines"][0]
    return routine["code"]["symbol"], max(routine["states"], key=routine["states"].get)


def test_formatting_for_a_file_is_output(mpi):
    report = report_of(mpi, "print_table")
    assert hottest(report) == ("print_table", "formatting_s")
    assert cause_of(report, "io") == ([0], "print_table")
    assert "less often, or in a plain binary form" in str(report["causes"])


def test_formatting_without_a_file_is_work_and_the_summary_names_it(mpich):
    report = report_of(mpich, "make_keys")
    assert hottest(report) == ("make_keys", "running_s")
    assert "io" not in [cause["kind"] for cause in report["causes"]]
    assert "in make_keys (activities.c:" in report["summary"] and "healthy" not in report["summary"]
    assert [row["name"] for row in report["call_tree"]] == ["make_keys"]


def test_formatting_stays_work_though_another_routine_writes_a_file(mpich):
    report = report_of(mpich, "print_table make_keys")
    states = {
        row["code"]["symbol"]: max(row["states"], key=row["states"].get) for row in report["routines"][:2]
    }
    assert (states["print_table"], states["make_keys"]) == ("formatting_s", "running_s")


def test_a_parallel_region_that_jumps_to_the_c_library_is_no_idle_pool(mpich):
    assert hottest(report_of(mpich, "fill_in_team")) == ("fill_in_team", "running_s")


def test_waiting_for_a_child_is_no_sleep(mpich):
    report = report_of(mpich, "await_child")
    assert hottest(report) == ("await_child", "children_s")
    assert "blocked" not in [cause["kind"] for cause in report["causes"]]


def test_small_independent_writes_are_told_to_be_collective(mpich):
    causes = str(report_of(mpich, "write_pieces", ranks=2)["causes"])
    assert "pieces.bin" in causes and "with 8 B a call" in causes and "Use collective I/O" in causes


def test_an_independent_write_does_not_wait_for_another_ranks_core(mpich):
    report = report_of(mpich, "take_first_core write_pieces", ranks=2)
    for rank in report["system"]:
        waits = [
            wait for wait in report["waits"] if (wait["kind"], wait["rank"]) == ("no_core", rank["rank"])
        ]
        in_writes = sum(wait["time_s"] for wait in waits if wait["function"] == "MPI_File_write_at")
        assert 0 < in_writes <= rank["no_core_s"]
    assert {"no_core", "io"} <= {cause["kind"] for cause in report["causes"]}


def test_exchanges_on_a_shared_core_take_nothing_from_the_gain_of_writes(mpich):
    report = report_of(mpich, "take_first_core write_pieces write_pieces exchange", ranks=2)
    writes = next(site for site in report["sites"] if site["function"] == "MPI_File_write_at")
    queued = max(wait["time_s"] for wait in report["waits"] if wait["function"] == "MPI_File_write_at")
    gain = next(cause["gain_s"] for cause in report["causes"] if cause["kind"] == "io")
    assert gain > 0.85 * (writes["least_s"] - queued)


def test_a_rank_that_waits_longer_for_its_device_is_a_cause(openmpi, tmp_path):
    program = openmpi.compile("device.c", flags=["-lOpenCL"])
    env = {"POCL_MAX_PTHREAD_COUNT": 1, "POCL_CACHE_DIR": tmp_path}
    report = openmpi.trace(program, options=OPTIONS, env=env).report()
    assert cause_of(report, "device") == ([1], "offload")
    assert "thread_imbalance" not in [cause["kind"] for cause in report["causes"]]


def test_the_functions_of_a_stripped_program_are_told_apart(mpich, tmp_path):
    program = shutil.copy(mpich.compile("flawed.c", flags=["-fopenmp"]), tmp_path / "bare")
    starts = {line.split()[-1]: line.split()[0] for line in run(["nm", program]).stdout.splitlines()}
    run(["strip", program])
    text = mpitap("report", mpich.trace([program], "phases", options=OPTIONS).folder).stdout
    for name in "burn", "coarsen":
        assert f"code in bare at {int(starts[name], 16):#x}" in text


@pytest.mark.parametrize(
    ("scene", "state"),
    [("use_numpy", "running_s"), ("pickle_rows", "pickling_s"), ("reduce_buffers", "running_s")],
)
def test_a_scripts_function_has_the_time_of_its_packages(openmpi, scene, state):
    report = report_of_script(openmpi, scene)
    assert hottest(report) == (scene, state)
    assert ("Use the upper-case method" in str(report["causes"])) == (scene == "pickle_rows")


def test_the_memory_of_unpickled_arrays_is_part_of_pickling(openmpi):
    kinds = {cause["kind"] for cause in report_of_script(openmpi, "pickle_array")["causes"]}
    assert kinds - {"no_core"} == {"pickling"}


def test_threads_that_share_pythons_lock_wait_for_it(openmpi):
    report = report_of_script(openmpi, "share_the_lock")
    waited = sum(thread["states"].get("lock_blocked_s", 0) for thread in report["system"][0]["by_thread"])
    assert waited > 0.2  # each needs the lock for 0.4 s
    assert "blocked" not in [cause["kind"] for cause in report["causes"]]


def test_receives_that_search_a_long_queue_are_told_to_keep_the_order(openmpi):
    program = openmpi.compile("activities.c", flags=["-fopenmp"])
    causes = openmpi.trace(program, "search_queue", options=["--sample", "off"]).report()["causes"]
    assert "messages wait unreceived at a time" in str(causes)


def test_a_datatype_with_gaps_is_named_and_a_plain_one_is_not(openmpi):
    program = openmpi.compile("activities.c", flags=["-fopenmp"])

    def causes(scene, ranks):
        return str(openmpi.trace(program, scene, ranks=ranks, options=["--sample", "off"]).report()["causes"])

    assert "packing and moving a non-contiguous datatype" in causes("exchange_columns", 1)
    assert "datatype" not in causes("exchange", 2)


def test_sampling_goes_on_when_the_main_thread_has_exited(mpi):
    assert hottest(report_of(mpi, "leave_to_thread"))[0] == "carry_on"
