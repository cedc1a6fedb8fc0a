"""The settings of the image recipes that loaders are compared on."""

from typing import Any

THREADS = 2
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DEIT: dict[str, Any] = {
    "image_size": 224,
    "interpolation": "bicubic",
    "augment": "rand-m9-mstd0.5-inc1",
    "erase": (0.25, "noise"),
}
# Each of DINO's views: its side, its bounds of area, and its chances of blur and of solarizing.
DINO = [(224, (0.4, 1), 1, 0), (224, (0.4, 1), 0.1, 0.2), *[(96, (0.05, 0.4), 0.5, 0)] * 8]
SEGMENTATION_SIDE, SEGMENTATION_AREA = 384, (0.25, 1)


def timms_deit() -> Any:
    import timm.data

    return timm.data.create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
