"""Pixels, against Pillow and torchvision. docs/images.md states these tolerances."""

import io
import struct
import tarfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from torchvision.transforms import RandomResizedCrop, functional

import forebay
from rig import datasets
from rig.photos import photo


def encoded(image, kind, **settings):
    stream = io.BytesIO()
    image.save(stream, kind, **settings)
    return stream.getvalue()


def as_ycck(cmyk):
    """Adobe's marker says how to take the four channels."""
    place = cmyk.index(b"Adobe") + 11
    return cmyk[:place] + b"\2" + cmyk[place + 1 :]


def png_chunk(kind, content):
    return (
        struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content))
    )


def interlaced_png(image):
    """Of 16 bits, too. Pillow writes neither."""
    levels = np.asarray(image).astype(">u2") * np.array(257, ">u2")
    passes = [
        (0, 0, 8, 8),
        (4, 0, 8, 8),
        (0, 4, 4, 8),
        (2, 0, 4, 4),
        (0, 2, 2, 4),
        (1, 0, 2, 2),
        (0, 1, 1, 2),
    ]
    rows = [
        b"\0" + row.astype(">u2").tobytes()
        for x, y, dx, dy in passes
        for row in levels[y::dy, x::dx]
    ]
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", *image.size, 16, 2, 0, 0, 1))
    content = png_chunk(b"IDAT", zlib.compress(b"".join(rows)))
    return b"\x89PNG\r\n\x1a\n" + header + content + png_chunk(b"IEND", b"")


def every_kind(width, height):
    image = photo(1, width, height)
    inked = Image.merge("CMYK", [*image.split(), photo(2, width, height).convert("L")])
    see_through = Image.merge("RGBA", inked.split())
    return [
        *(encoded(image, "JPEG", subsampling=step) for step in range(3)),
        encoded(image, "JPEG", progressive=True),
        encoded(image, "JPEG", restart_marker_rows=1) + b"trailing bytes",
        encoded(image.convert("L"), "JPEG"),
        encoded(image, "WEBP"),
        encoded(see_through, "WEBP", lossless=True, exact=True),
        encoded(inked, "JPEG"),
        as_ycck(encoded(inked, "JPEG")),
        *(encoded(image.convert(mode), "PNG") for mode in ["RGB", "L", "1", "P"]),
        encoded(image.convert("P"), "PNG", transparency=3),
        *(encoded(see_through.convert(mode), "PNG") for mode in ["RGBA", "LA"]),
        interlaced_png(image),
    ]


def folder_of(work, files):
    """All named as JPEGs, since only the content counts."""
    (work / "images/a").mkdir(parents=True)
    for number, content in enumerate(files):
        (work / f"images/a/{number:03}.jpg").write_bytes(content)
    return work / "images"


def decoded(dataset, **options):
    loader = forebay.Loader(dataset, **{"order": "stored", "layout": "hwc"} | options)
    return [record.numpy() for batch in loader for record in batch["data"]]


def by_pillow(content):
    return Image.open(io.BytesIO(content)).convert("RGB")


def errors(ours, theirs):
    assert ours.shape == np.shape(theirs)
    return np.abs(ours - np.asarray(theirs, float))


def test_every_kind_of_file_decodes_as_in_pillow(work):
    files = every_kind(123, 77) + every_kind(9, 200)
    for number, (ours, content) in enumerate(
        zip(decoded(folder_of(work, files)), files, strict=True)
    ):
        assert errors(ours, by_pillow(content)).max() == 0, number


@pytest.mark.parametrize(
    ("size", "options", "most", "mean"),
    [
        ((500, 375), {"image_size": 224, "resize": 256}, 2, 0.3),
        ((333, 500), {"image_size": 224}, 2, 0.3),
        ((40, 31), {"image_size": 100, "resize": 131}, 2, 0.3),
        ((301, 200), {"image_size": (75, 131), "crop": "none"}, 2, 0.3),
        ((801, 603), {"image_size": 128, "resize": 146}, 20, 3),  # JPEGs at half their size.
        ((801, 603), {"image_size": 37}, 20, 3),  # At an eighth.
    ],
)
def test_resizing_agrees_with_torchvision(work, size, options, most, mean):
    files = every_kind(*size)
    for number, (ours, content) in enumerate(
        zip(decoded(folder_of(work, files), **options), files, strict=True)
    ):
        theirs = functional.resize(by_pillow(content), options.get("resize", options["image_size"]))
        missed = errors(ours, functional.center_crop(theirs, options["image_size"]))
        assert missed.max() <= most, number
        assert missed.mean() <= mean, number


