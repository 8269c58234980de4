"""One small job in every view, read by that view's own tools. tests/programs/views.c says what is in it."""

import csv
import json
import re
import shutil
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest

from support import MPITAP, ROOT, Trace, line_of, mpitap, run
from support.perfetto import below, packets

HOSTILE = 'a "b" <script>\\N&lt;\nc\x1b[1m\udcff'  # the last is a byte that is not UTF-8
LEGIBLE = 'a "b" <script>\\N&lt;\nc\\x1b[1m\\xff'
IN_PAJE = "a \\x22b\\x22 <script>\\N&lt;\\x0ac\\x1b[1m\\xff"
COUNTER = "sde:::views::steps"
STEPS = 5_000_000_001  # too many for a float


@pytest.fixture(scope="module")
def trace(mpi):
    program = mpi.compile("views.c", flags=["-lsde"])
    formats = "otf2,paje,perfetto,dot"
    options = ["--arguments", "--counters", COUNTER, "--stack", 4, "--format", formats]
    return mpi.trace(program, HOSTILE, options=options)


@pytest.fixture
def copy(trace, tmp_path):
    shutil.copytree(trace.folder / "journal", tmp_path / "copy" / "journal")
    return Trace(tmp_path / "copy")


def color_table():
    rows = re.findall(r"(?m)^(\w+)\t([\d. ]+)$", (ROOT / "writers" / "colors.tsv").read_text())
    return dict(rows)


def test_one_line_closes_the_job_and_nothing_else_is_left(trace):
    (line,) = trace.job.messages
    assert f"2 ranks is in {trace.folder} (otf2, paje, perfetto, dot)" in line
    assert line.endswith(f"mpitap report {trace.folder}")
    assert not list(trace.folder.glob(".*"))


def test_otf2_has_no_fault_and_the_definitions_that_readers_expect(trace):
    assert trace.audit()["pairs"] == {"0>1": [2, 44], "1>0": [1, 22]}
    regions = {region["Name"]: region for region in trace.definitions("REGION")}
    roles = {
        "MPI_Send": "POINT2POINT",
        "MPI_Barrier": "BARRIER",
        "MPI_Put": "RMA",
        "MPI_File_write_at": "FILE_IO",
    }
    for name, role in roles.items():
        assert [regions[name][field] for field in ("Role", "Paradigm", "File")] == [role, "MPI", "MPI"]
    assert regions[LEGIBLE]["Paradigm"] == "USER"
    assert trace.definitions("GROUP")[0]["Type"] == "COMM_LOCATIONS"
    counted = Counter(event.id for event in trace.events())
    assert {place.id: place["# Events"] for place in trace.definitions("LOCATION")} == counted
    assert len(counted) == 3
    (clock,) = trace.definitions("CLOCK_PROPERTIES")
    times = [event.time for event in trace.events()]
    assert (clock["Global Offset"], clock["Length"]) == (min(times), max(times) - min(times))
    anchor = run(["otf2-print", "-I", trace.anchor]).stdout
    assert re.search(r"MPITAP::COMMAND\nProperty value +\S+/views \$'a", anchor)
    assert re.search(r"MPITAP::MPI_VERSION\nProperty value +(Open MPI|MPICH)", anchor)


def test_otf2_events_name_the_jobs_objects_though_each_rank_numbered_its_own(trace):
    assert {event["Communicator"] for event in trace.events("MPI_SEND", "MPI_RECV")} == {LEGIBLE}
    (put,) = trace.events("RMA_PUT")
    assert (put["Window"], put["Remote"], put["Bytes"]) == (LEGIBLE, 1, 44)
    assert trace.calls("MPI_Win_fence", rank=0)[1].of("RMA_OP_COMPLETE_NON_BLOCKING")
    (write,) = trace.events("IO_OPERATION_BEGIN")
    assert write["Handle"].endswith(LEGIBLE)
    assert (write["Bytes Request"], write.attributes["Offset"]) == (55, 100)
    (late,) = trace.calls("MPI_Send", rank=1)
    assert late.enter.attributes["Call site"].endswith(f"views.c:{line_of('views.c', 'late')}")
    assert "Call path" in late.enter.attributes
    assert sum(call.leave.attributes.get("Folded calls", 1) for call in trace.calls("MPI_Iprobe")) == 500


