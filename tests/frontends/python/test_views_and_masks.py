"""Views, masks, the crop's rectangle, and what the command shows of them."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision.transforms import functional

import forebay
from forebay.torch import DataLoader
from rig.photos import photo

DINO = {
    "crop": "random",
    "flip": True,
    "interpolation": "bicubic",
    "jitter": (0.4, 0.4, 0.2, 0.1, 0.8),
    "grey": 0.2,
    "views": [
        {"image_size": 32, "crop_area": (0.4, 1), "blur": 1},
        {"image_size": 32, "crop_area": (0.4, 1), "blur": 0.1, "solarize": 0.2},
        {"count": 3, "image_size": 16, "crop_area": (0.05, 0.4), "blur": 0.5},
    ],
}


def mask_of(number, width=90, height=70):
    classes = np.random.default_rng(number).integers(0, 21, (height, width), "u1")
    mask = Image.fromarray(classes).convert("P")
    mask.putpalette([7] * 63)
    return mask


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture
def classes(work):
    for number in range(12):
        write(
            work / f"classes/{['cat', 'dog'][number % 2]}/{number}.jpg",
            photo(number, 90 + number, 70),
        )
    return work / "classes"


@pytest.fixture
def pairs(work):
    for number in range(8):
        write(work / f"voc/JPEGImages/{number}.png", photo(number, 90, 70))
        write(work / f"voc/SegmentationClass/{number}.png", mask_of(number))
        write(
            work / f"voc/depth/{number}_depth.png",
            Image.fromarray(np.asarray(mask_of(number)).astype("u2") * 3000),
        )
    (work / "voc/list.txt").write_text("1\n")
    return work / "voc"


def test_views_are_a_list_of_independent_crops(classes):
    loader = DataLoader(classes, 12, **DINO)
    [(views, labels)] = loader
    assert [view.shape for view in views] == [(12, 3, 32, 32)] * 2 + [(12, 3, 16, 16)] * 3
    assert not views[2].equal(views[3])
    assert labels.tolist() == (loader.ids // 6).tolist()
    [batch] = DataLoader(classes, 12, fields={"x": "data"}, collate_fn=list, num_workers=1, **DINO)
    assert np.array_equal(batch[5]["x"][4], views[4][5])
    [batch] = forebay.Loader(classes, **DINO)
    assert sorted(batch.keys()) == [*(f"data.{n}" for n in range(5)), "label"]
    assert len(forebay.Dataset(classes, **DINO)[0][0]) == 5


def test_the_first_view_is_the_plain_image_and_a_view_may_drop_a_setting(classes):
    options = {"image_size": 32, "crop": "random", "flip": True}
    [(plain, _)] = DataLoader(classes, **options)
    [((first, second), _)] = DataLoader(classes, grey=1, views=[{"grey": None}, {}], **options)
    assert first.equal(plain)
    assert second[:, 0].equal(second[:, 1]) and not first[:, 0].equal(first[:, 1])


def test_draws_depend_on_seed_epoch_and_draw_alone(classes):
    options = {**DINO, "augment": "rand-m9", "erase": "0.5,noise", "mean": 0.5, "lanes": 2}
    alone = DataLoader(classes, 4, threads=1, **options)
    batches = iter(alone)
    next(batches)
    state, expected = alone.state_dict(), [views[4] for views, _ in batches]
    ranks = [
        DataLoader(classes, rank=rank, world_size=2, state=state, **options) for rank in range(2)
    ]
    for whole, *parts in zip(expected, *ranks, strict=True):
        both = torch.cat([views[4] for views, _ in parts])
        assert sorted(map(str, both.tolist())) == sorted(map(str, whole.tolist()))
    assert not any("differ" in note for note in ranks[0].notes())


def test_a_resume_with_other_image_options_is_noticed(classes):
    state = DataLoader(classes, image_size=32, grey=0.2).state_dict()
    with pytest.warns(
        forebay.ForebayWarning,
        match="'image-size=48x48' in place of 'image-size=32x32', 'grey=0.2'",
    ):
        DataLoader(classes, image_size=48, state=state)


@pytest.mark.parametrize(
    "geometry", [{"crop": "random"}, {"resize": 40}, {"crop": "none"}, {"pad": 9}]
)
def test_masks_and_the_rectangle_follow_the_image(pairs, geometry):
    fields = ["data", "SegmentationClass", "depth", "image.crop", "image.flip"]
    loader = DataLoader(
        pairs,
        fields=fields,
        masks=fields[1:3],
        image_size=(33, 37),
        flip=True,
        repeat=6,
        jitter=(0, 0, 0),
        interpolation="nearest",
        **geometry,
    )
    [batch] = loader
    assert [each.dtype for each in batch[1:]] == [
        torch.uint8,
        torch.uint16,
        torch.float32,
        torch.bool,
    ]
    assert 10 < batch[4].sum() < 38
    for number, image, mask, depth, (left, top, width, height), is_flipped in zip(
        loader.ids, *(each.numpy() for each in batch), strict=True
    ):
        rows = 9 + np.floor(top + (np.arange(33) + 0.5) * height / 33 + 1e-4).astype(int)
        columns = 9 + np.floor(left + (np.arange(37) + 0.5) * width / 37 + 1e-4).astype(int)
        taken = np.ix_(rows, columns[::-1] if is_flipped else columns)
        assert np.array_equal(mask, np.pad(mask_of(number), 9, constant_values=255)[taken])
        assert np.array_equal(depth, np.where(mask == 255, 255, mask.astype("u2") * 3000))
        pixels = np.pad(photo(number, 90, 70), [(9, 9), (9, 9), (0, 0)])
        assert np.array_equal(image.transpose(1, 2, 0), pixels[taken])


def test_each_view_has_its_own_masks_and_colours_leave_them_alone(pairs):
    options = {"masks": "SegmentationClass", "image_size": 24, "crop": "random", "views": 2}
    [(images, masks)] = DataLoader(pairs, **options)
    [(grey, same)] = DataLoader(pairs, grey=1, blur=1, erase=1, **options)
    assert [mask.shape for mask in masks] == [(8, 24, 24)] * 2
    assert masks[1].equal(same[1]) and not masks[0].equal(masks[1]) and not images[1].equal(grey[1])


def test_masks_may_be_arrays_sidecars_or_shrunk(work, pairs):
    pixels = np.stack([photo(n, 90, 70) for n in range(4)])
    target = np.random.default_rng(0).random((4, 2, 70, 90), "f4")
    np.savez(work / "a.npz", image=pixels, target=target)
    [(_, ours)] = DataLoader(
        work / "a.npz", shuffle=False, masks="target", image_size=(35, 30), crop="none"
    )
    assert np.array_equal(ours, target[:, :, 1::2, 1::3])

    write(work / "beside/1.jpg", photo(0, 90, 70))
    write(work / "beside/1_mask.png", photo(1, 90, 70))
    [(_, colours)] = DataLoader(work / "beside", masks="mask.png")
    assert colours[0].equal(functional.pil_to_tensor(photo(1, 90, 70)))

    [(images, masks)] = DataLoader(pairs, shuffle=False, masks="SegmentationClass", shrink=35)
    assert images.shape == (8, 3, 35, 45)
    assert np.array_equal(masks[3], np.asarray(mask_of(3))[1::2, 1::2])


def test_a_mask_that_does_not_fit_is_a_bad_record(pairs):
    write(pairs / "SegmentationClass/2.png", mask_of(0, 70, 90))
    options = {"masks": "SegmentationClass", "image_size": 32, "shuffle": False}
    with pytest.raises(
        forebay.DataError, match=r"JPEGImages/2.png.*its mask 'SegmentationClass': it is 70 x 90"
    ):
        list(DataLoader(pairs, **options))
    whole = (pairs / "SegmentationClass/4.png").read_bytes()
    (pairs / "SegmentationClass/4.png").write_bytes(whole[:-900])
    (pairs / "SegmentationClass/6.png").unlink()
    with pytest.raises(forebay.DataError, match=r"6.png: it has no mask in 'SegmentationClass'"):
        DataLoader(pairs, **options)
    with pytest.warns(forebay.ForebayWarning):
        [(images, masks)] = DataLoader(pairs, on_error="skip", **options | {"image_size": (70, 90)})
    assert np.array_equal(masks, [mask_of(n) for n in (0, 1, 3, 5, 7)])
    assert np.array_equal(images.permute(0, 2, 3, 1), [photo(n, 90, 70) for n in (0, 1, 3, 5, 7)])


@pytest.mark.parametrize(
    ("image", "mask", "masks"),
    [
        ("images/Pug_{}.png", "annotations/trimaps/Pug_{}.png", "annotations"),
        ("images/Pug_{}.png", "annotations/trimaps/Pug_{}.png", "trimaps"),
        ("images/Pug_{}.png", "annotations/trimaps/Pug_{}.png", "annotations/trimaps/"),
        ("train2017/{}.png", "stuff/train2017/{}.png", "stuff"),
        ("data/images/{}.png", "data/masks/{}.png", "masks"),
        ("images/{}_sat.png", "masks/{}_mask.png", "masks"),
        ("left/train/ulm/ulm_{}_19_left8bit.png", "gt/train/ulm/ulm_{}_19_gt_labelIds.png", "gt"),
    ],
)
def test_the_usual_layouts_pair(work, image, mask, masks):
    for number in range(3):
        write(work / "set" / image.format(number), photo(number, 90, 70))
        write(work / "set" / mask.format(number), mask_of(number))
    [(images, found)] = DataLoader(work / "set", masks=masks, shuffle=False)
    assert np.array_equal(found, [mask_of(number) for number in range(3)])
    assert np.array_equal(images[2].permute(1, 2, 0), photo(2, 90, 70))


@pytest.mark.parametrize(
    ("images", "masks", "complaint"),
    [
        (["b", "scan"], ["b", "scan_2"], "scan_2.png: its image is missing"),
        (["train/1", "train/2"], ["val/1", "val/2"], "no mask is named like an image"),
        (["a_1", "b_1"], ["a_2", "b_2"], "no mask is named like an image"),
        (["a"], ["a_colour", "a_ids"], "are masks of the same image"),
    ],
)
def test_no_mask_is_paired_by_a_guess(work, images, masks, complaint):
    for folder, names in [("images", images), ("masks", masks)]:
        for name in names:
            write(work / f"set/{folder}/{name}.png", mask_of(0))
    with pytest.raises(forebay.DataError, match=complaint):
        DataLoader(work / "set", masks="masks")


@pytest.mark.parametrize("orientation", range(2, 9))
def test_upright_turns_a_mask_by_its_own_orientation(work, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    for folder in ["images", "masks"]:
        (work / "set" / folder).mkdir(parents=True)
        mask_of(0).convert("P").save(work / f"set/{folder}/0.png", exif=exif)
    [(_, [mask])] = DataLoader(work / "set", masks="masks", upright=True)
    assert np.array_equal(mask, ImageOps.exif_transpose(Image.open(work / "set/masks/0.png")))


@pytest.mark.parametrize(("mode", "cause"), [("RGB", "channels"), ("I;16", "bits")])
def test_a_mask_unlike_the_others_is_a_bad_record(pairs, mode, cause):
    write(pairs / "SegmentationClass/3.png", Image.new(mode, (90, 70)))
    with pytest.raises(forebay.DataError, match=f"3.png.*another number of {cause}"):
        list(DataLoader(pairs, masks="SegmentationClass"))
    with pytest.warns(forebay.ForebayWarning):
        [(_, masks)] = DataLoader(pairs, masks="SegmentationClass", on_error="skip")
    assert masks.shape == (7, 70, 90)


@pytest.mark.parametrize("member", ["depth.npy", "png"])
def test_a_tars_masks_are_moved_or_refused(run, work, member):
    values = np.asarray(mask_of(0))
    if member == "png":
        write(work / "0.png", mask_of(0))
    else:
        np.save(work / "0.depth.npy", values := values / np.float32(7))
    write(work / "0.jpg", photo(0, 90, 70))
    run.plain("tar", "cf", "a.tar", "0.jpg", f"0.{member}")
    options = {"image": "jpg", "fields": ["jpg", member], "image_size": (35, 30), "crop": "none"}
    with pytest.raises(forebay.OptionError, match="would leave its mask"):
        DataLoader(work / "a.tar", **options)
    [(_, [mask])] = DataLoader(work / "a.tar", masks=member, **options)
    assert np.array_equal(mask, values[1::2, 1::3])


def test_a_view_may_take_a_shared_setting_away(classes):
    shared = {"image_size": 32, "shuffle": False}
    views = [{"pad": None, "flip": None}]
    [([ours], _)] = DataLoader(classes, pad=4, flip=True, views=views, **shared)
    [(plain, _)] = DataLoader(classes, **shared)
    assert ours.equal(plain)


def test_splits_within_paired_folders_are_named_by_a_pattern(work):
    for split, count in [("training", 3), ("validation", 2)]:
        for number in range(count):
            write(work / f"ade/images/{split}/{number}.jpg", photo(number, 90, 70))
            write(work / f"ade/annotations/{split}/{number}.png", mask_of(number))
    with pytest.raises(forebay.DataError, match=r"it has the splits.*ade/\*/validation/"):
        DataLoader(work / "ade", masks="annotations")
    assert DataLoader(work / "ade/*/validation/**", masks="annotations").records == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"augment": "rand-m9-w0"}, "augment: 'rand-m9-w0' is no policy"),
        ({"augment": "original"}, "is no policy"),
        ({"jitter": (0.4, 0.4)}, "jitter: it has 2 values"),
        ({"jitter": (0.4, 0.4, 0.4, 0.6)}, "out of range for hue"),
        ({"grey": 20}, "grey: 20 is out of range for a chance"),
        ({"blur": (1, 2, 1)}, "upper bound"),
        ({"erase": (0.2, "pixel")}, "zero, noise"),
        ({"pad": 32, "image_size": 32}, "could miss the image"),
        ({"views": [{"mean": 0.5}]}, "a view has no 'mean'"),
        ({"views": 65}, "1 to 64"),
        ({"views": [224, 96]}, "give a number, or dicts"),
        ({"views": [{"image_size": 96}], "shrink": 64}, "less than the crop needs"),
        ({"views": 2, "transform": functional.pil_to_tensor}, "takes one image"),
        ({"masks": "mask"}, "lacks 'mask', as a folder"),
        ({"masks": "mask", "augment": "trivial"}, "would not follow"),
        ({"fields": ["data", "image.crop"], "shrink": 64}, "counts the pixels of stored images"),
    ],
)
def test_what_cannot_work_is_refused(classes, options, complaint):
    with pytest.raises(forebay.OptionError, match=complaint):
        DataLoader(classes, **options)


def test_the_preview_shows_what_the_model_sees(run, work, pairs, classes):
    options = {"image_size": 100, "crop": "random", "masks": "SegmentationClass", "batch_size": 3}
    report = run.forebay.report(
        "read", pairs, preview=work / "sheet.png", mean=0.4, std=0.2, channels="bgr", **options
    )
    sheet = np.asarray(Image.open(work / "sheet.png"))
    batch = next(iter(forebay.Loader(pairs, layout="hwc", **options)))
    assert report["epochs"][0]["records"] == 3
    assert any(note.endswith("sheet.png") for note in report["notes"])
    assert np.array_equal(sheet[6:106, 6:106], batch["data"].numpy()[0])
    assert (sheet[6:106, 107:207][batch["SegmentationClass"].numpy()[0] == 1] == (128, 0, 0)).all()

    run.forebay.report("read", classes, preview=work / "sheet.png", batch_size=1, image_size=100)
    caption = np.asarray(Image.open(work / "sheet.png"))[106:, :, 0]
    assert (caption == 0).any(0).sum() > 20


def test_plan_allows_for_decoding(run, classes):
    def plan(**options):
        return run.forebay.report("plan", classes, disk_profile="hdd", **options)

    assert plan()["predicted_seconds"] is None
    assert plan(image_size=224)["bottleneck"].startswith("decoding")
    decoded = plan(image_size=224, cache=run.cache, strategy="fixed")
    assert decoded["predicted_rate"] >= decoded["predicted_rate_without_tier"] > 0
