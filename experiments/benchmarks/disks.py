"""The parts of the benchmark that hold the loader against an emulated disk, and a real one."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rig
from rig.bench import BATCH_SIZE, Bench, size_of


@contextmanager
def on_emulated_disk(bench: Bench, source: Path) -> Iterator[Path]:
    """A mount of its own for each run, so that none finds another's pages."""
    page_cache = int(0.6 * size_of(source))
    with bench.forebay.emulated_disk(source, bench.work / "disk", page_cache) as mount:
        yield mount
        if late := rig.disk_counters(mount)["late_replies"]:
            print(f"the emulated disk was late {late} times", file=sys.stderr)


def rig_options(source: Path, share: float = 0.5) -> dict[str, object]:
    size = size_of(source)
    budgets = {"cache_size": int(share * size), "dram": size // 10}
    return {**budgets, "batch_size": BATCH_SIZE, "disk_rate": int(rig.DISK_RATE)}


def read_on_rig(bench: Bench, source: Path, share: float = 0.5, **options: object) -> rig.Report:
    with on_emulated_disk(bench, source) as mount:
        options |= rig_options(source, share)
        return bench.forebay.read(mount, bench.cache, epochs=4, **options)


def warm_rate(report: rig.Report) -> float:
    return rig.warm_mean(report, "bytes") / rig.warm_mean(report, "seconds")


def slow_disk(bench: Bench) -> None:
    """The reference rig. Every ratio is to the configured disk, in file bytes."""
    source = bench.dataset("reference")
    size = size_of(source)
    pass_seconds = size / rig.DISK_RATE
    with on_emulated_disk(bench, source) as mount:
        rig.read_plainly(mount / "data.mdb")
        seconds = rig.read_plainly(mount / "data.mdb")
    bench.row("plain read / disk", f"{size / seconds / 1e6:.0f} MB/s", pass_seconds / seconds)

    # The strategy, the cache's share, `repeat`, and the baseline in passes of the disk.
    runs = [
        ("auto", 0.25, 1, "ceiling", 0.75, ">= 0.9"),
        ("auto", 0.5, 1, "ceiling", 0.5, ">= 0.9"),
        ("auto", 0.75, 1, "ceiling", 0.25, ">= 0.88"),
        ("fixed", 0.5, 1, "ceiling", 0.5, ">= 0.85"),
        ("sliding", 0.5, 1, "disk", 1, ">= 0.85"),
        ("sliding", 0.5, 4, "disk", 4, ">= 3.2"),
    ]
    for strategy, share, repeat, baseline, passes, target in runs:
        report = read_on_rig(bench, source, share, strategy=strategy, repeat=repeat)
        name = f"{strategy}, cache of {share:.0%}" + (f", repeat {repeat}" if repeat > 1 else "")
        ratio = passes * pass_seconds / rig.warm_mean(report, "seconds")
        bench.row(f"{name} / {baseline}", f"{warm_rate(report) / 1e6:.0f} MB/s", ratio, target)
        if (share, repeat) == (0.5, 1):
            cold = report["open"]["seconds"] + report["epochs"][0]["seconds"]
            rate = f"{report['epochs'][0]['bytes'] / cold / 1e6:.0f} MB/s"
            bench.row(f"{name}, cold / disk", rate, pass_seconds / cold, ">= 0.8")


def more_records(bench: Bench) -> None:
    """As many bytes on the reference rig, in ten times the records."""
    few, many = (
        warm_rate(read_on_rig(bench, bench.dataset(name)))
        for name in ["reference", "reference-x10"]
    )
    measured = f"{many / 1e6:.0f} and {few / 1e6:.0f} MB/s"
    bench.row("ten times the records / the reference set", measured, many / few, ">= 0.9")


def first_batch(bench: Bench) -> None:
    """The whole of a command that takes one batch, on the reference rig; the medians of three."""
    source = bench.dataset("reference")
    options = rig_options(source) | {"cache": bench.cache}

    def seconds_of(command: str, mount: Path, **more: object) -> float:
        start = time.monotonic()
        bench.forebay.report(command, mount, **options, **more)
        return time.monotonic() - start

    cold, warm = [], []
    for seed in range(3):
        with on_emulated_disk(bench, source) as mount:
            cold.append(seconds_of("read", mount, batches=1, seed=seed))
            seconds_of("read", mount)
            warm.append(seconds_of("read", mount, batches=1, seed=seed + 3))
        shutil.rmtree(bench.cache)
    for name, times, target in [("cold", cold, "<= 5"), ("warm", warm, "<= 2")]:
        spread = f"{min(times):.2f} to {max(times):.2f}"
        bench.row(f"first batch, {name}, in seconds", spread, statistics.median(times), target)


def fio_rate(file: Path) -> float:
    """Sequential, with O_DIRECT, and with as many reads of the same size at once as Forebay has."""
    job = ["--name=read", f"--filename={file}", "--readonly", "--direct=1", "--bs=1M"]
    command = ["fio", *job, "--ioengine=io_uring", "--iodepth=32", "--output-format=json"]
    huge_pages = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # As Forebay's buffers have.
    report = subprocess.check_output(command, env=os.environ | huge_pages)
    return float(json.loads(report)["jobs"][0]["read"]["bw_bytes"])


def real_disk(bench: Bench) -> None:
    """The disk under `--work`, with no cache, in turns with fio; the medians of five."""
    source = bench.dataset("reference")
    with (source / "data.mdb").open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    ours, theirs = [], []
    for _ in range(5):
        theirs.append(fio_rate(source / "data.mdb"))
        options = rig_options(source) | {"strategy": "none", "epochs": 2}
        report = bench.forebay.read(source, bench.cache, **options)
        ours.append(rig.warm_mean(report, "disk_bytes") / rig.warm_mean(report, "seconds"))
    rate, their_rate = statistics.median(ours), statistics.median(theirs)
    measured = f"{rate / 1e6:.0f} of {their_rate / 1e6:.0f} MB/s"
    bench.row("this machine's disk / fio", measured, rate / their_rate, ">= 0.9")
