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


def global_batches(bench: Bench, source: Path, ranks: int, seed: int) -> Batches:
    options = {"block_size": "80K", "sub_dataset_size": "2400K", "batch_size": 64 // ranks}
    parts = [
        batches_of(bench, source, rank=rank, world_size=ranks, seed=seed, epochs=4, **options)
        for rank in range(ranks)
    ]
    return [[number for batch in step for number in batch] for step in zip(*parts, strict=True)]


def ranks(bench: Bench) -> None:
    second_epoch_of_ranks(bench)
    source = bench.dataset("sorted")
    images = sorted(datasets.labelled_images("train"), key=lambda pair: pair[0])
    alone, together = (
        accuracies(bench, images, [global_batches(bench, source, count, seed) for seed in SEEDS])
        for count in [1, RANKS]
    )
    ours, theirs = statistics.mean(together), statistics.mean(alone)
    measured = f"{ours:.2f}% (deviation {statistics.stdev(together):.2f}) and {theirs:.2f}%"
    bench.row("four ranks on the sorted set: points lost", measured, theirs - ours, "<= 0.3")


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
