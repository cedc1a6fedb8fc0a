"""A batch on its way from the engine to the user."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy
import torch
from numpy.typing import NDArray

from forebay._epochs import ResumePoint
from forebay._errors import DataError
from forebay._native import Batch, Field
from forebay._samples import Form


@dataclass(slots=True)
class Rows:
    columns: list[Any]
    """For each member: a tensor or an array with a row for each record, or a list."""
    ids: NDArray[numpy.int64]
    draws: list[int]
    """Their numbers in the epoch, for seeds. Empty unless a transform needs them."""
    padding: int
    position: ResumePoint
    """After it."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> Rows:
        """It counts none of those as padding."""
        columns = [column[part] for column in self.columns]
        return Rows(columns, self.ids[part], self.draws[part], 0, self.position)

    def __add__(self, more: Rows) -> Rows:
        columns = [
            torch.cat([own, other]) if isinstance(own, torch.Tensor) else [*own, *other]
            for own, other in zip(self.columns, more.columns, strict=True)
        ]
        ids = numpy.concatenate([self.ids, more.ids])
        return replace(more, columns=columns, ids=ids, draws=self.draws + more.draws)


def _tensor_of(field: Field, is_on_host: bool) -> torch.Tensor:
    # With no stream to agree on, the bare capsule is quicker. On a GPU it must be torch's own
    # memory, or record_stream would do nothing, and another stream might see it reused.
    return torch.from_dlpack(field.__dlpack__()) if is_on_host else torch.from_dlpack(field).clone()


def _texts_of(batch: Batch, form: Form, place: int, is_on_host: bool) -> list[str | None]:
    field = batch[form.fields[place]]
    whole = field.numpy() if is_on_host else torch.from_dlpack(field).cpu().numpy()
    values = whole if field.dense else numpy.split(whole, field.offsets[1:-1] // whole.itemsize)
    return [
        form.text_of(place, value, batch.ids[row]) if len(value) or field[row] is not None else None
        for row, value in enumerate(values)
    ]


def _each(convert: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def uneven(field: str, shapes: Sequence[tuple[int, ...]], ids: Sequence[int]) -> DataError:
    usual = Counter(shapes).most_common(1)[0][0]
    odd = next((place for place, shape in enumerate(shapes) if shape != usual), 0)
    return DataError(
        f"record {ids[odd]}: its '{field}' has the shape {shapes[odd]}, or another type, where "
        f"nearly all have {usual}; store all alike, set `image_size` for images, or join them with "
        "a `collate_fn`"
    )


def tensors_of(batch: Batch, form: Form, is_on_host: bool) -> list[Any]:
    """A batch's columns, as the user gets them."""
    columns: list[Any] = []
    for place, name in enumerate(form.fields):
        field, kind = batch[name], form.kinds[place]
        if kind == "even" and field.dense:
            columns.append(_tensor_of(field, is_on_host))
        elif kind == "even":
            raise uneven(name, _each(lambda record: record.shape, field), batch.ids.tolist())
        elif kind == "ragged":
            columns.append(_each(lambda record: _tensor_of(record, is_on_host), field))
        else:
            columns.append(_texts_of(batch, form, place, is_on_host))
    return columns


def arrays_of(batch: Batch, form: Form) -> list[Any]:
    """A batch's columns, of the values that samples are made of."""
    columns: list[Any] = []
    for place, name in enumerate(form.fields):
        field = batch[name]
        if form.is_text(place):
            columns.append(_texts_of(batch, form, place, is_on_host=True))
        else:
            columns.append(field.numpy() if field.dense else _each(Field.numpy, field))
    return columns


def stacked(values: Sequence[Any], form: Form, place: int, ids: Sequence[int]) -> Any:
    """The column that tensors_of() would make of one member of some samples."""
    if form.is_text(place):
        return list(values)
    if form.kinds[place] == "ragged":
        return _each(torch.tensor, values)
    if len({value.shape for value in values}) > 1:
        raise uneven(form.fields[place], [value.shape for value in values], ids)
    return torch.from_numpy(numpy.stack(values))
