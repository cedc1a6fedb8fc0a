"""JPEGs that workers decode, as they do where `num_workers` is no less than `threads`."""

import contextlib
import copy
import pickle
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

import forebay
from forebay.torch import DataLoader
from rig.photos import photo

IN_WORKERS = {"num_workers": 1, "threads": 1}
IN_THE_ENGINE = {"num_workers": 1, "threads": 2}


@pytest.fixture
def folder(work):
    """JPEGs of every kind, and a PNG."""
    kinds = [{"subsampling": n, "progressive": p} for n in range(3) for p in [False, True]]
    (work / "photos/a").mkdir(parents=True)
    for number, kind in enumerate(kinds * 3):
        image = photo(number, 49 + 7 * number, 120 - 5 * number)
        image = image.convert(["RGB", "L", "CMYK"][number // len(kinds)])
        image.save(work / f"photos/a/{number:02}.jpg", **kind)
    scans = (work / "photos/a/05.jpg").read_bytes().split(b"\xff\xda")
    (work / "photos/a/two scans.jpg").write_bytes(b"\xff\xda".join(scans[:3]) + b"\xff\xd9")
    photo(0, 30, 30).save(work / "photos/a/last.png")
    return work / "photos"


def random_box(image):
    (left, right), (top, bottom) = (sorted(random.sample(range(n + 1), 2)) for n in image.size)
    return left, top, right, bottom


def drawn_on(image):
    ImageDraw.Draw(image).line([0, 0, 30, 30])
    return image.crop((0, 0, 20, 20))


USES = [
    lambda image: [image.crop(random_box(image))],
    lambda image: [image.crop(random_box(image)) for _ in range(3)],
    lambda image: [image.crop(random_box(image)), image.resize((9, 9))],
    lambda image: [image.crop((-2, 0.6, 10, 500)), image.crop()],
    lambda image: [image.crop((0.5, 1.5, 10.5, 11.5))],
    lambda image: [drawn_on(image)],
    lambda image: [pickle.loads(pickle.dumps(image)), image.size],
    lambda image: [copy.deepcopy(image), image.size],
    lambda image: [image.crop(np.array([1, 2, 8, 9]))],
    lambda image: list(map(image.crop, [(0, 0, 4, 4), (1, 1, 5, 5), (2, 2, 6, 6)])),
    lambda image: [Image.new("RGB", (1, 1)) == image, image == image.copy()],
    lambda image: [image.im.size, image.mode],
]


@pytest.mark.parametrize("use", USES)
def test_pixels_are_those_that_the_engine_decodes(folder, use):
    def transform(image):
        assert image.mode == "RGB"
        return [np.asarray(seen).tolist() for seen in use(image)]

    def epochs(**where):
        loader = DataLoader(folder, 4, transform=transform, collate_fn=list, **where)
        return [list(loader) for _ in range(4 if use is USES[0] else 1)]

    assert epochs(**IN_WORKERS) == epochs(**IN_THE_ENGINE)


@pytest.mark.parametrize(
    ("options", "undecoded"),
    [
        (IN_WORKERS, 19),
        (IN_THE_ENGINE, 0),
        *[
            (IN_WORKERS | option, 0)
            for option in [
                {"on_error": "skip"},
                {"image_size": 20},
                {"flip": True},
                {"upright": True},
                {"channels": "gray"},
            ]
        ],
    ],
)
def test_only_plain_jpegs_are_left_to_busy_workers(folder, options, undecoded):
    def is_undecoded(image):
        return image.width > 0 and type(image) is not Image.Image

    loader = DataLoader(folder, 4, transform=is_undecoded, **options)
    assert sum(int(flags.sum()) for flags, _ in loader) == undecoded


def test_a_transform_that_crops_twice_gets_whole_images_from_then_on(folder):
    def was_undecoded(image):
        answer = type(image) is not Image.Image
        image.crop((0, 0, 8, 8)), image.crop((1, 1, 9, 9))
        return answer

    loader = DataLoader(folder, 20, False, transform=was_undecoded, **IN_WORKERS)
    assert next(iter(loader))[0].tolist() == [True] + 19 * [False]


def forgiving(image):
    with contextlib.suppress(OSError):
        image.resize((2, 2))
    return 0


@pytest.mark.parametrize("where", [IN_WORKERS, IN_THE_ENGINE])
@pytest.mark.parametrize(
    "transform", [forgiving, lambda image: image.crop((0, 0, 8, 8)), lambda image: image.size]
)
def test_damage_is_reported_with_the_files_name_whatever_is_looked_at(folder, where, transform):
    path = folder / "a/00.jpg"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4] + whole[-2:])
    loader = DataLoader(folder, 4, transform=transform, collate_fn=list, **where)
    with pytest.raises(forebay.DataError, match=r"a/00\.jpg: .*its JPEG cannot be decoded"):
        list(loader)


def test_damage_in_a_subset_is_reported_with_the_files_name(folder):
    path = folder / "a/06.jpg"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4] + whole[-2:])
    options = {"transform": np.asarray, "collate_fn": list, "subset": [3, 6, 9]} | IN_WORKERS
    with pytest.raises(forebay.DataError, match=r"a/06\.jpg: .*its JPEG cannot be decoded"):
        list(DataLoader(folder, 4, **options))
