"""The parts of the benchmark that run real programs, with the shim or the layer and without."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import rig
from benchmarks.programs import program
from rig import real_caffe
from rig.bench import BATCH_SIZE, Bench, size_of

REFERENCE_STEPS = 20_000 // BATCH_SIZE  # In one pass.
REFERENCE_BYTES = 20_000 * 3 * 256 * 256
PYTORCH = program("read_image_folder")
SWEEP = """import lmdb, sys, zlib
transaction = lmdb.open(sys.argv[1], readonly=True).begin()
for _ in range(4): print(sum(zlib.crc32(value) for _, value in transaction.cursor()), flush=True)"""

# Runs after a launcher's words, and returns the times at which its epochs ended.
Program = Callable[[Sequence[str]], list[float]]


def caffe_on_slow_disk(bench: Bench) -> None:
    source = bench.dataset("reference")
    size = size_of(source)
    mount = bench.work / "disk"

    def rate(way: str, order: str = "stored", repeat: int = 1) -> float:
        options = {"cache": bench.cache, "cache_size": size // 2, "dram": size // 10}
        options |= {"order": order, "repeat": repeat}
        launchers = {
            "stock": [],
            "shim": bench.forebay.run_command(mount, **options),
            "layer": bench.forebay.caffe_layer_command(),
        }
        rig.read_plainly(source / "data.mdb")  # So that the real disk under it takes no time.
        with bench.forebay.emulated_disk(source, mount, int(0.6 * size)):
            net = real_caffe.hungry_net(mount, options if way == "layer" else None)
            result = real_caffe.warm_rate(net, 20_000 * repeat, 4, launchers[way])
        shutil.rmtree(bench.cache, ignore_errors=True)
        return result

    def rate_from_memory() -> float:
        rig.read_plainly(source / "data.mdb")
        return real_caffe.warm_rate(real_caffe.hungry_net(source), 20_000, 4)

    def row(work: str, ours: float, stock: float, target: str) -> None:
        bench.row(work, f"{ours:.0f} of {stock:.0f} MB/s", ours / stock, target)

    # Stock Caffe waits for each small read, so a busy host can slow it. It is credited with all
    # that the disk can give.
    streaming = rig.DISK_RATE * REFERENCE_BYTES / size / 1e6
    stock = rate("stock")
    row("Caffe, stock / disk", stock, streaming, "")
    stock = max(stock, streaming)
    for way, order in [("shim", "stored"), ("shim", "sub-dataset"), ("layer", "sub-dataset")]:
        row(f"Caffe, {way}, {order} / stock at its best", rate(way, order), stock, ">= 1.7")
    # Rates from memory drift, so each is taken between two of its baseline.
    before = rate_from_memory()
    for way in ["shim", "layer"]:
        ours = rate(way, "sub-dataset", repeat=4)
        after = rate_from_memory()
        row(f"Caffe, {way}, repeat 4 / stock from memory", ours, (before + after) / 2, ">= 0.75")
        before = after


def accuracy(bench: Bench) -> None:
    """LeNet, after four epochs of Fashion-MNIST."""
    steps = 4 * 60_000 // 64

    def after_training(name: str, launcher: Sequence[str] = ()) -> float:
        net = real_caffe.mnist_net(
            real_caffe.LENET, bench.dataset(name), bench.dataset("fashion-mnist-test")
        )
        testing = f"test_iter: 100 test_interval: {steps}"
        return real_caffe.train(net, steps, steps, launcher, testing).accuracy

    source = bench.dataset("sorted")
    shim = bench.forebay.run_command(
        source,
        order="sub-dataset",
        block_size="80K",
        sub_dataset_size="2400K",
        cache=bench.cache,
        cache_size=size_of(source) // 2,
    )
    shuffled = after_training("fashion-mnist")
    for way, launcher, target in [("stock", [], ""), ("shim", shim, "<= 1")]:
        reached = after_training("sorted", launcher)
        measured = f"{reached:.2f}%, and {shuffled:.2f}% on shuffled data"
        bench.row(
            f"LeNet on the sorted set, {way}: points lost", measured, shuffled - reached, target
        )
    shutil.rmtree(bench.cache)


def images(bench: Bench) -> Path:
    folder = bench.work / "images"
    if not folder.exists():
        subprocess.run([*PYTORCH, "write", str(folder), "2000"], check=True)
    return folder


def image_folder(bench: Bench) -> None:
    """Two shuffled epochs, with a page cache of a quarter of the files."""
    source = images(bench)
    size = sum(file.stat().st_size for file in source.rglob("*.jpg"))
    mount = bench.work / "disk"

    def epochs(shim: bool) -> list[tuple[float, int]]:
        """The seconds and the disk's bytes of each."""
        launcher = bench.forebay.run_command(mount, cache=bench.cache) if shim else []
        command = [*launcher, *PYTORCH, "read", str(mount), "2"]
        with (
            bench.forebay.emulated_disk(source, mount, size // 4),
            subprocess.Popen(command, stdout=subprocess.PIPE) as job,
        ):
            marks = [
                (time.monotonic(), rig.disk_counters(mount)["bytes"]) for _ in job.stdout or ()
            ]
        if job.returncode != 0:
            sys.exit(f"failed: {command}")
        return [(end[0] - start[0], end[1] - start[1]) for start, end in pairwise(marks)]

    stock, ours = epochs(shim=False), epochs(shim=True)
    shutil.rmtree(bench.cache)
    for name, (stock_seconds, _), (seconds, _) in zip(
        ["first", "second"], stock, ours, strict=True
    ):
        measured = f"{seconds:.1f} s, and {stock_seconds:.1f} s stock"
        bench.row(f"ImageFolder, {name} epoch: speed / stock", measured, stock_seconds / seconds)
    measured = f"{ours[1][1]} bytes, and {stock[1][1] / 1e6:.0f} MB stock"
    bench.row(
        "ImageFolder, second epoch: disk reads / stock", measured, ours[1][1] / stock[1][1], "<= 0"
    )


def seconds_of(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def times_of_lines(command: Sequence[object], launcher: Sequence[str]) -> list[float]:
    words = [*launcher, *map(str, command)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        times = [time.monotonic() for _ in job.stdout or ()]
    if job.returncode != 0:
        sys.exit(f"failed: {words}")
    return times


def in_memory(bench: Bench) -> None:
    """Four epochs on data in the page cache, in turns. The fastest round is the least disturbed."""
    reference, small = bench.dataset("reference"), bench.dataset("fashion-mnist-x10")
    file, folder = bench.dataset("fashion-mnist") / "data.mdb", images(bench)
    net = real_caffe.hungry_net(reference)

    def caffe(launcher: Sequence[str]) -> list[float]:
        return real_caffe.train(net, 4 * REFERENCE_STEPS, REFERENCE_STEPS, launcher).shown_at

    def printing(*command: object) -> Program:
        return partial(times_of_lines, command)

    programs = [
        ("Caffe", reference, 5, caffe),
        ("py-lmdb", reference, 5, printing(sys.executable, "-c", SWEEP, reference)),
        ("py-lmdb, small values", small, 5, printing(sys.executable, "-c", SWEEP, small)),
        ("sha256sum", file.parent, 9, printing("sha256sum", *[file] * 4)),
        ("ImageFolder", folder, 3, printing(*PYTORCH, "read", folder, 4)),
    ]
    for name, data, rounds, run in programs:
        shim = partial(bench.forebay.run_command, data)
        launchers = {
            "stock": [],
            "default options": ["env", f"XDG_CACHE_HOME={bench.cache / 'default'}", *shim()],
            "a cache of 2 GB": shim(cache=bench.cache, cache_size="2GB"),
        }
        first: dict[str, list[float]] = {way: [] for way in launchers}
        later: dict[str, list[float]] = {way: [] for way in launchers}
        for _, (way, launcher) in product(range(rounds), launchers.items()):
            for path in data.rglob("*.*"):
                rig.read_plainly(path)
            start = time.monotonic()
            ends = run(launcher)[-4:]
            first[way].append(ends[0] - start)
            later[way].append((ends[3] - ends[0]) / 3)
        shutil.rmtree(bench.cache)
        stock = min(later["stock"])
        for way in list(launchers)[1:]:
            ours = min(later[way])
            extra = statistics.median(first[way]) - statistics.median(first["stock"])
            measured = f"{ours:.2f} of {stock:.2f} s an epoch; the first {extra:+.2f} s"
            bench.row(f"{name} in memory, {way}: time / stock", measured, ours / stock, "<= 1.05")


def start_up(bench: Bench) -> None:
    """Programs that open no dataset, in turns; the medians of 500."""
    preloaded = os.environ | {
        "LD_PRELOAD": str(bench.forebay.library("preload")),
        "FOREBAY_DATA": str(bench.work),
    }
    for name, command in [("true", ["/bin/true"]), ("python3", [sys.executable, "-c", "pass"])]:
        runs = [
            partial(subprocess.run, command, env=environment, check=True)
            for environment in [dict(os.environ), preloaded]
        ]
        stock, ours = map(
            statistics.median,
            zip(*([1000 * seconds_of(run) for run in runs] for _ in range(500)), strict=True),
        )
        bench.row(
            f"{name}: milliseconds added",
            f"{ours:.2f} ms, and {stock:.2f} ms",
            ours - stock,
            "<= 1",
        )