def test_random_crops_are_torchvisions(work):
    """An image whose levels are its coordinates shows the crops of all of its size."""
    down, across = np.mgrid[:180, :250].astype(np.uint8)
    ruler = encoded(Image.fromarray(np.dstack([across, down, down])), "PNG")
    options = {"image_size": 256, "crop": "random", "flip": True}
    boxes, mirrored = [], []
    for image in decoded(folder_of(work / "ruler", [ruler]), repeat=1500, **options):
        left, top, _ = image.min((0, 1)).astype(int)
        right, bottom, _ = image.max((0, 1)).astype(int) + 1
        boxes.append((top, left, bottom - top, right - left))
        mirrored.append(image[0, 0, 0] > image[0, -1, 0])

    draw = lambda: RandomResizedCrop.get_params(by_pillow(ruler), [0.08, 1], [3 / 4, 4 / 3])  # noqa: E731
    functional.torch.manual_seed(0)
    deciles = [
        np.quantile(some, np.linspace(0.1, 0.9, 9), 0)
        for some in [boxes, [draw() for _ in range(1500)]]
    ]
    assert np.abs(deciles[0] - deciles[1]).max() < 10
    assert np.mean(mirrored) == pytest.approx(0.5, abs=0.05)

    files = every_kind(250, 180) * 6
    for number, ours in enumerate(decoded(folder_of(work, files), **options)):
        theirs = functional.resized_crop(by_pillow(files[number]), *boxes[number], 2 * [256])
        assert errors(ours, functional.hflip(theirs) if mirrored[number] else theirs).max() <= 2


def test_channels_layouts_and_levels(work):
    files = every_kind(50, 40)[:2]
    folder, image = folder_of(work, files), by_pillow(files[0])
    levels = {"mean": (0.485, 0.456, 0.406), "std": np.array([0.229, 0.224, 0.225])}
    normal = functional.normalize(functional.to_tensor(image), **levels)
    for options, expected in [
        ({"channels": "bgr"}, np.asarray(image)[..., ::-1]),
        ({"channels": "grey"}, np.asarray(image.convert("L"))[..., None]),
        ({"layout": "chw", "decode": True}, functional.pil_to_tensor(image).numpy()),
        ({"layout": "chw", "dtype": np.float32}, functional.to_tensor(image).numpy()),
        ({"layout": "chw", **levels}, normal.numpy()),
        (levels, normal.permute(1, 2, 0).numpy()),
    ]:
        for ours in [
            decoded(folder, **options)[0],
            forebay.Dataset(folder, **{"layout": "hwc"} | options)[0][0],
        ]:
            assert ours.dtype == expected.dtype
            assert errors(ours, expected).max() < 1e-6, options


def test_arrays_of_pixels_are_images_too(work):
    image = photo(0, 60, 60)
    planes = np.asarray(image).transpose(2, 0, 1)
    datasets.write_lmdb(work / "db", [datasets.datum(3, 60, planes[::-1].tobytes(), 0)])
    np.save(work / "hwc.npy", np.asarray(image)[None])
    np.save(work / "grey.npy", planes[:1])
    expected = np.asarray(image.resize((45, 45), Image.Resampling.BILINEAR))
    for name, channels in [("db", 3), ("hwc.npy", 3), ("grey.npy", 1)]:
        assert errors(decoded(work / name, image_size=45)[0], expected[..., :channels]).max() <= 2
    for name in ["db", "hwc.npy"]:
        assert errors(decoded(work / name, channels="bgr")[0], np.flip(image, 2)).max() == 0
        assert (
            errors(decoded(work / name, channels="grey")[0][..., 0], image.convert("L")).max() == 0
        )


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_upright_images_are_pillows(work, kind):
    files = []
    for orientation in range(10):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files.append(encoded(photo(1, 123, 77), kind, exif=exif))
    folder = folder_of(work, files)
    wholes, crops = decoded(folder, upright=True), decoded(folder, upright=True, image_size=40)
    for content, whole, crop in zip(files, wholes, crops, strict=True):
        theirs = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        assert errors(whole, theirs).max() == 0
        assert errors(crop, functional.center_crop(functional.resize(theirs, 40), 40)).max() <= 2
    loader = forebay.Loader(folder, decode=True)
    assert next(iter(loader))["data"].shape == (10, 3, 77, 123)
    assert "set `upright`" in str(loader.notes())


