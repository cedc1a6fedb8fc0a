"""Copies the shards that fit to the fast tier, and reads both places at once, with a thread each.

It is written for this one dataset, so that the disk alone limits it: a shard is only pixels and a
label, over and over. Through WebDataset, the same plan is bound by the processor.
"""

import math
import random
import shutil
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from queue import Queue
from typing import Any

import numpy as np

from race.adapters.datums import Datums
from race.trainer import Job, main

READ_AHEAD = 32  # Records, from each place.


def convert(job: Job) -> None:
    datums = Datums(job, job.source)
    count = math.ceil(job.records / job.tuning["shards"])
    for first in range(0, job.records, count):
        with Path(job.data, f"{first:08}").open("wb") as shard:
            for number in range(first, min(first + count, job.records)):
                pixels, label = datums[number]
                shard.writelines([pixels, bytes([label])])


class Place:
    """Reads its shards epoch after epoch, each time in a new order."""

    def __init__(self, job: Job, shards: list[Path], seed: float) -> None:
        self.queue: Queue[bytes] = Queue(READ_AHEAD)
        arguments = (shards, job.record_size + 1, random.Random(seed))
        threading.Thread(target=self.read, args=arguments, daemon=True).start()

    def read(self, shards: list[Path], size: int, generator: random.Random) -> None:
        while True:
            for path in generator.sample(shards, len(shards)):
                with path.open("rb") as shard:
                    while record := shard.read(size):
                        self.queue.put(record)
            self.queue.put(b"")  # The epoch's end.


class Loader:
    def __init__(self, job: Job) -> None:
        self.job, self.generator = job, random.Random(job.seed)
        shards = sorted(Path(job.data).iterdir())
        fitting = job.tier_size // shards[0].stat().st_size
        copied = (shards[::2] + shards[1::2])[:fitting]
        fast = [Path(shutil.copy(shard, job.tier)) for shard in copied]
        slow = [shard for shard in shards if shard not in copied]
        self.places = [Place(job, each, self.generator.random()) for each in (fast, slow)]

    def in_turns(self) -> Iterator[bytes]:
        places = list(self.places)
        while places:
            place = places.pop(0)
            if record := place.queue.get():
                places.append(place)
                yield record

    def shuffled(self) -> Iterator[bytes]:
        records = self.in_turns()
        buffer = list(islice(records, math.ceil(self.job.tuning["buffer"] * self.job.records)))
        for record in records:
            slot = self.generator.randrange(len(buffer))
            yield buffer[slot]
            buffer[slot] = record
        self.generator.shuffle(buffer)
        while buffer:
            yield buffer.pop()

    def __iter__(self) -> Iterator[tuple[Any, list[int]]]:
        records = self.shuffled()
        while batch := list(islice(records, self.job.batch_size)):
            pixels = [np.frombuffer(record, np.uint8, self.job.record_size) for record in batch]
            yield np.stack(pixels), [record[-1] for record in batch]


if __name__ == "__main__":
    main("", Loader, convert)
