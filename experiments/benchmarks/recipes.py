"""The parts of the benchmark that run whole recipes, beside PyTorch's loader and DALI."""

import json
import shutil
import statistics
import subprocess
from pathlib import Path

import rig
from benchmarks.programs import program
from rig.bench import Bench
from rig.media import write_photos

ROUNDS = 3
TARGETS = {"deit": 3, "dino": 4, "segmentation": 3}


def beside_peers(bench: Bench) -> None:
    """From memory; the medians, in turns."""
    folder = bench.work / "recipes"
    writer = program("feed_recipes")
    subprocess.run([*writer, "write", bench.photos or write_photos(bench), folder], check=True)

    def rate_of(loader: str, recipe: str) -> float:
        python = rig.HOSTS / ("dali" if loader == "dali" else "pytorch") / "bin/python"
        command = program("feed_recipes", python)
        return float(subprocess.check_output([*command, loader, recipe, folder, bench.cache]))

    for recipe, target in TARGETS.items():
        rounds = [
            [rate_of(each, recipe) for each in ["forebay", "pytorch", "dali"]]
            for _ in range(ROUNDS)
        ]
        ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        for name, rate, least in zip(["pytorch", "dali"], theirs, [target, 1.5], strict=True):
            bench.row(
                f"{recipe} / {name}",
                f"{ours:,.0f} of {rate:,.0f} images/s",
                ours / rate,
                f">= {least}",
            )
    for path in [folder, bench.work / "photos", bench.cache]:
        shutil.rmtree(path, ignore_errors=True)


def validation(bench: Bench) -> None:
    """It downloads a pretrained ResNet-18."""
    if bench.photos is None:
        print("| bicubic validation | not run: it needs --photos | | |")
        return
    command: list[str | Path] = [*program("classify_photos"), "bicubic", bench.photos, bench.cache]
    found = json.loads(subprocess.check_output(command))
    bench.row(
        "bicubic validation, levels from torchvision's", "on average", found["levels"], "<= 0.4"
    )
    bench.row("ResNet-18, the same predictions", "in per cent", found["same"], ">= 99")