def test_16_bits_are_kept_and_never_cut_unasked(work):
    depths = np.random.default_rng(0).integers(0, 65536, (40, 60), np.uint16)
    folder = folder_of(work, [encoded(Image.fromarray(depths), "PNG")])
    options = {"channels": "grey", "dtype": "float32"}
    assert errors(decoded(folder, **options)[0][..., 0] * 65535, depths).max() < 0.01
    theirs = Image.fromarray(depths.astype(np.float32)).resize((30, 20), Image.Resampling.BILINEAR)
    assert (
        errors(decoded(folder, image_size=(20, 30), **options)[0][..., 0] * 65535, theirs).max() < 9
    )
    assert errors(decoded(folder, dtype="uint8")[0][..., 0], depths >> 8).max() == 0
    with pytest.raises(forebay.DataError, match="16-bit"):
        decoded(folder)


def test_the_photograph_is_decoded_and_not_its_mask(work):
    def archive(**members):
        with tarfile.open(work / "a.tar", "w") as file:
            for field, kind in members.items():
                member, content = tarfile.TarInfo(f"0.{field}"), encoded(photo(0, 9, 9), kind)
                member.size = len(content)
                file.addfile(member, io.BytesIO(content))
        return next(iter(forebay.Loader(work / "a.tar", image_size=4)))

    assert archive(**{"mask.png": "PNG", "rgb.jpg": "JPEG"})["rgb.jpg"].shape == (1, 3, 4, 4)
    with pytest.raises(forebay.DataError, match="no JPEG, PNG or WebP"):
        archive(**{"mask.png": "PNG", "bmp": "BMP"})
    with pytest.raises(forebay.OptionError, match="several fields that may be the image"):
        archive(jpg="JPEG", png="PNG")


def test_an_image_that_cannot_be_decoded_is_named_or_skipped(run, work):
    jpeg, *_, png = every_kind(200, 150)
    size_at = jpeg.index(b"\xff\xc0") + 5
    for number, (bad, cause) in enumerate(
        [
            (jpeg[:-500], "its JPEG cannot be decoded: it is cut short"),
            (jpeg[:2000] + jpeg[-2:], "premature end of data"),
            (
                jpeg[:size_at] + b"\xf0\0\xf0\0" + jpeg[size_at + 4 :],
                "61440 x 61440 is past the limit",
            ),
            (png[:-500], "its PNG cannot be decoded: it is cut short"),
            (png[:900] + b"damage" + png[906:], "its PNG cannot be decoded"),
            (b"<html>404", "no JPEG, PNG or WebP: it starts with '<html>404'"),
        ]
    ):
        folder = folder_of(work / str(number), [jpeg, bad, png])
        for options in [{"image_size": 20}, {}]:
            with pytest.raises(forebay.DataError, match=f"a/001.jpg: record 1 .*{cause}"):
                decoded(folder, **options)
            whole = forebay.Dataset(folder, layout="hwc", **options)
            rest = decoded(folder, on_error="skip", **options)
            assert [image.tobytes() for image in rest] == [whole[i][0].tobytes() for i in [0, 2]]
    assert "a/001.jpg" in run.plain(*run.forebay.read_command(folder, decode=True), status=1).err


def test_the_command_dumps_the_same_pixels(run, work):
    folder = folder_of(work, every_kind(90, 70))
    options = {"image_size": 32, "crop": "random", "order": "full", "layout": "chw", "mean": 0.5}
    run.plain(*run.forebay.read_command(folder, dump="dump", **options))
    assert (work / "dump").read_bytes() == np.stack(decoded(folder, **options)).tobytes()
