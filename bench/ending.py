"""What a job's end costs its leader, beside each other rank."""

import re
import tempfile
from pathlib import Path
from statistics import median

from jobs import Words, compile_ring, run, show, tracer

RANKS = 32
CALLS_OF_RANK = 500_000
CROWDED = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", 1, "-n", RANKS]
JOBS: dict[str, tuple[int, Words]] = {
    "one host": (1, []),
    "four hosts": (4, []),
    "one host, past `--max-size`": (1, ["--max-size", "256K"]),
}


def on_hosts(hosts: int) -> Words:
    """Each host has a name of its own, and so a clock of its own. The messages go through memory."""
    name = f'hostname node$((OMPI_COMM_WORLD_RANK * {hosts} / {RANKS})) && exec "$@"'
    return ["unshare", "--uts", "sh", "-c", name, "sh"]


def leader(folder: Path, rounds: int) -> None:
    compile_ring(folder)

    def once(hosts: int, options: Words) -> tuple[float, float]:
        mpirun = ["unshare", "--map-root-user", "mpirun.openmpi", *CROWDED, *on_hosts(hosts)]
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            program = [folder / "ring", "batches", CALLS_OF_RANK]
            said = run([*mpirun, *tracer("--format", "otf2", *options), *program], Path(scratch)).stdout
        seconds = {int(rank): float(time) for rank, time in re.findall(r"child: (\d+) (\S+)", said)}
        return seconds.pop(0), median(seconds.values())

    for where, (hosts, options) in JOBS.items():
        pairs = [once(hosts, options) for _ in range(rounds)]
        ours, other = sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]
        measured = f"{ours * 1e3:.0f} ms, {ours / other:.2f} of a follower's {other * 1e3:.0f} ms"
        show(f"the leader at finalize, {RANKS} ranks on {where}", measured, "1.5", ours <= 1.5 * other)
