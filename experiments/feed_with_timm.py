"""Runs a loader with timm's training transform on two workers, and prints what it took, as JSON.

feed_with_timm.py forebay|pytorch FOLDER CACHE STEP_SECONDS

The step is a sleep, as for a GPU. The first epoch is not counted.
"""

import json
import sys
import time
from typing import Any

import timm.data
import torch.utils.data
from torchvision import datasets

import forebay.torch

BATCH_SIZE = 32
EPOCHS = 2


def main() -> None:
    name, folder, cache, step_seconds = sys.argv[1:]
    # As in DeiT's recipe, and most of timm's own.
    transform = timm.data.create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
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
    start, records, in_steps = time.monotonic(), 0, 0.0
    for _ in range(EPOCHS):
        for images, _labels in loader:
            began = time.monotonic()
            time.sleep(float(step_seconds))
            records += len(images)
            in_steps += time.monotonic() - began
    seconds = time.monotonic() - start
    print(json.dumps({"rate": records / seconds, "waiting": 1 - in_steps / seconds}))


if __name__ == "__main__":
    main()
