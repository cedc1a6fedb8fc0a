"""The parts of the benchmark that measure the loader from its cache, and its memory."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import rig
from rig.bench import BATCH_SIZE, Bench, size_of

ROWS = 2_000_000
SKIPPED = 77  # The exit status of gpu_feed without a GPU.


def beside_bare_loop(
    bench: Bench, title: str, dataset: Path, as_lmdb: Path, epochs: int, target: str
) -> None:
    """Everything in the tier, in turns with the loop; the medians of five."""
    loop = [str(bench.programs / "gather_loop"), str(as_lmdb), str(BATCH_SIZE), str(epochs)]
    bare, ours = [], []
    for _ in range(5):
        bare.append(float(subprocess.check_output(loop)))
        report = bench.forebay.read(dataset, bench.cache, batch_size=BATCH_SIZE, epochs=epochs)
        if rig.warm_mean(report, "disk_bytes") > 0:
            sys.exit(f"{bench.cache} has no room for all of {dataset}")
        ours.append(rig.warm_mean(report, "records") / rig.warm_mean(report, "seconds"))
    rate, bare_rate = statistics.median(ours), statistics.median(bare)
    measured = f"{rate:,.0f} of {bare_rate:,.0f} records/s"
    bench.row(f"{title}, all cached / bare loop", measured, rate / bare_rate, target)


def from_cache(bench: Bench) -> None:
    for name, epochs, target in [("reference", 4, ">= 0.8"), ("fashion-mnist", 100, ">= 0.4")]:
        beside_bare_loop(bench, name, bench.dataset(name), bench.dataset(name), epochs, target)
    rows = np.random.default_rng(0).random((ROWS, 40), np.float32)
    np.save(bench.work / "rows.npy", rows)
    as_lmdb = bench.written("rows", (row.tobytes() for row in rows))
    beside_bare_loop(bench, "rows of 160 B", bench.work / "rows.npy", as_lmdb, 10, ">= 0.7")


def memory_bytes(pid: int, cache: Path) -> int:
    """Anonymous and shared memory, less the tier's mappings. The index counts."""
    total = 0
    shared = False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        words = line.split(maxsplit=5)
        if not words[0].endswith(":"):
            path = words[5] if len(words) > 5 else ""
            in_tier = path.startswith(str(cache)) and not path.endswith(".index")
            shared = words[1].endswith("s") and not in_tier
        elif words[0] == ("Rss:" if shared else "Anonymous:"):
            total += int(words[1]) * 1024
    return total


def peak_memory(bench: Bench, dataset: Path, **options: object) -> int:
    """Of a cold run, sampled from outside."""
    command = bench.forebay.read_command(dataset, cache=bench.cache, **options)
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            try:
                peak = max(peak, memory_bytes(job.pid, bench.cache))
            except OSError:
                break  # It has just ended.
            time.sleep(0.002)
    shutil.rmtree(bench.cache)
    if job.returncode != 0:
        sys.exit(f"failed: {command}")
    return peak


def memory(bench: Bench) -> None:
    for name in ["reference", "reference-x10", "fashion-mnist", "fashion-mnist-x10"]:
        dataset = bench.dataset(name)
        dram = size_of(bench.dataset(name.removesuffix("-x10"))) // 10
        cache_size = size_of(dataset) // 2
        peak = peak_memory(
            bench, dataset, cache_size=cache_size, dram=dram, batch_size=BATCH_SIZE, epochs=2
        )
        measured = f"{peak / 1e6:.0f} MB with dram {dram / 1e6:.0f} MB"
        bench.row(f"{name}, memory / (dram + 64 MB)", measured, peak / (dram + 64e6), "<= 1")


def gpu(bench: Bench) -> None:
    """Everything cached and sent to GPU 0, beside bare copies of one pinned buffer."""
    program = bench.programs / "gpu_feed"
    if not program.exists() or subprocess.run([program], check=False).returncode == SKIPPED:
        print("| to a GPU | skipped: there is none | | |")
        return
    command = [program, bench.dataset("reference"), bench.cache]
    ours, bare = map(float, subprocess.check_output(command).split())
    shutil.rmtree(bench.cache)
    bench.row(
        "to a GPU / bare copies",
        f"{ours / 1e6:.0f} of {bare / 1e6:.0f} MB/s",
        ours / bare,
        ">= 0.95",
    )
