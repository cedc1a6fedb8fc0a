"""A DataLoader for PyTorch."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy
import torch
import torch.distributed
import torch.utils.data

from forebay._dataset import BATCH_OPTIONS, Dataset
from forebay._errors import DataError, DeviceError, OptionError
from forebay._loader import Epochs
from forebay._messages import warn
from forebay._native import Batch, Field
from forebay._options import Path, UnsizedOptions
from forebay._samples import Transform, as_name, choose_fields, on_samples, options_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["DataLoader"]


def _own_device(stated: Any) -> torch.device:
    """Unless it is stated: the GPU that the program has chosen, or else its local rank's."""
    stated = os.environ.get("FOREBAY_DEVICE") if stated is None else stated
    device = torch.device(stated) if stated not in (None, "") else None
    if not torch.cuda.is_available():
        return device or torch.device("cpu")
    if device is not None and (device.type != "cuda" or device.index is not None):
        return device
    if device is not None or torch.cuda.is_initialized():
        return torch.device("cuda", torch.cuda.current_device())
    names = ["LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"]
    local_rank = next((int(os.environ[name]) for name in names if os.environ.get(name)), 0)
    return torch.device("cuda", local_rank % torch.cuda.device_count())


def _own_ranks() -> dict[str, int]:
    """Without a process group, the engine asks the launcher."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    return {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(device, non_blocking=True)
    if isinstance(value, dict):
        return {key: _moved(item, device) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_moved(item, device) for item in value))
    if type(value) in (list, tuple):
        return type(value)(_moved(item, device) for item in value)
    return value


def _tensor_of(field: Field, is_on_host: bool) -> torch.Tensor:
    # With no stream to agree on, the bare capsule is quicker. On a GPU it must be torch's own
    # memory, or record_stream would do nothing, and another stream might see it reused.
    return torch.from_dlpack(field.__dlpack__()) if is_on_host else torch.from_dlpack(field).clone()


def _tensors_of(field: Field, is_on_host: bool) -> torch.Tensor | list[torch.Tensor]:
    if field.dense:
        return _tensor_of(field, is_on_host)
    return [_tensor_of(record, is_on_host) for record in field]


def _values_of(field: Field) -> Sequence[Any]:
    if field.dense:
        return list(field.numpy())
    return [record.numpy() for record in field]


@dataclass(frozen=True)
class _Sampler:
    set_epoch: Callable[[int], None]
    draws: int

    def __len__(self) -> int:
        return self.draws


class DataLoader(Epochs):
    """In place of torch.utils.data.DataLoader, on the dataset's path. Each loop is the next epoch.

        loader = DataLoader("train", batch_size=256, image_size=224, crop="random", mean=0.45)
        for images, labels in loader: ...

    A batch is a tuple with a tensor for each of `fields`, or a list of them if the records differ
    in shape. They are on `device`: by default this process's GPU, if it has one. Each rank gets its
    own share, with no sampler. It shuffles unless `shuffle` is False.

    `transform` gets each sample, a tuple of NumPy values, on `num_workers` threads; one of
    torchvision's gets just the image, as a PIL image. `collate_fn` makes a batch of the list of its
    results. `pin_memory`, `persistent_workers` and `prefetch_factor` are accepted, and have nothing
    to do. Other options are in forebay.Options.
    """

    def __init__(
        self,
        dataset: Path | Dataset,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        *,
        fields: Sequence[str] | None = None,
        transform: Transform | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        persistent_workers: bool = False,
        prefetch_factor: int | None = None,
        state: Mapping[str, Any] | None = None,
        **options: Unpack[UnsizedOptions],
    ) -> None:
        given: dict[str, Any] = {"batch_size": batch_size, "fields": fields, **options}
        stated = {name: value for name, value in given.items() if value is not None}
        if isinstance(dataset, Dataset):
            stated = {**dataset._options, **stated}
            transform = transform or dataset.transform
            dataset = dataset._place.path
        if not isinstance(dataset, str | bytes | os.PathLike):
            raise TypeError(
                f"give the path of the data, in place of a {type(dataset).__name__}; to split or "
                "wrap a dataset, give a forebay.Dataset to PyTorch's own loader"
            )
        if shuffle is not None and (not shuffle or os.environ.get("FOREBAY_ORDER") == "stored"):
            stated.setdefault("order", "sub-dataset" if shuffle else "stored")
        if shuffle is not None and shuffle == (stated.get("order") == "stored"):
            raise OptionError(f"shuffle: {shuffle} contradicts `order`; leave one of them out")
        if "world_size" not in stated and "rank" not in stated:
            stated |= _own_ranks()

        self.device = _own_device(stated.get("device"))
        """Where its tensors are."""
        self._transform, self._collate = transform, collate_fn
        self.ids: numpy.typing.NDArray[numpy.int64] = numpy.empty(0, numpy.int64)
        """Each record's position in the dataset, for the batch last given."""
        self.padding = 0
        """How many of its last records are only repeats. Leave them out of an evaluation."""
        self._threads = num_workers
        self._stated = stated
        self._is_direct = self.device.type in ("cpu", "cuda") and not (transform or collate_fn)
        self._open_for_device(dataset, state)

    def _open(self, state: Mapping[str, Any] | None) -> None:
        super()._open(state)
        self.fields = choose_fields(self._facts, self._stated.get("fields"))
        """The names of a batch's members."""
        self._finish = on_samples(self._transform, self._facts, self.fields)
        self._has_names = self._facts["name"] in self.fields

    def _open_for_device(self, dataset: Path, state: Mapping[str, Any] | None) -> None:
        self._is_on_host = not self._is_direct or self.device.type != "cuda"
        options = options_for(self._transform, self._stated)
        try:
            device = "cpu" if self._is_on_host else str(self.device)
            super().__init__(dataset, options | {"device": device}, state)
        except DeviceError as error:
            if not torch.cuda.is_available():
                raise
            warn(f"PyTorch copies each batch to the GPU, since {error}")
            self._is_direct, self._is_on_host = False, True
            super().__init__(dataset, options | {"device": "cpu"}, state)

    def __iter__(self) -> Iterator[Any]:
        with ThreadPoolExecutor(max(1, self._threads), "forebay-transform") as pool:
            for batch in self._batches():
                yield self._deliver(batch, pool) if batch.size > 0 else self._stand_in()
                del batch  # Its buffer may be wanted for the next.

    def _deliver(self, batch: Batch, pool: ThreadPoolExecutor) -> Any:
        self.ids, self.padding = batch.ids, batch.padding
        result: Any
        if self._finish is None and self._collate is None:
            result = tuple([_tensors_of(batch[name], self._is_on_host) for name in self.fields])
            if self._has_names:
                result = self._with_names_as_text(result)
        else:
            columns = self._with_names_as_text([_values_of(batch[name]) for name in self.fields])
            samples = list(zip(*columns, strict=True))
            if self._finish is not None:
                samples = self._transformed(samples, self._finish, pool)
            result = (self._collate or torch.utils.data.default_collate)(samples)
        return result if self._is_direct else _moved(result, self.device)

    def _with_names_as_text(self, columns: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            [as_name(value) for value in column] if field == self._facts["name"] else column
            for field, column in zip(self.fields, columns, strict=True)
        )

    def _transformed(
        self, samples: list[Any], step: Transform, pool: ThreadPoolExecutor
    ) -> list[Any]:
        if self._threads > 0:
            return list(pool.map(step, samples))
        return [step(sample) for sample in samples]

    def _stand_in(self) -> Any:
        """A batch of padding, for a rank that skipped all of one. An empty one's loss is NaN."""
        for index in range(self.records):
            try:
                sample = self.dataset[index]
            except DataError:
                continue
            self.ids, self.padding = numpy.array([index], numpy.int64), 1
            collate = self._collate or torch.utils.data.default_collate
            batch = collate([sample])
            return _moved(batch if self._collate or self._finish else tuple(batch), self.device)
        raise DataError("no record can be decoded; leave on_error unset to see why")

    @property
    def sampler(self) -> _Sampler:
        """For programs that call its set_epoch(), or ask its length."""
        return _Sampler(self.set_epoch, self._facts["draws"])

    @cached_property
    def dataset(self) -> Dataset:
        """The same records by index, for programs that ask len(loader.dataset)."""
        options = {name: value for name, value in self._stated.items() if name not in BATCH_OPTIONS}
        return Dataset(self._place.path, transform=self._transform, **options)
