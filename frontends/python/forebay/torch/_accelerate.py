"""How a loader takes part in accelerate, which has no interface for loaders of other kinds.

accelerate is never imported here. The tests run this against its real code.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch

from forebay._ranks import Ranks


def is_its_frame(frame: FrameType, module: str = "accelerator") -> bool:
    return bool(frame.f_globals.get("__name__") == f"accelerate.{module}")


def is_in_use() -> bool:
    """Whether the program has made an Accelerator."""
    state = sys.modules.get("accelerate.state")
    return state is not None and bool(state.is_initialized())


@dataclass(frozen=True)
class Preparation:
    """What an Accelerator asks of the loaders that it prepares."""

    ranks: Ranks
    device: torch.device | None
    splits_batches: bool
    even_batches: bool
    saves_state: bool

    @classmethod
    def by(cls, accelerator: Any) -> Preparation:
        # Those that hold parts of one model are neighbours, and get the same batches.
        parallelism = getattr(accelerator, "parallelism_config", None)
        parts = parallelism.non_data_parallel_size if parallelism else 1
        return cls(
            Ranks(accelerator.process_index // parts, accelerator.num_processes // parts),
            accelerator.device if accelerator.device_placement else None,
            accelerator.split_batches,
            accelerator.even_batches,
            accelerator.use_stateful_dataloader,
        )


@dataclass(eq=False)
class ActiveLoader:
    """What accumulate() and gather_for_metrics() read of the loader that is being looped over."""

    remainder: int
    end_of_dataloader: bool = False

    @contextlib.contextmanager
    def registered(self) -> Iterator[None]:
        state = sys.modules["accelerate.state"].GradientState()
        state._add_dataloader(self)
        try:
            yield
        finally:
            state._remove_dataloader(self)
