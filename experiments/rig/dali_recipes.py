"""The recipes of recipes.py, in DALI's operators for the CPU. Its erasing has no noise."""

from pathlib import Path
from typing import Any

from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.auto_aug import augmentations, rand_augment

from rig.recipes import DINO, MEAN, SEGMENTATION_AREA, SEGMENTATION_SIDE, STD


def by_chance(chance: float) -> Any:
    return fn.random.coin_flip(probability=chance, dtype=types.BOOL)


def normalised(images: Any, is_flipped: Any) -> Any:
    levels = {"mean": [255 * each for each in MEAN], "std": [255 * each for each in STD]}
    return fn.crop_mirror_normalize(images, mirror=is_flipped, dtype=types.FLOAT, **levels)


def deit(files: Any) -> Any:
    # Its quickest way, which decodes only the crop.
    images = fn.decoders.image_random_crop(files, random_area=[0.08, 1.0])
    images = fn.resize(images, size=[224, 224], interp_type=types.INTERP_CUBIC)
    # timm applies each of two operations half of the time.
    for _ in range(2):
        if by_chance(0.5):
            images = rand_augment.rand_augment(images, n=1, m=27, fill_value=128)
    if by_chance(0.25):
        corner, sides = (fn.random.uniform(range=[low, 0.5], shape=2) for low in (0.0, 0.2))
        images = fn.erase(images, anchor=corner, shape=sides, normalized=True)
    return normalised(images, fn.random.coin_flip())


def view_of(whole: Any, side: int, area: tuple[float, float], blur: float, solarize: float) -> Any:
    images = fn.random_resized_crop(
        whole, size=side, random_area=[*map(float, area)], interp_type=types.INTERP_CUBIC
    )
    if by_chance(0.8):
        bounds = {
            "brightness": [0.6, 1.4],
            "contrast": [0.6, 1.4],
            "saturation": [0.8, 1.2],
            "hue": [-36.0, 36.0],
        }
        images = fn.color_twist(
            images, **{name: fn.random.uniform(range=each) for name, each in bounds.items()}
        )
    if by_chance(0.2):
        images = fn.saturation(images, saturation=0.0)
    if by_chance(blur):
        images = fn.gaussian_blur(images, sigma=fn.random.uniform(range=[0.1, 2.0]))
    if by_chance(solarize):
        images = augmentations.solarize(images, magnitude_bin=1, num_magnitude_bins=3)
    return normalised(images, fn.random.coin_flip())


def segmentation(files: Any, mask_files: Any) -> tuple[Any, Any]:
    """The same seed gives both the same crop."""
    crop = {"random_area": [*map(float, SEGMENTATION_AREA)], "seed": 1}
    size, is_flipped = [SEGMENTATION_SIDE] * 2, fn.random.coin_flip()
    images = fn.resize(fn.decoders.image_random_crop(files, **crop), size=size)
    masks = fn.decoders.image_random_crop(mask_files, output_type=types.GRAY, **crop)
    masks = fn.resize(masks, size=size, interp_type=types.INTERP_NN, antialias=False)
    return normalised(images, is_flipped), fn.flip(masks, horizontal=is_flipped)


def outputs_of(recipe: str, folder: Path) -> tuple[Any, ...]:
    files, labels = fn.readers.file(
        file_root=str(folder / "images"), random_shuffle=True, seed=0, name="reader"
    )
    if recipe == "deit":
        return deit(files), labels
    if recipe == "dino":
        whole = fn.decoders.image(files)
        return *[view_of(whole, *settings) for settings in DINO], labels
    return segmentation(
        files, fn.readers.file(file_root=str(folder / "masks"), random_shuffle=True, seed=0)[0]
    )


pipeline_of = pipeline_def(enable_conditionals=True)(outputs_of)
