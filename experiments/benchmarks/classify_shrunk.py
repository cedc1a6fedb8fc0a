"""Prints a pretrained ResNet-18's accuracy on PHOTOS, as stored and shrunk, by Forebay and Pillow.

classify_shrunk.py PHOTOS CACHE      sorted by name, the photographs are of classes 0 to 999
"""

import io
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torchvision import transforms

from forebay.torch import DataLoader

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RESIZE = transforms.Resize(256)
STEPS = transforms.Compose(
    [RESIZE, transforms.CenterCrop(224), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
)


def by_pillow(file: Path, shrinks: bool) -> Any:
    image = Image.open(file).convert("RGB")
    if shrinks and min(image.size) > 256:
        RESIZE(image).save(small := io.BytesIO(), "jpeg", quality=90)
        image = Image.open(small)
    return STEPS(image)


def main() -> None:
    files = sorted(Path(sys.argv[1]).glob("*.JPEG"))
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()

    def accuracy(batches: Iterable[Any]) -> float:
        with torch.inference_mode():
            guesses = torch.cat([model(images).argmax(1) for images in batches])
        return float(100 * (guesses == torch.arange(len(files))).float().mean())

    def ours(shrink: int | None) -> float:
        loader = DataLoader(
            f"{sys.argv[1]}/*.JPEG",
            50,
            shuffle=False,
            fields=["data"],
            shrink=shrink,
            cache=sys.argv[2],
            resize=256,
            image_size=224,
            mean=MEAN,
            std=STD,
        )
        return accuracy(images for (images,) in loader)

    def pillows(shrinks: bool) -> float:
        parts = (files[first : first + 50] for first in range(0, len(files), 50))
        return accuracy(torch.stack([by_pillow(file, shrinks) for file in part]) for part in parts)

    print(
        json.dumps(
            {
                "stored": ours(None),
                "shrunk": ours(256),
                "pillow": pillows(False),
                "pillow shrunk": pillows(True),
            }
        )
    )


if __name__ == "__main__":
    main()
