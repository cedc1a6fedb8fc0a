"""The parts of the benchmark that use the balanced order."""

import random
import shutil
import statistics
from collections import Counter
from pathlib import Path

import rig
from rig import datasets
from rig.bench import BATCH_SIZE, Bench, size_of
from rig.perceptron import Batches, accuracies, batches_of

LARGE_SIDE = 913  # For records of 2.5 MB.
SEEDS = range(20)


def rate_on_rig(bench: Bench, source: Path, epochs: int, **options: object) -> tuple[float, str]:
    """Bytes a second after the first epoch, and in words with the time up to then."""
    with bench.forebay.emulated_disk(source, bench.work / "disk", 0) as mount:
        report = bench.forebay.read(
            mount, bench.cache, epochs=epochs, disk_rate=int(rig.DISK_RATE), **options
        )
    rate = rig.warm_mean(report, "bytes") / rig.warm_mean(report, "seconds")
    start = f"{report['open']['seconds']:.0f} s to open, {report['epochs'][0]['seconds']:.0f} s"
    return rate, f"{rate / 1e6:.0f} MB/s, after {start} for the first epoch"


def budgets_for(source: Path) -> dict[str, object]:
    size = size_of(source)
    return {"cache_size": size // 4, "dram": size // 10, "batch_size": BATCH_SIZE}


def compare_with_chance(bench: Bench, title: str, source: Path, labels: list[int]) -> None:
    batches = batches_of(bench, source, order="balanced", epochs=10, **budgets_for(source))
    ids = [number for batch in batches for number in batch]
    sizes = Counter(labels).values()
    by_chance = sum(size * (1 - (1 - 1 / size) ** (len(labels) / len(sizes))) for size in sizes)
    fewest = min(
        len({*ids[start : start + len(labels)]}) for start in range(0, len(ids), len(labels))
    )
    measured = f"{fewest} of {by_chance:.0f}"
    bench.row(f"{title}, fewest distinct / independent", measured, fewest / by_chance, ">= 1")
    seen = len({*ids})
    bench.row(f"{title}, seen in ten epochs / all", str(seen), seen / len(labels), ">= 1")


def on_slow_disk(bench: Bench) -> None:
    for title, fewer, side, shuffles in [
        ("long tail, sorted", 1, 256, False),
        ("long tail, shuffled", 1, 256, True),
        ("long tail of 2.5 MB records", 12, LARGE_SIDE, True),
    ]:
        labels = datasets.long_tail_labels(fewer)
        if shuffles:
            random.Random(0).shuffle(labels)
        source = bench.written("long-tail", datasets.labelled_noise(labels, side))
        budgets = budgets_for(source)
        rate, measured = rate_on_rig(bench, source, 4, order="balanced", **budgets)
        if side == LARGE_SIDE:
            plain, _ = rate_on_rig(bench, source, 2, order="stored", strategy="none", **budgets)
            bench.row(
                f"{title} / sequential, {plain / 1e6:.0f} MB/s", measured, rate / plain, ">= 1"
            )
            rate, measured = rate_on_rig(
                bench, source, 3, order="balanced", strategy="none", **budgets
            )
            bench.row(f"{title}, no cache / sequential", measured, rate / plain, ">= 1")
        else:
            bench.row(f"{title} / disk", measured, rate / rig.DISK_RATE, ">= 2")
            compare_with_chance(bench, title, source, labels)
        shutil.rmtree(source)


def independent_draws(labels: list[int], epochs: int, seed: int) -> Batches:
    """As PyTorch's WeightedRandomSampler makes them."""
    sizes = Counter(labels)
    weights = [1 / sizes[label] for label in labels]
    ids = random.Random(seed).choices(range(len(labels)), weights, k=epochs * len(labels))
    return [ids[start : start + 64] for start in range(0, len(ids), 64)]


def accuracy(bench: Bench) -> None:
    """Fashion-MNIST with classes of 6,000 down to 60 images. Its test set is balanced."""
    room = [round(6000 * 0.01 ** (label / 9)) for label in range(10)]
    shuffled = []
    for label, image in datasets.labelled_images("train"):
        room[label] -= 1
        shuffled += [(label, image)] if room[label] >= 0 else []
    random.Random(0).shuffle(shuffled)

    baseline = 0.0
    for lying, images in [("shuffled", shuffled), ("sorted", sorted(shuffled))]:
        source = bench.written(f"{lying} tail", (datasets.datum(1, 28, x, y) for y, x in images))
        if not baseline:
            labels = [label for label, _ in images]
            runs = [independent_draws(labels, 12, seed) for seed in SEEDS]
            baseline = statistics.mean(accuracies(bench, images, runs))
        sizes = {
            "block_size": "80K",
            "sub_dataset_size": "2400K",
            "rare_size": size_of(source) // 4,
        }
        runs = [
            batches_of(bench, source, order="balanced", epochs=12, seed=seed, **sizes)
            for seed in SEEDS
        ]
        each = accuracies(bench, images, runs)
        mean = statistics.mean(each)
        measured = f"{mean:.2f}% (deviation {statistics.stdev(each):.2f}) and {baseline:.2f}%"
        bench.row(f"balanced, {lying}: points lost", measured, baseline - mean, "<= 0.5")
