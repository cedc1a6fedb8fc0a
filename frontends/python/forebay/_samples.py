"""What a sample holds, and in which form."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from forebay import _native
from forebay._errors import DataError

Fields = Sequence[str] | Mapping[str, str]
Sample = tuple[Any, ...] | dict[str, Any]


def _choose_fields(facts: _native.Facts, wanted: Fields | None) -> list[str]:
    """Unless they are stated: the input and its label, if that is plain; or all, label last."""
    if isinstance(wanted, Mapping):
        return list(wanted.values())
    if wanted is not None:
        return [*map(str.strip, wanted.split(","))] if isinstance(wanted, str) else list(wanted)
    names, label = facts["fields"], facts["label"]
    chief = facts["image"] if facts["decodes"] else "data"
    made = {name for views in facts["made"].values() for name in views}
    # A sparse tensor has data.keys and data.shape too.
    inputs = [name for name in names if name not in made and f"{name}.".startswith(f"{chief}.")]
    inputs = [*facts["made"], *inputs]
    return [name for name in inputs or names if name != label] + ([label] if label else [])


@dataclass(frozen=True)
class Form:
    """The members of every sample and batch of one loader."""

    fields: list[str]
    keys: list[str] | None
    """The keys, if samples are dicts; None if they are tuples."""
    kinds: list[_native.Kind]
    image: int | None
    """The index of the member that is an image, decoded or not; None if there is none."""
    masks: list[int]
    skips_errors: bool
    views: list[int]
    """For each member, how many of `fields` are its views, which make a list; or 0."""

    @classmethod
    def of(cls, engine: _native.Loader | _native.Dataset, wanted: Fields | None) -> Form:
        facts = engine.describe()
        members, views = _choose_fields(facts, wanted), facts["made"] if facts["has_views"] else {}
        fields = [name for member in members for name in views.get(member, [member])]
        kinds = dict(zip(facts["fields"], engine.kinds(), strict=True))
        return cls(
            fields,
            list(wanted) if isinstance(wanted, Mapping) else None,
            [kinds[name] for name in fields],
            fields.index(facts["image"]) if facts["image"] in fields else None,
            [place for place, name in enumerate(fields) if name in facts["masks"]],
            facts["skips"],
            [len(views.get(member, [])) for member in members],
        )

    def pack(self, members: Sequence[Any]) -> Sample:
        """Takes a value for each of `fields`."""
        if any(self.views):
            values = iter(members)
            members = [[*islice(values, count)] if count else next(values) for count in self.views]
        return tuple(members) if self.keys is None else dict(zip(self.keys, members, strict=True))

    def is_text(self, place: int) -> bool:
        return self.kinds[place] in ("text", "name")

    def text_of(self, place: int, value: NDArray[Any], record: int) -> str:
        if self.kinds[place] == "name":
            return os.fsdecode(value.tobytes())
        encoding = "utf-32" if value.itemsize == 4 else "utf-8-sig"
        try:
            text = value.tobytes().decode(encoding, "replace" if self.skips_errors else "strict")
        except UnicodeDecodeError as error:
            raise DataError(
                f"record {record}: its '{self.fields[place]}' is not UTF-8, at byte {error.start}; "
                'save it as that, or set on_error="skip" to have such bytes replaced'
            ) from None
        return text.rstrip("\0")  # NumPy pads its strings.
