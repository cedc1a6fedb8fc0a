"""The parts of the benchmark whose blocks are produced: shrunken images, and a user's Dataset."""

import json
import shutil
import statistics
import subprocess
from pathlib import Path

import rig
from benchmarks.from_python import AUGMENTED
from benchmarks.programs import program
from rig.bench import BATCH_SIZE, Bench
from rig.media import PHOTOS, lay_out_photos

SLOW_RATE = 30e6
ROUNDS = 3


def epoch_seconds(bench: Bench, dataset: Path, **options: object) -> tuple[float, float]:
    """Of the first, opening included, and of a later one."""
    report = bench.forebay.read(
        dataset, bench.cache, epochs=3, batch_size=BATCH_SIZE, **AUGMENTED, **options
    )
    shutil.rmtree(bench.cache, ignore_errors=True)
    return report["open"]["seconds"] + report["epochs"][0]["seconds"], rig.warm_mean(
        report, "seconds"
    )


def shrink(bench: Bench) -> None:
    source = bench.work / "classes"
    size = lay_out_photos(bench, source)
    kinds: list[dict[str, object]] = [{}, {"shrink": 256}]
    on_disk = []
    for kind in kinds:
        with bench.forebay.emulated_disk(
            source, bench.work / "disk", size // 10, rate=int(SLOW_RATE)
        ) as mount:
            on_disk.append(
                epoch_seconds(bench, mount, cache_size=size * 3 // 10, dram=size // 10, **kind)
            )
    ceiling_seconds = 0.7 * size / SLOW_RATE
    for title, (_, seconds), target in zip(
        ["stored", "shrunk"], on_disk, ["", ">= 3"], strict=True
    ):
        rate = f"{PHOTOS / seconds:,.0f} images/s"
        bench.row(f"30 MB/s, {title} / ceiling", rate, ceiling_seconds / seconds, target)
    (plain, _), (shrunk, _) = on_disk
    bench.row(
        "30 MB/s, first epoch / plain", f"{shrunk:.1f} s, {plain:.1f} s", plain / shrunk, ">= 0.6"
    )

    rounds = [
        [s for kind in kinds for s in epoch_seconds(bench, source, **kind)] for _ in range(ROUNDS)
    ]
    plain_first, plain, shrunk_first, shrunk = map(statistics.median, zip(*rounds, strict=True))
    both = f"{PHOTOS / shrunk:,.0f} of {PHOTOS / plain:,.0f} images/s"
    bench.row("from memory, shrunk / stored", both, plain / shrunk, ">= 1.8")
    both = f"{shrunk_first:.1f} s, {plain_first:.1f} s"
    bench.row("from memory, first epoch / plain", both, plain_first / shrunk_first, ">= 0.6")
    shutil.rmtree(source)


def shrink_accuracy(bench: Bench) -> None:
    """It downloads a pretrained ResNet-18."""
    if bench.photos is None:
        print("| ResNet-18 | not run: it needs --photos | | |")
        return
    command: list[str | Path] = [*program("classify_photos"), "shrink", bench.photos, bench.cache]
    right = json.loads(subprocess.check_output(command))
    for ours, stored, target in [("shrunk", "stored", "<= 1"), ("pillow shrunk", "pillow", "")]:
        both = f"{right[ours]:.1f}% of {right[stored]:.1f}%"
        bench.row(f"ResNet-18, points lost, {ours}", both, right[stored] - right[ours], target)


def own_dataset(bench: Bench) -> None:
    """The medians of several pairs of runs."""
    source = bench.work / "hdf5"
    feed = program("feed_from_hdf5")
    size = int(subprocess.check_output([*feed, "write", source]))

    def rates(loader: str, folder: Path, epochs: int, **options: object) -> list[float]:
        stated = json.dumps(options | {"cache": str(bench.cache), "dram": size // 10})
        first_and_later: list[float] = json.loads(
            subprocess.check_output([*feed, loader, folder, str(epochs), stated])
        )
        shutil.rmtree(bench.cache, ignore_errors=True)
        return first_and_later

    def row(title: str, ours: float, theirs: float, target: str) -> None:
        both = f"{ours:,.0f} of {theirs:,.0f} samples/s"
        bench.row(f"HDF5, {title} / pytorch", both, ours / theirs, target)

    rounds = [
        [
            *rates("pytorch", source, 2),
            *rates("forebay", source, 4, cache_size=size * 5 // 4),
            *rates("forebay", source, 4, cache_size=size // 2),
        ]
        for _ in range(ROUNDS)
    ]
    their_first, theirs, first, cached, first_half, half = map(
        statistics.median, zip(*rounds, strict=True)
    )
    row("cached", cached, theirs, ">= 5")
    row("half cached", half, theirs, ">= 1.8")
    row("first epoch", first, their_first, ">= 0.9")
    row("first epoch, half cached", first_half, their_first, "")
    on_disk = []
    for loader in ["forebay", "pytorch"]:
        with bench.forebay.emulated_disk(source, bench.work / "disk", size // 20) as mount:
            on_disk.append(rates(loader, mount, 1, strategy="none")[0])
    row("emulated disk, no cache", on_disk[0], on_disk[1], ">= 5")
    shutil.rmtree(source)
