"""The dataset of a race, and the check that a loader has delivered it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from race.trainer import checksums
from rig import datasets
from rig.bench import Bench, size_of
from rig.perceptron import Batches

Delivered = list[list[list[int]]]  # Batches, each of checksums and of labels.


class HeatError(RuntimeError):
    """A loader did not run, or gave the wrong records."""


@dataclass(frozen=True)
class Course:
    lmdb: Path
    side: int
    ids: dict[tuple[int, int], int]  # By checksum and label.

    @property
    def size(self) -> int:
        return size_of(self.lmdb)

    @property
    def records(self) -> int:
        return len(self.ids)

    def identify(self, epoch: Delivered, is_whole: bool = True) -> Batches:
        """Raises HeatError unless each record is intact and comes once."""
        try:
            batches = [[self.ids[key] for key in zip(*batch, strict=True)] for batch in epoch]
        except KeyError:
            raise HeatError("it gave a record with the wrong bytes or label") from None
        ids = [number for batch in batches for number in batch]
        if repeats := len(ids) - len(set(ids)):
            raise HeatError(f"it repeated {repeats} records in an epoch")
        if is_whole and len(ids) < self.records:
            raise HeatError(f"it left {self.records - len(ids)} records out of an epoch")
        return batches


def lay_out(bench: Bench, records: int, side: int) -> Course:
    """The reference set, at any size."""
    lmdb = bench.written("race", datasets.reference_set(records, side))
    ids = {
        (checksums(np.frombuffer(pixels, np.uint8)[None])[0], label): number
        for number, (pixels, label) in enumerate(datasets.reference_images(records, side))
    }
    return Course(lmdb, side, ids)
