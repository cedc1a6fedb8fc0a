"""Samples as bytes, and back, with no pickle. docs/stored-formats.md has the layout.

A sample is an outline and some arrays. Numbers and text count as arrays, so samples of one shape
have one outline, and a batch of them can be cut into columns at once.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import json
import math
import sys
from collections import UserDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy
import torch
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray
from torch.utils.data import default_collate
from torch.utils.data._utils.collate import collate

Node = list[Any]
Part = NDArray[numpy.uint8]

_ALIGNMENT = 16
_LENGTH_BYTES = 4
_SAME_SIZED = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_KEPT_INFO = ("transparency", "exif")
_COLUMN_KINDS = {"array", "tensor", "scalar", "number", "tuple", "list", "dict", "named", "mapping"}


class UnpackableError(TypeError):
    """A sample holds something that only a pickle could."""


def _name_of(kind: type) -> list[str]:
    name = [kind.__module__, kind.__qualname__]
    if _class_named(name, object) is not kind:
        raise UnpackableError(f"the class {kind.__qualname__} is not at the top of a module")
    return name


def _class_named(name: Sequence[str], base: Any) -> Any:
    """It imports nothing. A spawned worker's main module has another name."""
    found: Any = sys.modules.get("__main__" if name[0] == "__mp_main__" else name[0])
    for step in name[1].split("."):
        found = getattr(found, "__dict__", {}).get(step)
    return found if isinstance(found, type) and issubclass(found, base) else None


class _Packer:
    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []

    def leaf(self, kind: str, array: NDArray[Any], *more: Any) -> Node:
        if array.dtype.hasobject:
            raise UnpackableError("it has an array of Python objects")
        self.arrays.append(array)
        return [kind, len(self.arrays) - 1, *more]

    def blob(self, kind: str, data: bytes | bytearray | memoryview, *more: Any) -> Node:
        return self.leaf(kind, numpy.frombuffer(data, numpy.uint8), *more)

    def tensor(self, value: torch.Tensor) -> Node:
        if value.layout != torch.strided or value.is_quantized or value.is_nested:
            raise UnpackableError("it has a tensor that is not dense")
        if type(value) is not torch.Tensor:  # Such as torchvision's Mask.
            plain = self.tensor(value.as_subclass(torch.Tensor))
            return ["subclass", _name_of(type(value)), plain, self.node(vars(value))]
        with contextlib.suppress(TypeError):  # NumPy has no such type.
            return self.leaf("tensor", value.numpy(force=True), None)
        bits = value.detach().cpu().view(_SAME_SIZED[value.dtype.itemsize]).numpy()
        return self.leaf("tensor", bits, str(value.dtype).removeprefix("torch."))

    def image(self, value: Any) -> Node:
        pixels = value.tobytes()
        palette = value.palette and [value.palette.mode, bytes(value.getpalette(None))]
        info = {name: value.info[name] for name in _KEPT_INFO if name in value.info}
        return self.blob("image", pixels, value.mode, value.size, self.node([palette, info]))

    def container(self, value: Any) -> Node:
        kind = type(value)
        if isinstance(value, Mapping):
            items = [[self.key(key), self.node(item)] for key, item in value.items()]
            # A defaultdict is made in another way, and so becomes a dict.
            is_kept = isinstance(value, dict | UserDict) and not hasattr(value, "default_factory")
            return (
                ["mapping", items, _name_of(kind)]
                if is_kept and kind is not dict
                else ["dict", items]
            )
        members = [self.node(item) for item in value]
        if hasattr(value, "_fields"):
            return ["named", members, _name_of(kind)]
        return ["tuple" if isinstance(value, tuple) else "list", members]

    def key(self, key: Any) -> Node:
        return ["value", key] if type(key) in (str, int) else self.node(key)

    def node(self, value: Any) -> Node:
        if isinstance(value, numpy.ma.MaskedArray):
            raise UnpackableError("it has a masked array")
        if isinstance(value, numpy.ndarray | numpy.generic) and not isinstance(value, str | bytes):
            kind = "array" if isinstance(value, numpy.ndarray) else "scalar"
            return self.leaf(kind, numpy.asarray(value))
        if isinstance(value, torch.Tensor):
            return self.tensor(value)
        if isinstance(value, enum.Enum):
            return ["enum", _name_of(type(value)), value.name]
        if value is None or (isinstance(value, int) and not -(1 << 63) <= value < 1 << 63):
            return ["value", value]
        if isinstance(value, int | float | complex):
            return self.leaf("number", numpy.array(value))
        if isinstance(value, str):
            return self.blob("text", value.encode("utf-8", "surrogatepass"))
        if isinstance(value, bytes | bytearray | memoryview):
            return self.blob("bytes", bytes(value))
        # Token ids come so. A node for each would take a hundred times as long.
        if type(value) is list and len(value) > 8 and set(map(type, value)) in ({int}, {float}):
            with contextlib.suppress(OverflowError):
                return self.leaf("numbers", numpy.array(value, type(value[0])))
        if isinstance(value, tuple | list | Mapping):
            return self.container(value)
        if (pillow := sys.modules.get("PIL.Image")) and isinstance(value, pillow.Image):
            return self.image(value)
        raise UnpackableError(f"it has a {type(value).__name__}")


def _bytes_of(array: NDArray[Any]) -> Part:
    return numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8)


