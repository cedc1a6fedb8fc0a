"""Opens an engine on the user's Dataset, with worker processes that call it."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import socket
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch.utils.data

from forebay import _native
from forebay._dataset import Dataset
from forebay._epochs import Opened
from forebay._errors import OptionError
from forebay._options import as_settings
from forebay._progress import Progress
from forebay.torch._computed.worker import Worker

PARTS = ["bulk", "rest"]
"""The engine's fields, which unpack() takes."""

# Two runs at once differ in one of these, and the ranks of one run differ in none.
_RUN_VARIABLES = ["MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE"]
_RUN_VARIABLES += ["PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"]
_SOCKET_BYTES = 4 << 20
_made: Counter[tuple[str, int]] = Counter()


def _layers_of(dataset: Any) -> Iterator[Any]:
    """It, and the datasets that a Subset or a ConcatDataset wraps."""
    yield dataset
    if isinstance(dataset, torch.utils.data.Subset):
        yield from _layers_of(dataset.dataset)
    elif isinstance(dataset, torch.utils.data.ConcatDataset):
        for member in dataset.datasets:
            yield from _layers_of(member)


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
        for process in own:
            process.join(2)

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
        if _native.find_ranks(as_settings(stated))[1] == 1:
            return uuid.uuid4().hex
        launch = [os.environ.get(name, "") for name in _RUN_VARIABLES]
        return repr((launch if any(launch) else os.getpgrp(), self._number))

    def read(self, engine: _native.Loader, index: int) -> list[Any]:
        """A record's parts."""
        assert isinstance(engine, _native.ComputedLoader)
        return [numpy.frombuffer(part, numpy.uint8).copy() for part in engine.read(index)]

    def figures(self, engine: _native.Loader) -> dict[str, float]:
        """Those of EpochStats that tell what the cache is worth."""
        assert isinstance(engine, _native.ComputedLoader)
        assert self._processes is not None
        records, made, seconds = engine.totals()
        read, made = self._processes.read_bytes() - self._at_opening[0], made - self._at_opening[1]
        # Data that is mapped, or in memory, takes no calls to read.
        growth = made / read if read * 100 > made > 0 else 0.0
        return {"saved_seconds": engine.hit_records() * seconds / records, "growth": growth}
