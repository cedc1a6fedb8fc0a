from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from forebay import _native
from forebay._epochs import Epochs, Files
from forebay._options import Datasets, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Loader(Epochs):
    """Batches of a dataset. Each loop over it is the next epoch, and ends any earlier one.

        loader = forebay.Loader("train_lmdb", batch_size=256, cache="/mnt/fast")
        for batch in loader:
            step(torch.from_dlpack(batch["data"]), torch.from_dlpack(batch["label"]))

    `dataset` is a file, a directory, a pattern or a URL; or a list of them. It is indexed now,
    unless the cache has its index.
    `state` is one that state_dict() gave. Options are listed in forebay.Options.
    """

    def __init__(
        self,
        dataset: Datasets,
        *,
        state: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(Files(dataset), options, state)

    @property
    def fields(self) -> list[str]:
        """The names that its batches have."""
        return list(self._facts["fields"])

    def __iter__(self) -> Iterator[_native.Batch]:
        yield from self._start()[1]
