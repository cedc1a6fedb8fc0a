"""Each operation and each random choice, beside Pillow, torchvision and timm.

docs/recipes.md states these tolerances. PHOTOS may name a folder of real photographs to use.
"""

import io
import math
import os
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter, ImageOps
from timm.data import auto_augment, random_erasing
from torchvision import transforms
from torchvision.transforms import InterpolationMode, autoaugment, functional

import forebay
from rig.photos import photo

SIZE = (56, 40)
INTERPOLATIONS = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}


def photos(count, size=None):
    if "PHOTOS" not in os.environ:
        return [photo(number, *size or (333 + 9 * number, 251)) for number in range(count)]
    files = random.sample(sorted(Path(os.environ["PHOTOS"]).glob("*.JPEG")), count)
    images = [Image.open(file).convert("RGB") for file in files]
    return [image.resize(size) if size else image for image in images]


@pytest.fixture
def draws(work):
    """So many results of one image, as height x width x channels."""

    def draw(image, count=1, **options):
        image.save(work / "image.png")
        loader = forebay.Loader(
            work / "image.png", format="files", repeat=count, layout="hwc", **options
        )
        return np.concatenate([batch["data"].numpy() for batch in loader])

    return draw


def errors(ours, theirs):
    return np.abs(np.asarray(ours, float) - np.asarray(theirs, float))


def assert_close(ours, theirs, most, mean):
    assert errors(ours, theirs).max() <= most
    assert errors(ours, theirs).mean() <= mean


def nearest_of(results, candidates):
    """For each result, the number of the candidate that it is most like."""
    rows, known = (
        torch.tensor(np.array(each)).flatten(1).double() for each in (results, candidates)
    )
    return torch.cdist(rows, known).argmin(1).tolist()


def assert_shares(counts, shares):
    """Within 4.5 standard deviations of chance. That of a count's root is a half."""
    total = sum(counts.values())
    for key in {*counts, *shares}:
        expected = total * shares.get(key, 0)
        assert abs(math.sqrt(counts[key]) - math.sqrt(expected)) <= (2.25 if expected else 0), key


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test, at a chance of one in a million."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    below = [
        np.searchsorted(each, [*ours, *theirs], "right") / len(each) for each in (ours, theirs)
    ]
    assert np.abs(below[0] - below[1]).max() < 2.7 * math.sqrt(1 / len(ours) + 1 / len(theirs))


@pytest.mark.parametrize("size", [(224, 224), (64, 99), (500, 300)])
def test_bicubic_and_nearest_are_pillows(draws, size):
    for image in photos(4):
        options = {"image_size": size[::-1], "crop": "none"}
        [cubic] = draws(image, interpolation="bicubic", **options)
        assert errors(cubic, image.resize(size, Image.BICUBIC)).mean() < 0.35
        assert np.quantile(errors(cubic, image.resize(size, Image.BICUBIC)), 0.99) <= 1
        [nearest] = draws(image, interpolation="nearest", **options)
        # Where a centre falls between two pixels, Pillow's rounding errors choose.
        ties = [
            (2 * np.arange(new) + 1) * old % (2 * new) == 0
            for new, old in zip(size, image.size, strict=True)
        ]
        assert errors(nearest, image.resize(size, Image.NEAREST))[~ties[1]][:, ~ties[0]].max() == 0


def test_a_padded_crop_is_torchvisions(draws):
    [image] = photos(1, (12, 10))
    padded = np.pad(np.asarray(image), [(2, 2), (2, 2), (0, 0)])
    crops = [
        padded[y : y + 10, x : x + 12][:, ::step]
        for y in range(5)
        for x in range(5)
        for step in (1, -1)
    ]
    results = draws(image, 3000, pad=2, flip=True)
    chosen = nearest_of(results, crops)
    assert np.array_equal(results, np.array(crops)[chosen])
    assert_shares(Counter(chosen), dict.fromkeys(range(50), 1 / 50))


def test_a_padded_crop_may_follow_a_resize_or_outgrow_the_image(draws):
    [image] = photos(1, (60, 40))
    resized = np.asarray(functional.resize(image, 20))
    crops = [resized[y : y + 18, x : x + 18] for y in range(3) for x in range(13)]
    results = draws(image, 600, pad=0, resize=20, image_size=18)
    chosen = nearest_of(results, crops)
    assert len(set(chosen)) == len(crops)
    assert_close(results, np.array(crops)[chosen], 2, 0.3)
    white = Image.new("RGB", (6, 6), "white")
    theirs = transforms.RandomCrop(10, 1, pad_if_needed=True)
    assert {each.tobytes() for each in draws(white, 300, pad=1, image_size=10)} == {
        theirs(white).tobytes() for _ in range(300)
    }