def test_otf2_has_the_counters_before_every_enter_and_leave(trace):
    events = trace.events(rank=1)
    for before, event in zip(events[3:], events[4:], strict=False):
        assert event.kind not in ("ENTER", "LEAVE") or before.kind == "METRIC"
    assert trace.events("METRIC", rank=1)[-1].attributes[COUNTER] == STEPS


def test_convert_gives_the_events_that_the_ranks_wrote_at_the_end(trace, copy):
    copy.convert("otf2")
    for location in trace.definitions("LOCATION"):
        at_end, again = ([e for e in each.events() if e.id == location.id] for each in (trace, copy))
        assert [(e.kind, e.time, e.text) for e in at_end] == [(e.kind, e.time, e.text) for e in again]


def test_several_processes_write_the_same_archive_as_one(mpi, copy, tmp_path):
    copy.convert("otf2")
    shared = mpi.run([MPITAP, "convert", copy.folder, "--to", "otf2", "-o", tmp_path / "shared"])
    assert shared.messages == [f"mpitap: wrote {tmp_path}/shared/traces.otf2"]
    names = ["traces.def", *(f"traces/{file.name}" for file in (copy.folder / "traces").iterdir())]
    for name in names:
        assert (tmp_path / "shared" / name).read_bytes() == (copy.folder / name).read_bytes(), name


def test_processes_that_see_only_their_own_journals_write_the_same_archive(mpi, copy, tmp_path):
    copy.convert("otf2")
    for rank in (0, 1):
        others = shutil.ignore_patterns(f"{1 - rank}.*")
        shutil.copytree(copy.folder / "journal", tmp_path / f"host{rank}" / "journal", ignore=others)
    own = 'exec "$0" convert "$1/host${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" --to otf2 -o "$1/shared"'
    mpi.run(["sh", "-c", own, MPITAP, tmp_path])
    for file in [copy.folder / "traces.def", *(copy.folder / "traces").iterdir()]:
        assert (tmp_path / "shared" / file.relative_to(copy.folder)).read_bytes() == file.read_bytes(), file


def test_several_processes_read_a_share_each(mpi, copy):
    watch = ["strace", "-ff", "--seccomp-bpf", "-e", "trace=openat", "-o", "opened"]
    job = mpi.run([*watch, MPITAP, "convert", copy.folder, "--to", "otf2"])
    logs = (log.read_text() for log in job.folder.glob("opened.*"))
    read = {frozenset(re.findall(r"journal/(\d+)\.\d+\.events", log)) for log in logs}
    assert read - {frozenset()} == {frozenset("0"), frozenset("1")}


def test_several_processes_that_lack_a_shared_folder_say_so(mpi, copy, tmp_path):
    own = 'exec "$0" convert "$1" --to otf2 -o "$2/host${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"'
    (message,) = mpi.run(["sh", "-c", own, MPITAP, copy.folder, tmp_path], status=2).messages
    assert "name a shared one with -o" in message


def test_several_processes_fail_with_one_message(mpi, tmp_path):
    failed = mpi.run([MPITAP, "convert", tmp_path, "--to", "otf2"], status=2)
    assert len(failed.messages) == 1


@pytest.fixture(scope="module")
def paje(trace):
    dump = run(["pj_dump", "--user-defined", "--float-precision=9", trace.folder / "trace.paje"]).stdout
    return list(csv.reader(dump.splitlines(), skipinitialspace=True, quoting=csv.QUOTE_NONE))


