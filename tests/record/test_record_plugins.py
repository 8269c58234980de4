"""Each call goes where it would without mpitap. Those that go to MPI are recorded, or said to be missing."""

import os
import re
from collections import Counter

import pytest

from support import LIBMPITAP, PROGRAMS, Trace, line_of, run
from support.mpi import EMULATED
from support.transcript import site_of

NOW, LAZY, DEEP, GLOBAL = os.RTLD_NOW, os.RTLD_LAZY, os.RTLD_DEEPBIND, os.RTLD_GLOBAL


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    """The parts that link no MPI. `indirect` brings in the stubs for a library that does not name them."""
    folder = tmp_path_factory.mktemp("plugins")

    def build(name, *flags):
        run(["cc", "-O2", PROGRAMS / "plugins.c", "-o", folder / name, "-Wl,--no-as-needed", *flags])
        return folder / name

    shared = ["-shared", "-fPIC"]
    stubs = build("libstubs.so", "-DSTUBS", "-Wl,--hash-style=sysv", *shared)
    return {
        "empty": build("empty.so", "-DEMPTY", *shared),
        "host": build("host", "-ldl"),
        "idle": build("idle.so", "-DIDLE", *shared, stubs),
        "direct": build("direct.so", "-DSERIAL", *shared, stubs),
        "indirect": build("indirect.so", "-DEMPTY", *shared, build("bare.so", "-DSERIAL", *shared), stubs),
    }


def part(mpi, name, *flags):
    return mpi.compile("plugins.c", flags=[f"-D{name}", "-Wl,--no-as-needed", *flags], shared=True)


def library_of(mpi):
    return re.search(r"=> (\S+/libmpi(?:ch|_abi)?\.so\S*)", run(["ldd", part(mpi, "STARTER")]).stdout)[1]


def calls_in(trace):
    return Counter(call.name for call in trace.calls())


@pytest.mark.parametrize(
    ("stubs_first", "linked", "flags"),
    [(True, "direct", NOW), (False, "direct", LAZY), (False, "indirect", NOW)],
)
def test_serial_stubs_and_the_real_mpi_each_keep_their_calls(mpi, serial, stubs_first, linked, flags):
    stubs, real = [serial[linked], flags], [part(mpi, "STARTER"), NOW]
    command = [serial["host"], *(stubs + real if stubs_first else real + stubs)]
    if not stubs_first and mpi.family == "openmpi" and mpi.run(command, ranks=1, status=None).status != 0:
        pytest.skip("this Open MPI makes its names global as it starts, so the stubs fail without mpitap too")
    trace = mpi.trace(command, ranks=1)
    assert trace.job.stdout.split() == (["42", "1"] if stubs_first else ["1", "42"])
    assert calls_in(trace) == {"MPI_Init": 1, "MPI_Comm_size": 1, "MPI_Finalize": 1}
    trace.check()


def test_stubs_that_are_bound_deeply_keep_their_calls_beside_a_global_mpi(mpi, serial):
    trace = mpi.trace(
        [serial["host"], part(mpi, "STARTER"), NOW | GLOBAL, serial["direct"], LAZY | DEEP], ranks=1
    )
    assert trace.job.stdout.split() == ["1", "42"]
    trace.check()


def test_a_second_mpi_keeps_its_calls(mpich, openmpi, serial):
    """Open MPI is only asked whether it runs, and MPICH would say yes."""
    source = mpich.new_folder() / "asks.c"
    source.write_text("#include <mpi.h>\nint work(void) { int on; MPI_Initialized(&on); return on; }\n")
    other = openmpi.compile(source, shared=True)
    trace = mpich.trace([serial["host"], part(mpich, "STARTER"), NOW, other, NOW], ranks=1)
    assert trace.job.stdout.split() == ["1", "0"]


@pytest.mark.parametrize("flags", [NOW, LAZY], ids=["now", "lazy"])
def test_a_deeply_bound_plugin_is_recorded(mpi, serial, flags):
    plugins = [part(mpi, "STARTER"), flags | DEEP, part(mpi, "BARRIERS"), flags | DEEP]
    trace = mpi.trace([serial["host"], *plugins], ranks=1)
    assert calls_in(trace) == {"MPI_Init": 1, "MPI_Comm_size": 1, "MPI_Barrier": 12, "MPI_Finalize": 1}
    assert site_of(trace.calls("MPI_Barrier")[-1]) == ("plugins.c", line_of("plugins.c", "barrier"))
    trace.check()


@pytest.mark.parametrize("flags", [NOW, NOW | DEEP], ids=["usual", "deep"])
def test_calls_through_the_handle_of_mpi_are_recorded(mpi, serial, flags):
    command = [serial["host"], part(mpi, "BY_HANDLE"), flags]
    trace = mpi.trace(command, ranks=1, env={"MPI_LIBRARY": library_of(mpi)})
    assert trace.job.stdout == "1\n"
    assert calls_in(trace) == {"MPI_Init": 1, "MPI_Barrier": 11, "MPI_Finalize": 1}
    trace.check()


def test_calls_that_cannot_be_caught_are_said_to_be_missing(mpi, serial):
    """Without the compiler's start-up code, nothing tells mpitap that the plugin is being loaded."""
    plugin = part(mpi, "BARRIERS", "-nostartfiles")
    trace = mpi.trace([serial["host"], part(mpi, "STARTER"), NOW, plugin, NOW | DEEP], ranks=1)
    for said in trace.job.stderr, trace.check(status=1).stdout:
        assert re.search(rf"calls of {re.escape(str(plugin))} are missing.*RTLD_DEEPBIND", said)


