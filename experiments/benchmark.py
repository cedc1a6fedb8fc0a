#!/usr/bin/python3
"""Measures Forebay against its targets. docs/benchmarks.md gives the method."""

import argparse
import sys

from benchmarks import (
    balanced,
    csv_table,
    disks,
    from_python,
    hub,
    imagenet_shape,
    main_job,
    many_jobs,
    object_store,
    other_formats,
    producers,
    real_storage,
    recipes,
    topics,
    unmodified,
)
from rig.bench import add_bench_arguments, open_bench

PARTS = {
    "slow-disk": disks.slow_disk,
    "more-records": disks.more_records,
    "first-batch": disks.first_batch,
    "real-disk": disks.real_disk,
    "from-cache": main_job.from_cache,
    "memory": main_job.memory,
    "gpu": main_job.gpu,
    "formats": other_formats.on_slow_disk,
    "sorted": other_formats.sorted_classes,
    "sorted-fashion": many_jobs.sorted_fashion,
    "imagenet-rates": imagenet_shape.rates,
    "imagenet-accuracy": imagenet_shape.accuracy,
    "rows": other_formats.rows_from_cache,
    "csv": csv_table.csv_table,
    "long-tables": other_formats.long_tables,
    "hub-formats": hub.on_slow_disk,
    "hub-latency": hub.behind_latency,
    "tokens": hub.tokens_from_cache,
    "hub-memory": hub.memory,
    "shrink": producers.shrink,
    "shrink-accuracy": producers.shrink_accuracy,
    "own-dataset": producers.own_dataset,
    "s3": object_store.s3,
    "share": real_storage.share,
    "small-files": real_storage.small_files,
    "cluster": real_storage.cluster,
    "growth": real_storage.growth,
    "balanced": balanced.on_slow_disk,
    "balanced-accuracy": balanced.accuracy,
    "ranks": many_jobs.second_epoch_of_ranks,
    "shared-cache": many_jobs.shared_cache,
    "lda": topics.on_ranks,
    "python": from_python.from_memory,
    "python-transform": from_python.with_timms_transform,
    "recipes": recipes.beside_peers,
    "validation": recipes.validation,
    "python-disk": from_python.on_slow_disk,
    "caffe": unmodified.caffe_on_slow_disk,
    "accuracy": unmodified.accuracy,
    "image-folder": unmodified.image_folder,
    "in-memory": unmodified.in_memory,
    "start-up": unmodified.start_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    add_bench_arguments(parser)
    arguments = parser.parse_args()

    with open_bench(arguments) as bench:
        print("| Ratio | Measured | Result | Target |\n|---|---|---|---|", flush=True)
        for name in arguments.only or PARTS:
            PARTS[name](bench)
    if bench.misses:
        sys.exit("missed: " + "; ".join(bench.misses))


if __name__ == "__main__":
    main()
