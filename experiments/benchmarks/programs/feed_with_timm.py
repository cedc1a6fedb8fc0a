"""Runs a loader with timm's training transform on two workers, and prints what it took, as JSON.

feed_with_timm.py forebay|pytorch FOLDER CACHE empty|stepping

A step sleeps, as for a GPU, for as long as one process takes to transform a batch. The first epoch
is not counted. After it, and every few batches, this stops itself and its workers until they get
SIGCONT, so that two loaders can take turns on a host whose speed drifts.
"""

import json
import os
import signal
import sys
import time
from typing import Any

import torch.utils.data
from torchvision import datasets

import forebay.torch
from rig.recipes import timms_deit

BATCH_SIZE = 32
EPOCHS = 3
BATCHES_A_TURN = 12


def seconds_for_a_batch(transform: Any, folder: str) -> float:
    files = datasets.ImageFolder(folder)
    images = [files[number][0] for number in range(8 * BATCH_SIZE)]
    torch.set_num_threads(1)
    start = time.monotonic()
    for image in images:
        transform(image)
    return (time.monotonic() - start) / 8


def seconds_until_my_turn() -> float:
    start = time.monotonic()
    os.killpg(0, signal.SIGSTOP)
    return time.monotonic() - start


def main() -> None:
    os.setpgrp()
    name, folder, cache, loop = sys.argv[1:]
    transform = timms_deit()
    step_seconds = seconds_for_a_batch(transform, folder) if loop == "stepping" else 0
    usual: dict[str, Any] = {"shuffle": True, "num_workers": 2, "persistent_workers": True}
    loader = (
        forebay.torch.DataLoader(folder, BATCH_SIZE, transform=transform, cache=cache, **usual)
        if name == "forebay"
        else torch.utils.data.DataLoader(
            datasets.ImageFolder(folder, transform), BATCH_SIZE, **usual
        )
    )
    for _ in loader:
        pass
    seconds_until_my_turn()
    start, records, in_steps = time.monotonic(), 0, 0.0
    for _ in range(EPOCHS):
        for images, _labels in loader:
            began = time.monotonic()
            time.sleep(step_seconds)
            records += len(images)
            in_steps += time.monotonic() - began
            if records % (BATCHES_A_TURN * BATCH_SIZE) == 0:
                start += seconds_until_my_turn()
    seconds = time.monotonic() - start
    print(json.dumps({"rate": records / seconds, "waiting": 1 - in_steps / seconds}))


if __name__ == "__main__":
    main()
