"""Runs a job on paper and writes its trace, so that a test knows every instant of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from support.paths import BUILD
from support.process import run
from support.trace import Trace

US, MS = 1000, 1_000_000
# In the order of journal::ThreadState.
STATES = ["running", "no core", "page faults", "system call", "file I/O", "asleep"]
COUNTERS = ["PAPI_TOT_INS", "PAPI_TOT_CYC"]
IPC_OF_MPI = 3  # it spins


@dataclass
class PaperCall:
    rank: int
    enter: int
    leave: int
    function: str
    line: int
    waited: int = 0
    message: tuple[int, int, int] | None = None  # of a receive: the sender, the bytes and when they were sent

    @property
    def words(self) -> str:
        return f"{self.function} at model.c:{self.line}"


@dataclass
class PaperWork:
    rank: int
    begin: int
    end: int
    routine: str
    state: str
    file: str


class PaperJob:
    """Times are nanoseconds. A message takes 2 us and 1 ns a byte, and a send never blocks. Each line of
    model.c may call one function."""

    def __init__(
        self,
        ranks: int,
        period: int = MS,
        last_start: int = 0,
        hosts: Sequence[str] = (),
        counters_at: str = "",
    ) -> None:
        """A period of 0 takes no samples. `counters_at` is as --counters-at, for instructions and cycles."""
        self.ranks = range(ranks)
        self.period = period
        self.now = [0] * (ranks - 1) + [last_start]
        self.calls: list[PaperCall] = []
        self.works: list[PaperWork] = []
        self._script = [f"{ranks} {period}", *(hosts or ["host"] * ranks)]
        self.gigahertz = [2.0] * ranks
        self._counters_at = counters_at
        self._counts = [[0.0, 0.0] for _ in self.ranks]
        for rank, start in enumerate(self.now):
            if counters_at and period:
                self._say(rank, "sampled-counters", *COUNTERS)
            if counters_at == "calls":
                self._say(rank, "counters", *COUNTERS)
            self._read_counters(rank, "at-enter")
            self._read_counters(rank, "at-leave")
            self._say(rank, "call", start, start, 1, "MPI_Init")
        self._killed: set[int] = set()

    def _say(self, *words: object) -> None:
        self._script.append(" ".join(map(str, words)))

    def _count(self, rank: int, time: int, state: str, ipc: float | None) -> None:
        if ipc is None:
            self._say(rank, "rates")
        elif self._counters_at:
            rates = [ipc * self.gigahertz[rank], self.gigahertz[rank]] if state == "running" else [0, 0]
            self._say(rank, "rates", *([] if state in ("no core", "asleep") else rates))
            self._counts[rank] = [count + rate * time for count, rate in zip(self._counts[rank], rates)]

    def _read_counters(self, rank: int, edge: str) -> None:
        if self._counters_at == "calls":
            self._say(rank, edge, *(round(count) for count in self._counts[rank]))

    def work(
        self,
        rank: int,
        time: int,
        stack: str = "",
        state: str = "running",
        file: str = "-",
        helper: str = "",
        ipc: float | None = 1,
    ) -> None:
        """`stack` has the routines below main. A second thread runs the routine `helper` meanwhile. Without
        `ipc`, the samples lack their counts."""
        begin, end = self.now[rank], self.now[rank] + time
        self._count(rank, time, state, ipc)
        self._say(rank, "spend", begin, end, STATES.index(state), 1, file, "main", stack)
        self.works.append(PaperWork(rank, begin, end, f"main {stack}".split()[-1], state, file))
        if helper:
            self._say(rank, "spend", begin, end, 0, 2, "-", helper)
            self.works.append(PaperWork(rank, begin, end, helper, "running", "-"))
        self.now[rank] = end

    def _call(self, call: PaperCall, verb: str, *more: object, state: str = "running") -> None:
        self._read_counters(call.rank, "at-enter")
        self._count(call.rank, call.leave - call.enter, state, IPC_OF_MPI)
        self._read_counters(call.rank, "at-leave")
        self._say(call.rank, "spend", call.enter, call.leave, STATES.index(state), 1, "-", "main MPI")
        self._say(call.rank, verb, call.enter, call.leave, call.line, *more)
        self.calls.append(call)
        self.now[call.rank] = call.leave

    def local(self, rank: int, line: int, state: str = "running") -> None:
        call = PaperCall(rank, self.now[rank], self.now[rank] + US, "MPI_Wtime", line)
        self._call(call, "call", call.function, state=state)

    def reduce(self, line: int) -> None:
        last = max(self.now)
        for rank, enter in enumerate(self.now):
            self._call(PaperCall(rank, enter, last + 2 * US, "MPI_Allreduce", line, last - enter), "reduce")

    def pass_on(self, sender: int, receiver: int, size: int, line: int) -> None:
        """The receive is on the line after the send."""
        sent, enter = self.now[sender], self.now[receiver]
        self._call(PaperCall(sender, sent, sent + US, "MPI_Send", line), "send", receiver, size)
        leave = max(sent, enter) + 2 * US + size
        call = PaperCall(
            receiver, enter, leave, "MPI_Recv", line + 1, max(sent - enter, 0), (sender, size, sent)
        )
        self._call(call, "receive", sender, size)

    def phase(self, rank: int, name: str = "-") -> None:
        """Begins a phase, or ends it."""
        self._say(rank, "phase", self.now[rank], name)

    def hang(self, rank: int, sender: int, line: int, until: int) -> None:
        self._say(rank, "hang", self.now[rank], line, sender)
        self._say(rank, "spend", self.now[rank], until, 0, 1, "-", "main MPI")
        self.kill(rank)

    def kill(self, rank: int) -> None:
        self._say(rank, "kill")
        self._killed.add(rank)

    def trace(self, folder: Path) -> Trace:
        """Ends the job."""
        last = max(self.now)
        for rank, enter in enumerate(self.now):
            if rank not in self._killed:
                self._call(PaperCall(rank, enter, last + US, "MPI_Finalize", 2), "call", "MPI_Finalize")
        (folder / "script").write_text("\n".join(self._script))
        run([BUILD / "bench" / "generate_journals", folder / "trace", "--script", folder / "script"])
        return Trace(folder / "trace")
