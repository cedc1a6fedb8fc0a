"""A plain PyTorch program, which knows nothing of Forebay. It needs torchvision.

read_image_folder.py write FOLDER COUNT      makes class folders of JPEGs of about 100 KB
read_image_folder.py read FOLDER EPOCHS      prints a digest of each shuffled epoch as it ends
"""

import hashlib
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision import datasets, transforms


def write(folder: Path, count: int) -> None:
    generator = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"class {number % 10}" / f"{number:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (375, 500, 3), dtype=np.uint8)).save(path)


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


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
