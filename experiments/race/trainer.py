"""What the adapters share: their job, and a trainer that only sums the bytes of each record.

    python -m race.adapters.NAME convert|feed JOB        JOB is a Job, as JSON

An adapter prints `race: ` and an object for each event. Caffe's Python 3.6 runs this file too,
which is why some annotations are in quotes.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

PREFIX = "race: "


class Job(NamedTuple):
    source: str  # The original.
    data: str  # In the loader's own format.
    records: int
    side: int
    size: int  # Of the original. Budgets and shards are shares of it, and so scale with it.
    tier: str
    tier_size: int
    dram: int
    batch_size: int
    seed: int
    epochs: int
    cap_seconds: float  # An epoch is left after so long; 0 for never.
    tuning: "dict[str, Any]"

    @property
    def record_size(self) -> int:
        return 3 * self.side * self.side


def checksums(pixels: Any) -> "list[int]":
    """Of each record of a batch: the sum of its 64-bit words."""
    rows = np.asarray(pixels).reshape(len(pixels), -1)
    sums: list[int] = rows.view(np.uint64).sum(axis=1).tolist()
    return sums


def announce(**event: object) -> None:
    print(PREFIX + json.dumps(event), flush=True)


def train(job: Job, open_loader: "Callable[[Job], Iterable[Any]]") -> None:
    """Each loop over the loader is an epoch of batches, each of uint8 pixels and of labels."""
    announce(event="ready")
    sys.stdin.readline()  # The imports have been weighed by then.
    start = time.monotonic()
    loader = open_loader(job)
    epochs = []
    for _ in range(job.epochs):
        batches = []
        first_batch = 0.0
        for pixels, labels in loader:
            first_batch = first_batch or time.monotonic() - start
            batches.append([checksums(pixels), np.asarray(labels).ravel().tolist()])
            if 0 < job.cap_seconds < time.monotonic() - start:
                break
        end = time.monotonic()
        announce(event="epoch", seconds=end - start, first_batch=first_batch)
        epochs.append(batches)
        start = end
    announce(event="end", epochs=epochs)


def main(
    version: str,
    open_loader: "Callable[[Job], Iterable[Any]]",
    convert: "Callable[[Job], None] | None" = None,
) -> None:
    job = Job(**json.loads(sys.argv[2]))
    announce(event="version", version=version)
    if sys.argv[1] == "feed":
        train(job, open_loader)
    elif convert:
        start = time.monotonic()
        convert(job)
        announce(event="converted", seconds=time.monotonic() - start)
