from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from forebay import _native
from forebay._draws import Draws
from forebay._errors import DataError, OptionError
from forebay._loader import as_epoch
from forebay._options import Path, Place, UnsizedOptions, as_settings
from forebay._samples import Transform, as_name, choose_fields, on_samples, options_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

BATCH_OPTIONS = {"batch_size", "order", "repeat", "drop_last", "class_weights", "rare_size"}
BATCH_OPTIONS |= {"sub_dataset_size", "rank", "world_size", "lanes", "device"}


class Dataset:
    """A dataset's records by index, through the cache, for PyTorch's or Gluon's own DataLoader.

    dataset[i] is a tuple of NumPy values, such as (data, label), or what `transform` makes of that
    tuple; one of torchvision's gets just the image, as a PIL image. `fields` chooses the members.
    Each process opens the dataset for itself, so it may be pickled and forked. Records that are not
    cached are read one at a time, which is slow on a disk.
    """

    def __init__(
        self,
        dataset: Path,
        *,
        fields: Sequence[str] | None = None,
        transform: Transform | None = None,
        **options: Unpack[UnsizedOptions],
    ) -> None:
        for name in sorted(BATCH_OPTIONS.intersection(options)):
            raise OptionError(f"{name}: a Dataset has no batches; give that to its loader")
        self._transform = transform
        self._place = Place(dataset)
        self._fingerprint: int | None = None
        self._options = {**options, "fields": fields}
        self._native: _native.Dataset | None = None
        facts = self._opened().describe()
        self._records = facts["records"]
        self._fields = choose_fields(facts, fields)
        self._finish = on_samples(transform, facts, self._fields)
        self._numbers = [facts["fields"].index(name) for name in self._fields]
        self._are_names = [name == facts["name"] for name in self._fields]
        self._draws = Draws(self._records if facts["is_random"] else 0)

    def _opened(self) -> _native.Dataset:
        if self._native is None or self._native.is_inherited():
            settings = as_settings(options_for(self._transform, self._options))
            native = _native.Dataset(self._place.path, settings)
            fingerprint = native.fingerprint()
            if self._fingerprint not in (None, fingerprint):
                name = _native.without_secrets(self._place.path)
                raise DataError(f"{name}: it has changed since this Dataset was made; make another")
            self._native, self._fingerprint = native, fingerprint
        return self._native

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_native": None}

    def __len__(self) -> int:
        return self._records

    def __getitem__(self, index: int) -> Any:
        if not -self._records <= operator.index(index) < self._records:
            raise IndexError(f"there is no record {index}: the dataset has {self._records}")
        index = int(index) % self._records
        values = self._opened().read(index, self._draws.next_for(index), self._numbers)
        sample = tuple(
            as_name(value) if is_name else value if value.ndim > 0 else value[()]
            for value, is_name in zip(values, self._are_names, strict=True)
        )
        return sample if self._finish is None else self._finish(sample)

    @property
    def fields(self) -> list[str]:
        """The names of a sample's members."""
        return list(self._fields)

    @property
    def transform(self) -> Transform | None:
        return self._transform

    @property
    def classes(self) -> list[str]:
        """The names of the classes, by label. Empty if nothing names them."""
        return self._opened().describe()["classes"]

    def set_epoch(self, epoch: int) -> None:
        """From now on, random crops and flips depend on this, `seed` and the index alone.

        Until it is called, they differ at each reading of a record. Workers follow it.
        """
        self._draws.set_epoch(as_epoch(epoch))

    def notes(self) -> list[str]:
        """Every fallback and warning so far, in this process."""
        return self._opened().notes()
