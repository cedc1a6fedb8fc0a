"""PIL images that decode only what a transform looks at. Most recipes begin with a crop."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from PIL import Image

from forebay import _native
from forebay._errors import DamagedJpegError


def _decoded(file: bytes, left: int, top: int, right: int, bottom: int) -> Image.Image:
    try:
        pixels, stride = _native.jpeg_rows(file, left, top, right, bottom)
    except RuntimeError as error:
        raise DamagedJpegError(str(error)) from None
    return Image.frombytes("RGB", (right - left, bottom - top), pixels, "raw", "RGBX", stride)


class Jpegs:
    """Opens one transform's JPEGs, and learns whether it looks at them more than once."""

    looks_once = True

    @contextlib.contextmanager
    def opened(self, file: bytes) -> Iterator[Image.Image]:
        size = _native.jpeg_size(file)
        image = Image.new("RGB", (0, 0))
        image.__class__ = _Undecoded
        vars(image).update(_size=size, _file=file, _opener=self, _is_cropped=False)
        yield image if self.looks_once else _whole(image)
        # Damage is reported even if the transform ignored the image, or caught the error.
        if not image._is_cropped:
            _whole(image)


def _whole(image: Image.Image) -> Image.Image:
    """Makes it a plain image, in place."""
    if isinstance(image, _Undecoded):
        image._opener.looks_once &= not image._is_cropped
        pixels = _decoded(image._file, 0, 0, *image.size).im
        image.__class__ = Image.Image
        image.im = pixels
    return image


class _Undecoded(Image.Image):  # type: ignore[misc]
    """Its first crop decodes just that part. Any other use of its pixels decodes them all."""

    _is_cropped: bool
    im = property(lambda self: _whole(self).im, lambda self, im: setattr(_whole(self), "im", im))

    def crop(self, box: Any = None) -> Image.Image:
        left, top, right, bottom = (0, 0, 0, 0) if box is None else map(round, box)
        is_within = 0 <= left < right <= self.width and 0 <= top < bottom <= self.height
        if self._is_cropped or not is_within or not isinstance(self, _Undecoded):
            return _whole(self).crop(box)
        part = _decoded(self._file, left, top, right, bottom)
        self._is_cropped = True
        return part

    def load(self) -> Any:
        return _whole(self).load()

    def __eq__(self, other: object) -> bool:
        return bool(_whole(self) == other)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _whole(self).__reduce_ex__(protocol)
