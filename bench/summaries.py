"""What a job's summary costs at its end, and how fast a centre's summaries are listed."""

import json
import random
import shutil
from pathlib import Path

from jobs import BUILD, MPITAP, run, show


def making(folder: Path, rounds: int) -> None:
    """The epilog makes the summary as a job's end does, and nothing else."""
    for ranks, calls in (2, 1_000_000), (4, 3_000_000), (1000, 1_000_000):
        trace = folder / "job"
        run([BUILD / "bench" / "generate_journals", trace, ranks, calls // ranks], folder)
        times = []
        for _ in range(rounds):
            times.append(run([MPITAP, "epilog"], folder, {"MPITAP_SITE_OUTPUT": str(trace)}).seconds)
            (trace / "summary.json").unlink()
            (trace / "journal/remark.summary").unlink()
        show(f"summary of {calls:,} calls on {ranks:,} ranks", f"{max(times):.2f} s", "1 s", max(times) <= 1)
        shutil.rmtree(trace)


def listing(folder: Path, _rounds: int) -> None:
    run(["mpicc.openmpi", "-g", BUILD.parent / "examples/imbalance.c", "-o", "imbalance"], folder)
    run(["mpirun.openmpi", "-n", 2, MPITAP, "run", "--", "./imbalance"], folder)
    real = json.loads((folder / "mpitap-trace/summary.json").read_text())
    (folder / "all").mkdir()
    chance = random.Random(1)
    for number in range(100_000):
        hosts = [f"node{host:04}" for host in chance.sample(range(5000), chance.choice([1, 2, 8, 64]))]
        own = {"started_s": number, "program": f"code{chance.randrange(500)}", "slow_hosts": hosts[:1]}
        own |= {"hosts": hosts, "host_count": len(hosts), "lost_core_s": chance.random() * real["core_s"]}
        text = json.dumps(real | own)
        (folder / f"all/{number}.json").write_text(text[:200] if number % 100 == 0 else text)
    listed = run([MPITAP, "jobs", "all", "--json"], folder)
    measured = f"{listed.seconds:.1f} s, {listed.peak_mb:.0f} MB"
    show("100,000 summaries", measured, "10 s, 500 MB", listed.seconds <= 10 and listed.peak_mb <= 500)
