from __future__ import annotations

import contextlib
import multiprocessing
import os
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

import numpy
import torch

from forebay import _native, _ranks
from forebay._dataset import Dataset
from forebay._epochs import Files, ResumePoint
from forebay._errors import DamagedJpegError, DataError, DeviceError, OptionError
from forebay._messages import warn
from forebay._options import Datasets, UnsizedOptions
from forebay._samples import Fields, Form
from forebay._transforms import Finisher, Transform, Transformed
from forebay.torch import _accelerate
from forebay.torch._computed.packing import collated
from forebay.torch._computed.source import PARTS, Computed
from forebay.torch._computed.transforms import OnSample
from forebay.torch._devices import moved, own_device
from forebay.torch._padding import LastStep, without_padding
from forebay.torch._recipe import Collate, Recipe
from forebay.torch._rows import Rows, arrays_of, stacked, tensors_of
from forebay.torch._stand_ins import BatchSampler
from forebay.torch._trainers import ForTrainers
from forebay.torch._workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Indexed(Protocol):
    """A map-style dataset, as PyTorch's and Hugging Face's are."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


def _is_named(dataset: object) -> TypeGuard[Datasets]:
    names = dataset if isinstance(dataset, list | tuple) else [dataset]
    return all(isinstance(name, str | bytes | os.PathLike) for name in names)


def _with_order(stated: dict[str, Any], shuffle: bool | None) -> dict[str, Any]:
    if shuffle is not None and (not shuffle or os.environ.get("FOREBAY_ORDER") == "stored"):
        stated = {"order": "rolling" if shuffle else "stored", **stated}
    if shuffle is not None and shuffle == (stated.get("order") == "stored"):
        raise OptionError(f"shuffle: {shuffle} contradicts `order`; leave one of them out")
    return stated


@dataclass
class _Timing:
    """Of an epoch as the loop sees it, which is behind the engine when workers run ahead."""

    records: int = 0
    seconds: float = 0
    stall_seconds: float = 0


class DataLoader(ForTrainers):
    """In place of torch.utils.data.DataLoader, on a path or a Dataset. Each loop is the next epoch.

        loader = DataLoader("train", batch_size=256, image_size=224, crop="random", mean=0.45)
        for images, labels in loader: ...

    A batch is a tuple with a member for each of `fields`, or a dict if that is {name: field}. A
    member is a tensor; or a list, of tensors if the records differ in shape, and of str for text.
    Tensors are on `device`: by default this rank's GPU, if it has one. It shuffles unless `shuffle`
    is False.

    Each rank gets its own share, with no sampler. The ranks are those of `process_group`, or else
    of the default group or the launcher. With `even_batches`, all get batches of the same sizes, by
    padding; unless it is stated, that is so while gradients are on.

    A `transform` of images gets the image, as a PIL image; any other gets the sample, of NumPy
    values. `collate_fn` makes a batch of the list of samples. Both run ahead of the loop on
    `num_workers` processes, and are seeded by `seed`, the epoch and the draw. The other arguments
    for workers are PyTorch's. Further options are in forebay.Options.

    A Dataset of your own is called by `num_workers` processes, and its samples are cached. They
    must be the same at each call, so what is random belongs in `transform`. Its batches are as
    PyTorch's.
    """

    def __init__(
        self,
        dataset: Datasets | Dataset | Indexed,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        *,
        fields: Fields | None = None,
        transform: Transform | None = None,
        collate_fn: Collate | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        persistent_workers: bool = False,
        prefetch_factor: int | None = None,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        process_group: Any = None,
        even_batches: bool | None = None,
        state: Mapping[str, Any] | None = None,
        **options: Unpack[UnsizedOptions],
    ) -> None:
        given: dict[str, Any] = {"batch_size": batch_size, "fields": fields, **options}
        stated = {name: value for name, value in given.items() if value is not None}
        if isinstance(dataset, Dataset):
            stated = {**dataset._options, **stated}
            transform = transform or dataset.transform
            dataset = dataset._place.path
        if num_workers < 0:
            raise OptionError(f"num_workers: {num_workers} is negative; use 0 for no workers")
        if process_group is not None:
            stated = _ranks.of_group(process_group)._asdict() | stated

        self.ids: numpy.typing.NDArray[numpy.int64] = numpy.empty(0, numpy.int64)
        """Each record's position in the dataset, for the batch last given."""
        self.padding = 0
        """How many of its last records are only repeats. Leave them out of an evaluation."""
        self._stated_device = stated.pop("device", None)
        self._transformed, self._collate = Transformed(transform), collate_fn
        self._even_batches = even_batches
        self._worker_settings = {
            "num_workers": num_workers,
            "persistent_workers": persistent_workers,
            "prefetch_factor": prefetch_factor,
            "worker_init_fn": worker_init_fn,
            "multiprocessing_context": multiprocessing_context,
        }
        self._workers: Workers | None = None
        self._preparation = None
        self._timing = _Timing()
        source = Files(dataset) if _is_named(dataset) else Computed(dataset, self._worker_settings)
        super().__init__(source, _with_order(stated, shuffle), state)
        # Not is_available(): it starts the driver, which a forked child then cannot use.
        if torch.cuda.device_count() == 0 and self.device.type == "cuda":
            self._choose_device()  # To say now what is missing.

    # The engine

    def _open_with(self, options: dict[str, Any], state: str | None) -> None:
        # A GPU is touched only at the first loop: until then a trainer may fork, or choose another.
        self._device_in_use, self._is_on_host = torch.device("cpu"), True
        if isinstance(self._source, Computed):
            super()._open_with(options | {"device": "cpu"}, state)
            form = Form.of(self._engine(), PARTS)
            self._finish = Finisher(form, OnSample(self._transformed.transform))
            return None
        super()._open_with(self._transformed.options(options) | {"device": "cpu"}, state)
        finish = self._transformed.finisher(Form.of(self._engine(), options.get("fields")))
        if finish is None:
            self._release()
            return self._open_with(options, state)
        self._finish = finish
        # With a worker on every core, none is free to decode ahead; and a worker can decode less.
        has_spare_cores = self._worker_settings["num_workers"] < self._engine().image_threads()
        if finish.on_image and not has_spare_cores and not finish.form.skips_errors:
            self._engine().leave_jpegs_encoded()
        return None

    def _release(self) -> None:
        self._end_workers()
        self.__dict__.pop("_records", None)
        super()._release()

    def _end_workers(self) -> None:
        if self._workers is not None:
            self._workers.close()
        self._workers = None

    def close(self) -> None:
        """Ends its threads and workers and frees its memory now. Kept batches stay right."""
        self._end_workers()
        self.__dict__.pop("_records", None)
        super().close()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | {"_workers": None}
        state.pop("_records", None)
        return state

    @property
    def fields(self) -> list[str]:
        """The fields that are a batch's members. A Dataset of your own has none."""
        return [] if isinstance(self._source, Computed) else list(self._finish.form.fields)

    @property
    def device(self) -> torch.device:
        """Where its tensors are."""
        prepared = self._preparation and self._preparation.device
        return own_device(prepared if self._stated_device is None else self._stated_device)

    @property
    def _has_recipe(self) -> bool:
        return self._transformed.transform is not None or self._collate is not None

    @property
    def _makes_samples(self) -> bool:
        return self._has_recipe or isinstance(self._source, Computed)

    def _choose_device(self) -> None:
        device = self.device
        if device == self._device_in_use:
            return
        self._end_workers()
        self._is_on_host = device.type != "cuda" or self._makes_samples
        try:
            self._engine().deliver_to(-1 if self._is_on_host else device.index or 0)
        except DeviceError as error:
            if not torch.cuda.is_available():
                raise
            warn(f"PyTorch copies each batch to the GPU, since {error}")
            self._is_on_host = True
        self._device_in_use = device

    # Batches

    def __iter__(self) -> Iterator[Any]:
        return self._loop(None)

    @property
    def batch_sampler(self) -> BatchSampler:
        """For programs that call its set_epoch() or ask its length, and for skipping batches."""
        return BatchSampler(self, self.sampler, self.batch_size, self.drop_last)

    def _loop(self, first: int | None) -> Iterator[Any]:
        began = asked = time.perf_counter()
        self._settled()
        self._choose_device()
        drops_padding = self._drops_padding()
        start, batches = self._start(first, earlier=int(drops_padding))
        self._position, self._timing = start, (timing := _Timing())
        last_step = LastStep(self._facts)
        active = _accelerate.ActiveLoader(last_step.records)
        needs_moving = self._is_on_host and self._device_in_use.type != "cpu"
        drawn: Iterator[Rows] = map(partial(self._rows_of, self._engine()), batches)
        if drops_padding:
            # A batch may take a record from the one before, so a resumed loop reads that again.
            drawn = islice(without_padding(drawn), min(1, start.batches), None)
        elif self._preparation:
            drawn = map(partial(self._with_padding_last, last_step, start.epoch), drawn)
        with active.registered() if self._preparation else contextlib.nullcontext():
            for rows, batch in self._made(drawn, start.epoch):
                if isinstance(batch, DamagedJpegError):
                    self._read(self._indexes_of(rows), rows.position)  # Its error names the file.
                    raise batch
                if needs_moving:
                    batch = moved(batch, self._device_in_use)
                self.ids, self.padding, self._position = rows.ids, rows.padding, rows.position
                active.end_of_dataloader = rows.position.epoch > start.epoch
                now = time.perf_counter()
                timing.records += len(rows.ids) - rows.padding
                timing.seconds = now - began
                timing.stall_seconds += now - asked
                yield batch
                del rows, batch  # Their buffer may be wanted for the next.
                asked = time.perf_counter()
        timing.seconds = asked - began
        self._position = ResumePoint(start.epoch + 1, 0)

    def _made(self, batches: Iterator[Rows], epoch: int) -> Iterator[tuple[Rows, Any]]:
        if not self._makes_samples:
            pack = self._finish.form.pack
            return map(lambda rows: (rows, pack(rows.columns)), batches)
        if not self._has_recipe:
            return map(lambda rows: (rows, collated(*rows.columns)), batches)
        recipe = Recipe(self._finish, self._collate, self._facts["seed"])
        # A daemon may have no children.
        if self._worker_settings["num_workers"] == 0 or multiprocessing.current_process().daemon:
            return recipe.in_the_loop(batches, epoch)
        if self._workers is None or not self._worker_settings["persistent_workers"]:
            self._end_workers()
            # The workers that call a Dataset have run its worker_init_fn.
            own = {"worker_init_fn": None} if isinstance(self._source, Computed) else {}
            self._workers = Workers(recipe, self._worker_settings | own, self._device_in_use)
        return self._workers.run(batches, epoch)

    def _drops_padding(self) -> bool:
        is_even = self._even_batches
        if is_even is None:
            prepared = self._preparation
            is_even = prepared.even_batches if prepared else torch.is_grad_enabled()
        return not is_even and self._facts["world_size"] > 1

    def _with_padding_last(self, last_step: LastStep, epoch: int, rows: Rows) -> Rows:
        if rows.position.epoch == epoch:
            return rows
        return last_step.with_padding_last(
            rows,
            lambda rank: self._engine().last_ids_of(rank, epoch),
            partial(self._read, position=rows.position),
        )

    def _rows_of(self, engine: _native.Loader, batch: _native.Batch) -> Rows:
        position, form = ResumePoint._make(engine.position()), self._finish.form
        if batch.size == 0:
            return self._stand_in(position)
        if not self._makes_samples:
            columns = tensors_of(batch, form, self._is_on_host)
            return Rows(columns, batch.ids, [], batch.padding, position)
        draws = engine.draw_numbers((position.batches or self._facts["batches"]) - 1, batch.size)
        return Rows(arrays_of(batch, form), batch.ids, draws, batch.padding, position)

    def _indexes_of(self, rows: Rows) -> list[int]:
        """In a subset, they differ from the ids, which ascend with them."""
        id_of = self._engine().public_id
        return [bisect_left(range(self.records), each, key=id_of) for each in rows.ids.tolist()]

    def _read(self, ids: Sequence[int], position: ResumePoint) -> Rows:
        """Records that the engine has not drawn for this rank."""
        if isinstance(self._source, Computed):
            samples = [self._source.read(self._engine(), record) for record in ids]
        else:
            samples = [self._records._members(record, position.epoch) for record in ids]
        columns: list[Any] = [list(values) for values in zip(*samples, strict=True)]
        ids = [self._engine().public_id(record) for record in ids]
        if self._makes_samples:
            return Rows(columns, numpy.array(ids), [-1 - record for record in ids], 0, position)
        form = self._finish.form
        columns = [stacked(values, form, place, ids) for place, values in enumerate(columns)]
        columns = columns if self._is_on_host else moved(columns, self._device_in_use)
        return Rows(columns, numpy.array(ids), [], 0, position)

    def _stand_in(self, position: ResumePoint) -> Rows:
        """A batch of padding, for a rank that skipped all of one. An empty one's loss is NaN."""
        for record in range(self.records):
            with contextlib.suppress(DataError):
                rows = self._read([record], position)
                rows.padding = 1
                return rows
        raise DataError("no record can be decoded; leave on_error unset to see why")

    def _figures(self) -> dict[str, Any]:
        figures = super()._figures()
        in_python = max(0.0, self._timing.stall_seconds - figures["stall_seconds"])
        transform = {"transform_seconds": in_python if self._has_recipe else 0.0}
        if isinstance(self._source, Computed):
            figures |= self._source.figures(self._engine(), figures["hit_bytes"])
        return figures | vars(self._timing) | transform
