"""Runs a recipe on two threads or workers, and prints its images a second once it is warm.

feed_recipes.py write PHOTOS FOLDER        lays out JPEGs, and a mask for each
feed_recipes.py forebay|pytorch|dali deit|dino|segmentation FOLDER CACHE

Each gives shuffled batches of normalised floats.
"""

import random
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from rig.recipes import (
    DEIT,
    DINO,
    MEAN,
    SEGMENTATION_AREA,
    SEGMENTATION_SIDE,
    STD,
    THREADS,
    timms_deit,
)

Epoch = Callable[[], Iterable[int]]  # It gives the size of each batch.
BATCH_SIZE, SECONDS = 32, 6


def write(photos: Path, folder: Path) -> None:
    """A mask has a few smooth regions, and a palette."""
    from PIL import Image, ImageFilter

    for part in ["images/0", "masks/0"]:
        (folder / part).mkdir(parents=True)
    for number, file in enumerate(sorted(photos.rglob("*.[jJ][pP]*[gG]"))[:1000]):
        shutil.copy(file, folder / f"images/0/{number:04}.jpg")
        image = Image.open(file).convert("RGB")
        mask = image.reduce(8).filter(ImageFilter.GaussianBlur(2)).quantize(6)
        mask.resize(image.size).save(folder / f"masks/0/{number:04}.png")


def by_forebay(recipe: str, folder: Path) -> Epoch:
    from forebay.torch import DataLoader

    views = [
        {"image_size": side, "crop_area": area, "blur": blur, "solarize": solarize}
        for side, area, blur, solarize in DINO
    ]
    options: dict[str, Any] = {
        "deit": DEIT,
        "dino": {
            "interpolation": "bicubic",
            "jitter": (0.4, 0.4, 0.2, 0.1, 0.8),
            "grey": 0.2,
            "views": views,
        },
        "segmentation": {
            "image_size": SEGMENTATION_SIDE,
            "crop_area": SEGMENTATION_AREA,
            "masks": "masks",
        },
    }
    path = folder if recipe == "segmentation" else folder / "images"
    loader = DataLoader(
        path,
        BATCH_SIZE,
        crop="random",
        flip=True,
        mean=MEAN,
        std=STD,
        threads=THREADS,
        cache=sys.argv[4],
        **options[recipe],
    )
    return lambda: (len(last) for _, last in loader)


def dinos_transform() -> Callable[[Any], Any]:
    """As in DINO's own code, which blurs with Pillow."""
    from PIL import ImageFilter
    from torchvision import transforms

    def blurred(image: Any) -> Any:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    views = [
        transforms.Compose(
            [
                transforms.RandomResizedCrop(
                    side, area, interpolation=transforms.InterpolationMode.BICUBIC
                ),
                transforms.RandomHorizontalFlip(),
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                transforms.RandomGrayscale(0.2),
                transforms.RandomApply([blurred], blur),
                transforms.RandomSolarize(128, solarize),
                transforms.ToTensor(),
                transforms.Normalize(MEAN, STD),
            ]
        )
        for side, area, blur, solarize in DINO
    ]
    return lambda image: [view(image) for view in views]


class Segmentation:
    """On Pillow's images, as torchvision's reference does."""

    def __init__(self, folder: Path) -> None:
        self._pairs = [
            *zip(sorted(folder.glob("images/*/*")), sorted(folder.glob("masks/*/*")), strict=True)
        ]

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        from PIL import Image
        from torchvision.transforms import InterpolationMode, RandomResizedCrop, functional

        image, mask = map(Image.open, self._pairs[index])
        box = RandomResizedCrop.get_params(image, SEGMENTATION_AREA, (3 / 4, 4 / 3))
        size = [SEGMENTATION_SIDE] * 2
        image = functional.resized_crop(image.convert("RGB"), *box, size)
        mask = functional.resized_crop(mask, *box, size, InterpolationMode.NEAREST)
        if random.random() < 0.5:
            image, mask = functional.hflip(image), functional.hflip(mask)
        return functional.normalize(
            functional.to_tensor(image), MEAN, STD
        ), functional.pil_to_tensor(mask)


def by_pytorch(recipe: str, folder: Path) -> Epoch:
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    transform = dinos_transform() if recipe == "dino" else timms_deit()
    files = (
        Segmentation(folder)
        if recipe == "segmentation"
        else ImageFolder(folder / "images", transform)
    )
    loader = DataLoader(
        files, BATCH_SIZE, shuffle=True, num_workers=THREADS, persistent_workers=True
    )
    return lambda: (len(last) for _, last in loader)


def by_dali(recipe: str, folder: Path) -> Epoch:
    from rig.dali_recipes import pipeline_of

    pipeline = pipeline_of(
        recipe, folder, batch_size=BATCH_SIZE, num_threads=THREADS, device_id=None
    )
    pipeline.build()

    def epoch() -> Iterator[int]:
        for _ in range(pipeline.epoch_size("reader") // BATCH_SIZE):
            yield len(pipeline.run()[0])

    return epoch


def main() -> None:
    if sys.argv[1] == "write":
        return write(Path(sys.argv[2]), Path(sys.argv[3]))
    loaders = {"forebay": by_forebay, "pytorch": by_pytorch, "dali": by_dali}
    epoch = loaders[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
    sum(epoch())
    start, images = time.monotonic(), 0
    while time.monotonic() < start + SECONDS:
        images += sum(epoch())
    print(images / (time.monotonic() - start))


if __name__ == "__main__":
    main()
