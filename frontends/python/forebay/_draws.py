"""What makes a Dataset's random crops differ from one epoch to the next."""

import multiprocessing.context
import os
from ctypes import c_int64, c_uint16
from typing import Any

from forebay import _ranks


class Draws:
    """The epoch, once it is set; until then, how often each record has been read.

    Other frameworks' loaders tell a dataset nothing of epochs, and start their workers anew for
    each. So both lie in memory that the workers share.
    """

    def __init__(self, records: int, epoch: int = -1) -> None:
        self._epoch = multiprocessing.RawValue(c_int64, epoch)
        self._readings = multiprocessing.RawArray(c_uint16, records)
        self._rank = 0
        self._knows_rank_in: int | None = None  # The id of the process that set _rank.

    def set_epoch(self, epoch: int) -> None:
        self._epoch.value = epoch

    def next_for(self, index: int) -> int:
        """The number that stands for the epoch in this reading of a record."""
        if self._epoch.value >= 0 or not self._readings:
            return max(0, int(self._epoch.value))
        earlier = int(self._readings[index])
        self._readings[index] = (earlier + 1) % (1 << 16)
        return self._own_rank() << 16 | earlier

    def _own_rank(self) -> int:
        """A sampler moves a record from rank to rank, and each rank counts its readings alone."""
        if group := _ranks.of_default_group():
            return group.rank
        if self._knows_rank_in != os.getpid():
            self._rank, self._knows_rank_in = self._rank or _ranks.of_process().rank, os.getpid()
        return self._rank

    def __reduce__(self) -> tuple[Any, ...]:
        # Shared memory can be pickled only for a process that is being started.
        if multiprocessing.context.get_spawning_popen() is None:
            return Draws, (len(self._readings), self._epoch.value)
        return Draws, (0,), self.__dict__ | {"_rank": self._own_rank()}
