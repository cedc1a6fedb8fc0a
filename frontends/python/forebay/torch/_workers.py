"""Runs the user's transform and collate_fn: in the loop, or ahead of it in other processes."""

from __future__ import annotations

import contextlib
import io
import mmap
import multiprocessing
import multiprocessing.reduction
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.utils.data

from forebay import _native, _seeds
from forebay._errors import Error
from forebay._transforms import Finisher
from forebay.torch._rows import Rows, stacked

Collate = Callable[[list[Any]], Any]
_ALIGNMENT = 64


@dataclass(frozen=True)
class Recipe:
    """Makes the user's batch of rows. The result is the same in whichever process it runs."""

    finish: Finisher
    collate: Collate | None
    seed: int

    def __call__(self, rows: Rows, epoch: int) -> Any:
        samples = list(self._samples(rows, epoch))
        _seeds.seed(self.seed, epoch, rows.draws[0], 0)
        if self.collate is not None:
            return self.collate(samples)
        on_image, form = self.finish.on_image, self.finish.form
        if on_image is None:
            return torch.utils.data.default_collate(samples)
        members = zip(*(s.values() if form.keys else s for s in samples), strict=True)
        return form.pack(
            [
                torch.utils.data.default_collate(list(values))
                if place == on_image.place or place in on_image.masks
                else stacked(values, form, place, rows.ids.tolist())
                for place, values in enumerate(members)
            ]
        )

    def _samples(self, rows: Rows, epoch: int) -> Iterator[Any]:
        """As a generator, it lets no StopIteration of the user's end the epoch."""
        for draw, *members in zip(rows.draws, *rows.columns, strict=True):
            _seeds.seed(self.seed, epoch, draw)
            yield self.finish(members)


def in_the_loop(recipe: Recipe, batches: Iterator[Rows], epoch: int) -> Iterator[tuple[Rows, Any]]:
    for rows in batches:
        with _seeds.restored():
            batch = recipe(rows, epoch)
        yield rows, batch


class _Slot:
    """Memory that takes rows to a worker, again and again. It does not count against /dev/shm."""

    def __init__(self, passed: Any = None) -> None:
        self._file = io.FileIO(passed.detach() if passed else _native.memory_file(), "r+")
        self._memory = memoryview(b"")

    def __del__(self) -> None:
        self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Slot, (multiprocessing.reduction.DupFd(self._file.fileno()),)

    def write(self, rows: Rows) -> tuple[bytes, list[slice]]:
        """Returns what read() needs, which is small."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(rows, 5, buffer_callback=buffers.append)
        places, start = [], 0
        for buffer in buffers:
            left = buffer.raw()
            places.append(slice(start, start + len(left)))
            while left:
                written = os.pwrite(self._file.fileno(), left, start)
                left, start = left[written:], start + written
            start += -start % _ALIGNMENT
        return outline, places

    def read(self, outline: bytes, places: list[slice]) -> Rows:
        size = os.fstat(self._file.fileno()).st_size
        if size > len(self._memory):
            self._memory = memoryview(mmap.mmap(self._file.fileno(), size))
        rows: Rows = pickle.loads(outline, buffers=[self._memory[place] for place in places])
        return rows


@dataclass(frozen=True)
class _Work(torch.utils.data.Dataset[Any]):
    """What a worker holds."""

    recipe: Recipe
    slots: list[_Slot]

    def __getitem__(self, task: tuple[int, int, bytes, list[slice]]) -> Any:
        epoch, slot, outline, places = task
        return self.recipe(self.slots[slot].read(outline, places), epoch)


class _Tasks:
    """PyTorch's loader takes it for its sampler."""

    def __init__(self) -> None:
        self.of_epoch: Iterator[Any] = iter(())

    def __iter__(self) -> Iterator[Any]:
        return self.of_epoch


def _as_it_is(batch: Any) -> Any:
    return batch


class Workers:
    """PyTorch's own worker processes, which are sent records in place of their indexes.

    `settings` are its DataLoader's arguments.
    """

    def __init__(self, recipe: Recipe, settings: dict[str, Any], device: torch.device) -> None:
        self._device, self._tasks = device, _Tasks()
        in_flight = settings["num_workers"] * (settings["prefetch_factor"] or 2)
        self._slots = [_Slot() for _ in range(in_flight)]
        # Only a fork takes lambdas and local functions along.
        context = settings["multiprocessing_context"] or "fork"
        self._loader: Iterable[Any] = torch.utils.data.DataLoader(
            _Work(recipe, self._slots),
            batch_size=None,
            sampler=self._tasks,
            collate_fn=_as_it_is,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # Or it would draw from the model's.
            **settings | {"multiprocessing_context": context},
        )
        self._results: Iterator[Any] | None = None

    def run(self, batches: Iterator[Rows], epoch: int) -> Iterator[tuple[Rows, Any]]:
        """One epoch at a time."""
        sent: deque[Rows] = deque()
        failures: list[Exception] = []
        self._results = None
        self._tasks.of_epoch = tasks = self._send(batches, epoch, sent, failures)
        # The thread that pins memory works on whichever GPU is current now.
        is_gpu = self._device.type == "cuda"
        with torch.cuda.device(self._device) if is_gpu else contextlib.nullcontext():
            self._results = iter(self._loader)
        try:
            while sent:
                if self._results is None or self._tasks.of_epoch is not tasks:
                    raise Error("this epoch has ended, as its loader was closed or began another")
                yield sent.popleft(), next(self._results)
        finally:
            if self._tasks.of_epoch is tasks:
                self._results = None
        if failures:
            raise failures[0]

    def _send(
        self, batches: Iterator[Rows], epoch: int, sent: deque[Rows], failures: list[Exception]
    ) -> Iterator[Any]:
        """A task is asked for only once an earlier one is back, so its slot is free."""
        try:
            for number, rows in enumerate(batches):
                slot = number % len(self._slots)
                task = (epoch, slot, *self._slots[slot].write(rows))
                rows = replace(rows, columns=[])  # The engine may want its buffer.
                sent.append(rows)
                yield task
        except Exception as error:  # It is raised in its turn, after the batches before it.
            failures.append(error)

    def close(self) -> None:
        self._loader, self._results = (), None
