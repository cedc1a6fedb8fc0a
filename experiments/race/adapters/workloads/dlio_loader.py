"""Forebay behind DLIO's interface for loaders. FOREBAY_* variables give its budgets."""

from collections.abc import Iterator
from typing import Any

from dlio_benchmark.common.enumerations import DataLoaderType
from dlio_benchmark.data_loader.base_data_loader import BaseDataLoader

import forebay


class ForebayLoader(BaseDataLoader):  # type: ignore[misc]
    def __init__(self, format_type: Any, dataset_type: Any, epoch: int) -> None:
        super().__init__(format_type, dataset_type, epoch, DataLoaderType.CUSTOM)

    def read(self) -> None:
        folder = f"{self._args.data_folder}/{self.dataset_type}"
        # DLIO takes only whole batches. An epoch that it left early would lose what was read ahead.
        self._loader = forebay.Loader(
            folder, batch_size=self.batch_size, fields="image", drop_last=True
        )

    def next(self) -> Iterator[Any]:
        self._loader.set_epoch(self.epoch_number)
        self.epoch_number += 1
        yield from self._loader

    def finalize(self) -> None:
        """DLIO calls it after every epoch, so the loader stays open."""