def test_paje_has_the_containers_links_and_exact_counters(paje):
    containers = {row[6]: (row[1], row[2]) for row in paje if row[0] == "Container" and row[6] != "0"}
    assert containers == {
        "rank-0": ("0", "MPI"),
        "rank-1": ("0", "MPI"),
        "rank-0-thread-1": ("rank-0", "THREAD"),
        "rank-0-phases": ("rank-0", "PHASES"),
        "rank-1-phases": ("rank-1", "PHASES"),
    }
    assert sorted((row[2], *row[6:9], row[10]) for row in paje if row[0] == "Link") == [
        ("MPI_LINK", "PTP", "rank-0", "rank-1", "11"),
        ("MPI_LINK", "PTP", "rank-0", "rank-1", "33"),
        ("MPI_LINK", "PTP", "rank-1", "rank-0", "22"),
        ("MPI_RMA", "put", "rank-0", "rank-1", "44"),
    ]
    assert [row[-1] for row in paje if row[:3] == ["Variable", "rank-1", COUNTER]][-1] == str(STEPS)
    assert ["rank-1", "write"] in [[row[1], row[4]] for row in paje if row[0] == "Event"]


def test_paje_states_alternate_with_computing_until_the_container_ends(paje):
    def states(container):
        return [row for row in paje if row[:2] == ["State", container]]

    names = [row[7] for row in states("rank-0")]
    assert names[0] == "MPI_Init_thread"
    assert names[-1] == "MPI_Finalize"
    assert set(names[1::2]) == {"computing"}
    assert [row[7] for row in states("rank-0-thread-1")] == ["MPI_Send"]
    assert [row[7] for row in states("rank-1-phases")] == ["prelude", IN_PAJE]
    ends = {row[6]: float(row[4]) for row in paje if row[0] == "Container"}
    assert ends["rank-0-thread-1"] == pytest.approx(float(states("rank-0-thread-1")[0][4]), abs=1e-5)


def test_paje_has_simgrids_colours_and_vite_draws_it(trace, tmp_path):
    colors = dict(re.findall(r'(?m) S "(\w+)" "([\d. ]+)"$', (trace.folder / "trace.paje").read_text()))
    for state, entry in ("MPI_Send", "send"), ("MPI_Win_fence", "win_fence"), ("computing", "computing"):
        assert colors[state] == color_table()[entry]
    assert_vite_draws(trace.folder / "trace.paje", tmp_path)


def assert_vite_draws(paje, folder):
    drawn = run(["vite", paje, "-e", "out.svg"], cwd=folder, env={"QT_QPA_PLATFORM": "offscreen"})
    assert "0 errors and 0 warnings" in drawn.stdout + drawn.stderr


def test_paje_leaves_out_a_message_that_never_arrived(mpi, tmp_path):
    stray = mpi.trace("rounds.c", 3, "stray", options=["--format", "paje"])
    dump = run(["pj_dump", stray.folder / "trace.paje"]).stdout
    assert dump.count("MPI_LINK") == 6
    assert_vite_draws(stray.folder / "trace.paje", tmp_path)


def test_perfetto_keeps_many_calls_in_few_bytes(openmpi):
    rounds = 5000
    file = openmpi.trace("rounds.c", rounds, options=["--format", "none"]).convert("perfetto", "--no-samples")
    events = below(packets(file), "track_event")
    sent, received = (sorted(below(events, end)) for end in ("flow_ids", "terminating_flow_ids"))
    assert sent == received
    assert len(set(sent)) == 2 * rounds
    assert file.stat().st_size < 60 * 2 * rounds


