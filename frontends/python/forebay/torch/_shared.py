"""Memory that carries batches to and from workers, again and again.

PyTorch makes new shared memory for each batch, and its page faults take a tenth of a worker's
time. None of this counts against /dev/shm.
"""

from __future__ import annotations

import contextlib
import io
import mmap
import multiprocessing.reduction
import os
import pickle
import weakref
from typing import Any

import numpy
import torch
from torch.multiprocessing.reductions import reduce_tensor

from forebay import _native
from forebay._errors import Error

_ALIGNMENT = 64
_SMALL_BYTES = 64 * 1024
_outboxes: weakref.WeakValueDictionary[int, Outbox] = weakref.WeakValueDictionary()


class _SharedFile:
    """It grows as needed, and may be pickled for a process that is being started."""

    def __init__(self, passed: Any = None) -> None:
        self._file = io.FileIO(passed.detach() if passed else _native.memory_file(), "r+")
        self._mapped = memoryview(b"")
        self.key = id(self)
        """The same in every process."""
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        passed = multiprocessing.reduction.DupFd(self._file.fileno())
        return type(self), (passed,), {"key": self.key}

    def _first(self, size: int) -> memoryview:
        if size > len(self._mapped):
            if size > os.fstat(self._file.fileno()).st_size:
                self._file.truncate(size)
            self._mapped = memoryview(mmap.mmap(self._file.fileno(), 0))
        return self._mapped[:size]


class Inbox(_SharedFile):
    """Takes a value with large arrays in it to a worker."""

    def write(self, value: Any) -> tuple[bytes, list[slice]]:
        """Returns what read() needs, which is small."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
        places, start = [], 0
        for buffer in buffers:
            places.append(slice(start, start + buffer.raw().nbytes))
            start = places[-1].stop + -places[-1].stop % _ALIGNMENT
        memory = numpy.frombuffer(self._first(start), numpy.uint8)
        for place, buffer in zip(places, buffers, strict=True):
            memory[place] = numpy.frombuffer(buffer.raw(), numpy.uint8)
        return outline, places

    def read(self, outline: bytes, places: list[slice]) -> Any:
        """Its arrays are views, valid until the next write()."""
        memory = self._first(places[-1].stop if places else 0)
        return pickle.loads(outline, buffers=[memory[place] for place in places])


class Letter:
    """A value for an inbox, which is written there only as this is pickled.

    A queue pickles on a thread of its own, so whoever puts this in one does not wait for the copy.
    """

    def __init__(self, inbox: Inbox, value: Any) -> None:
        self._inbox, self._value = inbox, value

    def __reduce__(self) -> tuple[Any, ...]:
        """It is unpickled as what write() returned, or as an error: a queue drops what raises."""
        value, self._value = self._value, None
        try:
            return tuple, (self._inbox.write(value),)
        except Exception as error:
            return Error, (f"a batch cannot be sent to a worker: {error!r}; try num_workers=0",)


class Outbox(_SharedFile):
    """Takes a tensor from a worker to the loop, which has it for as long as it likes."""

    def __init__(self, passed: Any = None) -> None:
        super().__init__(passed)
        _outboxes[self.key] = self
        self._lent: weakref.ref[Any] | None = None

    def is_lent(self) -> bool:
        return self._lent is not None and self._lent() is not None

    def tensor(self, shape: torch.Size, dtype: torch.dtype) -> torch.Tensor:
        memory = numpy.frombuffer(self._first(shape.numel() * dtype.itemsize), numpy.uint8)
        self._lent = weakref.ref(memory)  # It lives as long as any view of the tensor.
        return torch.from_numpy(memory).view(dtype).view(shape)


def _receive(key: int, shape: torch.Size, dtype: torch.dtype) -> torch.Tensor | None:
    outbox = _outboxes.get(key)
    return None if outbox is None else outbox.tensor(shape, dtype)


class Stack:
    """Tensors of one shape, which a worker stacks in an outbox. It is unpickled as one tensor."""

    def __init__(self, outbox: Outbox, first: torch.Tensor, count: int) -> None:
        self._key = outbox.key
        self.rows = outbox.tensor(torch.Size([count, *first.shape]), first.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, (self._key, self.rows.shape, self.rows.dtype)


class _ReplyPickler(multiprocessing.reduction.ForkingPickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not torch.Tensor:
            return NotImplemented
        value = value.resolve_conj().resolve_neg()  # Sharing would lose these marks.
        with contextlib.suppress(TypeError, RuntimeError):  # NumPy has no such array.
            if (array := value.numpy()).nbytes <= _SMALL_BYTES:
                return torch.from_numpy, (array,)
        return reduce_tensor(value)


class Reply:
    """A worker's batch, as which it is unpickled. Small tensors, such as labels, go by value.

    For each tensor in PyTorch's shared memory, the loop must wait for the busy worker to answer.
    """

    def __init__(self, batch: Any) -> None:
        self._pickled = bytes(_ReplyPickler.dumps(batch))

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)
