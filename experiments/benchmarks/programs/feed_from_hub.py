"""Prints the records a second that LOADER gives of DATASET, with CACHE and a sequence LENGTH."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

from forebay.torch import DataLoader

BATCH_SIZE = 32


def counted(sizes: Iterable[int], start: float) -> float:
    return sum(sizes) / (time.monotonic() - start)


def streamed(name: str, workers: int) -> float:
    """Shuffled, and with the images left as bytes, as ours are."""
    import datasets

    start = time.monotonic()
    features = datasets.Features(image=datasets.Image(decode=False), label=datasets.Value("int64"))
    stream = datasets.load_dataset(
        "parquet", data_files=name, split="train", streaming=True, features=features
    )
    batches = torch.utils.data.DataLoader(
        stream.shuffle(seed=0), BATCH_SIZE, num_workers=workers, collate_fn=list
    )
    return counted(map(len, batches), start)


def memmap_batches(path: str, length: int) -> Iterator[Any]:
    """The quickest plain way: one gather and one cast for a batch, not one for each row."""
    tokens = np.memmap(path, "u2", "r")
    rows = np.asarray(tokens[: len(tokens) // length * length]).reshape(-1, length)
    order = np.random.default_rng(0).permutation(len(rows))
    for first in range(0, len(rows), BATCH_SIZE):
        yield torch.from_numpy(rows[order[first : first + BATCH_SIZE]].astype(np.int64))


def main() -> None:
    kind, dataset, cache, length = *sys.argv[1:4], int(sys.argv[4])
    start = time.monotonic()
    if kind.startswith("datasets"):
        print(streamed(dataset, 4 if kind.endswith("workers") else 0))
    elif kind == "forebay":
        images = DataLoader(dataset, BATCH_SIZE, cache=cache)
        print(counted((len(labels) for _, labels in images), start))
    elif kind == "memmap":
        counted(map(len, memmap_batches(dataset, length)), start)
        start = time.monotonic()
        print(counted((len(x) for _ in range(5) for x in memmap_batches(dataset, length)), start))
    else:
        rows = DataLoader(dataset, BATCH_SIZE, cache=cache, sequence_length=length)
        counted((len(tokens) for (tokens,) in rows), start)
        start = time.monotonic()
        print(counted((len(tokens) for _ in range(5) for (tokens,) in rows), start))


if __name__ == "__main__":
    main()