def test_perfetto_has_slices_flows_and_counters(trace):
    decoded = packets(trace.folder / "trace.pftrace")
    tracks = {track["uuid"][0]: track for track in below(decoded, "track_descriptor")}
    assert below(decoded, "track_descriptor", "process", "process_name") == ["rank 0", "rank 1"]
    events = below(decoded, "track_event")
    assert set(below(events, "track_uuid")) <= tracks.keys()
    events = [event for event in events if tracks[event["track_uuid"][0]]["name"] != ["state"]]
    begins, ends, counters = (
        [event for event in events if event["type"] == [f"TYPE_{kind}"]]
        for kind in ("SLICE_BEGIN", "SLICE_END", "COUNTER")
    )
    assert Counter(below(begins, "track_uuid")) == Counter(below(ends, "track_uuid"))
    names = {name["iid"][0]: name["name"][0] for name in below(decoded, "interned_data", "event_names")}
    slices = [names[name] for name in below(begins, "name_iid")] + below(begins, "name")
    assert Counter(slices) == Counter(call.name for call in trace.calls())
    assert counters[-1]["counter_value"] == [STEPS]
    assert tracks[counters[-1]["track_uuid"][0]]["name"] == [COUNTER]

    def arguments(event):
        return {a["name"][0]: (a["int_value"] + a["string_value"])[0] for a in event["debug_annotations"]}

    sent, received = (
        {flow: arguments(event) for event in events for flow in event[end]}
        for end in ("flow_ids", "terminating_flow_ids")
    )
    assert sorted((sent[flow]["bytes"], received[flow]["bytes"]) for flow in sent) == [
        (11, 11),
        (22, 22),
        (33, 33),
    ]
    assert {end["communicator"] for end in sent.values()} == {LEGIBLE}


def read_graph(path):
    """Clusters, nodes by their ids, and edges, as Graphviz understood them."""
    graph = json.loads(run(["dot", "-Tjson0", path]).stdout)
    assert graph["rankdir"] == "LR"
    clusters = [item for item in graph["objects"] if item["name"].startswith("cluster_")]
    return (
        clusters,
        {item["_gvid"]: item for item in graph["objects"] if item not in clusters},
        graph["edges"],
    )


def test_dot_has_a_cluster_between_barriers_and_marks_the_critical_path(trace):
    clusters, nodes, edges = read_graph(trace.folder / "dag.dot")
    assert [cluster["name"] for cluster in clusters] == ["cluster_0", "cluster_1", "cluster_2"]
    between = Counter(nodes[node]["label"].split("\\n")[0] for node in clusters[1]["nodes"])
    assert between == {"MPI_Send": 3, "MPI_Recv": 3, "MPI_Barrier": 2}
    messages = {edge["label"]: edge for edge in edges if edge.get("label")}
    assert sorted(messages) == ["11 B", "22 B", "33 B"]
    late, waiting = nodes[messages["22 B"]["tail"]], nodes[messages["22 B"]["head"]]
    assert f"views.c:{line_of('views.c', 'late')}" in late["label"]
    assert f"views.c:{line_of('views.c', 'waiting')}" in waiting["label"]
    assert (late["fillcolor"], waiting["fillcolor"], late["style"]) == ("#0000ff", "#ff0000", "filled")
    assert messages["22 B"]["class"] == late["class"] == "critical"
    assert any(node.get("class") != "critical" for node in nodes.values())


def test_dot_renders_a_name_as_text(trace):
    drawn = run(["dot", "-Tsvg", trace.folder / "dag.dot"])
    assert not drawn.stderr
    texts = {text.text for text in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")}
    assert set(LEGIBLE.split("\n")) <= texts


def test_dot_refuses_a_large_graph_and_names_a_window_that_fits(copy):
    (refusal,) = mpitap("convert", copy.folder, "--to", "dot", "--max-calls", 20, status=2).messages
    assert not (copy.folder / "dag.dot").exists()
    (until,) = re.findall(r"--until (\d+ns) fits", refusal)
    assert len(read_graph(copy.convert("dot", "--max-calls", 20, "--until", until))[1]) == 20
    later = read_graph(copy.convert("dot", "--from", until, "--ranks", 1))[1].values()
    assert all("rank 1" in node["label"] and "MPI_Init" not in node["label"] for node in later)
