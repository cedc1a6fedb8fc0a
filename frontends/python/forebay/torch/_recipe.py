"""How a batch is made with the user's transform and collate_fn."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import default_collate

from forebay import _seeds
from forebay._errors import DamagedJpegError
from forebay._transforms import Finisher, OnImage
from forebay.torch._rows import Rows, stacked
from forebay.torch._shared import Outbox, Stack

Collate = Callable[[list[Any]], Any]


def _is_plain(image: Any) -> bool:
    return isinstance(image, torch.Tensor) and image.is_cpu and image.numel() > 0


def _are_alike(one: torch.Tensor, other: torch.Tensor) -> bool:
    return bool(one.shape == other.shape and one.dtype == other.dtype)


@dataclass(frozen=True)
class Recipe:
    """The result is the same in whichever process it runs."""

    finish: Finisher
    collate: Collate | None
    seed: int

    def __call__(self, rows: Rows, epoch: int, outbox: Outbox | None = None) -> Any:
        """Returns the batch, or a DamagedJpegError in its place."""
        try:
            if self.collate is None and self.finish.on_image is not None:
                return self._of_images(self.finish.on_image, rows, epoch, outbox)
            samples = list(self._each(self.finish, rows, epoch))
            _seeds.seed(self.seed, epoch, rows.draws[0], 0)
            return (self.collate or default_collate)(samples)
        except DamagedJpegError as error:
            return error

    def _each(self, step: Callable[[Any], Any], rows: Rows, epoch: int) -> Iterator[Any]:
        """As a generator, it lets no StopIteration of the user's end the epoch."""
        for draw, *members in zip(rows.draws, *rows.columns, strict=True):
            _seeds.seed(self.seed, epoch, draw)
            yield step(members)

    def _of_images(self, step: OnImage, rows: Rows, epoch: int, outbox: Outbox | None) -> Any:
        """The members that the transform does not get are as they would be without it."""
        samples: list[list[Any]] = []
        stack: Stack | None = None
        for row, members in enumerate(self._each(step, rows, epoch)):
            image = members[step.place]
            if row == 0 and outbox is not None and _is_plain(image):
                stack = Stack(outbox, image, len(rows))
            # At once, while it is in the processor's cache, and so that its memory serves the next.
            if stack is not None and _is_plain(image) and _are_alike(image, stack.rows[row]):
                members[step.place] = stack.rows[row].copy_(image)
            else:
                stack = None
            samples.append(members)

        def column(place: int, values: Any) -> Any:
            if place == step.place and stack is not None:
                return stack
            if place == step.place or place in step.masks:
                return default_collate(list(values))
            return stacked(values, step.form, place, rows.ids.tolist())

        return step.form.pack([column(*pair) for pair in enumerate(zip(*samples, strict=True))])

    def in_the_loop(self, batches: Iterator[Rows], epoch: int) -> Iterator[tuple[Rows, Any]]:
        for rows in batches:
            with _seeds.restored():
                batch = self(rows, epoch)
            yield rows, batch
