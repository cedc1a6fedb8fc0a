"""Opens an engine on the user's Dataset, with worker processes that call it."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy
import torch.utils.data

from forebay import _native, _ranks
from forebay._dataset import Dataset
from forebay._epochs import Opened
from forebay._errors import OptionError
from forebay._options import as_settings
from forebay._progress import Progress
from forebay.torch._computed.processes import Processes
from forebay.torch._computed.worker import Worker

PARTS = ["bulk", "rest"]
"""The engine's fields, which unpack() takes."""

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


class _Engine(_native.ComputedLoader):
    def __init__(self, processes: Processes, *arguments: Any) -> None:
        self.processes = processes
        with processes.explaining_deaths():
            super().__init__(*arguments)

    def next(self, ticket: int) -> _native.Batch | None:
        with self.processes.explaining_deaths():
            return super().next(ticket)

    def read(self, index: int) -> tuple[bytes, bytes]:
        with self.processes.explaining_deaths():
            return super().read(index)


class Computed:
    """A loader's source. `settings` are PyTorch's arguments for workers."""

    def __init__(self, dataset: Any, settings: Mapping[str, Any]) -> None:
        _require_map_style(dataset)
        self.dataset, self._settings = dataset, dict(settings)
        # Among the process's datasets that have this name and length.
        _made.update([look := (type(dataset).__name__, len(dataset))])
        self._number = _made[look]

    def open(self, options: Mapping[str, Any], state: str | None) -> Opened:
        self._require_fixed(options)
        settings, context = as_settings(options), self._settings["multiprocessing_context"]
        if context is None or isinstance(context, str):
            context = multiprocessing.get_context(context or "fork")
        count, start = max(1, self._settings["num_workers"]), self._settings["worker_init_fn"]
        processes = Processes()
        try:
            with contextlib.ExitStack() as stack, Progress() as progress:
                workers = (Worker(self.dataset, number, count, start) for number in range(count))
                sockets = [stack.enter_context(processes.start(context, each)) for each in workers]
                ends = [(s.fileno(), p.pid) for s, p in zip(sockets, processes.all, strict=True)]
                name, records = type(self.dataset).__name__, len(self.dataset)
                engine = _Engine(
                    processes, name, records, self._run(options), ends, settings, state, progress
                )
        except BaseException:
            processes.end()
            raise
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
        assert isinstance(engine, _Engine)
        return [numpy.frombuffer(part, numpy.uint8).copy() for part in engine.read(index)]

    def figures(self, engine: _native.Loader, hit_bytes: int) -> dict[str, float]:
        """Those of EpochStats that tell what the cache is worth."""
        assert isinstance(engine, _Engine)
        _, made, seconds = engine.totals()
        saved = hit_bytes * seconds / made
        read, made = engine.processes.read_bytes() - self._at_opening[0], made - self._at_opening[1]
        # Data that is mapped, or in memory, takes no calls to read.
        growth = made / read if read * 100 > made > 0 else 0.0
        return {"saved_seconds": saved, "growth": growth}
