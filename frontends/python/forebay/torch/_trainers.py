from __future__ import annotations

import sys
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch
import torch.utils.data

from forebay import _ranks
from forebay._dataset import BATCH_OPTIONS, Dataset
from forebay._epochs import Epochs, Files
from forebay._errors import OptionError
from forebay._transforms import Transformed
from forebay.torch import _accelerate
from forebay.torch._computed.source import Computed
from forebay.torch._recipe import Collate
from forebay.torch._stand_ins import (
    SameRecords,
    Sampler,
    StoredSampler,
    Tickets,
    collate_unless_done,
)


class ForTrainers(Epochs):
    """What Lightning, accelerate, timm and their like ask of PyTorch's loader."""

    _transformed: Transformed
    _collate: Collate | None
    _preparation: _accelerate.Preparation | None

    def _restate(self, **options: Any) -> None:
        """For trainers, whose own arguments say such things as the batch size."""
        if any(self._options.get(name) != value for name, value in options.items()):
            self._options |= options
            self._open(may_wait_for_ranks=True)

    @property
    def dataset(self) -> Any:
        """Your own Dataset; or the same records by index, for programs that ask its length."""
        if not isinstance(self._source, Computed):
            return self._records
        is_for_tickets = _accelerate.is_its_frame(sys._getframe(1), "data_loader")
        return Tickets(self._source.dataset) if is_for_tickets else self._source.dataset

    @cached_property
    def _records(self) -> Dataset:
        assert isinstance(self._source, Files)
        options = {
            name: value for name, value in self._options.items() if name not in BATCH_OPTIONS
        }
        # A state may have set these.
        options |= {
            "shrink": self._facts["shrink"],
            "shrink_quality": self._facts["shrink_quality"],
        }
        return SameRecords(self._source, {"fields": None} | options, self._transformed, self._facts)

    @property
    def sampler(self) -> Sampler:
        """For programs that call its set_epoch(), or ask its length."""
        kind = Sampler if self._facts["shuffles"] else StoredSampler
        return kind(self.set_epoch, lambda: self._ranked_facts()["draws"])

    @property
    def drop_last(self) -> bool:
        return self._facts["drop_last"]

    @property
    def collate_fn(self) -> Collate:
        """Makes a batch of samples of `dataset`. timm switches its Mixup off through this."""
        collate: Collate = self._collate or torch.utils.data.default_collate
        is_for_tickets = _accelerate.is_its_frame(sys._getframe(1), "data_loader")
        return partial(collate_unless_done, collate) if is_for_tickets else collate

    @property
    def generator(self) -> torch.Generator:
        """So that a PyTorch loader made of these parts draws nothing from the model's."""
        return torch.Generator()

    prefetch_factor = None
    """Likewise: such a loader has no workers of its own."""

    mixup_enabled = False
    """timm asks. Its own loop or collate_fn does the mixing."""

    # accelerate

    if not TYPE_CHECKING:

        @property
        def __class__(self):
            """accelerate prepares only PyTorch's loaders, and Lightning rebuilds only those."""
            is_asked_by_it = _accelerate.is_its_frame(sys._getframe(1))
            return torch.utils.data.DataLoader if is_asked_by_it else type(self)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerator.prepare() asks, and rebuilds a loader that says no."""
        caller = sys._getframe(1)
        if _accelerate.is_its_frame(caller) and self._preparation is None:
            self._prepare(_accelerate.Preparation.by(caller.f_locals["self"]))
        return self._preparation is not None

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass

    def _prepare(self, preparation: _accelerate.Preparation) -> None:
        self._preparation = preparation
        if preparation.splits_batches:
            size, ranks = self.batch_size, preparation.ranks.world_size
            if size % ranks != 0:
                raise OptionError(
                    f"batch_size: split_batches cannot share {size} among {ranks} ranks; use a "
                    f"multiple of {ranks}"
                )
            self._restate(batch_size=size // ranks)
        self._settled()

    def _group(self) -> _ranks.Ranks | None:
        return self._preparation.ranks if self._preparation else super()._group()

    @property
    def use_stateful_dataloader(self) -> bool:
        """Whether Accelerator.save_state() saves its place."""
        return self._preparation is not None and self._preparation.saves_state

    def __len__(self) -> int:
        """The batches in a whole epoch; the same on every rank.

        Until accelerate prepares it, those of all ranks: its schedulers step once for each rank.
        """
        batches = super().__len__()
        awaits = _accelerate.is_in_use() and not (self._preparation or self._has_looped)
        if not awaits or _ranks.stated_in(self._options):
            return batches
        draws, size = self.records * self._facts["repeat"], self.batch_size
        return draws // size if self.drop_last else -(-draws // size)
