"""A Dataset over gzip-chunked HDF5, through one loader with two workers.

feed_from_hdf5.py write FOLDER                  prints the samples' bytes
feed_from_hdf5.py LOADER FOLDER EPOCHS OPTIONS  prints the samples a second of the first epoch,
                                                opening included, and of the later ones
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

import forebay.torch

SAMPLES, SHAPE = 10_000, (4, 128, 128)
BATCH_SIZE, WORKERS = 32, 2


def write(file: Path) -> int:
    """Smooth fields of 16 bits with a little noise, as instruments give. A chunk is one sample."""
    generator = np.random.default_rng(0)
    with h5py.File(file, "w") as output:
        output["labels"] = generator.integers(0, 10, SAMPLES)
        fields = output.create_dataset(
            "fields", (SAMPLES, *SHAPE), "i2", chunks=(1, *SHAPE), compression="gzip"
        )
        for index in range(SAMPLES):
            fields[index] = generator.integers(-3, 4, SHAPE, "i2").cumsum(-1, "i2")
        return int(fields.nbytes)


class Fields:
    def __init__(self, file: Path) -> None:
        self._file, self._fields = file, None
        with h5py.File(file) as opened:
            self._labels = opened["labels"][:].tolist()

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        fields = self._fields or h5py.File(self._file)["fields"]
        self._fields = fields
        return fields[index], self._labels[index]


def main() -> None:
    kind, file = sys.argv[1], Path(sys.argv[2]) / "data.h5"
    if kind == "write":
        file.parent.mkdir()
        print(write(file))
        return
    epochs, options = int(sys.argv[3]), json.loads(sys.argv[4])
    times = [time.monotonic()]
    loader = (
        forebay.torch.DataLoader(Fields(file), BATCH_SIZE, num_workers=WORKERS, **options)
        if kind == "forebay"
        else torch.utils.data.DataLoader(
            Fields(file), BATCH_SIZE, shuffle=True, num_workers=WORKERS, persistent_workers=True
        )
    )
    for _ in range(epochs):
        assert sum(len(fields) for fields, _ in loader) == SAMPLES
        times.append(time.monotonic())
    later = SAMPLES * (epochs - 1) / (times[-1] - times[1]) if epochs > 1 else 0
    print(json.dumps([SAMPLES / (times[1] - times[0]), later]))


if __name__ == "__main__":
    main()
