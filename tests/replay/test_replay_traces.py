"""Real traces run again: natively under the other MPI, and in SimGrid."""

import json
import re
import shutil
from collections import Counter

import pytest

from support import MPITAP, mpitap, run

HAZARDS = "replay_hazards.c"
# Program, arguments and ranks. Together they make every kind of message, collective and communicator.
PROGRAMS = {
    "point-to-point": ("point_to_point.c", [], 2),
    "request corners": ("request_corners.c", [], 2),
    "collectives": ("collectives.c", [], 3),
    "communicators": ("communicators.c", [], 3),
    "wildcards": ("random_messages.c", [1], 3),
    "callbacks": ("callbacks.c", [], 2),
    "racing threads": ("threads.c", ["race"], 2),
    "reversed": (HAZARDS, ["reversed"], 2),
    "listeners": (HAZARDS, ["listeners"], 2),
}
BUFFERING = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
BUFFERING |= {"OMPI_MCA_btl_tcp_eager_limit": 1 << 20}


def ranks_of(trace):
    return trace.report()["ranks"]


def replay(mpi, trace, *options, **how):
    return mpi.run([MPITAP, "replay", trace.folder, *options], ranks=ranks_of(trace), **how)


def traced_replay(mpi, trace, *options):
    return mpi.trace([MPITAP, "replay", trace.folder, *options], ranks=ranks_of(trace))


def pairs(trace):
    return {(pair["from"], pair["to"]): (pair["messages"], pair["bytes"]) for pair in trace.report()["pairs"]}


def collectives(trace):
    """How often each rank took part in each, but for those that make and free communicators."""
    ends = trace.events("MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE")
    found = ((end.rank, end["Operation"], end["Root"], end["Sent"], end["Received"]) for end in ends)
    return Counter(collective for collective in found if "HANDLE" not in collective[1])


def simulate(trace, *options):
    """Exports the trace, runs the command that mpitap suggests, and returns the simulated seconds."""
    advice = mpitap("convert", trace.folder, "--to", "ti", *options).stderr
    result = run(re.findall(r"smpirun .*", advice)[0].split(), cwd=trace.folder / "ti")
    assert not re.search("Deadlock|not for me", result.stderr), str(result)
    return float(re.findall(r"Simulation time (\S+)", result.stderr)[-1])


def actions(trace, rank):
    return [line.split()[1:] for line in (trace.folder / f"ti/rank-{rank}.txt").read_text().splitlines()]


def flops(trace, rank):
    return [float(action[1]) for action in actions(trace, rank) if action[0] == "compute"]


@pytest.fixture(scope="module", params=PROGRAMS)
def recorded(request, openmpi):
    program, arguments, ranks = PROGRAMS[request.param]
    return openmpi.trace(program, *arguments, ranks=ranks)


def test_a_replay_has_the_same_messages_and_collectives(recorded, mpich, openmpi):
    """Under the other MPI, unless there are too many ranks for one that spins."""
    again = traced_replay(mpich if ranks_of(recorded) == 2 else openmpi, recorded)
    again.audit()
    assert pairs(again) == pairs(recorded)
    assert collectives(again) == collectives(recorded)


def test_simgrid_reaches_the_end_and_the_export_passes_the_checks_of_replay(recorded, openmpi):
    assert simulate(recorded) > 0
    openmpi.run([MPITAP, "replay", recorded.folder / "ti", "--scale", 0], ranks=ranks_of(recorded))


@pytest.mark.parametrize(
    ("hazard", "recorder"),
    [
        ("to-self", "openmpi"),
        ("outliving", "mpich"),
        ("largest-tags", "openmpi"),
        ("truncated", "mpich"),
        ("partitioned", "mpich"),
    ],
)
def test_an_awkward_trace_replays_and_simulates(request, mpich, hazard, recorder):
    trace = request.getfixturevalue(recorder).trace(HAZARDS, hazard, options=["--format", "none"])
    again = traced_replay(mpich, trace)
    assert again.audit()["messages"] == sum(messages for messages, _ in pairs(trace).values()) > 0
    assert simulate(trace) > 0


def test_persistent_collectives_in_one_order_stay_collectives(mpich, openmpi):
    trace = mpich.trace(HAZARDS, "persistent", 0)
    assert collectives(traced_replay(openmpi, trace)) == collectives(trace)


