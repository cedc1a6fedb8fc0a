"""A plain PyTorch program, which knows nothing of Forebay. It needs torchvision.

read_image_folder.py write FOLDER COUNT        makes class folders of JPEGs of about 100 KB
read_image_folder.py read FOLDER EPOCHS        prints a digest of each shuffled epoch as it ends
read_image_folder.py write-small FOLDER COUNT  makes JPEGs of about 8 KB, in 100 classes
read_image_folder.py time FOLDER WORKERS       prints the seconds of the listing and one epoch
"""

import hashlib
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision import datasets, transforms


def write(folder: Path, count: int, shape: tuple[int, int] = (375, 500), classes: int = 10) -> None:
    generator = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"class {number % classes}" / f"{number:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (*shape, 3), dtype=np.uint8)).save(path)


def read(folder: Path, epochs: int) -> None:
    torch.manual_seed(0)
    crop = transforms.Compose([transforms.RandomCrop(64), transforms.PILToTensor()])
    images = datasets.ImageFolder(folder, crop)
    loader = torch.utils.data.DataLoader(images, batch_size=32, shuffle=True, num_workers=2)
    print("ready", flush=True)
    for _ in range(epochs):
        digest = hashlib.sha256()
        for pixels, labels in loader:
            digest.update(pixels.numpy().tobytes() + labels.numpy().tobytes())
        print(digest.hexdigest(), flush=True)


def time_one_epoch(folder: Path, workers: int) -> None:
    start = time.monotonic()
    steps = [transforms.Resize(64), transforms.CenterCrop(64), transforms.PILToTensor()]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    for _ in torch.utils.data.DataLoader(images, batch_size=64, shuffle=True, num_workers=workers):
        pass
    print(time.monotonic() - start)


if __name__ == "__main__":
    actions: dict[str, Callable[[Path, int], None]] = {
        "write": write,
        "write-small": partial(write, shape=(112, 112), classes=100),
        "read": read,
        "time": time_one_epoch,
    }
    actions[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