def check_policy(results, candidates, shares, interpolation):
    """`candidates` are what the policy may give, each with its share."""
    # Those that differ by rounding alone cannot be told apart.
    kinds = [
        next(n for n, other in enumerate(candidates) if errors(each, other).max() <= 2)
        for each in candidates
    ]
    chosen, expected = nearest_of(results, candidates), Counter()
    for kind, share in zip(kinds, shares, strict=True):
        expected[kind] += share
    assert_shares(Counter(kinds[number] for number in chosen), expected)
    for number, result in dict(zip(chosen, results, strict=True)).items():
        off = errors(result, candidates[number])
        # A pixel whose place rounds the other way comes from its neighbour, or from the fill.
        assert (off.max(-1) > 2).mean() <= (0.03 if interpolation == "nearest" else 0.003)
        assert off[off <= 2].mean() <= 0.25


@pytest.mark.parametrize(
    ("policy", "interpolation"),
    [
        ("m9-inc1", "bicubic"),
        ("m3-inc1", "bilinear"),
        ("m7", "nearest"),
        ("m14-mmax20-inc1", "bicubic"),
    ],
)
def test_rand_augment_is_timms(draws, monkeypatch, policy, interpolation):
    [image], policy = photos(1, SIZE), f"rand-n1-p0.8-{policy}"
    settings = {"img_mean": (128, 128, 128), "interpolation": INTERPOLATIONS[interpolation]}
    candidates = []
    for sign in (1, -1):
        monkeypatch.setattr(auto_augment, "_randomly_negate", lambda level, sign=sign: sign * level)
        for operation in auto_augment.rand_augment_transform(policy, settings).ops:
            operation.prob = 1
            candidates.append(np.asarray(operation(image)))
    results = draws(image, 3000, augment=policy, interpolation=interpolation)
    check_policy(results, [np.asarray(image), *candidates], [0.2, *[0.8 / 30] * 30], interpolation)


@pytest.mark.parametrize(
    "policy", ["rand-m9-mstd0.5-inc1", "rand-m7-n3-mstd101", "rand-m4-mstd3-p1"]
)
def test_rand_augments_layers_and_magnitudes_are_timms(draws, policy):
    [image], mean = photos(1, SIZE), (0.2, 0.4, 0.8)
    random.seed(0), np.random.seed(0)
    settings = {"img_mean": (51, 102, 204), "interpolation": Image.BILINEAR}
    transform = auto_augment.rand_augment_transform(policy, settings)
    theirs = np.array([np.asarray(transform(image)) for _ in range(4000)])
    ours = np.rint(255 * (draws(image, 4000, augment=policy, mean=mean) + mean))
    for figure in [lambda each: errors(each, image), lambda each: each[..., 2:]]:
        assert_same_distribution(
            *(np.rint(figure(each).mean((1, 2, 3))) for each in (ours, theirs))
        )


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_trivial_augment_is_torchvisions(draws, interpolation):
    [image], candidates, shares = photos(1, (45, 37)), [], []
    space = transforms.TrivialAugmentWide()._augmentation_space(31)
    for name, (magnitudes, is_signed) in space.items():
        values = [
            sign * round(float(each), 5)  # Or 16 pixels would be cut to 15.
            for each in magnitudes.flatten()
            for sign in (1, -1)[: 1 + is_signed]
        ]
        mode = InterpolationMode(interpolation)
        candidates += [
            np.asarray(autoaugment._apply_op(image, name, each, mode, None)) for each in values
        ]
        shares += [1 / len(space) / len(values)] * len(values)
    results = draws(image, 12_000, augment="trivial", interpolation=interpolation)
    check_policy(results, candidates, shares, interpolation)


@pytest.mark.parametrize(
    ("place", "adjust", "most", "mean"),
    [
        (0, functional.adjust_brightness, 1, 0.3),
        (1, functional.adjust_contrast, 1, 0.3),
        (2, functional.adjust_saturation, 1, 0.3),
    ],
)
def test_each_jitter_is_torchvisions(draws, place, adjust, most, mean):
    [image], factors = photos(1, SIZE), np.linspace(0.2, 1.8, 801)
    candidates = np.array([adjust(image, factor) for factor in factors])
    results = draws(image, 800, jitter=np.eye(4)[place] * 0.8)
    chosen = nearest_of(results, candidates)
    assert_close(results, candidates[chosen], most, mean)
    if len(np.unique(candidates, axis=0)) > 100:  # A grey photograph has no saturation.
        assert_same_distribution(factors[chosen], factors)


def test_hue_is_torchvisions(draws):
    [image], turns = photos(1, SIZE), np.arange(-76, 77) / 255
    pixels = functional.pil_to_tensor(image) / 255
    candidates = np.array(
        [255 * functional.adjust_hue(pixels, turn).permute(1, 2, 0) for turn in turns]
    )
    results = draws(image, 800, jitter=(0, 0, 0, 0.3))
    chosen = nearest_of(results, candidates)
    assert_close(results, candidates[chosen], 1, 0.3)
    # Pillow rounds to 8 bits of hue and saturation on the way.
    pillows = [functional.adjust_hue(image, turns[number] * (1 + 1e-6)) for number in chosen]
    assert_close(results, np.array(pillows), 9, 1)
    if np.ptp(candidates, axis=0).max() > 20:
        assert_same_distribution(turns[chosen], turns)