@pytest.mark.parametrize("ranks", [2, 3])
def test_persistent_collectives_in_different_orders_replay_export_and_predict(mpich, openmpi, ranks):
    trace = mpich.trace(HAZARDS, "persistent", 1, ranks=ranks)
    again = traced_replay(openmpi, trace)
    again.audit()
    assert "start them in different orders" in again.job.stderr
    assert (pairs(again)[0, 1][0], pairs(again)[1, 0][0]) == (9, 3)  # only the reductions send back
    assert pairs(again)[0, 1][1] - pairs(again)[1, 0][1] == pytest.approx(3 * (100 + 30), abs=8)
    assert simulate(trace) > 0
    openmpi.run([MPITAP, "replay", trace.folder / "ti", "--scale", 0], ranks=ranks)
    predicted = json.loads(mpitap("predict", trace.folder, "--json", "--latency", "1s").stdout)
    assert 3 <= predicted["predicted_s"] < 8  # a round takes one latency, and the barrier a few


def test_partitioned_messages_keep_their_sizes_in_any_order_of_starts(mpich):
    trace = mpich.trace(HAZARDS, "partitioned")
    simulate(trace)
    sent, received = (
        sorted(action[2:4] for action in actions(trace, rank) if action[0].endswith(verb))
        for rank, verb in enumerate(["send", "recv"])
    )
    assert sent == received and len(sent) == 3


def test_the_time_of_a_job_with_sessions_ends_where_the_last_does(mpich):
    trace = mpich.trace("sessions.c")
    spans = []
    for rank in 0, 1:
        start = trace.calls("MPI_Session_init", rank=rank)[0].leave.time
        spans.append(trace.calls("MPI_Session_finalize", rank=rank)[-1].enter.time - start)
    recorded = json.loads(replay(mpich, trace, "--json").stdout)["recorded_s"]
    assert recorded == pytest.approx(max(spans) * 1e-9, rel=0.01)


def test_a_trace_from_mpich_replays_under_open_mpi(mpich, openmpi):
    trace = mpich.trace("collectives.c", ranks=3)
    assert collectives(traced_replay(openmpi, trace)) == collectives(trace)


@pytest.fixture(scope="module")
def lammps(openmpi):
    folder = openmpi.new_folder()
    listed = run(["dpkg", "-L", "lammps-examples"]).stdout.splitlines()
    script = next(file for file in listed if file.endswith("/melt/in.melt"))
    with open(script) as text:
        (folder / "in").write_text(re.sub(r"(?m)^run\s+\d+", "run 40", text.read()))
    return openmpi.trace(["lmp", "-in", "in", "-log", "none"], cwd=folder)


def test_lammps_replays_with_the_same_calls(lammps, mpich):
    def calls(trace):
        family = re.compile("send|recv|wait|reduce|bcast|barrier|scan", re.I)
        return {
            row["name"]: row["calls"] for row in trace.report()["functions"] if family.search(row["name"])
        }

    again = traced_replay(mpich, lammps)
    assert (pairs(again), collectives(again), calls(again)) == (
        pairs(lammps),
        collectives(lammps),
        calls(lammps),
    )


def test_the_export_of_lammps_keeps_each_message(lammps):
    assert simulate(lammps) > 0
    sizes = [int(action[3]) for action in actions(lammps, 0) if action[0] in ("send", "isend")]
    assert (len(sizes), sum(sizes)) == pairs(lammps)[0, 1]


@pytest.fixture(scope="module")
def relay(openmpi):
    return openmpi.trace(HAZARDS, "relay")


def test_gaps_are_kept_and_scaled(relay, mpich, tmp_path):
    times = json.loads(replay(mpich, relay, "--json").stdout)
    assert times["recorded_s"] >= 0.4 and times["replayed_s"] >= 0.4
    assert json.loads(replay(mpich, relay, "--json", "--scale", 1.5).stdout)["replayed_s"] >= 0.6
    text = replay(mpich, relay, "--scale", 0, "--timings", tmp_path).stdout
    assert re.fullmatch(r"recorded +\S+ s\nreplayed +\S+ s +\S+% against recorded\n", text)
    rows = [line.split("\t")[1] for line in (tmp_path / "rank-0.tsv").read_text().splitlines()]
    assert rows == ["action", "MPI_Send", "MPI_Recv", "MPI_Finalize"]


