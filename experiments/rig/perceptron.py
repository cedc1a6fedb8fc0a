"""Trains a small net on batches of Fashion-MNIST, to compare orders that Caffe cannot take."""

import json
import subprocess
from pathlib import Path

import numpy as np

import rig
from rig import datasets
from rig.bench import Bench

Batches = list[list[int]]
Images = list[tuple[int, bytes]]  # With their labels first.


def batches_of(bench: Bench, source: Path, **options: object) -> Batches:
    file = bench.work / "ids"
    bench.forebay.read(source, bench.cache, ids=file, disk_rate=int(rig.DISK_RATE), **options)
    return [[*map(int, line.split())] for line in file.read_text().splitlines()]


def accuracies(bench: Bench, images: Images, runs: list[Batches]) -> list[float]:
    """On the test set, in percent. Run N starts from the same weights in every call."""
    for name, part in [("train", images), ("test", datasets.labelled_images("t10k"))]:
        pixels = np.frombuffer(b"".join(image for _, image in part), np.uint8).reshape(-1, 784)
        np.savez(bench.work / name, pixels=pixels, labels=[label for label, _ in part])
    command = [rig.PYTORCH_PYTHON, Path(__file__).with_name("train_on_batches.py")]
    text = subprocess.check_output([*command, bench.work], input=json.dumps(runs), text=True)
    return [float(word) for word in text.split()]
