#!/usr/bin/python3
"""Measures Forebay against its targets. docs/benchmarks.md gives the method."""

import argparse
import sys
import tempfile
from pathlib import Path

import main_job
import unmodified
from bench import Bench

PARTS = {
    "slow-disk": main_job.slow_disk,
    "from-cache": main_job.from_cache,
    "memory": main_job.memory,
    "gpu": main_job.gpu,
    "caffe": unmodified.caffe_on_slow_disk,
    "accuracy": unmodified.accuracy,
    "image-folder": unmodified.image_folder,
    "in-memory": unmodified.in_memory,
    "start-up": unmodified.start_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the bin directory of a build with the tests")
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--work", default="/var/tmp", help="a directory with 9 GB free")
    parser.add_argument("--tier", default="/dev/shm", help="a fast directory with 4.5 GB free")
    arguments = parser.parse_args()

    with (
        tempfile.TemporaryDirectory(prefix="forebay-data-", dir=arguments.work) as work,
        tempfile.TemporaryDirectory(prefix="forebay-tier-", dir=arguments.tier) as tier,
    ):
        bench = Bench(arguments.programs.resolve(), Path(work), Path(tier).resolve() / "cache")
        print("| Ratio | Measured | Result | Target |\n|---|---|---|---|", flush=True)
        for name in arguments.only or PARTS:
            PARTS[name](bench)
    if bench.misses:
        sys.exit("missed: " + "; ".join(bench.misses))


if __name__ == "__main__":
    main()
