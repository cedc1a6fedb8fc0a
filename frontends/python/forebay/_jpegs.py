"""PIL images that decode only what a transform looks at. Most recipes begin with a crop."""

from __future__ import annotations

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

    def open(self, file: bytes) -> Image.Image:
        size = _native.jpeg_size(file)
        if not self.looks_once:
            return _decoded(file, 0, 0, *size)
        image = Image.new("RGB", (0, 0))
        image.__class__ = _Undecoded
        vars(image).update(_size=size, _file=file, _opener=self)
        return image


class _Undecoded(Image.Image):  # type: ignore[misc]
    """Its first crop decodes just that part. Any other use of its pixels makes it a plain image."""

    _is_cropped = False

    def crop(self, box: Any = None) -> Image.Image:
        left, top, right, bottom = map(round, box or (0, 0, 0, 0))
        is_within = 0 <= left < right <= self.width and 0 <= top < bottom <= self.height
        if self._is_cropped or not is_within:
            return self._whole().crop(box)
        self._is_cropped = True
        return _decoded(self._file, left, top, right, bottom)

    def load(self) -> Any:
        return self._whole().load()

    @property
    def im(self) -> Any:
        return self._whole().im

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._whole().__reduce_ex__(protocol)

    def _whole(self) -> Image.Image:
        self._opener.looks_once &= not self._is_cropped
        pixels = _decoded(self._file, 0, 0, *self.size).im
        self.__class__ = Image.Image
        self.im = pixels  # type: ignore[misc]
        return self
