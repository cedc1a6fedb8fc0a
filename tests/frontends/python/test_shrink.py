"""`shrink`, beside Pillow and torchvision."""

import io
import json
import os
import tarfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps
from torchvision import transforms

import forebay
from forebay.torch import DataLoader
from rig import datasets
from rig.photos import photo

SIDE = 64


def encoded(image, kind="jpeg", **settings):
    image.save(file := io.BytesIO(), kind, **({"quality": 95} | settings))
    return file.getvalue()


def opened(file):
    return Image.open(io.BytesIO(bytes(file)))


def write_tar(path, samples, mode="w"):
    with tarfile.open(path, mode) as shard:
        for number, members in enumerate(samples):
            for extension, data in members.items():
                member = tarfile.TarInfo(f"{number:03}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    return path


def write_folders(path, files):
    for number, file in enumerate(files):
        (path / str(number * 2 // len(files))).mkdir(parents=True, exist_ok=True)
        (path / str(number * 2 // len(files)) / f"{number:03}.jpg").write_bytes(file)
    return path


def by_id(loader, field):
    return {
        int(id): value.numpy().tobytes()
        for batch in loader
        for id, value in zip(batch.ids, batch[field], strict=True)
    }


def distance(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


@pytest.fixture(scope="module")
def files():
    return [encoded(photo(n, 100 + 7 * n, 260 - 3 * n)) for n in range(40)]


@pytest.fixture
def folders(work, files):
    return write_folders(work / "photos", files)


def shrunk(work, members, **options):
    """One sample's members."""
    shard = write_tar(work / "one.tar", [members])
    sample = forebay.Dataset(shard, fields=list(members), shrink=SIDE, **options)[0]
    return [value if isinstance(value, str) else value.tobytes() for value in sample]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK", "P"])
@pytest.mark.parametrize("size", [(150, 100), (97, 203), (65, 65), (900, 700)])
def test_it_is_torchvisions_resize_and_pillows_jpeg(work, mode, size):
    file = encoded(photo(1, *size).convert(mode), "png" if mode == "P" else "jpeg")
    [small] = map(opened, shrunk(work, {"jpg": file}))
    resized = transforms.Resize(SIDE)(opened(file).convert("L" if mode == "L" else "RGB"))
    expected = opened(encoded(resized, quality=90))
    assert (small.format, small.size, small.mode) == ("JPEG", expected.size, expected.mode)
    assert small.quantization == expected.quantization
    assert distance(small, expected) < 3


def test_what_it_cannot_or_need_not_shrink_stays_as_it_is(work):
    large = photo(0, 200, 100)
    for file in [
        encoded(photo(0, 300, SIDE)),
        encoded(large.convert("RGBA"), "png"),
        encoded(Image.fromarray(np.arange(20_000, dtype="u2").reshape(100, 200)), "png"),
        encoded(large, "bmp"),
        encoded(large)[:3000],
    ]:
        assert shrunk(work, {"jpg": file}) == [file]


def test_the_orientation_is_kept(work):
    (exif := Image.Exif())[0x0112] = 6
    file = encoded(photo(0, 200, 100), exif=exif)
    [small] = shrunk(work, {"jpg": file})
    assert ImageOps.exif_transpose(opened(small)).size == (SIDE, 2 * SIDE)
    [pixels] = forebay.Dataset(work / "one.tar", shrink=SIDE, upright=True)[0]
    assert pixels.shape == (3, 2 * SIDE, SIDE)


def masks():
    classes = np.random.default_rng(0).integers(0, 4, (125, 175), "u1")
    indexed = Image.fromarray(classes).convert("P")
    indexed.putpalette([0, 0, 0, 9, 9, 9, 9, 9, 9, 200, 0, 0])
    return [
        encoded(indexed, "png", transparency=1),
        encoded(Image.fromarray(classes > 1), "png"),
        encoded(Image.fromarray(classes.astype("u2") * 20_001), "png"),
        encoded(photo(2, 175, 125).convert("RGBA"), "png"),
        encoded(Image.fromarray(classes * 80)),
    ]


def nearest(mask, height, width):
    rows, columns = (
        (2 * np.arange(n) + 1) * m // (2 * n)
        for n, m in zip((height, width), mask.shape, strict=False)
    )
    return mask[rows][:, columns]


@pytest.mark.parametrize("file", masks(), ids=["palette", "1 bit", "16 bits", "rgba", "jpeg"])
def test_masks_stay_lossless_and_in_line(work, file):
    members = {"jpg": encoded(photo(0, 175, 125)), "mask.png": file, "labels.txt": b"a cat"}
    image, mask, text = shrunk(work, members)
    image, mask, original = opened(image), opened(mask), opened(file)
    assert (mask.format, mask.size, mask.mode, text) == ("PNG", image.size, original.mode, "a cat")
    assert mask.getpalette() == original.getpalette()
    assert mask.info.get("transparency") == original.info.get("transparency")
    assert np.array_equal(mask, nearest(np.asarray(original), image.height, image.width))


def test_a_record_whose_mask_cannot_be_scaled_keeps_its_size(work):
    image = photo(0, 175, 125)
    np.save(array := io.BytesIO(), np.zeros((125, 175)))
    (exif := Image.Exif())[0x0112] = 6
    for name, mask in [
        ("mask.tif", encoded(image, "bmp")),
        ("target.npy", array.getvalue()),
        ("mask.jpg", encoded(image, exif=exif)),
    ]:
        members = {"jpg": encoded(image), name: mask}
        assert shrunk(work, members) == list(members.values())


def test_an_upright_mask_fits_its_turned_image(work):
    members = {"jpg": encoded(photo(0, 640, 427)), "mask.png": encoded(photo(0, 427, 640), "png")}
    image, mask = map(opened, shrunk(work, members))
    assert image.size == mask.size[::-1]


def test_an_array_with_the_sides_of_an_image_file_is_a_mask(work):
    target = np.random.default_rng(0).integers(0, 9, (128, 192))
    table = pa.table({"image": [encoded(photo(0, 192, 128))], "other": [target.tolist()]})
    pq.write_table(
        table.cast(
            pa.schema({"image": pa.binary(), "other": pa.list_(pa.list_(pa.int64(), 192), 128)})
        ),
        work / "a.parquet",
    )
    [small] = forebay.Dataset(work / "a.parquet", fields=["image", "other"], shrink=SIDE)[0][1:]
    assert np.array_equal(small, nearest(target, 64, 96))


def test_arrays_stay_arrays(work):
    pixels = np.stack([np.asarray(photo(n, 192, 128)) for n in range(3)])
    mask = np.random.default_rng(0).integers(0, 1000, (3, 128, 192), "i2")
    np.savez(work / "a.npz", image=pixels, mask=mask, boxes=np.ones((3, 5, 4)))
    with pytest.warns(forebay.ForebayWarning, match="does not scale 'boxes'"):
        dataset = forebay.Dataset(work / "a.npz", fields=["image", "mask", "boxes"], shrink=SIDE)
    image, small_mask, boxes = dataset[2]
    assert distance(image, transforms.Resize(SIDE)(Image.fromarray(pixels[2]))) < 0.5
    assert np.array_equal(small_mask, nearest(mask[2], 64, 96))
    assert boxes.shape == (5, 4)


def test_every_format_gives_the_same_images(run, work, files, folders):
    samples = [{"jpg": file, "cls": b"1"} for file in files]
    write_tar(work / "a.tar", samples)
    (work / "zipped").mkdir()
    for shard in range(8):
        write_tar(work / f"zipped/{shard}.tar.gz", samples[5 * shard : 5 * shard + 5], "w:gz")
    pq.write_table(pa.table({"image": files}), work / "a.parquet", row_group_size=7)
    for kind in ["lmdb", "recordio"]:
        run.forebay.report("convert", folders, work / kind, to=kind)
    expected = by_id(forebay.Loader(folders, shrink=SIDE), "data")
    assert {min(opened(file).size) for file in expected.values()} == {SIDE}
    for name, field in [
        ("a.tar", "jpg"),
        ("zipped", "jpg"),
        ("a.parquet", "image"),
        ("lmdb", "data"),
        ("recordio", "data"),
    ]:
        assert by_id(forebay.Loader(work / name, shrink=SIDE), field) == expected, name
    part = by_id(forebay.Loader(folders, shrink=SIDE, subset="0:50%"), "data")
    assert part.items() < expected.items()


@pytest.mark.parametrize("order", ["rolling", "sub-dataset", "full", "balanced", "stored"])
def test_the_cache_changes_no_pixel(work, folders, order):
    def pixels(**options):
        sizes = {"block_size": "64K", "sub_dataset_size": "128K", "order": order}
        loader = DataLoader(
            folders, 8, shrink=SIDE, image_size=32, crop="random", **sizes, **options
        )
        return [images.numpy().tobytes() for _ in range(2) for images, _ in loader], loader.stats()

    expected, stats = pixels(strategy="none")
    assert stats.disk_bytes > 0 or order == "balanced"
    assert pixels(cache=work / "half", cache_size="80K", strategy="fixed")[0] == expected
    for _ in ["cold", "warm"]:
        batches, stats = pixels(cache=work / "all")
        assert (batches, stats.disk_bytes) == (expected, 0)


def test_warm_fills_it_and_no_other_job_takes_its_blocks(run, work, files, folders):
    report = run.forebay.report("warm", folders, cache=run.cache, shrink=SIDE)
    assert 0 < report["cached_bytes"] < sum(map(len, files)) / 2
    loader = forebay.Loader(folders, cache=run.cache, shrink=SIDE)
    small = by_id(loader, "data")
    assert (loader.stats().disk_bytes, loader.stats().bytes) == (0, sum(map(len, files)))
    loader.close()
    for other in [{"shrink": SIDE + 1}, {"shrink": SIDE, "shrink_quality": 50}]:
        assert by_id(forebay.Loader(folders, cache=run.cache, **other), "data")[0] != small[0]
    (folders / "1/999.jpg").write_bytes(files[0])
    plain = by_id(forebay.Loader(folders, cache=run.cache), "data")
    assert plain == dict(enumerate([*files, files[0]]))


@pytest.mark.parametrize(("cache_size", "streams"), [("9M", False), ("100K", True)])
def test_a_block_may_be_far_larger_than_the_sample_suggests(work, cache_size, streams):
    files = [encoded(photo(n, 70, 70 if n != 101 else 9000)) for n in range(300)]
    folders = write_folders(work / "photos", files)
    options = {"shrink": SIDE, "block_size": "16K", "sub_dataset_size": "64K"}
    loader = forebay.Loader(
        folders, cache=work / "cache", cache_size=cache_size, strategy="fixed", **options
    )
    dataset = forebay.Dataset(folders, shrink=SIDE, strategy="none")
    for _ in range(2):
        assert by_id(loader, "data") == {n: dataset[n][0].tobytes() for n in range(300)}
    assert (loader.stats().disk_bytes > 0) == streams


def test_a_cache_that_is_cut_or_grows_stays_full(run, work, files):
    folders = write_folders(work / "photos", files * 10)
    options = {"shrink": SIDE, "block_size": "32K", "sub_dataset_size": "256K", "strategy": "fixed"}
    expected = by_id(forebay.Loader(folders, **options | {"strategy": "none"}), "data")
    total = sum(map(len, expected.values()))
    for share in [0.5, 2, 0.4, 0.38, 0.8]:
        with forebay.Loader(
            folders, cache=run.cache, cache_size=int(share * total), **options
        ) as loader:
            assert by_id(loader, "data") == by_id(loader, "data") == expected
            hits = loader.stats().hit_bytes / (loader.stats().hit_bytes + loader.stats().disk_bytes)
            assert min(share, 1) - 0.15 < hits <= share + 0.05
        run.plain(run.forebay.command, "cache", "verify", f"--cache={run.cache}")


def test_a_state_records_it(folders):
    options = {"batch_size": 8, "image_size": 32}
    loader = DataLoader(folders, shrink=SIDE, shrink_quality=70, **options)
    batches = iter(loader)
    next(batches)
    state = json.loads(json.dumps(loader.state_dict()))
    assert next(iter(DataLoader(folders, state=state, **options)))[0].equal(next(batches)[0])
    assert min(opened(DataLoader(folders, state=state).dataset[0][0]).size) == SIDE
    with pytest.raises(forebay.OptionError, match=r"shrink: it is '80'.* saved with '64'"):
        DataLoader(folders, state=state, shrink=80, **options)
    with pytest.raises(forebay.OptionError, match=r"shrink: it is '64'.* saved with none"):
        DataLoader(folders, state=DataLoader(folders, 8).state_dict(), shrink=SIDE, **options)


def test_a_touched_file_is_compared_as_it_is_shrunk(work, folders):
    loader = forebay.Loader(folders, cache=work / "cache", shrink=SIDE)
    expected = by_id(loader, "data")
    for file in folders.rglob("*.jpg"):
        os.chmod(file, 0o600)
    time.sleep(2.5)
    assert by_id(loader, "data") == expected


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"shrink": 200, "image_size": 224, "crop": "random"}, "less than the crop needs.*use 224"),
        ({"shrink": 230, "image_size": 224, "resize": 256}, "less than the crop needs.*use 256"),
        ({"shrink": 0}, "out of range"),
        ({"shrink": 64, "shrink_quality": 101}, "shrink-quality: 101"),
        ({"shrink_quality": 80}, "needs it"),
        ({"shrink": 64, "raw": True}, "`raw`"),
        ({"shrink": 64, "fields": ["label"]}, "no field that is plainly its image"),
    ],
)
def test_what_cannot_work_is_refused(folders, options, complaint):
    with pytest.raises(forebay.OptionError, match=complaint):
        forebay.Loader(folders, **options)


def test_a_bad_image_is_reported_with_its_file(files, folders):
    (folders / "0/003.jpg").write_bytes(files[3][:2000])
    with pytest.raises(forebay.DataError, match=r"003\.jpg.*cut short"):
        list(DataLoader(folders, shrink=SIDE, image_size=32))


def test_reports_say_what_it_would_gain(run, work):
    folders = write_folders(work / "large", [encoded(photo(n, 640, 480)) for n in range(16)] * 6)
    budgets = {"cache": run.cache, "cache_size": "4M", "strategy": "fixed", "batch_size": 4}
    plan = run.forebay.report("plan", folders, disk_profile="hdd", **budgets)
    assert "`shrink` 256 would make the records" in plan["bottleneck"]
    assert "would stay cached" in plan["bottleneck"]
    report = run.forebay.report("read", folders, image_size=288, epochs=2, **budgets)
    assert "`shrink` 288 would" in report["bottleneck"]
    for options, is_advised in [({}, True), ({"shrink": 256}, False)]:
        loader = DataLoader(folders, 4, image_size=224, **options)
        for _ in range(2):
            list(loader)
        assert ("quicker to decode" in loader.stats().bottleneck) == is_advised
    datasets.write_lmdb(work / "small", datasets.reference_set(200, 64))
    plan = run.forebay.report(
        "plan", work / "small", disk_profile="hdd", image_size=32, **budgets | {"cache_size": "1M"}
    )
    assert plan["bottleneck"].startswith("the disk") and "shrink" not in plan["bottleneck"]
