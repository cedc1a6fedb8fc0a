#!/usr/bin/python3
"""Writes the datasets of the demo and the benchmarks, with liblmdb, the way Caffe's tools do."""

import argparse
import gzip
import math
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import lmdb

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
RECORDS_PER_COMMIT = 1000
REFERENCE_CLASSES = 52


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded) + bytes([value])


def datum(channels: int, side: int, pixels: bytes, label: int) -> bytes:
    """A Caffe Datum of one square image."""
    shape = b"\x08" + varint(channels) + b"\x10" + varint(side) + b"\x18" + varint(side)
    return shape + b"\x22" + varint(len(pixels)) + pixels + b"\x28" + varint(label)


def write_lmdb(path: Path, values: Iterable[bytes]) -> None:
    path.mkdir(parents=True)
    with lmdb.open(str(path), map_size=1 << 40, sync=False) as environment:
        transaction = environment.begin(write=True)
        for number, value in enumerate(values):
            transaction.put(b"%08d" % number, value)
            if (number + 1) % RECORDS_PER_COMMIT == 0:
                transaction.commit()
                transaction = environment.begin(write=True)
        transaction.commit()
        environment.sync(True)


def reference_images(
    records: int = 20_000, side: int = 256, classes: int = REFERENCE_CLASSES
) -> Iterator[tuple[bytes, int]]:
    """Colour noise, with shuffled labels."""
    generator = random.Random(0)
    for _ in range(records):
        yield generator.randbytes(3 * side * side), generator.randrange(classes)


def reference_set(records: int = 20_000, side: int = 256) -> Iterator[bytes]:
    """As raw Datums."""
    return (datum(3, side, pixels, label) for pixels, label in reference_images(records, side))


def long_tail_labels(fewer: int = 1) -> list[int]:
    """Sorted: 52 classes of 10 to 1,800 records, in geometric steps; or of a `fewer`th as many."""
    last = REFERENCE_CLASSES - 1
    return [n for n in range(last + 1) for _ in range(math.ceil(10 * 180 ** (n / last) / fewer))]


def labelled_noise(labels: list[int], side: int) -> Iterator[bytes]:
    generator = random.Random(0)
    return (datum(3, side, generator.randbytes(3 * side * side), label) for label in labels)


def noise(records: int, size: int) -> Iterator[bytes]:
    generator = random.Random(0)
    return (generator.randbytes(size) for _ in range(records))


def enlarge(image: bytes, side: int, scale: int) -> bytes:
    wide = bytearray(len(image) * scale)
    for copy in range(scale):
        wide[copy::scale] = image
    row = side * scale
    return b"".join(wide[start : start + row] * scale for start in range(0, len(wide), row))


def labelled_images(part: str) -> list[tuple[int, bytes]]:
    """Zalando's Fashion-MNIST: its 60,000 images of "train", or its 10,000 of "t10k"."""
    images = gzip.decompress((FASHION_MNIST / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((FASHION_MNIST / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
    return [(label, images[i * 784 : (i + 1) * 784]) for i, label in enumerate(labels)]


def fashion_mnist(scale: int = 1, copies: int = 1, part: str = "train") -> Iterator[bytes]:
    """In its own, shuffled order, with each image `scale` times as wide and high."""
    for label, image in labelled_images(part) * copies:
        yield datum(1, 28 * scale, enlarge(image, 28, scale) if scale > 1 else image, label)


def sorted_set() -> Iterator[bytes]:
    """Fashion-MNIST's training images, sorted by class."""
    for label, image in sorted(labelled_images("train"), key=lambda pair: pair[0]):
        yield datum(1, 28, image, label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = {
        "fashion-mnist": fashion_mnist(),
        "fashion-mnist-test": fashion_mnist(part="t10k"),
        "reference": reference_set(),
    }
    parser.add_argument("name", choices=sets)
    parser.add_argument("directory", type=Path, help="the LMDB to create")
    arguments = parser.parse_args()
    if arguments.directory.exists():
        parser.error(f"{arguments.directory} exists; name a new directory")
    write_lmdb(arguments.directory, sets[arguments.name])


if __name__ == "__main__":
    main()
