"""The parts of the benchmark about a thousand sorted classes, in ImageNet's shape."""

import json
import os
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import rig
from benchmarks.programs import program
from rig.bench import Bench
from rig.perceptron import batches_of

CLASSES, RECORDS_OF_CLASS, RECORD_BYTES, BATCH_SIZE = 1000, 1281, 110_000, 256
DRAM = 2 << 30
# With their ranks on a host, their options, and the share of the ceiling to reach.
SETTINGS: dict[str, tuple[int, dict[str, Any], str]] = {
    "a cache of 25%": (1, {}, ">= 0.8"),
    "no cache": (1, {"strategy": "none"}, ">= 0.5"),
    "a cache of 25%, one of 8 ranks": (8, {}, ">= 0.75"),
    "a cache of 25%, 64 lanes": (1, {"lanes": 64}, ">= 0.7"),
}

# The trained model has a quarter of the records, and of those in each block and batch.
SHRINK = 4
SMALL_RECORDS, SMALL_BATCH = CLASSES * (RECORDS_OF_CLASS // SHRINK), BATCH_SIZE // SHRINK
PAGE_BYTES = 4096
EPOCHS = 3
SEEDS = range(3)
PLOT = rig.EXPERIMENTS.parent / "build/orders.png"

Steps = NDArray[np.int64]  # A row of ids for each.


def write_holes(bench: Bench, classes: int) -> Path:
    """Rows that take no space, and their labels."""
    folder = bench.work / f"{classes}-classes"
    folder.mkdir(exist_ok=True)
    shape = (classes * RECORDS_OF_CLASS, RECORD_BYTES)
    np.lib.format.open_memmap(folder / "x.npy", "w+", np.uint8, shape)
    np.save(folder / "y.npy", np.arange(shape[0]) // RECORDS_OF_CLASS)
    return folder


def budgets_for(bench: Bench, classes: int) -> dict[str, Any]:
    return {
        "cache": bench.cache,
        "cache_size": classes * RECORDS_OF_CLASS * RECORD_BYTES // 4,
        "dram": DRAM * classes // CLASSES,
    }


@contextmanager
def as_first_of(ranks: int) -> Iterator[None]:
    launch = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks}
    with patch.dict(os.environ, {name: str(value) for name, value in launch.items()}):
        yield


def full_plan(bench: Bench, ranks: int, **options: object) -> rig.Report:
    """Its cache is emulated on the work disk, whose free space counts. Nothing fills it."""
    budgets = budgets_for(bench, CLASSES) | {"cache": bench.work / "cache"}
    flags = budgets | {"tier": "emulated:optane", "batch_size": BATCH_SIZE, "disk_profile": "hdd"}
    with as_first_of(ranks):
        return bench.forebay.report("plan", write_holes(bench, CLASSES), **flags, **options)


def rates(bench: Bench) -> None:
    """Forecasts at full size; then those of a 50th of the classes and budgets, beside a run."""
    for name, (ranks, options, target) in SETTINGS.items():
        plan = full_plan(bench, ranks, **options)
        share = plan["predicted_rate"] / plan["ceiling_rate"]
        measured = f"{plan['predicted_rate'] / 1e6:.0f} MB/s"
        bench.row(f"ImageNet's shape, {name}: forecast / ceiling", measured, share, target)

    classes = CLASSES // 50
    source = write_holes(bench, classes)
    for name, (ranks, options, _) in SETTINGS.items():
        flags = budgets_for(bench, classes) | {"batch_size": options.get("lanes", 8)} | options
        disk = bench.forebay.emulated_disk(source, bench.work / "disk", 0, profile="hdd")
        with disk as mount, as_first_of(ranks):
            plan = bench.forebay.report("plan", mount, disk_profile="hdd", **flags)
            # The first epoch is cold, and the last reads nothing ahead.
            epoch = bench.forebay.report("read", mount, epochs=3, **flags)["epochs"][1]
        shutil.rmtree(bench.cache)
        rate = epoch["bytes"] / epoch["seconds"]
        measured = f"{rate / 1e6:.0f} and {plan['predicted_rate'] / 1e6:.0f} MB/s"
        error = abs(rate / plan["predicted_rate"] - 1)
        bench.row(f"a 50th of it, {name}: error of the forecast", measured, error, "<= 0.1")


def forebays_steps(bench: Bench, plan: rig.Report, order: str, seed: int) -> Steps:
    """With the plan's sizes, shrunk. Only a resume state can give the lanes' stripes."""
    dataset, state = bench.work / "small.npy", bench.work / "state"
    if not dataset.exists():
        np.lib.format.open_memmap(dataset, "w+", np.uint8, (SMALL_RECORDS, PAGE_BYTES))
    records_of_block = max(1, plan["block_size"] // RECORD_BYTES) / SHRINK
    rows = max(1, round(records_of_block))
    run_blocks = max(1, round(plan["run_blocks"] * records_of_block / rows))
    open_runs = plan["sub_dataset_size"] // plan["block_size"]
    block_bytes = (rows + 1) * PAGE_BYTES  # Rows straddle pages.
    batch_size = SMALL_BATCH * plan["world_size"]
    options = {"order": order, "seed": seed, "lanes": plan["lanes"], "batch_size": batch_size}
    bench.forebay.read(dataset, bench.cache, batches=1, save_state=state, drop_last=True, **options)
    sizes = {
        "batches": 0,
        "block-size": block_bytes,
        "sub-dataset-size": open_runs * block_bytes,
        "run-blocks": run_blocks if order == "rolling" else 1,
        "stripe-block-size": block_bytes,
        "stripe-blocks": run_blocks,
    }
    state.write_text(json.dumps(json.loads(state.read_text()) | sizes))
    return np.array(batches_of(bench, dataset, resume=state, epochs=EPOCHS, strategy="none"))


def fully_shuffled(ranks: int, seed: int) -> Steps:
    generator = np.random.default_rng(seed)
    whole = SMALL_RECORDS - SMALL_RECORDS % (SMALL_BATCH * ranks)
    epochs = [generator.permutation(SMALL_RECORDS)[:whole] for _ in range(EPOCHS)]
    return np.concatenate(epochs).reshape(-1, SMALL_BATCH * ranks)


def through_a_buffer(buffer_bytes: int, seed: int) -> Steps:
    """A thousand shards in a random order, each read in turn into a shuffle buffer."""
    generator = np.random.default_rng(seed)
    shards = np.arange(SMALL_RECORDS).reshape(CLASSES, -1)
    stream = np.concatenate([generator.permutation(shards).ravel() for _ in range(EPOCHS)])
    buffer = stream[: buffer_bytes // RECORD_BYTES // SHRINK].tolist()
    drawn = []
    for arrival, place in zip(
        stream[len(buffer) :], generator.integers(len(buffer), size=len(stream)), strict=False
    ):
        drawn.append(buffer[place])
        buffer[place] = arrival
    return np.concatenate([drawn, generator.permutation(buffer)]).reshape(-1, SMALL_BATCH)


def mean_accuracy(bench: Bench, steps_of: Callable[[int], Steps], ranks: int = 1) -> float:
    def train(seed: int) -> float:
        words = [*program("train_on_clusters"), bench.work / f"{seed}.npy", seed, ranks]
        return float(subprocess.check_output([*map(str, words)]))

    for seed in SEEDS:
        np.save(bench.work / f"{seed}.npy", steps_of(seed))
    with ThreadPoolExecutor(len(SEEDS)) as pool:
        return statistics.mean(pool.map(train, SEEDS))


def draw_plot(points: dict[str, list[tuple[float, float]]]) -> None:
    """Each order has a point with no cache, and one with a cache of 25%."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    near, far = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for (name, pairs), marker in zip(points.items(), "os^D", strict=True):
        megabytes, percent = [rate / 1e6 for rate, _ in pairs], [value for _, value in pairs]
        for axes in [near, far]:
            axes.plot(megabytes, percent, marker=marker, linestyle=":", label=name)
    best = points["full"][0][1]
    near.set(ylim=(best - 1.5, best + 0.5), ylabel="Test accuracy, %")
    near.set_title("1,000 sorted classes: no cache (left point), and a cache of 25% (right)")
    near.legend(loc="lower left")
    far.set(ylim=(0, 100), ylabel="The same, in full", xlabel="MB/s, forecast for a hard disk")
    figure.savefig(PLOT, dpi=100)


def accuracy(bench: Bench) -> None:
    """Points behind a full shuffle, which has the same ranks."""
    full = {n: mean_accuracy(bench, partial(fully_shuffled, n), n) for n in [1, 8, 64]}
    points: dict[str, list[tuple[float, float]]] = {}

    def report(name: str, reached: float, ranks: int = 1, target: str = "") -> None:
        measured = f"{reached:.2f}% and {full[ranks]:.2f}%"
        bench.row(f"{name}: points lost", measured, full[ranks] - reached, target)

    def measure(order: str, name: str, ranks: int, **options: object) -> tuple[rig.Report, float]:
        plan = full_plan(bench, ranks, order=order, **options)
        reached = mean_accuracy(bench, partial(forebays_steps, bench, plan["plan"], order), ranks)
        report(f"{order}, {name}", reached, ranks, "<= 0.4" if order == "rolling" else "")
        return plan, reached

    for name in ["no cache", "a cache of 25%"]:
        options = SETTINGS[name][1]
        for order in ["sub-dataset", "rolling"]:
            plan, reached = measure(order, name, 1, **options)
            points.setdefault(order, []).append((plan["predicted_rate"], reached))
        reached = mean_accuracy(bench, partial(through_a_buffer, plan["plan"]["window_bytes"]))
        report(f"a shuffle buffer, {name}", reached)
        points.setdefault("shuffle buffer", []).append((plan["ceiling_rate"], reached))
        rate = full_plan(bench, 1, order="full", **options)["predicted_rate"]
        points.setdefault("full", []).append((rate, full[1]))
    draw_plot(points)
    measure("rolling", "a cache of 25%, 64 lanes", 1, lanes=64)
    for ranks in [8, 64]:
        measure("rolling", f"{ranks} ranks", ranks)
