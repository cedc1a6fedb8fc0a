"""Runs a pretrained ResNet-18 on photographs from Forebay and from Pillow, and prints JSON.

classify_photos.py shrink PHOTOS CACHE     its accuracy on them as they are stored, and shrunk
classify_photos.py bicubic PHOTOS CACHE    how far the two differ in pixels, and in predictions

Sorted by name, the photographs are of ImageNet's classes 0 to 999.
"""

import io
import json
import sys
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode, functional

from forebay.torch import DataLoader

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def by_forebay(photos: Path, **options: Any) -> Any:
    loader = DataLoader(
        photos / "*.JPEG", shuffle=False, fields=["data"], resize=256, image_size=224, **options
    )
    return torch.cat([images for (images,) in loader])


def by_pillow(photos: Path, shrink: int | None = None, interpolation: str = "bilinear") -> Any:
    def pixels_of(file: Path) -> Any:
        image = Image.open(file).convert("RGB")
        if shrink is not None and min(image.size) > shrink:
            functional.resize(image, shrink).save(small := io.BytesIO(), "jpeg", quality=90)
            image = Image.open(small)
        image = functional.resize(image, 256, InterpolationMode(interpolation))
        return functional.pil_to_tensor(functional.center_crop(image, 224))

    return torch.stack([*map(pixels_of, sorted(photos.glob("*.JPEG")))])


def main() -> None:
    task, photos, cache = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()

    def guesses(pixels: Any) -> Any:
        with torch.inference_mode():
            parts = (functional.normalize(part / 255, MEAN, STD) for part in pixels.split(50))
            return torch.cat([model(part).argmax(1) for part in parts])

    def per_cent_alike(one: Any, other: Any) -> float:
        return float(100 * (one == other).double().mean())

    def accuracy(pixels: Any) -> float:
        return per_cent_alike(guesses(pixels), torch.arange(len(pixels)))

    if task == "shrink":
        found = {
            "stored": accuracy(by_forebay(photos, cache=cache)),
            "shrunk": accuracy(by_forebay(photos, cache=cache, shrink=256)),
            "pillow": accuracy(by_pillow(photos)),
            "pillow shrunk": accuracy(by_pillow(photos, 256)),
        }
    else:
        ours, theirs = (
            by_forebay(photos, cache=cache, interpolation=task),
            by_pillow(photos, None, task),
        )
        levels = float((ours.short() - theirs).abs().sum() / ours.numel())
        found = {"levels": levels, "same": per_cent_alike(guesses(ours), guesses(theirs))}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
