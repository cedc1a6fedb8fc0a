"""Opens an engine on the user's Dataset, with worker processes that call it."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import socket
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch.utils.data

from forebay import _native, _ranks
from forebay._dataset import Dataset
from forebay._epochs import Opened
from forebay._errors import OptionError
from forebay._options import as_settings
from forebay._progress import Progress
from forebay.torch._computed.worker import Worker

PARTS = ["bulk", "rest"]
"""The engine's fields, which unpack() takes."""

_SOCKET_BYTES = 4 << 20
_made: Counter[tuple[str, int]] = Counter()


def _layers_of(dataset: Any, depth: int = 8) -> Iterator[Any]:
    """It, and the datasets that it wraps under the names that PyTorch's own wrappers use."""
    yield dataset
    members = getattr(dataset, "__dict__", {})
    for inner in (members.get("dataset"), members.get("datasets")) if depth > 0 else ():
        several: Any = list(inner.values()) if isinstance(inner, dict) else inner
        is_short_list = isinstance(several, list | tuple) and len(several) < 10_000
        for member in several if is_short_list else [inner]:
            yield from _layers_of(member, depth - 1)


def _name_of_run(world_size: int) -> str:
    """What all ranks know, and no other run has while this one lasts; or nothing."""
    if _ranks.of_default_group() is not None:
        with contextlib.suppress(RuntimeError):
            store = torch.distributed.distributed_c10d._get_default_store()
            return repr(store.compare_set("forebay/run", "", uuid.uuid4().hex))
    is_whole_step = os.environ.get("SLURM_STEP_NUM_TASKS") == str(world_size)
    launches = [["MASTER_ADDR", "MASTER_PORT"], ["PMIX_NAMESPACE"]]
    for names in launches + [["SLURM_JOB_ID", "SLURM_STEP_ID"]] * is_whole_step:
        if all(values := [os.environ.get(name) for name in names]):
            return repr(values)
    return ""


def _require_map_style(dataset: Any) -> None:
    name = type(dataset).__name__
    if name.endswith("DatasetDict"):
        raise OptionError(f"a {name} holds several splits; give one, as in dataset['train']")
    if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
        raise TypeError(
            f"a {name} cannot be read by index; give the path of the data, or a dataset with "
            "__len__ and __getitem__"
        )
    if len(dataset) == 0:
        raise OptionError(f"{name}: it has no samples; check its path, and any filter")


class _Processes:
    """Only the process that has started them ends them."""

    def __init__(self) -> None:
        self.all: list[Any] = []
        self._owner = os.getpid()

    def start(self, context: Any, worker: Worker) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.setblocking(True)  # Whatever the program's default timeout is.
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
            process = context.Process(target=worker.serve, args=[theirs], daemon=True)
            process.start()
        self.all.append(process)
        return ours

    def end(self, then: Callable[[], None] = lambda: None) -> None:
        """They hold nothing to save, and the engine waits for whatever they are computing."""
        own, self.all = self.all if os.getpid() == self._owner else [], []
        for process in own:
            process.kill()
        then()
        # Not join(), which waits for a pipe that a worker's own children may hold open.
        deadline = time.monotonic() + 2
        while any(process.is_alive() for process in own) and time.monotonic() < deadline:
            time.sleep(0.002)

    def read_bytes(self) -> int:
        """By their system calls, as far as the kernel tells."""
        with contextlib.suppress(OSError):
            return sum(int(Path(f"/proc/{p.pid}/io").read_text().split()[1]) for p in self.all)
        return 0


class Computed:
    """A loader's source. `settings` are PyTorch's arguments for workers."""

    def __init__(self, dataset: Any, settings: Mapping[str, Any]) -> None:
        _require_map_style(dataset)
        self.dataset, self._settings = dataset, dict(settings)
        # Among the process's datasets that have this name and length.
        _made.update([look := (type(dataset).__name__, len(dataset))])
        self._number = _made[look]
        self._processes: _Processes | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_processes": None}

    def open(self, options: Mapping[str, Any], state: str | None) -> Opened:
        self._require_fixed(options)
        settings, context = as_settings(options), self._settings["multiprocessing_context"]
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context or "fork")
        count, start = max(1, self._settings["num_workers"]), self._settings["worker_init_fn"]
        processes = _Processes()
        try:
            with contextlib.ExitStack() as stack, Progress() as progress:
                workers = (Worker(self.dataset, number, count, start) for number in range(count))
                sockets = [stack.enter_context(processes.start(context, each)) for each in workers]
                ends = [(s.fileno(), p.pid) for s, p in zip(sockets, processes.all, strict=True)]
                name, records = type(self.dataset).__name__, len(self.dataset)
                engine = _native.ComputedLoader(
                    name, records, self._run(options), ends, settings, state, progress
                )
        except BaseException:
            processes.end()
            raise
        self._processes = processes
        self._at_opening = processes.read_bytes(), engine.totals()[1]
        return Opened(engine, partial(processes.end, then=engine.close))

    def _require_fixed(self, options: Mapping[str, Any]) -> None:
        if multiprocessing.current_process().daemon:
            raise OptionError(
                "a daemon process can start no workers, and a Dataset of your own needs one; make "
                "the loader in an ordinary process"
            )
        if options.get("cache_key") or os.environ.get("FOREBAY_CACHE_KEY"):
            return
        for layer in _layers_of(self.dataset):
            if hasattr(layer, "set_epoch") and not isinstance(layer, Dataset):
                raise OptionError(
                    f"{type(layer).__name__}: it has set_epoch(), and a cache would freeze one "
                    "epoch's samples; move what changes into the loader's `transform`, or if "
                    "nothing does, name the dataset's version as `cache_key`"
                )

    def _run(self, options: Mapping[str, Any]) -> str:
        """Ranks share a cache by this name. It lasts only while one of them holds it."""
        stated = {name: options.get(name) for name in ("rank", "world_size")}
        world_size = _native.find_ranks(as_settings(stated))[1]
        name = _name_of_run(world_size) if world_size > 1 else ""
        return name and f"{name} {self._number}"

    def read(self, engine: _native.Loader, index: int) -> list[Any]:
        """A record's parts."""
        assert isinstance(engine, _native.ComputedLoader)
        return [numpy.frombuffer(part, numpy.uint8).copy() for part in engine.read(index)]

    def figures(self, engine: _native.Loader, hit_bytes: int) -> dict[str, float]:
        """Those of EpochStats that tell what the cache is worth."""
        assert isinstance(engine, _native.ComputedLoader)
        assert self._processes is not None
        _, made, seconds = engine.totals()
        saved = hit_bytes * seconds / made
        read, made = self._processes.read_bytes() - self._at_opening[0], made - self._at_opening[1]
        # Data that is mapped, or in memory, takes no calls to read.
        growth = made / read if read * 100 > made > 0 else 0.0
        return {"saved_seconds": saved, "growth": growth}
