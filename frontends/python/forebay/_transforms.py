"""What a user's transform is given: the image, the image with its masks, or the whole sample."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy

from forebay import _seeds
from forebay._errors import DataError, OptionError
from forebay._samples import Form

Transform = Callable[[Any], Any]

# Those of torchvision's first version that move no pixel.
_IN_PLACE = {"ToTensor", "PILToTensor", "ToPILImage", "ConvertImageDtype", "Normalize"}
_IN_PLACE |= {"ColorJitter", "Grayscale", "RandomGrayscale", "GaussianBlur", "RandomInvert"}
_IN_PLACE |= {"RandomPosterize", "RandomSolarize", "RandomAdjustSharpness", "RandomErasing"}
_IN_PLACE |= {"RandomAutocontrast", "RandomEqualize"}


def _is_from(package: str, transform: object) -> bool:
    return any(kind.__module__.startswith(f"{package}.") for kind in type(transform).__mro__)


def _steps_of(transform: object) -> list[object]:
    inner = getattr(transform, "transforms", None)
    if inner is None or not _is_from("torchvision", transform):
        return [transform]
    return [step for part in inner for step in _steps_of(part)]


def is_torchvisions(transform: object) -> bool:
    return _is_from("torchvision", transform)


def moves_masks(transform: object) -> bool:
    return all(_is_from("torchvision.transforms.v2", s) for s in [transform, *_steps_of(transform)])


def wants_image(transform: Transform) -> bool:
    """Whether a function of the user's is one of an image, and not of a sample.

    Nothing in its signature tells. So it is tried on an image that notes what is asked of it: an
    image's attributes, or a sample's members.
    """
    if importlib.util.find_spec("PIL") is None:
        return False
    from PIL import Image

    uses: set[str] = set()

    class Probe(Image.Image):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            if name == "copy":  # A dict has one too.
                return lambda: self
            value = super().__getattribute__(name)
            if not name.startswith("__") or name == "__array_interface__":
                uses.add("image")
            return value

        def __getitem__(self, key: object) -> None:  # Unpacking calls it too.
            uses.add("sample")
            raise TypeError("an image has no members")

    # A random step may leave the image alone.
    with _seeds.restored(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for attempt in range(8):
            image = Image.new("RGB", (256, 256), (100, 120, 140))
            image.__class__ = Probe
            _seeds.seed(attempt)
            with contextlib.suppress(Exception):
                transform(image)
            if uses:
                break
    return uses == {"image"}


def options_for_images(options: Mapping[str, Any]) -> dict[str, Any]:
    """A transform of images wants what ImageFolder gives it, and misreads arrays silently."""
    for name in ["mean", "std", "dtype", "layout", "raw"]:
        if options.get(name) is not None:
            raise OptionError(f"{name}: the transform gets PIL images; leave this to the transform")
    return {**options, "layout": "hwc"}


@dataclass(frozen=True)
class OnImage:
    """Applies a transform of images to a sample's members, and to its masks if it moves any."""

    transform: Callable[..., Any]
    form: Form
    place: int
    masks: list[int]

    @classmethod
    def of(cls, transform: Transform, form: Form) -> OnImage:
        if any(form.views):
            raise OptionError("views: the transform takes one image; give a function of the sample")
        if form.image is None:
            raise OptionError("fields: the transform needs the image; add its field")
        steps, takes_masks = _steps_of(transform), moves_masks(transform)
        keeps_places = all(is_torchvisions(s) and type(s).__name__ in _IN_PLACE for s in steps)
        if form.masks and not (takes_masks or keeps_places):
            raise OptionError(
                f"transform: it gets only the image, and would leave its mask, "
                f"'{form.fields[form.masks[0]]}', behind; use torchvision.transforms.v2, which "
                "moves both, or the image options with `masks`, or leave the mask out of `fields`"
            )
        return cls(transform, form, form.image, form.masks if takes_masks else [])

    def __call__(self, members: Sequence[Any]) -> list[Any]:
        from PIL import Image

        pixels = members[self.place]
        if pixels.ndim == 1:
            with self._jpegs.opened(pixels.tobytes()) as image:
                return self._applied(image, members)
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        return self._applied(image, members)

    def _applied(self, image: Any, members: Sequence[Any]) -> list[Any]:
        result = list(members)
        if not self.masks:
            result[self.place] = self.transform(image)
            return result
        masks = [self._mask(place, members[place], image.size[::-1]) for place in self.masks]
        moved = self.transform(image, *masks)
        for place, value in zip([self.place, *self.masks], moved, strict=True):
            result[place] = value
        return result

    @cached_property
    def _jpegs(self) -> Any:
        from forebay._jpegs import Jpegs

        return Jpegs()

    def _mask(self, place: int, stored: Any, sides: tuple[int, ...]) -> Any:
        from PIL import Image
        from torchvision import tv_tensors

        # A palette's numbers are the classes, so its colours are not looked up.
        mask = numpy.array(Image.open(io.BytesIO(stored)) if stored.ndim == 1 else stored)
        if mask.ndim == 3 and mask.shape[1:] != sides:
            mask = mask.transpose(2, 0, 1)
        if mask.shape[-2:] != sides:
            raise DataError(
                f"a record's mask, '{self.form.fields[place]}', is {mask.shape[-2:]}, and its "
                f"image is {sides}; store them at one size, or use a function of the whole sample"
            )
        # PyTorch can do little with uint16.
        return tv_tensors.Mask(mask.astype("int32") if mask.dtype == "uint16" else mask)


@dataclass(frozen=True)
class Finisher:
    """Makes what the user gets of one record's members."""

    form: Form
    transform: Transform | None = None
    on_image: OnImage | None = None

    def __call__(self, members: Sequence[Any]) -> Any:
        if self.on_image is not None:
            return self.form.pack(self.on_image(members))
        sample = self.form.pack(members)
        return sample if self.transform is None else self.transform(sample)


class Transformed:
    """A transform, and what has been found out about it."""

    def __init__(self, transform: Transform | None) -> None:
        self.transform = transform
        self._wants_image: bool | None = None
        if transform is None or is_torchvisions(transform):
            self._wants_image = transform is not None

    def options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those that the dataset must be opened with."""
        return options_for_images(options) if self._wants_image else dict(options)

    def finisher(self, form: Form) -> Finisher | None:
        """None if the dataset must be opened again, with the options() that hold now."""
        if self._wants_image is None and self.transform is not None:
            has_image = form.image is not None or any(form.views)
            self._wants_image = has_image and wants_image(self.transform)
            if self._wants_image:
                return None
        if self._wants_image and self.transform is not None:
            return Finisher(form, on_image=OnImage.of(self.transform, form))
        return Finisher(form, self.transform)
