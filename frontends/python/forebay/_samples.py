"""What a sample holds, and how a user's transform gets it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forebay import _native
from forebay._errors import OptionError

Sample = tuple[Any, ...]
Transform = Callable[[Any], Any]


def choose_fields(facts: "_native.Facts", wanted: Sequence[str] | None) -> list[str]:
    """Unless they are stated: the input and its label, if that is plain; or all, label last."""
    if wanted is not None:
        return [wanted] if isinstance(wanted, str) else list(wanted)
    names, label = facts["fields"], facts["label"]
    chief = facts["image"] or "data"
    # A sparse tensor has data.keys and data.shape too.
    inputs = [name for name in names if name == chief or name.startswith(f"{chief}.")]
    return [name for name in inputs or names if name != label] + ([label] if label else [])


def as_name(value: Any) -> str:
    """The bytes of the field `name`, from an array or a tensor."""
    return os.fsdecode(bytes(value.tolist()))


def _is_torchvisions(transform: Transform | None) -> bool:
    return any(kind.__module__.startswith("torchvision.") for kind in type(transform).__mro__)


def options_for(transform: Transform | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """torchvision's transforms want what ImageFolder gives them, and misread arrays silently."""
    if not _is_torchvisions(transform):
        return dict(options)
    for name in ["mean", "std", "dtype", "layout", "raw"]:
        if options.get(name) is not None:
            raise OptionError(
                f"{name}: a transform of torchvision's gets PIL images; leave this to the transform"
            )
    return {**options, "layout": "hwc"}


@dataclass(frozen=True)
class _OnImage:
    transform: Transform
    place: int

    def __call__(self, sample: Sample) -> Sample:
        from PIL import Image

        pixels = sample[self.place]
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        return (*sample[: self.place], self.transform(image), *sample[self.place + 1 :])


def on_samples(
    transform: Transform | None, facts: "_native.Facts", fields: list[str]
) -> Transform | None:
    """For a dataset that was opened with options_for() it."""
    if transform is None or not _is_torchvisions(transform):
        return transform
    if facts["image"] not in fields:
        raise OptionError("fields: the transform needs the image; add its field")
    return _OnImage(transform, fields.index(facts["image"]))