def pack(sample: Any) -> tuple[Part, bytes]:
    """Its largest array, which may be the sample's own memory, and the rest."""
    packer = _Packer()
    tree, arrays = packer.node(sample), packer.arrays
    largest = max(range(len(arrays)), key=lambda number: arrays[number].nbytes, default=None)
    types = [a.dtype.str if a.dtype.names is None else dtype_to_descr(a.dtype) for a in arrays]
    outline = json.dumps([tree, types, [a.shape for a in arrays], largest]).encode()
    pieces = [len(outline).to_bytes(_LENGTH_BYTES, "little") + outline]
    pieces += [array.tobytes() for number, array in enumerate(arrays) if number != largest]
    rest = b"".join(piece + bytes(-len(piece) % _ALIGNMENT) for piece in pieces)
    return numpy.empty(0, numpy.uint8) if largest is None else _bytes_of(arrays[largest]), rest


class _Leaf(NamedTuple):
    dtype: numpy.dtype[Any]
    shape: tuple[int, ...]
    place: slice | None
    """In the rest; None for the largest."""

    def of(self, bulk: Part, rest: Part) -> NDArray[Any]:
        """Of one sample, or with a first axis for a batch's rows."""
        data = numpy.ascontiguousarray(bulk if self.place is None else rest[..., self.place])
        shape = (*data.shape[:-1], *self.shape)
        if data.size == 0:
            return numpy.zeros(shape, self.dtype)
        array = data.view(self.dtype).reshape(shape)
        return array if array.flags.aligned else array.copy()


class _Outline(NamedTuple):
    tree: Node
    leaves: list[_Leaf]
    has_columns: bool


def _has_columns(node: Node) -> bool:
    if node[0] in ("dict", "mapping"):
        return all(key[0] == "value" and _has_columns(item) for key, item in node[1])
    is_sequence = node[0] in ("tuple", "list", "named")
    return all(map(_has_columns, node[1])) if is_sequence else node[0] in _COLUMN_KINDS


@functools.lru_cache(1024)
def _parsed(text: bytes) -> _Outline:
    tree, types, shapes, largest = json.loads(text)
    leaves, end = [], _LENGTH_BYTES + len(text)
    for number, (dtype, shape) in enumerate(zip(map(descr_to_dtype, types), shapes, strict=True)):
        place = None
        if number != largest:
            start = end + -end % _ALIGNMENT
            place = slice(start, end := start + dtype.itemsize * math.prod(shape))
        leaves.append(_Leaf(dtype, tuple(shape), place))
    are_numbers = all(leaf.dtype.kind in "biufc" and leaf.dtype.isnative for leaf in leaves)
    return _Outline(tree, leaves, are_numbers and _has_columns(tree))


def _outline_end(rest: Part) -> int:
    return _LENGTH_BYTES + int.from_bytes(rest[:_LENGTH_BYTES].tobytes(), "little")


def _require(name: Sequence[str], base: Any) -> Any:
    if (kind := _class_named(name, base)) is None:
        raise TypeError(f"a sample has a {'.'.join(name)}; import its module before the loop")
    return kind


def _tensor(array: NDArray[Any], dtype: str | None = None) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor if dtype is None else tensor.view(getattr(torch, dtype))


def _image(pixels: Part, mode: str, size: list[int], extras: list[Any]) -> Any:
    from PIL import Image

    image, (palette, info) = Image.frombytes(mode, tuple(size), pixels.data), extras
    if palette:
        image.putpalette(palette[1], palette[0])
    image.info.update(info)
    return image


_LEAVES: dict[str, Callable[..., Any]] = {
    "array": lambda array: array,
    "tensor": _tensor,
    "scalar": lambda array: array[()],
    "number": lambda array: array.item(),
    "numbers": lambda array: array.tolist(),
    "text": lambda array: str(array.data, "utf-8", "surrogatepass"),
    "bytes": lambda array: array.tobytes(),
}
_COLUMNS = dict.fromkeys(_LEAVES, _tensor)


def _built(node: Node, arrays: list[NDArray[Any]], leaves: Mapping[str, Callable[..., Any]]) -> Any:
    def built(inner: Node) -> Any:
        return _built(inner, arrays, leaves)

    kind, first, *more = node
    if kind in leaves:
        return leaves[kind](arrays[first], *more)
    if kind in ("tuple", "list"):
        return (tuple if kind == "tuple" else list)(map(built, first))
    if kind in ("dict", "mapping"):
        items = {built(key): built(item) for key, item in first}
        return _require(more[0], dict | UserDict)(items) if more else items
    if kind == "named":
        return _require(more[0], tuple)._make(map(built, first))
    if kind == "image":
        return _image(arrays[first], more[0], more[1], built(more[2]))
    if kind == "enum":
        return _require(first, enum.Enum)[more[0]]
    if kind == "subclass":
        tensor = built(more[0]).as_subclass(_require(first, torch.Tensor))
        vars(tensor).update(built(more[1]))
        return tensor
    return first


def unpack(bulk: Part, rest: Part) -> Any:
    """Its arrays and tensors may be views of the two parts."""
    outline = _parsed(rest[_LENGTH_BYTES : _outline_end(rest)].tobytes())
    return _built(outline.tree, [leaf.of(bulk, rest) for leaf in outline.leaves], _LEAVES)


def collated(bulks: Any, rests: Any) -> Any:
    """What PyTorch's default_collate makes of these samples. Each argument has a part for each."""
    if isinstance(bulks, numpy.ndarray) and isinstance(rests, numpy.ndarray):
        end = _outline_end(rests[0])
        outline = _parsed(rests[0, _LENGTH_BYTES:end].tobytes())
        if outline.has_columns and (rests[:, :end] == rests[0, :end]).all():
            arrays = [leaf.of(bulks, rests) for leaf in outline.leaves]
            # PyTorch still makes the containers, as it would of many samples.
            as_it_is = {torch.Tensor: lambda batch, **_: batch[0]}
            return collate([_built(outline.tree, arrays, _COLUMNS)], collate_fn_map=as_it_is)
    return default_collate(list(map(unpack, bulks, rests)))
