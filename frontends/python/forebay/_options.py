"""From Python's values to the text that the engine's options take."""

import difflib
import enum
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy

from forebay._errors import OptionError

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Datasets = Path | Sequence[Path]
Size = int | str
Columns = str | int | Sequence[str | int]


# For the arguments of PyTorch's that people bring.
_INSTEAD = {
    "sampler": 'ranks share the data out by themselves, and order="balanced" weighs classes',
    "batch_sampler": "give a forebay.Dataset to PyTorch's own loader",
    "generator": "set `seed`",
    "shuffle": 'set order="stored" not to shuffle',
    "target_transform": "a `transform` of your own gets the label too",
    "timeout": "leave it out",
    "in_order": "batches always come in order, so leave it out",
}


class UnsizedOptions(TypedDict, total=False):
    """For where `batch_size` and `fields` are parameters of their own, or have no meaning."""

    order: str
    seed: int
    repeat: int
    drop_last: bool
    block_size: Size | None
    sub_dataset_size: Size | None
    run_blocks: int | None
    rare_size: Size | None
    class_weights: Sequence[float] | Mapping[int, float] | str | None
    weights: Sequence[float] | str | None
    rank: int | None
    world_size: int | None
    lanes: int | None

    cache: Path | None
    cache_size: Size | None
    cache_key: str | None
    index: Path | None
    dram: Size
    tier: str
    strategy: str
    device: Any
    threads: int
    io: str

    database: str
    raw: bool
    on_error: str
    format: str
    label: str | int
    root: Path | None
    classes: Sequence[str | int] | Mapping[str, int] | Path | None
    subset: Iterable[int] | str | None
    sequence_length: int | None
    token_type: Any
    categorical: Columns
    continuous: Columns
    ignore: Columns
    header: bool | None
    skip_lines: int | None
    delimiter: str
    decimal: str
    encoding: str

    shrink: int | None
    shrink_quality: int

    decode: bool
    image: str
    image_size: int | tuple[int, int] | str | None
    crop: str
    resize: int | None
    crop_area: tuple[float, float] | str
    crop_aspect: tuple[float, float] | str
    flip: bool
    mean: float | Sequence[float] | str | None
    std: float | Sequence[float] | str | None
    channels: str
    layout: str
    dtype: Any
    upright: bool

    interpolation: str
    pad: int | None
    augment: str | None
    jitter: float | Sequence[float] | str | None
    grey: float
    blur: float | Sequence[float] | str | None
    solarize: float | Sequence[float] | str | None
    erase: float | tuple[float, str] | str | None
    views: int | Sequence[Mapping[str, Any]] | str | None
    masks: Sequence[str] | str | None


class Options(UnsizedOptions, total=False):
    """The options of the command line, with underscores. They override FOREBAY_* variables.

    None leaves one unset. `forebay read --help` describes each.
    """

    batch_size: int
    fields: Sequence[str] | None


class Place:
    """Datasets' names, which mean the same after the process has changed its directory."""

    def __init__(self, datasets: Datasets) -> None:
        names = [datasets] if isinstance(datasets, str | bytes | os.PathLike) else datasets
        self._names = [os.path.expanduser(os.fsencode(name)) for name in names]
        self._directory = os.getcwdb()

    @property
    def path(self) -> bytes:
        """With a line for each."""
        has_moved = os.getcwdb() != self._directory
        return b"\n".join(
            os.path.join(self._directory, name) if has_moved and b"://" not in name else name
            for name in self._names
        )


def _as_text(value: object) -> str:
    if hasattr(value, "tolist"):  # An array or a scalar, of any framework.
        value = value.tolist()
    if isinstance(value, enum.Enum) and value.name in ("NEAREST", "BILINEAR", "BICUBIC"):
        return value.name.lower()  # Pillow's, or torchvision's.
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return ",".join(f"{_as_text(key)}:{_as_text(item)}" for key, item in value.items())
    if isinstance(value, Iterable):
        return ",".join(map(_as_text, value))
    return str(value)


def _as_lines(names: Any) -> Any:
    """A name in a list may have commas of its own."""
    if isinstance(names, Mapping):  # As torchvision's class_to_idx.
        if sorted(names.values()) != list(range(len(names))):
            raise OptionError(
                "classes: give each name a number of its own, from 0 and with no gaps"
            )
        names = sorted(names, key=names.__getitem__)
    if isinstance(names, set | frozenset):
        raise OptionError("a set of names has no order; give a list, as sorted() makes one")
    is_list = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    return "".join(f"{_as_text(name)}\n" for name in names) if is_list else names


def _as_views(groups: Any) -> Any:
    """A setting of None takes away the one that all views share."""
    if not isinstance(groups, list | tuple | Mapping):
        return groups
    groups = [groups] if isinstance(groups, Mapping) else groups
    if not all(isinstance(group, Mapping) for group in groups):
        raise OptionError("views: give a number, or dicts such as {'count': 2, 'image_size': 96}")

    def text_of(value: object) -> str:
        return "" if value is None else _as_text(value).replace(" ", "")

    return "; ".join(
        " ".join(f"{name}={text_of(value)}" for name, value in {"count": 1, **group}.items())
        for group in groups
    )


def as_settings(options: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    settings = []
    for name, value in options.items():
        if name not in Options.__annotations__:
            near = difflib.get_close_matches(name, Options.__annotations__, 1)
            advice = f"did you mean '{near[0]}'?" if near else "help(forebay.Options) lists them"
            raise OptionError(f"there is no option '{name}'; {_INSTEAD.get(name, advice)}")
        if name in ("dtype", "token_type") and value is not None:
            is_class = isinstance(value, type)
            value = numpy.dtype(value).name if is_class else str(value).removeprefix("torch.")
        if name == "fields" and isinstance(value, Mapping):
            value = list(value.values())
        if name == "subset" and value is not None and not (value := _as_text(value)):
            raise OptionError("subset: it has no ids; leave it unset to get every record")
        if name == "views":
            value = _as_views(value)
        if name in ("classes", "fields", "masks"):
            value = _as_lines(value)
        if value is not None:
            settings.append((name.replace("_", "-"), os.fsencode(_as_text(value))))
    return settings
