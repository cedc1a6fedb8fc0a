"""Writes the reference set with each format's own writer. build/hosts/readers runs this.

write_reference.py FORMAT DIRECTORY CLASSES
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rig import datasets

Samples = Iterable[tuple[int, tuple[bytes, int]]]
RECORDS_PER_SHARD = 1250


def write_recordio(directory: Path, samples: Samples) -> None:
    vars(np)["bool"] = bool  # MXNet needs it.
    from mxnet import recordio

    writer = recordio.MXIndexedRecordIO(str(directory / "a.idx"), str(directory / "a.rec"), "w")
    for number, (pixels, label) in samples:
        writer.write_idx(number, recordio.pack(recordio.IRHeader(0, label, number, 0), pixels))
    writer.close()


def write_tfrecord(directory: Path, samples: Samples) -> None:
    import tfrecord

    writer = tfrecord.TFRecordWriter(str(directory / "a.tfrecord"))
    for _, (pixels, label) in samples:
        writer.write({"image": (pixels, "byte"), "label": (label, "int")})
    writer.close()


def write_tar(directory: Path, samples: Samples) -> None:
    import webdataset

    pattern = str(directory / "%03d.tar")
    with webdataset.ShardWriter(pattern, maxcount=RECORDS_PER_SHARD, verbose=0) as writer:
        for number, (pixels, label) in samples:
            writer.write({"__key__": f"{number:08}", "raw": pixels, "cls": label})


def write_sorted_tar(directory: Path, samples: Samples) -> None:
    write_tar(directory, sorted(samples, key=lambda sample: sample[1][1]))


def write_files(directory: Path, samples: Samples) -> None:
    for number, (pixels, label) in samples:
        (directory / f"{label:02}").mkdir(exist_ok=True)
        (directory / f"{label:02}/{number:08}.raw").write_bytes(pixels)


WRITERS = {
    "recordio": write_recordio,
    "tfrecord": write_tfrecord,
    "tar": write_tar,
    "sorted-tar": write_sorted_tar,
    "files": write_files,
}

if __name__ == "__main__":
    name, directory, classes = sys.argv[1:]
    Path(directory).mkdir()
    WRITERS[name](Path(directory), enumerate(datasets.reference_images(classes=int(classes))))
