"""The process that calls the user's Dataset. formats/computed/workers.hpp is its other side."""

from __future__ import annotations

import contextlib
import enum
import fcntl
import numbers
import os
import random
import signal
import socket
import stat
import struct
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy
import torch

from forebay import _seeds
from forebay.torch._computed.packing import Part, UnpackableError, pack, unpack

_REQUEST, _REPLY = struct.Struct("<QQQ"), struct.Struct("<ddQqQQ")
_LARGEST_SAMPLE_BYTES = 1 << 30
_LABEL_KEYS = ("label", "labels", "target", "cls", "class", "y")
# For a Dataset that draws random numbers, and yet gives the same sample twice.
_MOST_CHECKS, _CHECK_SECONDS = 16, 0.1
# What checks may take after the first samples: these seconds, and this share of the rest.
_FIRST_CHECK_SECONDS, _CHECK_SHARE = 1.0, 0.03
_NO_BULK: Part = numpy.empty(0, numpy.uint8)


class _Kind(enum.IntEnum):
    SAMPLE, LABELLED_SAMPLE, EXCEPTION, REFUSAL = range(4)


class _Record(NamedTuple):
    kind: _Kind
    label: int
    bulk: Part
    rest: bytes

    @classmethod
    def of_trouble(cls, kind: _Kind, text: str) -> _Record:
        return cls(kind, 0, _NO_BULK, text.encode(errors="replace"))

    def sample(self) -> Any:
        return unpack(self.bulk.copy(), numpy.frombuffer(self.rest, numpy.uint8).copy())


def _label_of(sample: Any) -> int | None:
    """It only tells whether the data is sorted, and which class a balanced order draws."""
    label = None
    if isinstance(sample, Mapping):
        label = next((sample[key] for key in _LABEL_KEYS if key in sample), None)
    elif isinstance(sample, tuple | list) and len(sample) > 1:
        label = sample[1]
    if isinstance(label, torch.Tensor | numpy.ndarray | numpy.generic):
        label = label.item() if label.shape in ((), (1,)) else None
    return int(label) if isinstance(label, numbers.Integral) and abs(int(label)) < 1 << 63 else None


def _are_alike(one: tuple[Part, bytes], other: tuple[Part, bytes]) -> bool:
    return one[1] == other[1] and numpy.array_equal(one[0], other[0])


def _where_they_differ(one: Any, other: Any) -> str:
    """As in "[0]['image']"."""
    keys: Any = ()
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        keys = [key for key in one if key in other]
    elif isinstance(one, tuple | list) and isinstance(other, tuple | list):
        keys = range(min(len(one), len(other)))
    for key in keys:
        if not _are_alike(pack(one[key]), pack(other[key])):
            return f"[{key!r}]{_where_they_differ(one[key], other[key])}"
    return ""


def _generators() -> tuple[Any, ...]:
    """It changes with any draw from the global generators, and costs less than seeding them."""
    of_python = random.getstate()[1]
    of_numpy: Any = numpy.random.get_state()
    of_torch = torch.default_generator.get_state().numpy()[:32].tobytes()
    return of_python[0], of_python[-1], of_numpy[1][0], of_numpy[2], of_torch


def _own_file_positions() -> None:
    """A fork shares them, so workers that seek in a file that was open would read each other's."""
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            flags = fcntl.fcntl(number, fcntl.F_GETFL)
            if flags & os.O_ACCMODE != os.O_RDONLY or not stat.S_ISREG(os.fstat(number).st_mode):
                continue
            position = os.lseek(number, 0, os.SEEK_CUR)
            again = os.open(f"/proc/self/fd/{number}", flags & ~os.O_NOFOLLOW)
            os.lseek(again, position, os.SEEK_SET)
            os.dup2(again, number, os.get_inheritable(number))
            os.close(again)


