"""The parts of the benchmark that measure the loader."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import rig
from bench import BATCH_SIZE, Bench, size_of

SKIPPED = 77  # The exit status of gpu_feed without a GPU.


def slow_disk(bench: Bench) -> None:
    """The reference rig. Every ratio is to the configured disk, in file bytes."""
    source = bench.dataset("reference")
    size = size_of(source)
    pass_seconds = size / rig.DISK_RATE
    # A mount of its own for each run, so that none finds another's pages.
    mount = bench.work / "disk"
    peer_memory = int(0.6 * size)

    with bench.forebay.emulated_disk(source, mount, peer_memory):
        rig.read_plainly(mount / "data.mdb")
        seconds = rig.read_plainly(mount / "data.mdb")
    bench.row("plain read / disk", f"{size / seconds / 1e6:.0f} MB/s", pass_seconds / seconds)

    runs = [
        ("auto", 1, "ceiling", pass_seconds / 2, ">= 0.85"),
        ("fixed", 1, "ceiling", pass_seconds / 2, ">= 0.85"),
        ("sliding", 1, "disk", pass_seconds, ">= 0.85"),
        ("sliding", 4, "disk", 4 * pass_seconds, ">= 3.2"),
    ]
    for strategy, repeat, baseline, baseline_seconds, target in runs:
        with bench.forebay.emulated_disk(source, mount, peer_memory):
            report = bench.forebay.read(
                mount,
                bench.cache,
                strategy=strategy,
                repeat=repeat,
                cache_size=size // 2,
                dram=size // 10,
                batch_size=BATCH_SIZE,
                epochs=4,
                disk_rate=int(rig.DISK_RATE),
            )
            if late := rig.disk_counters(mount)["late_replies"]:
                print(f"the emulated disk was late {late} times", file=sys.stderr)
        name = f"{strategy}, repeat {repeat}" if repeat > 1 else strategy
        payload = rig.warm_mean(report, "bytes")
        warm = rig.warm_mean(report, "seconds")
        rate = f"{payload / warm / 1e6:.0f} MB/s"
        bench.row(f"{name} / {baseline}", rate, baseline_seconds / warm, target)
        if repeat == 1:
            cold = report["open"]["seconds"] + report["epochs"][0]["seconds"]
            rate = f"{payload / cold / 1e6:.0f} MB/s"
            bench.row(f"{name}, cold / disk", rate, pass_seconds / cold, ">= 0.8")


def from_cache(bench: Bench) -> None:
    """Everything in the tier, in turns with the bare loop; the medians of five."""
    for name, epochs, target in [("reference", 4, ">= 0.6"), ("fashion-mnist", 100, ">= 0.3")]:
        dataset = bench.dataset(name)
        loop = [str(bench.programs / "gather_loop"), str(dataset), str(BATCH_SIZE), str(epochs)]
        bare, ours = [], []
        for _ in range(5):
            bare.append(float(subprocess.check_output(loop)))
            report = bench.forebay.read(dataset, bench.cache, batch_size=BATCH_SIZE, epochs=epochs)
            if rig.warm_mean(report, "disk_bytes") > 0:
                sys.exit(f"{bench.cache} has no room for all of {dataset}")
            ours.append(rig.warm_mean(report, "records") / rig.warm_mean(report, "seconds"))
        rate, bare_rate = statistics.median(ours), statistics.median(bare)
        measured = f"{rate:,.0f} of {bare_rate:,.0f} records/s"
        bench.row(f"{name}, all cached / bare loop", measured, rate / bare_rate, target)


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
    bench.row("to a GPU / bare copies", f"{ours / 1e6:.0f} of {bare / 1e6:.0f} MB/s", ours / bare)
