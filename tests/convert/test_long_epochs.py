"""One synchronisation may complete millions of one-sided transfers."""

import pytest

from support import MPITAP, ON_ONE_CORE, run
from support.paje import rows, states


# The further transfers' ids alone would take 8 bytes each, and their lines in Paje ten times that. The peaks
# of two traces of one job differ by up to 5,000 KB.
@pytest.mark.parametrize(
    ("to", "puts", "slack_kb"), [("otf2", 3_900_000, 12_000), ("paje", 1_500_000, 30_000)]
)
def test_memory_does_not_grow_with_an_epochs_transfers(openmpi, to, puts, slack_kb):
    def peak_kb(count):
        options = ["--format", "none", "--sample", "off"]  # a chance sample's symbols can take 9 MB
        trace = openmpi.trace("long_epoch.c", count, options=options)
        timed = run(["/usr/bin/time", "-f", "%M", *ON_ONE_CORE, MPITAP, "convert", trace.folder, "--to", to])
        return int(timed.stderr.split()[-1])

    assert peak_kb(puts) - peak_kb(300_000) < slack_kb


def test_paje_ends_each_transfer_with_its_epoch_and_keeps_its_lines_in_order(openmpi):
    puts = 20_000
    paje = openmpi.trace("long_epoch.c", puts, options=["--format", "paje"]).folder / "trace.paje"
    for rank in ("rank-0", "rank-1"):
        (unlock,) = [s for s in states(paje) if (s.container, s.name) == (rank, "MPI_Win_unlock_all")]
        ends = [float(row[4]) for row in rows(paje) if row[0] == "Link" and row[7] == rank]
        assert ends == [unlock.end] * puts
    fields = (line.split() for line in paje.read_text().splitlines() if line[0].isdigit())
    times = [float(words[1]) for words in fields if "." in words[1]]
    assert times == sorted(times)
