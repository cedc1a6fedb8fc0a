"""Oversized and deeply nested input, and bombs, are refused in a second of CPU time and 1 GB."""

import gzip
import json
import os
import resource
import struct
import subprocess
import tarfile
import zlib

import pytest

import crafted

MIB = 2**20
GIB = 2**30
DEEP = 50_000
ENTRY = b"\0\x09\1k\1" + bytes(7) + b"v" + bytes(4)  # A LevelDB block of one.


def capped(run, status, dataset, **options):
    """The standard error of `forebay read`.

    The kernel's time gets more leeway: a virtual machine may take seconds to find fresh pages.
    """

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    command = run.forebay.read_command(dataset, cache=run.cache, threads=2, **options)
    before = os.times().children_user
    done = subprocess.run(command, cwd=run.work, preexec_fn=cap, capture_output=True, timeout=200)
    assert os.times().children_user - before < 1
    assert done.returncode == status, done.stderr[:1000]
    return done.stderr.decode()


def expect_refusal(message, *parts):
    """One short line, with these parts in this order, and then a remedy."""
    rest = message.splitlines()[-1]
    assert len(rest) < 600
    for part in parts:
        assert part in rest, message
        rest = rest.partition(part)[2]
    assert "; " in rest, message


def put(path, content):
    """Bytes; bytes and the size to extend them to, with a hole; or a folder of those, by name."""
    if isinstance(content, dict):
        path.mkdir()
        for name, inner in content.items():
            put(path / name, inner)
    elif isinstance(content, tuple):
        path.write_bytes(content[0])
        os.truncate(path, content[1])
    else:
        path.write_bytes(content)


def gzip_bomb(head):
    """16 GiB."""
    return gzip.compress(head) + b"\x1f\x8b\x08" + bytes(7) + crafted.deflated_zeros(16 * 1024)


def small_gzip_bombs():
    member = gzip.compress(crafted.tar_header("a.bin", 8 * MIB)) + 8 * gzip.compress(bytes(MIB))
    return {f"{number:03}.tar.gz": member for number in range(200)}


def gzip_in_gzip(depth):
    data = b"label,x\n1,2\n"
    for _ in range(depth):
        data = gzip.compress(data, 0)
    return data


def nested_message():
    message = b""
    for _ in range(10_000):
        message = b"\n" + crafted.sized(message)
    return message


def growing_keys():
    """A block, in Snappy's copies, whose second key shares all of the first."""
    entry = b"\0" + crafted.varint(65_537 + 64) + b"\0k"
    copies = b"\xfe\1\0" * 1025
    end = b"\x0c" + bytes(4)
    size = len(entry) + 65_600 + 4
    return crafted.varint(size) + bytes([4 * (len(entry) - 1)]) + entry + copies + end


FIRST = "record 0 at offset 0"
# What makes the dataset; the place and the cause in its error; and its format, if that is stated.
DATASETS = {
    "bomb.tar.gz": (lambda: gzip_bomb(crafted.tar_header("a.bin", GIB)), "offset", "900 to 1"),
    "bomb.csv.gz": (lambda: gzip_bomb(b"label,x\n" * 999), "offset", "900 to 1"),
    "small bombs": (small_gzip_bombs, ".tar.gz: by offset", "900 to 1"),
    "nested.gz": (lambda: gzip_in_gzip(1000), "not a dataset", "offset 0"),
    "lying.tar": (lambda: crafted.tar_header("a.bin", 2**60), FIRST, "cut short"),
    "huge.tar": (lambda: (crafted.tar_header("a.bin", 64 * GIB), 65 * GIB), FIRST, "4 GiB"),
    "pax.tar": (lambda: (crafted.tar_header("x", GIB, tarfile.XHDTYPE), 2 * GIB), FIRST, "1 MiB"),
    "lying.tfrecord": (lambda: crafted.tfrecord_front(2**63) + bytes(99), FIRST, "cut short"),
    "huge.tfrecord": (lambda: (crafted.tfrecord_front(64 * GIB), 65 * GIB), FIRST, "4 GiB"),
    "lying.rec": (lambda: crafted.recordio(b"data", 2**29 - 1), FIRST, "cut short"),
    "fields.rec": (
        lambda: crafted.recordio(b"\n\0" * 8 * MIB),
        *(FIRST, "4096 fields", "recordio-protobuf"),
    ),
    "nested.rec": (
        lambda: crafted.recordio(nested_message()),
        *(FIRST, "names of 1024 bytes", "recordio-protobuf"),
    ),
    "long idx": (
        lambda: {"a.rec": crafted.recordio(b"data"), "a.idx": (b"0\t0", 2 * GIB)},
        *("a.idx: line 1", "64 KiB"),
    ),
    "nested.npy": (lambda: crafted.npy("[" * DEEP, (1,)), FIRST, "limit of 32"),
    "header.npy": (lambda: (crafted.npy("'<f4'", (1,), 2**32 - 1), 5 * GIB), FIRST, "1 MiB"),
    "shape.npy": (lambda: crafted.npy("'<f4'", (2**40, 2**40, 2**40)), FIRST, "too large"),
    "rows.npy": (lambda: crafted.npy("'<f4'", (2**40,)), "record 16 at offset", "cut short"),
    "axes.npy": (lambda: crafted.npy("'<f4'", (1,) * DEEP), FIRST, "64 axes"),
    "fields.npy": (
        lambda: crafted.npy([(f"f{number}", "<f4") for number in range(DEEP)], (1,)),
        *(FIRST, "4096 fields"),
    ),
    "endless.csv": (lambda: (b"label,x" * 999, 64 * GIB), "first 2 MiB", "limit"),
    "long.csv": (lambda: (b"label,x\n" + b"1,2\n" * 9999, 64 * GIB), "line 10001", "2 MiB"),
    "quote.csv": (lambda: b'label,x\n1,2\n0,"' + b"1,2\n" * MIB, "line 3", "not closed"),
    "wide.csv": (lambda: 3 * (b"1," * 300_000 + b"1\n"), "300001 columns", "limit of 65536"),
    "long.txt": (lambda: (b"a.jpg 0\n" * 999, 64 * GIB), "line 1000", "64 KiB"),
    "deep lmdb": (lambda: {"data.mdb": crafted.lmdb(DEEP, b"\2")}, "page 0", "levels deep"),
    "looping lmdb": (lambda: {"data.mdb": crafted.lmdb(32, b"\2")}, "page 2", "not the leaf"),
    "lying lmdb": (
        lambda: {"data.mdb": crafted.lmdb(1, struct.pack("<IHHQ", 2**32 - 1, 1, 0, 3))},
        *("cut short", "offset 12288"),
    ),
    "snappy bomb": (
        lambda: crafted.leveldb(crafted.varint(2**32 - 1) + bytes(9), is_snappy=True),
        *("000005.ldb: at offset 0", "does not decompress"),
    ),
    "long key": (
        lambda: crafted.leveldb(growing_keys(), is_snappy=True),
        *("000005.ldb: at offset 0", "64 KiB"),
    ),
    "repeated block": (
        lambda: crafted.leveldb(ENTRY, mentions=1000),
        *("000005.ldb: at offset 0", "overlaps"),
    ),
    "repeated table": (
        lambda: crafted.leveldb(ENTRY, levels=1000),
        *("MANIFEST-000002: at offset 0", "two levels"),
    ),
}


