"""The parts of the benchmark that run several ranks, or several jobs on one cache."""

import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import rig
from benchmarks.other_formats import write_reference
from rig import datasets
from rig.bench import BATCH_SIZE, Bench, size_of
from rig.perceptron import Batches, accuracies, batches_of

RANKS = 4
SEEDS = range(8)


def second_epoch_of_ranks(bench: Bench) -> None:
    """Each has a cache of its own, as on four hosts; and with `fixed`, none keeps more in DRAM."""
    source = bench.dataset("reference")
    size = size_of(source)
    options = {"cache_size": size * 27 // 100, "dram": size // 10, "batch_size": BATCH_SIZE}
    read = 0
    for rank in range(RANKS):
        report = bench.forebay.read(
            source, bench.cache, rank=rank, world_size=RANKS, strategy="fixed", epochs=2, **options
        )
        read += report["epochs"][1]["disk_bytes"]
    bench.row("four ranks, second epoch / data, in %", f"{read} bytes", 100 * read / size, "<= 1")


def global_batches(bench: Bench, source: Path, ranks: int, seed: int, **options: object) -> Batches:
    options |= {"world_size": ranks, "batch_size": 64 // ranks, "seed": seed, "epochs": 4}
    parts = [batches_of(bench, source, rank=rank, **options) for rank in range(ranks)]
    return [[number for batch in step for number in batch] for step in zip(*parts, strict=True)]


def sorted_fashion(bench: Bench) -> None:
    """Fashion-MNIST sorted by class, with the reference rig's budgets and the computed sizes."""
    source = bench.dataset("sorted")
    budgets = {"cache_size": size_of(source) // 2, "dram": size_of(source) // 10}
    images = sorted(datasets.labelled_images("train"), key=lambda pair: pair[0])

    def after_training(ranks: int, **options: object) -> list[float]:
        runs = [global_batches(bench, source, ranks, seed, **options) for seed in SEEDS]
        return accuracies(bench, images, runs)

    full = statistics.mean(after_training(1, order="full"))
    for ranks in [1, RANKS]:
        reached = after_training(ranks, **budgets)
        ours = statistics.mean(reached)
        measured = f"{ours:.2f}% (deviation {statistics.stdev(reached):.2f}) and {full:.2f}%"
        bench.row(
            f"sorted Fashion-MNIST, {ranks} ranks: points lost", measured, full - ours, "<= 0.2"
        )


def start_together(bench: Bench, title: str, source: Path, size: int) -> None:
    with bench.forebay.emulated_disk(source, bench.work / "disk", 0) as mount:
        read = partial(
            bench.forebay.report,
            "read",
            mount,
            cache=bench.cache,
            cache_size=size * 21 // 20,
            dram=size // 10,
            batch_size=BATCH_SIZE,
        )
        start = time.monotonic()
        with ThreadPoolExecutor(RANKS) as pool:
            for job in [pool.submit(read, seed=seed) for seed in range(RANKS)]:
                job.result()
        seconds = time.monotonic() - start
        times = rig.disk_counters(mount)["bytes"] / size
    shutil.rmtree(bench.cache)
    bench.row(
        f"four cold jobs, {title}: read / data",
        f"an epoch each in {seconds:.1f} s",
        times,
        "<= 1.1",
    )


def shared_cache(bench: Bench) -> None:
    source = bench.dataset("reference")
    start_together(bench, "LMDB", source, size_of(source))
    source, size = write_reference(bench, "recordio", datasets.REFERENCE_CLASSES)
    start_together(bench, "RecordIO", source, size)
    shutil.rmtree(source)
