"""Makes images with the statistics of photographs: their contrast falls with their fineness."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image


def photo(seed: int, width: int, height: int) -> Image.Image:
    generator = np.random.default_rng(seed)
    levels = np.full((height, width, 3), 128, np.float32)
    for grain, contrast in [(64, 110), (16, 55), (4, 35), (1, 15)]:
        # Fine detail is in the brightness alone.
        shape = (height // grain + 2, width // grain + 2, *([3] if grain > 4 else []))
        noise = Image.fromarray(generator.integers(0, 256, shape, np.uint8))
        layer = noise.resize((width, height), Image.Resampling.BICUBIC).convert("RGB")
        levels += (np.asarray(layer, np.float32) - 128) * (contrast / 128)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def write_class_folders(folder: Path, count: int) -> None:
    """JPEGs like ImageNet's: 500 x 375, and about 90 KB."""
    for number in range(count):
        path = folder / str(number % 10) / f"{number:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo(number, 500, 375).save(path, quality=93)


def write_thumbnails(folder: Path, count: int, suffix: str) -> Path:
    """In three classes. Each is a pixel wider than the last."""
    for number in range(count):
        path = folder / str(number % 3) / f"{number:02}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo(number, 40 + number, 50).save(path)
    return folder


if __name__ == "__main__":
    write_class_folders(Path(sys.argv[1]), int(sys.argv[2]))
