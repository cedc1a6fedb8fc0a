"""What trainers look for in a PyTorch loader: its dataset, sampler and batch sampler."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch.utils.data

from forebay import _native
from forebay._dataset import Dataset
from forebay._options import Place
from forebay._transforms import Transformed


class _Loader(Protocol):
    def __len__(self) -> int: ...
    def set_epoch(self, epoch: int) -> None: ...
    def _loop(self, first: int | None) -> Iterator[Any]: ...


@dataclass(frozen=True)
class Sampler:
    set_epoch: Callable[[int], None]
    draws: Callable[[], int]

    def __len__(self) -> int:
        return self.draws()


class StoredSampler(Sampler, torch.utils.data.SequentialSampler):  # type: ignore[misc]
    """Lightning tells by its class that a loader does not shuffle."""

    __iter__ = None


@dataclass(frozen=True)
class Ticket:
    """Stands for a batch's indexes, in a PyTorch loader that is built from these parts.

    That is how accelerate skips batches. The first ticket to be redeemed starts the epoch at its
    own batch, so nothing before it is read.
    """

    redeem: Callable[[], Any]


@dataclass(frozen=True)
class Collated:
    """A batch that needs no more collating."""

    batch: Any


def collate_unless_done(collate: Callable[[Any], Any], samples: list[Any] | Collated) -> Any:
    return samples.batch if isinstance(samples, Collated) else collate(samples)


@dataclass(frozen=True)
class BatchSampler:
    loader: _Loader
    sampler: Sampler
    batch_size: int
    drop_last: bool

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Ticket]:
        loops: list[Iterator[Any]] = []

        def redeem(number: int) -> Any:
            if not loops:
                loops.append(self.loader._loop(number))
            return next(loops[0])

        for number in range(len(self)):
            yield Ticket(partial(redeem, number))
        # This ends the epoch, even if all of it was skipped.
        next(loops[0] if loops else self.loader._loop(len(self)), None)

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)


class SameRecords(Dataset):
    """A loader's records by index. It opens only when one is read."""

    def __init__(
        self, place: Place, options: dict[str, Any], transformed: Transformed, facts: _native.Facts
    ) -> None:
        self._describe(place, options, transformed)
        self._learn(facts)

    def __getitems__(self, indexes: Sequence[int] | Ticket) -> Any:
        if isinstance(indexes, Ticket):
            return Collated(indexes.redeem())
        return [self[index] for index in indexes]


@dataclass(frozen=True)
class Tickets:
    """Stands for the user's own Dataset, in a PyTorch loader that is built from these parts."""

    dataset: Sized

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitems__(self, ticket: Ticket) -> Collated:
        return Collated(ticket.redeem())
