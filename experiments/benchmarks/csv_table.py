"""The part of the benchmark that reads a click log as CSV, beside pyarrow's reader."""

import random
import statistics
import subprocess
import sys
from pathlib import Path

import rig
from rig.bench import Bench

ROWS = 1_000_000
NUMBERS = 13
CATEGORIES = 26
THREADS = 2
BATCH_SIZE = 2048  # DLRM's.
TARGET_RATE = 150e6

# Prints the seconds of a read from the page cache, after one that warms it. The types are given,
# since a hash that looks like a number would mislead it.
PYARROW = f"""
import sys, time, pyarrow, pyarrow.csv
pyarrow.set_cpu_count({THREADS})
types = {{f"I{{n + 1}}": pyarrow.float32() for n in range({NUMBERS})}}
types |= {{f"C{{n + 1}}": pyarrow.string() for n in range({CATEGORIES})}}
options = pyarrow.csv.ConvertOptions(column_types=types)
for _ in range(2):
    start = time.monotonic()
    pyarrow.csv.read_csv(sys.argv[1], convert_options=options)
print(time.monotonic() - start)
"""


def write_click_log(path: Path, rows: int = ROWS) -> None:
    """Like Criteo's: long-tailed counts and 32-bit hashes, with up to 45% of a column missing."""
    draw = random.Random(0)

    def with_gaps(values: list[str]) -> list[str]:
        return values + [""] * int(len(values) * draw.choice([0, 0, 0.05, 0.25, 0.8]))

    pools = [["0", "0", "0", "1"]]
    for _ in range(NUMBERS):
        scale = draw.uniform(0, 6)
        pools.append(with_gaps([str(int(draw.lognormvariate(scale, 1.5))) for _ in range(10_000)]))
    for _ in range(CATEGORIES):
        size = int(10 ** draw.uniform(1, 5))
        pools.append(with_gaps([f"{draw.getrandbits(32):08x}" for _ in range(size)]))
    names = ["label", *(f"I{n + 1}" for n in range(NUMBERS))]
    names += (f"C{n + 1}" for n in range(CATEGORIES))
    with path.open("w") as table:
        table.write(",".join(names) + "\n")
        for done in range(0, rows, 10_000):
            columns = [draw.choices(pool, k=min(10_000, rows - done)) for pool in pools]
            table.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))


def csv_table(bench: Bench) -> None:
    """Shuffled from the tier, in turns with pyarrow; the medians of three, in file bytes."""
    table = bench.work / "clicks.csv"
    write_click_log(table)
    size = table.stat().st_size
    peer = [str(rig.READERS_PYTHON), "-c", PYARROW, str(table)]
    ours, theirs, opens = [], [], []
    for _ in range(3):
        theirs.append(size / float(subprocess.check_output(peer)))
        report = bench.forebay.read(
            table, bench.cache, batch_size=BATCH_SIZE, threads=THREADS, epochs=4
        )
        if rig.warm_mean(report, "disk_bytes") > 0:
            sys.exit(f"{bench.cache} has no room for all of {table}")
        ours.append(size / rig.warm_mean(report, "seconds"))
        opens.append(size / report["open"]["seconds"])
    table.unlink()
    rate, peer_rate, open_rate = map(statistics.median, (ours, theirs, opens))
    bench.row("CSV, all cached / 150 MB/s", f"{rate / 1e6:.0f} MB/s", rate / TARGET_RATE, ">= 1")
    measured = f"{rate / 1e6:.0f} of {peer_rate / 1e6:.0f} MB/s"
    bench.row("CSV, all cached / pyarrow", measured, rate / peer_rate)
    measured = f"{open_rate / 1e6:.0f} MB/s"
    bench.row("CSV, first open / 150 MB/s", measured, open_rate / rig.DISK_RATE, ">= 1")