def _end_with(parent: int) -> None:
    """Its siblings hold the parent's ends of the sockets, so those would not tell."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


@dataclass
class Worker:
    dataset: Any
    number: int
    count: int
    start: Callable[[int], None] | None
    """The user's worker_init_fn."""

    def serve(self, connection: socket.socket) -> None:
        threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        failure = self._prepare()
        with contextlib.suppress(ConnectionError):
            while request := connection.recv(_REQUEST.size, socket.MSG_WAITALL):
                first, count, checks = _REQUEST.unpack(request)
                for index in range(first, first + count):
                    began, began_on_cpu = time.perf_counter(), time.process_time()
                    record = failure or self._computed(index)
                    times = time.perf_counter() - began, time.process_time() - began_on_cpu
                    _send(connection, times, self._checked(index, record, checks, times[0]))

    def _prepare(self) -> _Record | None:
        torch.set_num_threads(1)
        _own_file_positions()
        # For get_worker_info(), by which datasets open files of their own in each worker.
        torch.utils.data._utils.worker._worker_info = SimpleNamespace(
            id=self.number, num_workers=self.count, seed=self.number, dataset=self.dataset
        )
        try:
            if self.start is not None:
                self.start(self.number)
        except Exception:
            return _Record.of_trouble(_Kind.REFUSAL, f"`worker_init_fn` failed:\n{_traceback()}")
        finally:
            _seeds.seed(0)
            self._seeded, self._seconds_to_check = _generators(), _FIRST_CHECK_SECONDS
        return None

    def _computed(self, index: int) -> _Record:
        try:
            sample = self.dataset[index]
            bulk, rest = pack(sample)
            if bulk.nbytes + len(rest) > _LARGEST_SAMPLE_BYTES:
                return _Record.of_trouble(_Kind.REFUSAL, "it is past the limit of 1 GiB; split it")
        except UnpackableError as error:
            return _Record.of_trouble(
                _Kind.REFUSAL,
                f"{error}, which cannot be cached; return tuples, lists and dicts of tensors, "
                "arrays, PIL images, bytes, text and numbers, and make the rest in `transform`",
            )
        except Exception as error:
            return _Record.of_trouble(_Kind.EXCEPTION, f"it raised {error!r}\n{_traceback()}")
        label = _label_of(sample)
        return _Record(
            _Kind.SAMPLE if label is None else _Kind.LABELLED_SAMPLE, label or 0, bulk, rest
        )

    def _checked(self, index: int, record: _Record, must_check: bool, seconds: float) -> _Record:
        """Each sample starts from one seed, so one that is random unseen is always the same."""
        has_drawn = _generators() != self._seeded
        self._seconds_to_check += seconds * _CHECK_SHARE
        if record.kind <= _Kind.LABELLED_SAMPLE and (
            must_check or (has_drawn and self._seconds_to_check > 0)
        ):
            began = time.perf_counter()
            record, has_drawn = (
                self._repeated(index, record, _MOST_CHECKS if has_drawn else 1),
                True,
            )
            self._seconds_to_check -= 0 if must_check else time.perf_counter() - began
        if has_drawn:
            _seeds.seed(0)
        return record

    def _repeated(self, index: int, record: _Record, times: int) -> _Record:
        """A refusal, if the Dataset gives another sample when it is asked again."""
        record = record._replace(bulk=record.bulk.copy())
        deadline = time.perf_counter() + _CHECK_SECONDS
        for attempt in range(times):
            _seeds.seed(index, attempt)
            other = self._computed(index)
            if other.kind > _Kind.LABELLED_SAMPLE:
                return other
            if not _are_alike(record[2:], other[2:]):
                where = _where_they_differ(record.sample(), other.sample())
                return _Record.of_trouble(
                    _Kind.REFUSAL,
                    f"sample{where} differs from one call to the next, and a cache would freeze "
                    "it; move what is random, such as crops, flips and noise, out of the Dataset "
                    "and into the loader's `transform`",
                )
            if time.perf_counter() > deadline:
                break
        return record


def _traceback() -> str:
    return traceback.format_exc().rstrip()


def _send(connection: socket.socket, times: tuple[float, float], record: _Record) -> None:
    head = _REPLY.pack(*times, record.kind, record.label, record.bulk.nbytes, len(record.rest))
    pieces: list[Any] = [head, record.bulk.data, record.rest]
    sent = connection.sendmsg(pieces)
    if sent < sum(map(len, pieces)):  # A signal has cut it short.
        connection.sendall(b"".join(pieces)[sent:])
