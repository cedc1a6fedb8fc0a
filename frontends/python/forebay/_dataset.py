from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from forebay import _native
from forebay._errors import OptionError
from forebay._loader import as_epoch
from forebay._options import Options, Path, as_settings, choose_fields

if TYPE_CHECKING:
    from typing_extensions import Unpack

Sample = tuple[Any, ...]

BATCH_OPTIONS = {"batch_size", "order", "repeat", "drop_last", "class_weights", "rare_size"}
BATCH_OPTIONS |= {"sub_dataset_size", "rank", "world_size", "lanes", "device"}


class Dataset:
    """A dataset's records by index, through the cache, for PyTorch's or Gluon's own DataLoader.

    dataset[i] is a tuple of NumPy values, such as (data, label), or what `transform` makes of that
    tuple. `fields` chooses its members. Each process opens the dataset for itself, so it may be
    pickled and forked. Records that are not cached are read one at a time, which is slow on a disk.
    """

    def __init__(
        self,
        dataset: Path,
        *,
        fields: Sequence[str] | None = None,
        transform: Callable[[Sample], Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        for name in sorted(BATCH_OPTIONS.intersection(options)):
            raise OptionError(f"{name}: a Dataset has no batches; give that to its loader")
        self.transform = transform
        self._path = os.fsencode(dataset)
        self._options = options
        self._native: _native.Dataset | None = None
        self._epoch = 0
        facts = self._opened().describe()
        self._records = facts["records"]
        self._fields = choose_fields(facts, fields)
        self._numbers = [facts["fields"].index(name) for name in self._fields]

    def _opened(self) -> _native.Dataset:
        if self._native is None or self._native.is_inherited():
            self._native = _native.Dataset(self._path, as_settings(self._options))
        return self._native

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_native": None}

    def __len__(self) -> int:
        return self._records

    def __getitem__(self, index: int) -> Any:
        if not -self._records <= operator.index(index) < self._records:
            raise IndexError(f"there is no record {index}: the dataset has {self._records}")
        values = self._opened().read(int(index) % self._records, self._epoch, self._numbers)
        sample = tuple(value if value.ndim > 0 else value[()] for value in values)
        return sample if self.transform is None else self.transform(sample)

    @property
    def fields(self) -> list[str]:
        """The names of a sample's members."""
        return list(self._fields)

    def set_epoch(self, epoch: int) -> None:
        """Random crops and flips depend on this, on `seed` and on the index.

        Workers that have already started do not hear of it.
        """
        self._epoch = as_epoch(epoch)

    def notes(self) -> list[str]:
        """Every fallback and warning so far, in this process."""
        return self._opened().notes()
