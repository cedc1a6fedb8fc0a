"""Runs a recipe ahead of the loop, in other processes."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
import torch.utils.data

from forebay._errors import Error
from forebay.torch._recipe import Recipe
from forebay.torch._rows import Rows
from forebay.torch._shared import Inbox, Letter, Outbox, Reply

# The batch in the loop's hands, and the one before it. Any more that it keeps get new memory.
_SPARE_OUTBOXES = 2


class _Task(NamedTuple):
    epoch: int
    inbox: int
    outbox: int | None
    letter: Any
    """A Letter in the loop, and what that becomes in the worker."""


@dataclass(frozen=True)
class _Work:
    """What a worker holds. PyTorch's loader takes it for its dataset."""

    recipe: Recipe
    inboxes: list[Inbox]
    outboxes: list[Outbox]

    def __getitem__(self, task: _Task) -> Reply:
        if isinstance(task.letter, Error):
            raise task.letter
        outbox = None if task.outbox is None else self.outboxes[task.outbox]
        return Reply(self.recipe(self.inboxes[task.inbox].read(*task.letter), task.epoch, outbox))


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
        self._are_persistent = settings["persistent_workers"]
        in_flight = settings["num_workers"] * (settings["prefetch_factor"] or 2)
        inboxes = [Inbox() for _ in range(in_flight)]
        self._work = _Work(recipe, inboxes, [Outbox() for _ in range(in_flight + _SPARE_OUTBOXES)])
        # Only a fork takes lambdas and local functions along.
        context = settings["multiprocessing_context"] or "fork"
        self._loader: Iterable[Any] = torch.utils.data.DataLoader(
            self._work,
            batch_size=None,
            sampler=self._tasks,
            collate_fn=_as_it_is,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # Or it would draw from the model's.
            **settings | {"multiprocessing_context": context},
        )
        self._results: Any = None

    def run(self, batches: Iterator[Rows], epoch: int) -> Iterator[tuple[Rows, Any]]:
        """One epoch at a time; and only one in all, unless the workers are persistent."""
        sent: deque[tuple[Rows, _Task]] = deque()
        failures: list[Exception] = []
        self._tasks.of_epoch = tasks = self._send(batches, epoch, sent, failures)
        # The thread that pins memory works on whichever GPU is current now.
        is_gpu = self._device.type == "cuda"
        with torch.cuda.device(self._device) if is_gpu else contextlib.nullcontext():
            self._results = iter(self._loader)
        try:
            while sent:
                if self._results is None or self._tasks.of_epoch is not tasks:
                    raise Error("this epoch has ended, as its loader was closed or began another")
                yield sent.popleft()[0], next(self._results)
        finally:
            tasks.close()
            if not self._are_persistent:
                self.close()
        if failures:
            raise failures[0]

    def _send(
        self,
        batches: Iterator[Rows],
        epoch: int,
        sent: deque[tuple[Rows, _Task]],
        failures: list[Exception],
    ) -> Generator[_Task, None, None]:
        """A task is asked for only once an earlier one is back, so its inbox is free."""
        inboxes, outboxes = self._work.inboxes, self._work.outboxes
        try:
            for number, rows in enumerate(batches):
                inbox, awaited = number % len(inboxes), {task.outbox for _, task in sent}
                free = (
                    n for n, box in enumerate(outboxes) if n not in awaited and not box.is_lent()
                )
                task = _Task(epoch, inbox, next(free, None), Letter(inboxes[inbox], rows))
                rows = replace(rows, columns=[])  # The engine may want its buffer.
                sent.append((rows, task))
                yield task
        except Exception as error:  # It is raised in its turn, after the batches before it.
            failures.append(error)

    def close(self) -> None:
        # A traceback may keep it alive, and in a later collection it waits 5 s for each worker.
        if self._results is not None:
            self._results._shutdown_workers()
        self._loader, self._results = (), None
        self._work = replace(self._work, inboxes=[], outboxes=[])
