"""What Scalasca asks of an archive, seen through otf2-print."""

from collections import Counter, defaultdict

import pytest

from support import Trace


def steps_by_location(trace):
    """Each enter (+) and leave (-). Scalasca takes measurement off and on for those of a region."""
    steps = defaultdict(list)
    for event in trace.events("ENTER", "LEAVE", "MEASUREMENT_ON_OFF"):
        if event.kind == "MEASUREMENT_ON_OFF":
            steps[event.id].append("+off" if event["Mode"] == "OFF" else "-off")
        else:
            steps[event.id].append(("+" if event.kind == "ENTER" else "-") + event["Region"])
    return steps


def assert_one_tree(steps):
    assert (steps[0], steps[-1]) == ("+program", "-program")
    stack = []
    for step in steps[1:-1]:
        if step.startswith("+"):
            assert step != "+off" or "off" not in stack
            stack.append(step[1:])
        else:
            assert stack.pop() == step[1:]
    assert not stack


def test_one_region_encloses_all_events_of_each_thread(openmpi):
    trace = openmpi.trace("threads.c", "turns")
    steps = steps_by_location(trace)
    assert len(steps) > 2
    for location, own in steps.items():
        assert_one_tree(own)
        events = [event for event in trace.events() if event.id == location]
        assert events[0]["Region"] == events[-1]["Region"] == "program"


@pytest.mark.parametrize("options", [[], ["--max-size", "0"]], ids=["paused", "limited"])
def test_measurement_off_is_closed_and_nests_with_phases(mpi, options):
    for steps in steps_by_location(mpi.trace("pauses_and_phases.c", options=options)).values():
        assert "+off" in steps
        assert_one_tree(steps)


def test_all_ranks_share_one_self_communicator(mpi):
    trace = mpi.trace("pauses_and_phases.c")
    (self,) = [c for c in trace.definitions("COMM") if c["Name"] == "MPI_COMM_SELF"]
    (group,) = [g for g in trace.definitions("GROUP") if g.id == self.ref("Group")]
    assert group["Type"] == "COMM_SELF"
    assert [end.ref("Communicator") for end in trace.events("MPI_COLLECTIVE_END")] == [self.id] * 2


def test_the_form_for_scalasca_has_all_but_the_lives_of_communicators_and_the_samples(openmpi):
    whole = openmpi.trace("communicators.c", ranks=3, options=["--sample", 5000])
    older = Trace(whole.convert("otf2", "--scalasca", "-o", whole.folder / "older").parent / "older")
    older.audit()

    def operations(trace):
        ends = trace.events("MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE")
        return sorted((end.rank, end["Operation"], str(end["Communicator"])) for end in ends)

    assert whole.events("COMM_CREATE") and whole.events("COMM_DESTROY")
    assert not older.events("COMM_CREATE", "COMM_DESTROY", "CALLING_CONTEXT_SAMPLE", "CALLING_CONTEXT_ENTER")
    assert operations(older) == [entry for entry in operations(whole) if "HANDLE" not in entry[1]]
    assert Counter(call.name for call in older.calls()) == Counter(call.name for call in whole.calls())
