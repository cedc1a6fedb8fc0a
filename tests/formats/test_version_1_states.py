"""States of version 1 go on to the values that they gave, where a new run reads other ones."""

import contextlib
import hashlib
import io
import json
import struct
import tarfile
import zlib
from pathlib import Path

import lmdb
import numpy as np
import pytest

from library import ForebayError, records_of
from rig import datasets

# For each case, a state after two batches and the digest of the rest. Commit d9ed16e made them.
SAVED = Path(__file__).with_name("version_1_states.json")
COUNT = range(24)


def files(work, contents):
    for name, content in contents.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(content.encode() if isinstance(content, str) else content)


def table(work, header, row, name="data"):
    files(work, {name: header + "".join(f"{row(n)}\n" for n in COUNT)})


def archive(work, contents):
    with tarfile.open(work / "data", "w", format=tarfile.USTAR_FORMAT) as file:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            file.addfile(member, io.BytesIO(content.encode()))


def database(work, extra):
    with lmdb.open(str(work / "data")) as environment, environment.begin(write=True) as writer:
        for n in COUNT:
            writer.put(b"%02d" % n, datasets.datum(3, 2, bytes(range(n, n + 12)), n % 3))
        for key, value in extra.items():
            writer.put(key, value)


def deep_png(level):
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(struct.pack(">BH", 0, level), 0))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def guessed_label(work):
    table(work, "", lambda n: f"{n}.5,{n % 3},{'ab'[n % 2]}x")


def odd_cells(work):
    table(
        work,
        "y,user_id,shop,code\n",
        lambda n: f"{n or 0.5},{n or 0.5},{n}.0,{n + 100 if n else 'a0f'}",
    )
    return {"categorical": "shop"}


def stated_columns(work):
    table(work, "label,a,b\n", lambda n: f"{n % 2},{n},{2 * n}")
    return {"continuous": "b,a"}


def pandas_header(work):
    table(work, "0,1,2\n", lambda n: f"{n}.5,1.5,2.5" if n != 5 else ",,")
    return {"label": "none"}


def table_of_paths(work):
    table(work, "label,file\n", lambda n: f"{n % 2},{n}.jpg")


def windows_table(work):
    files(work, {"data": b"label,city\n" + b"".join(b"%d,Z\xfcrich\n" % (n % 2) for n in COUNT)})
    return {"encoding": "windows-1252"}  # The state was saved without it.


def held_out_folder(work):
    files(work, {f"train/{kind}/0.jpg": "image" for kind in "abc"})
    files(work, {f"val/{'ac'[n % 2]}/{n}.jpg": f"image {n}" for n in COUNT})
    return {"dataset": "val"}


def sidecars(work):
    files(
        work,
        {f"data/{n % 2}/{n}.{end}": f"{end} {n}" for n in COUNT for end in ["jpg", "txt", "json"]},
    )


def boxes(work):
    files(work, {f"data/a{n}.{end}": f"0 .5 .5 {n} .1\n" for n in COUNT for end in ["jpg", "txt"]})


def mixed_splits(work):
    files(
        work, {f"data/{split}/{n}.jpg": f"image {n}" for n in COUNT for split in ["train", "val"]}
    )


def tar_of_classes(work):
    archive(
        work,
        {"README.md": "text"} | {f"{n % 2}/{n}.{['jpg', 'png'][n % 2]}": str(n) for n in COUNT},
    )


def tar_with_odd_labels(work):
    members = {f"{n}.{end}": str(n) for n in COUNT for end in ["jpg", "cls"]} | {"7.cls": "unknown"}
    del members["9.cls"]
    archive(work, members)


def insightface(work):
    ranged = struct.pack("<IfQQ2f", 2, 0, 0, 0, 1, 2)
    records = [
        ranged,
        *(struct.pack("<IfQQ", 0, n, n, 0) + b"\xff\xd8\xff\xe0" for n in COUNT),
        ranged,
    ]
    files(work, {"data": b"".join(struct.pack("<II", 0xCED7230A, len(r)) + r for r in records)})


def bookkeeping(work):
    database(work, {b"__len__": b"24"})


def raw_datums(work):
    database(work, {})
    return {"decode": "true"}


def deep_images(work):
    files(work, {f"data/a/{n}.png": deep_png(1000 * n) for n in COUNT})
    return {"dtype": "float32"}


def coordinates(work):
    (work / "data").mkdir()
    for axis in "xyz":
        np.save(work / f"data/pos_{axis}.npy", np.arange(24) % 5)
    return {"order": "balanced"}


CASES = [
    guessed_label,
    odd_cells,
    stated_columns,
    pandas_header,
    table_of_paths,
    windows_table,
    held_out_folder,
    sidecars,
    boxes,
    mixed_splits,
    tar_of_classes,
    tar_with_odd_labels,
    insightface,
    bookkeeping,
    raw_datums,
    deep_images,
    coordinates,
]


def digest_of(records):
    values = [[(k, v.dtype.str, v.shape, v.tobytes()) for k, v in each.items()] for each in records]
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@pytest.mark.parametrize("case", CASES)
def test_a_state_goes_on_as_it_would_have(work, case):
    options = case(work) or {}
    dataset = work / options.pop("dataset", "data")
    saved = json.loads(SAVED.read_text())[case.__name__]
    # A new run comes first, so that its index is in the cache.
    with contextlib.suppress(ForebayError):
        records_of(dataset, **options)
    assert digest_of(records_of(dataset, json.dumps(saved["state"]), **options)) == saved["digest"]