@pytest.mark.parametrize("name", DATASETS)
def test_a_dataset_is_refused(run, name):
    make, place, cause, *stated = DATASETS[name]
    put(run.work / name, make())
    options = {"format": stated[0]} if stated else {}
    expect_refusal(capped(run, 1, name, **options), name, place, cause)
    assert sum(file.stat().st_size for file in run.cache.rglob("*")) < MIB


IMAGES = {
    "huge.png": (lambda: crafted.png(1_000_000), "limit of 134217728 pixels"),
    "blank.png": (lambda: crafted.png(11_585), "50 pixels a byte"),
    "huge.jpg": (lambda: crafted.jpeg(65_500), "limit of 134217728 pixels"),
    "blank.jpg": (lambda: crafted.jpeg(11_585), "50 pixels a byte"),
    "scans.jpg": (lambda: crafted.jpeg(2000, 501), "limit of 500 scans"),
    "large scans.jpg": (lambda: crafted.jpeg(8192, 500), "limit of 64 scans"),
}


@pytest.mark.parametrize("options", [{"decode": True}, {"image_size": 224}], ids=str)
@pytest.mark.parametrize("name", IMAGES)
def test_an_image_is_refused(run, name, options):
    make, cause = IMAGES[name]
    put(run.work / "images", {"cats": {name: make()}})
    expect_refusal(capped(run, 1, "images", **options), name, FIRST, cause)


def test_a_bomb_beside_the_pixels_is_not_unpacked(run):
    bomb = b"name\0\0" + zlib.compress(b"")[:2] + crafted.deflated_zeros(2048)
    image = crafted.png(8, [(b"zTXt", bomb), (b"iCCP", bomb)])
    put(run.work / "images", {"cats": {"a.png": image, "b.jpg": crafted.jpeg(8, 500)}})
    assert "warning" not in capped(run, 0, "images", image_size=8)


STATES = {
    "nested": (lambda: b"[" * MIB, "nested too deeply"),
    "huge": (lambda: (b"{", 64 * GIB), "over 64 MiB"),
    "values": (lambda: b"[" + b"0," * 30 * MIB + b"0]", "too many values"),
    "keys": (lambda: json.dumps(dict.fromkeys(range(200_000), 0)).encode(), "too many values"),
}


@pytest.mark.parametrize("name", STATES)
def test_a_resume_state_is_refused(run, name):
    make, cause = STATES[name]
    put(run.work / "state", make())
    put(run.work / "a.csv", b"label,x\n1,2\n")
    expect_refusal(capped(run, 2, "a.csv", resume="state"), "state", cause)


@pytest.mark.parametrize(
    ("dataset", "options", "status", "cause"),
    [
        ("{0..99999999999}.tar", {}, 1, "over 1000000 names"),
        ("{a,b}" * 64, {}, 1, "over 1000000 names"),
        ("{" * 200 + "}" * 200, {}, 1, "nested"),
        ("a.csv", {"dram": "9" * DEEP}, 2, "not a size"),
        ("a.csv", {"image_size": 99_999}, 2, "out of range"),
    ],
    ids=["range", "product", "nested", "size", "side"],
)
def test_an_argument_is_refused(run, dataset, options, status, cause):
    expect_refusal(capped(run, status, dataset, **options), cause)
