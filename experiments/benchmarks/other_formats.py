"""The parts of the benchmark that read formats other than LMDB."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import rig
from benchmarks.main_job import peak_memory
from benchmarks.programs import program
from rig.bench import BATCH_SIZE, Bench, size_of
from rig.datasets import REFERENCE_CLASSES

ROWS = 4_000_000
LONG_ROWS = 100_000_000
LONG_DRAM = 256_000_000


def write_reference(bench: Bench, name: str, classes: int) -> tuple[Path, int]:
    """Its directory, and the bytes of its files."""
    source = bench.work / name
    writer = program("write_reference", rig.READERS_PYTHON)
    subprocess.run([*writer, name, source, str(classes)], check=True)
    return source, sum(file.stat().st_size for file in source.rglob("*") if file.is_file())


def run_on_rig(bench: Bench, title: str, source: Path, size: int, **options: object) -> None:
    pass_seconds = size / rig.DISK_RATE
    with bench.forebay.emulated_disk(source, bench.work / "disk", int(0.6 * size)) as mount:
        report = bench.forebay.read(
            mount,
            bench.cache,
            cache_size=size // 2,
            dram=size // 10,
            batch_size=BATCH_SIZE,
            epochs=4,
            disk_rate=int(rig.DISK_RATE),
            **options,
        )
    warm = rig.warm_mean(report, "seconds")
    rate = f"{rig.warm_mean(report, 'bytes') / warm / 1e6:.0f} MB/s"
    bench.row(f"{title} / ceiling", rate, pass_seconds / 2 / warm, ">= 0.85")
    opening, first = report["open"], report["epochs"][0]
    if opening["disk_bytes"] > size / 2:
        seconds = opening["seconds"]
        bench.row(f"{title}, scan / disk", f"{seconds:.1f} s", pass_seconds / seconds, ">= 0.85")
    measured = f"{first['seconds']:.1f} s, after {opening['seconds']:.1f} s to open"
    bench.row(f"{title}, first epoch / ceiling", measured, pass_seconds / 2 / first["seconds"])


def on_slow_disk(bench: Bench) -> None:
    """The reference rig."""
    for name in ["recordio", "tfrecord", "tar"]:
        source, size = write_reference(bench, name, REFERENCE_CLASSES)
        run_on_rig(bench, name, source, size)
        shutil.rmtree(source)
    small = bench.dataset("fashion-mnist-x10")
    with bench.forebay.emulated_disk(small, bench.work / "disk", 0) as mount:
        seconds = bench.forebay.read(mount, bench.cache)["open"]["seconds"]
    ratio = size_of(small) / rig.DISK_RATE / seconds
    bench.row("LMDB of small values, scan / disk", f"{seconds:.1f} s", ratio, ">= 0.85")


def sorted_classes(bench: Bench) -> None:
    """The reference rig, with the records in the order of their classes."""
    for name, title in [("files", "class folders"), ("sorted-tar", "classes in tars")]:
        source, size = write_reference(bench, name, REFERENCE_CLASSES)
        run_on_rig(bench, f"{REFERENCE_CLASSES} {title}", source, size)
        shutil.rmtree(source)


def take_rate(array: np.ndarray, batch_size: int) -> float:
    """Of the quicker of its two forms, on an array in memory, with the order drawn beforehand."""
    batches = np.random.default_rng(0).permutation(len(array))[
        : len(array) // batch_size * batch_size
    ]
    rates = []
    for out in [None, np.empty_like(array[:batch_size])]:
        start = time.monotonic()
        for ids in batches.reshape(-1, batch_size):
            array.take(ids, 0, out, "clip")
        rates.append(len(batches) / (time.monotonic() - start))
    return max(rates)


def rows_from_cache(bench: Bench) -> None:
    """Shuffled rows of 160 bytes from the tier, in turns with NumPy; the medians of five."""
    array = np.random.default_rng(0).random((ROWS, 40), np.float32)
    path = bench.work / "rows.npy"
    np.save(path, array)
    for batch_size in [BATCH_SIZE, 2048]:
        ours, theirs = [], []
        for _ in range(5):
            theirs.append(take_rate(array, batch_size))
            report = bench.forebay.read(path, bench.cache, batch_size=batch_size, epochs=10)
            if rig.warm_mean(report, "disk_bytes") > 0:
                sys.exit(f"{bench.cache} has no room for all of {path}")
            ours.append(ROWS / rig.warm_mean(report, "seconds"))
        rate, their_rate = statistics.median(ours), statistics.median(theirs)
        measured = f"{rate / 1e6:.1f} of {their_rate / 1e6:.1f} million rows/s"
        bench.row(f".npy, batches of {batch_size} / take", measured, rate / their_rate, ">= 1.8")
    path.unlink()


def long_tables(bench: Bench) -> None:
    """The peak memory of opening 100 million rows, and of an epoch over them."""
    rows = np.random.default_rng(0).integers(0, 1000, (LONG_ROWS // 1000, 4), np.int32)
    rows[:, 0] %= 2
    lines = "".join(",".join(map(str, row)) + "\n" for row in rows.tolist())
    with (bench.work / "long.csv").open("w") as table:
        table.writelines([lines] * 1000)
    np.save(bench.work / "long.npy", np.tile(rows, (1000, 1)))
    for name in ["long.npy", "long.csv"]:
        peak = peak_memory(
            bench, bench.work / name, dram=LONG_DRAM, cache_size="1G", batch_size=2048
        )
        (bench.work / name).unlink()
        measured = f"{peak / 1e6:.0f} MB with dram {LONG_DRAM / 1e6:.0f} MB"
        bench.row(f"{name}, memory / dram", measured, peak / LONG_DRAM, "<= 1")
