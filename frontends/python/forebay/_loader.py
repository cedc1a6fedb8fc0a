from __future__ import annotations

import json
import operator
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from forebay import _native
from forebay._errors import Error, OptionError
from forebay._options import Options, Path, Place, as_settings

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


@dataclass(frozen=True)
class EpochStats:
    """What an epoch has taken so far. Print it to see where the time went."""

    records: int
    """Padding aside."""
    bytes: int
    """Of those records, as stored."""
    skipped: int
    """Bad records that on_error="skip" left out."""
    seconds: float
    stall_seconds: float
    """Of those, the time that your loop waited for a batch."""
    source_seconds: float
    """The time that the loader itself waited for the dataset's storage."""
    disk_bytes: int
    """Read from that storage."""
    hit_bytes: int
    """Of blocks that needed no read."""
    cache_read_bytes: int
    cache_written_bytes: int
    single_reads: int
    """Records read one at a time."""

    def __str__(self) -> str:
        storage = min(self.source_seconds, self.stall_seconds)
        return (
            f"{self.records:,} records in {self.seconds:.2f} s: "
            f"{self.seconds - self.stall_seconds:.2f} s in your loop, "
            f"{storage:.2f} s waiting for storage and "
            f"{self.stall_seconds - storage:.2f} s for copying and decoding; "
            f"{self.disk_bytes / 1e6:,.0f} MB read, {self.hit_bytes / 1e6:,.0f} MB cached"
            + (f"; {self.skipped:,} skipped" if self.skipped else "")
        )


def as_epoch(number: int) -> int:
    if not 0 <= operator.index(number) < 1 << 63:
        raise OptionError(f"epoch: {number} is out of range; count from 0")
    return operator.index(number)


class Epochs:
    """All of a loader but the form of its batches."""

    def __init__(
        self, dataset: Path, options: Mapping[str, Any], state: Mapping[str, Any] | None
    ) -> None:
        self._place, self._settings = Place(dataset), as_settings(options)
        self._open(state)

    def _open(self, state: Mapping[str, Any] | None) -> None:
        text = None if state is None else json.dumps(state)
        self._native = _native.Loader(self._place.path, self._settings, text)
        # Also at exit, while there is still a process for its threads to end in.
        self._close = weakref.finalize(self, self._native.close)
        self._facts = self._native.describe()
        self._epoch = self._native.next_epoch()
        self._has_jumped = False

    def _batches(self) -> Iterator[_native.Batch]:
        ticket = self._native.start_epoch(self._epoch)
        self._epoch += 1
        self._has_jumped = False
        yield from iter(partial(self._native.next, ticket), None)

    def __len__(self) -> int:
        """The batches in a whole epoch; the same on every rank."""
        return self._facts["batches"]

    @property
    def records(self) -> int:
        """In the whole dataset."""
        return self._facts["records"]

    @property
    def classes(self) -> list[str]:
        """The names of the classes, by label. Empty if nothing names them."""
        return list(self._facts["classes"])

    @property
    def batch_size(self) -> int:
        return self._facts["batch_size"]

    @property
    def rank(self) -> int:
        return self._facts["rank"]

    @property
    def world_size(self) -> int:
        return self._facts["world_size"]

    @property
    def next_epoch(self) -> int:
        """The number of the epoch that the next loop over it gives."""
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses that number. A loader that was resumed within this epoch still goes on there."""
        self._epoch = as_epoch(epoch)
        self._has_jumped = epoch != self._native.next_epoch()

    def state_dict(self) -> dict[str, Any]:
        """Its place, after the batches handed over. It is small, and any rank's serves all."""
        state: dict[str, Any] = json.loads(self._native.state())
        return state | {"epoch": self._epoch, "batches": 0} if self._has_jumped else state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from that place, within its epoch too."""
        before, epoch = self.state_dict(), self._epoch
        self.close()  # First, so that there is never a second claim on the budgets.
        try:
            self._open(state)
        except (Error, TypeError):
            self._open(before)
            self._epoch = epoch
            raise

    def stats(self) -> EpochStats:
        """Of the latest epoch."""
        return EpochStats(**self._native.stats())

    def notes(self) -> list[str]:
        """Every fallback and warning so far."""
        return self._native.notes()

    def close(self) -> None:
        """Ends its threads and frees its memory now. Batches that you have kept stay right."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Loader(Epochs):
    """Batches of a dataset. Each loop over it is the next epoch, and ends any earlier one.

        loader = forebay.Loader("train_lmdb", batch_size=256, cache="/mnt/fast")
        for batch in loader:
            step(torch.from_dlpack(batch["data"]), torch.from_dlpack(batch["label"]))

    `dataset` is a file, a directory, a pattern or a URL. It is indexed now, unless the cache has
    its index. `state` is one that state_dict() gave. Options are listed in forebay.Options.
    """

    def __init__(
        self, dataset: Path, *, state: Mapping[str, Any] | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(dataset, options, state)

    @property
    def fields(self) -> list[str]:
        """The names that its batches have."""
        return list(self._facts["fields"])

    def __iter__(self) -> Iterator[_native.Batch]:
        return self._batches()