@pytest.mark.parametrize(("scale", "seconds"), [(0, 0), (0.0002, 0.2)])
def test_gaps_are_no_longer_than_asked(mpich, tmp_path, scale, seconds):
    """The gap of 1,000 s is far longer than any delay that a busy machine adds."""
    (tmp_path / "actions.txt").write_text("0 compute 1e12\n")
    result = mpich.run([MPITAP, "replay", tmp_path / "actions.txt", "--json", "--scale", scale], ranks=1)
    assert seconds <= json.loads(result.stdout)["replayed_s"] < 20


def test_time_becomes_flops_at_the_stated_speed(relay):
    at_default = simulate(relay)
    nanoseconds = max(flops(relay, 0))
    assert nanoseconds >= 2e8 and at_default >= 0.4
    (relay.folder / "ti/mine.xml").write_text("kept")
    assert simulate(relay, "--speed", "2.5Gf") == pytest.approx(at_default, abs=2e-6)
    assert max(flops(relay, 0)) == pytest.approx(2.5 * nanoseconds)
    assert (relay.folder / "ti/mine.xml").read_text() == "kept"


def test_a_counter_becomes_flops(openmpi):
    counter = "sde:::counting::steps"
    trace = openmpi.trace(openmpi.compile("counting.c", flags=["-lsde"]), options=["--counters", counter])
    simulate(trace, "--counter", counter)
    assert flops(trace, 1) == [2000 + 7 + 5000000001]
    assert counter in mpitap("convert", trace.folder, "--to", "ti", "--counter", "PAPI_X", status=2).stderr


def test_the_wrong_number_of_ranks(relay, mpich):
    (message,) = mpich.run([MPITAP, "replay", relay.folder], ranks=1, status=2).messages
    assert "start it with -n 2" in message


def test_a_program_that_relied_on_buffering(openmpi, mpich):
    trace = openmpi.trace(HAZARDS, "head-to-head", 200000, env=BUFFERING)
    again = traced_replay(mpich, trace)
    assert pairs(again) == {(0, 1): (1, 200000), (1, 0): (1, 200000)}
    assert "unless MPI buffers its sends" in again.job.stderr
    assert simulate(trace) > 0


def test_a_message_past_four_gibibytes(openmpi):
    trace = openmpi.trace("datatypes.c", options=["--format", "none"])
    assert simulate(trace) > 0
    sizes = [int(action[3]) for action in actions(trace, 0) if action[0] in ("send", "isend")]
    to_itself, to_peer = (pairs(trace)[0, receiver][1] for receiver in (0, 1))
    assert to_itself == 2**32 + 2**16
    assert max(sizes) < 2**31 and sum(sizes) == to_itself + to_peer
    assert pairs(traced_replay(openmpi, trace)) == pairs(trace)


def test_a_dead_job_replays_up_to_its_death(openmpi, mpich):
    trace = openmpi.trace(HAZARDS, "dying", status=3)
    again = traced_replay(mpich, trace)
    assert pairs(again) == {(1, 0): (2, 200)}
    assert "the trace is incomplete" in again.job.stderr
    assert simulate(trace) > 0


@pytest.mark.parametrize(
    ("program", "remark"),
    [
        ("one_sided.c", r"approximated \d+ one-sided calls"),
        ("file_io.c", r"approximated \d+ file operations"),
        ("polling.c", r"approximated \d+ unsuccessful polls"),
        ("pausing.c", r"left out \d+ operations whose other side"),
    ],
)
def test_what_is_approximated_is_counted(openmpi, mpich, program, remark):
    trace = openmpi.trace(program, options=["--format", "none"])
    result = replay(mpich, trace)
    assert re.search(remark, result.stderr)
    assert not list(result.folder.iterdir())
    assert re.search(remark, mpitap("predict", trace.folder).stderr)


def test_memory_does_not_grow_with_the_trace(mpich):
    def peak_kib(rounds):
        trace = mpich.trace(HAZARDS, "alone", rounds, ranks=1, options=["--format", "none"])
        command = [shutil.which("time"), "-f", "peak %M", MPITAP, "replay", trace.folder]
        return int(re.findall(r"peak (\d+)", mpich.run(command, ranks=1).stderr)[0])

    assert peak_kib(400_000) < peak_kib(50_000) + 4096