@pytest.mark.parametrize("stubs", ["direct", "idle"])
def test_a_start_of_mpi_that_goes_past_global_stubs_is_named(mpi, serial, stubs):
    def command(scope):
        return [serial["host"], serial[stubs], NOW | scope, part(mpi, "STARTER"), NOW | DEEP]

    (line,) = mpi.run(command(GLOBAL), ranks=1, traced=True).messages
    assert re.search(rf"{re.escape(str(part(mpi, 'STARTER')))} were not traced.*RTLD_LOCAL", line)
    assert calls_in(mpi.trace(command(os.RTLD_LOCAL), ranks=1))["MPI_Init"] == 1


def race_with_loading(mpi, library, rounds):
    command = ["env", f"LD_PRELOAD={LIBMPITAP}", mpi.compile("loading_thread.c"), library, rounds]
    assert run(command, cwd=mpi.new_folder(), env=mpi.env).stderr == ""


def test_the_first_call_while_another_thread_unloads_a_library(mpich, serial):
    race_with_loading(mpich, serial["empty"], rounds=200)


def test_the_first_call_while_another_threads_plugin_calls_mpi_from_its_constructor(mpi):
    race_with_loading(mpi, mpi.compile("loading_thread.c", flags=["-DPLUGIN"], shared=True), rounds=3)


@pytest.mark.parametrize("started_by", ["run", "preload"])
def test_a_build_with_address_sanitizer(mpi, started_by):
    program = mpi.compile("unharmed.c", flags=["-fsanitize=address"])
    if mpi.run(program, 3, env={"ASAN_OPTIONS": "detect_leaks=0"}, status=None).status != 0:
        assert mpi.version >= (5,) or EMULATED, "Debian's own MPIs run with it"
        pytest.skip("this MPI or emulator does not run with AddressSanitizer")
    preload = ["env", f"LD_PRELOAD={LIBMPITAP}"] if started_by == "preload" else []
    job = mpi.run([*preload, program], 3, traced=not preload, env={"ASAN_OPTIONS": "detect_leaks=0"})
    trace = Trace(job.folder / "mpitap-trace", job)
    assert trace.audit()["calls"]["MPI_Sendrecv"] == 6
    trace.check()


def test_a_build_with_thread_sanitizer(mpi):
    source = mpi.new_folder() / "handles.c"
    source.write_text(
        "#include <mpi.h>\n#include <signal.h>\n"
        "static volatile int missed = 1;\n"
        "static void handle(int number) { missed = 0; }\n"
        "int main(void) {\n"
        "  signal(SIGUSR1, handle); MPI_Init(0, 0); MPI_Finalize(); raise(SIGUSR1); return missed;\n"
        "}\n"
    )
    program = mpi.compile(source, flags=["-fsanitize=thread"])
    if mpi.run(program, status=None).status != 0:
        pytest.skip("this MPI or kernel does not run with ThreadSanitizer")
    trace = mpi.trace(program)
    assert calls_in(trace) == {"MPI_Init": 2, "MPI_Finalize": 2}
    assert trace.anchor.exists()


@pytest.fixture(scope="module")
def unseen(mpi):
    """That the job runs at all shows that mpitap asks about no type that the program has not used."""
    return mpi.trace("unseen_handles.c", ranks=1, env={"MPI_LIBRARY": library_of(mpi)})


def test_a_freed_handle_that_comes_back_unseen_is_recorded(unseen):
    if unseen.job.stdout != "same handle\n":
        pytest.skip("this MPI gave the new communicator another handle")
    assert [(send["Tag"], send["Length"]) for send in unseen.events("MPI_SEND")] == [(1, 4)]
    unseen.check()


def test_with_threads_such_a_handle_is_said_to_be_missing(mpi):
    """To ask about it, mpitap would have to change error handlers that other threads rely on."""
    trace = mpi.trace("unseen_handles.c", "multiple", ranks=1, env={"MPI_LIBRARY": library_of(mpi)})
    if trace.job.stdout != "same handle\n":
        pytest.skip("this MPI gave the new communicator another handle")
    assert not trace.events("MPI_SEND")
    assert "freed communicator's handle" in trace.check(status=1).stdout


def test_sends_that_share_a_handle_end_in_their_own_waits(unseen):
    tags = {send["Request"]: send["Tag"] for send in unseen.events("MPI_ISEND")}
    assert [tags[end["Request"]] for end in unseen.events("MPI_ISEND_COMPLETE")] == list(range(111, 99, -1))


def test_a_library_that_takes_anothers_address_has_its_own_lines(mpi):
    first, second = (mpi.compile("reloading.c", flags=[f"-DLINE={line}"], shared=True) for line in (100, 200))
    trace = mpi.trace("reloading.c", first, first, second, first, ranks=1)
    assert len(set(trace.job.stdout.split()[1:])) == 1, "the later ones were loaded at one address"
    barriers = [row for row in trace.report()["sites"] if row["function"] == "MPI_Barrier"]
    assert {row["site"]["line"]: row["calls"] for row in barriers} == {100: 6, 200: 2}
