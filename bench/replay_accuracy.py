#!/usr/bin/env python3
"""How close replay and predict come to real runs of LAMMPS, with a core for each rank.

Each round records LAMMPS over shared memory, replays the trace on MPI and in SimGrid, predicts its time
over TCP on the loopback interface, and then runs it there. TCP's latency and bandwidth come from a
trace of plain exchanges, not from LAMMPS. Needs Debian's lammps and Open MPI, and an idle machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "0",
    "OMP_NUM_THREADS": "1",
}
SHARED_MEMORY, TCP = "self,vader", "self,tcp"

# A Lennard-Jones melt. Few atoms for each rank make the network matter.
MELT = """\
units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.5 1
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
neigh_modify every 20 delay 0 check no
fix 1 all nve
thermo 100
run {steps}
"""


class Bench:
    def __init__(self, mpitap: Path, folder: Path, ranks: int) -> None:
        self.mpitap, self.folder, self.ranks = mpitap, folder, ranks
        self.traces = 0

    def run(self, *words: object, network: str | None = None) -> str:
        """Runs mpitap, under mpirun if there is a network."""
        launcher = ["mpirun.openmpi", "-n", self.ranks, "--bind-to", "hwthread", "--use-hwthread-cpus"]
        command = [*([*launcher, "--mca", "btl", network] if network else []), self.mpitap, *words]
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | SETTINGS,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        if done.returncode:
            raise SystemExit(f"{done.args} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def times(self, *words: object, network: str | None = None) -> Any:
        return json.loads(self.run(*words, "--json", network=network))

    def record(self, network: str, *program: object) -> str:
        self.traces += 1
        trace = f"trace-{self.traces}"
        self.run("run", "-o", trace, "--format", "none", "--", *program, network=network)
        return trace

    def tcp_link(self) -> list[str]:
        """The options of predict for TCP, fitted to exchanges of sizes from 8 bytes to 128 KiB."""
        with (self.folder / "exchanges.txt").open("w") as actions:
            for rank in range(self.ranks):
                before, after = (rank - 1) % self.ranks, (rank + 1) % self.ranks
                for size in [8 * 4**power for power in range(8)] * 200:
                    actions.write(f"{rank} irecv {before} 0 {size}\n{rank} send {after} 0 {size}\n")
                    actions.write(f"{rank} wait {before} {rank} 0\n")
        trace = self.record(TCP, self.mpitap, "replay", "exchanges.txt")
        link = self.times("predict", trace)["fitted"]["within_host"]
        return ["--latency", f"{link['latency_s']}s", "--bandwidth", f"{link['bandwidth_Bps']}Bps"]

    def round(self, tcp: list[str]) -> dict[str, float]:
        lammps = ["lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]
        trace = self.record(SHARED_MEMORY, *lammps)
        over_tcp = self.record(TCP, *lammps)
        simulated = self.times("predict", trace, *tcp)
        return {
            "recorded": simulated["recorded_s"],
            "replayed": self.times("replay", trace, network=SHARED_MEMORY)["replayed_s"],
            "baseline": simulated["baseline_s"],
            "real TCP": self.times("report", over_tcp)["elapsed_s"],
            "predicted": simulated["predicted_s"],
            "replay TCP": self.times("replay", trace, network=TCP)["replayed_s"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mpitap", type=Path, default=Path(__file__).parent.parent / "build/bin/mpitap")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cells", type=int, default=6, help="along each side; a cell has four atoms")
    parser.add_argument("--steps", type=int, default=3000)
    args = parser.parse_args()
    if not 2 <= args.ranks <= len(os.sched_getaffinity(0)):
        parser.error("it takes at least two ranks, and a core for each")

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.melt").write_text(MELT.format(cells=args.cells, steps=args.steps))
        bench = Bench(args.mpitap.resolve(), Path(folder), args.ranks)
        tcp = bench.tcp_link()
        print("TCP:", *tcp)
        rounds: list[dict[str, float]] = []
        for _ in range(args.rounds):
            rounds.append(bench.round(tcp))
            print("  ".join(f"{name} {seconds:.3f} s" for name, seconds in rounds[-1].items()), flush=True)

    for estimate, truth in [
        ("replayed", "recorded"),
        ("baseline", "recorded"),
        ("real TCP", "recorded"),
        ("predicted", "real TCP"),
        ("replay TCP", "real TCP"),
    ]:
        errors = [times[estimate] / times[truth] - 1 for times in rounds]
        spread = f"{min(errors):+.1%} to {max(errors):+.1%}"
        print(f"{estimate} against {truth}: median {statistics.median(errors):+.1%} ({spread})")


if __name__ == "__main__":
    main()
