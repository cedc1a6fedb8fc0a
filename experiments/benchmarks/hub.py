"""The parts of the benchmark that read what the Hub holds: Parquet and tokens."""

import json
import os
import shutil
import statistics
import subprocess

from benchmarks.main_job import peak_memory
from benchmarks.other_formats import run_on_rig
from benchmarks.programs import program
from rig import mock_hub
from rig.bench import Bench
from rig.media import write_hub

SEQUENCE_LENGTH = 2048


def on_slow_disk(bench: Bench) -> None:
    """The reference rig."""
    for kind in ["dictionary", "snappy", "plain", "megatron"]:
        source, size = write_hub(bench, kind, 4e9)
        options = {"sequence_length": SEQUENCE_LENGTH} if kind == "megatron" else {}
        run_on_rig(bench, "tokens" if options else f"Parquet, {kind}", source, size, **options)
        shutil.rmtree(source)


def rate_of(bench: Bench, loader: str, dataset: object, **variables: str) -> float:
    """Records a second."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    arguments = [loader, str(dataset), str(bench.cache), str(SEQUENCE_LENGTH)]
    try:
        command = [*program("feed_from_hub"), *arguments]
        return float(json.loads(subprocess.check_output(command, env=kept | variables)))
    finally:
        shutil.rmtree(bench.cache, ignore_errors=True)


def behind_latency(bench: Bench) -> None:
    """A first epoch, opening included, from a mock of the Hub; the medians of three, in turns."""
    source, _ = write_hub(bench, "plain", 2e9)
    with mock_hub.serve() as hub:
        hub.push(source)
        hub.latency_seconds = 0.1
        variables = hub.variables | {"HF_HOME": str(bench.cache / "theirs")}
        name = f"hf://datasets/{mock_hub.REPOSITORY}/data/train-*"
        loaders = ["forebay", "datasets", "datasets-workers"]
        rounds = [[rate_of(bench, each, name, **variables) for each in loaders] for _ in range(3)]
    shutil.rmtree(source)
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    measured = f"{ours:.0f} records/s; theirs {theirs[0]:.0f} alone, {theirs[1]:.0f} with workers"
    bench.row("Parquet behind 100 ms / datasets", measured, ours / max(theirs), ">= 2")


def tokens_from_cache(bench: Bench) -> None:
    """The medians of five, in turns."""
    source, _ = write_hub(bench, "megatron", 5e8)
    file = source / "tokens.bin"
    rounds = [[rate_of(bench, each, file) for each in ["tokens", "memmap"]] for _ in range(5)]
    shutil.rmtree(source)
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    bench.row("token rows / memmap", f"{ours:.0f} of {theirs:.0f} rows/s", ours / theirs, ">= 2")


def memory(bench: Bench) -> None:
    dram = 256_000_000
    for kind in ["plain", "dictionary", "lists", "zstd"]:
        for size in [3e8, 3e9]:
            source, _ = write_hub(bench, kind, size)
            options = {"sequence_length": SEQUENCE_LENGTH} if kind == "lists" else {}
            peak = peak_memory(bench, source, dram=dram, cache_size=int(size) // 2, **options)
            shutil.rmtree(source)
            work = f"{kind}, {size / 1e9:.1f} GB: memory / (dram + 64 MB)"
            bench.row(work, f"{peak / 1e6:.0f} MB", peak / (dram + 64e6), "<= 1")
