"""DLIO's DALI loader, with two faults of DLIO 2.0.0 mended."""

from functools import partial
from unittest import mock

from dlio_benchmark.data_loader.native_dali_data_loader import NativeDaliDataLoader
from nvidia.dali import fn


class MendedDaliLoader(NativeDaliDataLoader):  # type: ignore[misc]
    def read(self, init: bool = False) -> None:
        self.pipelines.clear()  # With the last epoch's pipeline, the second epoch fails.
        # DLIO names no shard, so all ranks would read the first.
        own_shard = partial(fn.readers.tfrecord, shard_id=self._args.my_rank)
        with mock.patch.object(fn.readers, "tfrecord", own_shard):
            super().read(init)
