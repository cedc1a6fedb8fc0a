from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from forebay import _native
from forebay._draws import Draws
from forebay._epochs import as_epoch
from forebay._errors import DataError, OptionError
from forebay._options import Datasets, Place, UnsizedOptions, as_settings
from forebay._progress import Progress
from forebay._samples import Fields, Form
from forebay._transforms import Finisher, Transform, Transformed

if TYPE_CHECKING:
    from typing_extensions import Unpack

BATCH_OPTIONS = {"batch_size", "order", "repeat", "drop_last", "class_weights", "rare_size"}
BATCH_OPTIONS |= {
    "sub_dataset_size",
    "run_blocks",
    "weights",
    "rank",
    "world_size",
    "lanes",
    "device",
}


class Dataset:
    """A dataset's records by index, through the cache, for PyTorch's or Gluon's own DataLoader.

    dataset[i] is a tuple of NumPy values, such as (data, label), or what `transform` makes of that
    tuple; a transform of images gets just the image, as a PIL image. `fields` chooses the members,
    and as a dict {name: field} makes samples dicts.
    Each process opens the dataset for itself, so it may be pickled and forked. Records that are not
    cached are read one at a time, which is slow on a disk.
    """

    def __init__(
        self,
        dataset: Datasets,
        *,
        fields: Fields | None = None,
        transform: Transform | None = None,
        **options: Unpack[UnsizedOptions],
    ) -> None:
        for name in sorted(BATCH_OPTIONS.intersection(options)):
            raise OptionError(f"{name}: a Dataset has no batches; give that to its loader")
        self._describe(Place(dataset), {**options, "fields": fields}, Transformed(transform))
        self._learn(self._opened().describe())

    def _describe(self, place: Place, options: dict[str, Any], transformed: Transformed) -> None:
        self._place, self._options, self._transformed = place, options, transformed
        self._native: _native.Dataset | None = None
        self._fingerprint: int | None = None

    def _learn(self, facts: _native.Facts) -> None:
        self._records, self._classes = facts["records"], facts["classes"]
        self._draws = Draws(self._records if facts["may_be_random"] else 0)

    def _opened(self) -> _native.Dataset:
        while self._native is None or self._native.is_inherited():
            settings = as_settings(self._transformed.options(self._options))
            with Progress() as progress:
                native = _native.Dataset(self._place.path, settings, progress)
            if self._fingerprint is None:
                finish = self._transformed.finisher(Form.of(native, self._options["fields"]))
                if finish is None:
                    native.close()
                    continue
                self._adopt(native, finish)
            elif self._fingerprint != native.fingerprint():
                name = _native.without_secrets(self._place.path)
                raise DataError(f"{name}: it has changed since this Dataset was made; make another")
            self._native = native
        return self._native

    def _adopt(self, native: _native.Dataset, finish: Finisher) -> None:
        self._fingerprint, self._finish = native.fingerprint(), finish
        fields = native.describe()["fields"]
        self._numbers = [fields.index(name) for name in finish.form.fields]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_native": None}

    def __len__(self) -> int:
        return self._records

    def __getitem__(self, index: int) -> Any:
        if not -self._records <= operator.index(index) < self._records:
            raise IndexError(f"there is no record {index}: the dataset has {self._records}")
        members = self._members(int(index) % self._records)
        return self._finish(members)

    def _members(self, record: int, epoch: int | None = None) -> list[Any]:
        native, form = self._opened(), self._finish.form
        epoch = self._draws.next_for(record) if epoch is None else epoch
        return [
            None
            if value is None
            else (form.text_of(place, value, record) if form.is_text(place) else value[()])
            for place, value in enumerate(native.read(record, epoch, self._numbers))
        ]

    @property
    def fields(self) -> list[str]:
        """The fields that are a sample's members."""
        self._opened()
        return list(self._finish.form.fields)

    @property
    def transform(self) -> Transform | None:
        return self._transformed.transform

    @property
    def classes(self) -> list[str]:
        """The names of the classes, by label. Empty if nothing names them."""
        return list(self._classes)

    def set_epoch(self, epoch: int) -> None:
        """From now on, random crops and flips depend on this, `seed` and the index alone.

        Until it is called, they differ at each reading of a record. Workers follow it.
        """
        self._draws.set_epoch(as_epoch(epoch))

    def notes(self) -> list[str]:
        """Every fallback and warning so far, in this process."""
        return self._opened().notes()