def test_jitters_order_and_chance_are_torchvisions(draws):
    [image] = photos(1, SIZE)
    torch.manual_seed(0)
    transform = transforms.RandomApply([transforms.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8)
    theirs = np.array([np.asarray(transform(image)) for _ in range(3000)])
    ours = draws(image, 3000, jitter=(0.8, 0.8, 0.8, 0.2, 0.8))
    for figure in [np.mean, np.std, lambda each, axes: errors(each, image).mean(axes)]:
        assert_same_distribution(*(np.rint(figure(each, (1, 2, 3))) for each in (ours, theirs)))


def test_grey_and_solarize_are_pillows(draws):
    [image] = photos(1, SIZE)
    grey = image.convert("L").convert("RGB")
    candidates = [image, grey, ImageOps.solarize(image, 100), ImageOps.solarize(grey, 100)]
    results = draws(image, 2000, grey=0.2, solarize=(0.3, 100))
    chosen = nearest_of(results, candidates)
    assert np.array_equal(results, np.array(candidates)[chosen])
    if errors(image, grey).max() > 0:
        assert_shares(Counter(chosen), {0: 0.56, 1: 0.14, 2: 0.24, 3: 0.06})


def test_blur_is_torchvisions_and_near_pillows(draws):
    [image], deviations = photos(1, (96, 96)), np.linspace(0.1, 2, 191)
    inner = np.s_[..., 6:-6, 6:-6, :]
    for deviation in (0.1, 0.5, 1, 2):
        [ours] = draws(image, blur=(1, deviation, deviation))
        assert_close(
            ours[inner], np.asarray(functional.gaussian_blur(image, 23, deviation))[inner], 1, 0.25
        )
        assert errors(ours, image.filter(ImageFilter.GaussianBlur(deviation))).mean() < 1.5
    candidates = np.array([functional.gaussian_blur(image, 23, each) for each in deviations])
    ours = deviations[nearest_of(draws(image, 1500, blur=0.5)[inner], candidates[inner])]
    # Less than this changes no level.
    assert_same_distribution(ours.clip(0.35), np.r_[deviations, 0 * deviations].clip(0.35))


@pytest.mark.parametrize(("fill", "mode"), [("zero", "const"), ("noise", "pixel")])
def test_erasing_is_timms(draws, fill, mode):
    def rectangles(images):
        found = [np.nonzero((image != 9).all(-1)) for image in images]
        return np.array([(y.min(), x.min(), np.ptp(y), np.ptp(x)) for y, x in found if len(y)])

    random.seed(0)
    erasing = random_erasing.RandomErasing(0.4, mode=mode, device="cpu")
    theirs = erasing(torch.full((4000, 3, 40, 56), 9.0)).permute(0, 2, 3, 1).numpy()
    white = Image.new("RGB", SIZE, "white")
    ours = draws(white, 4000, erase=(0.4, fill), mean=0.1, std=0.1).round(4)
    assert_shares(
        Counter(erased=len(rectangles(ours)), rest=4000 - len(rectangles(ours))),
        {"erased": 0.4, "rest": 0.6},
    )
    for own, other in zip(rectangles(ours).T, rectangles(theirs).T, strict=True):
        assert_same_distribution(own, other)
    assert_same_distribution(ours[ours != 9][:20_000], theirs[theirs != 9][:20_000])


def test_noise_has_the_images_units_without_mean_and_std(draws):
    white = Image.new("RGB", SIZE, "white")
    for dtype, most in [("uint8", 255), ("float32", 1)]:
        pixels = draws(white, 50, erase=(1, "noise"), dtype=dtype) / most
        assert abs(pixels[pixels != 1].mean() - 0.5) < 0.02
        assert abs(pixels[pixels != 1].std() - 0.25) < 0.02


def test_webp_is_pillows_in_any_crop(work):
    (exif := Image.Exif())[0x0112] = 6
    [image] = photos(1, (61, 47))
    image.save(file := io.BytesIO(), "webp", exif=exif)
    (work / "a.webp").write_bytes(file.getvalue())
    expected = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    options = {"pad": 0, "image_size": 16, "layout": "hwc", "upright": True, "repeat": 64}
    [batch] = forebay.Loader(work / "a.webp", fields=["data", "image.crop"], **options)
    for pixels, (x, y, _, _) in zip(
        batch["data"].numpy(), batch["image.crop"].numpy().astype(int), strict=True
    ):
        assert np.array_equal(pixels, expected[y : y + 16, x : x + 16])
    image.save(animation := io.BytesIO(), "webp", save_all=True, append_images=[image.rotate(9)])
    for bad, cause in [
        (file.getvalue()[:-40], "cut short"),
        (animation.getvalue(), "an animation"),
    ]:
        (work / "a.webp").write_bytes(bad)
        with pytest.raises(forebay.DataError, match=f"a.webp.*{cause}"):
            list(forebay.Loader(work / "a.webp", **options))
