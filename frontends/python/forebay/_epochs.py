from __future__ import annotations

import json
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from forebay import _native, _ranks
from forebay._errors import Error, OptionError, RankError
from forebay._options import Place, as_settings
from forebay._progress import Progress
from forebay._stats import EpochStats

if TYPE_CHECKING:
    from typing_extensions import Self


class ResumePoint(NamedTuple):
    """A place between two batches: an epoch, and how many of its batches are done."""

    epoch: int
    batches: int


def as_epoch(number: int) -> int:
    if not 0 <= operator.index(number) < 1 << 63:
        raise OptionError(f"epoch: {number} is out of range; count from 0")
    return operator.index(number)


class Opened(NamedTuple):
    engine: _native.Loader
    close: Callable[[], None]


class Source(Protocol):
    """Where a loader's records come from."""

    def open(self, options: Mapping[str, Any], state: str | None) -> Opened: ...


class Files(Place):
    def open(self, options: Mapping[str, Any], state: str | None) -> Opened:
        with Progress() as progress:
            engine = _native.Loader(self.path, as_settings(options), state, progress)
        return Opened(engine, engine.close)


class Epochs:
    """All of a loader but the form of its batches.

    Its engine opens at once, so that a mistake shows early. It opens again if the rank or world
    size changes, and in any process that the loader is pickled or forked into.
    """

    def __init__(
        self, source: Source, options: Mapping[str, Any], state: Mapping[str, Any] | None
    ) -> None:
        self._source, self._options = source, dict(options)
        self._native: _native.Loader | None = None
        self._has_looped = False
        self._begin_at(state)

    def _begin_at(self, state: Mapping[str, Any] | None) -> None:
        self._state = None if state is None else json.dumps(state)
        self._open(may_wait_for_ranks=True)
        start = ResumePoint(0, 0)
        if state is not None:
            start = ResumePoint(int(state["epoch"]), int(state["batches"]))
        self._epoch, self._has_jumped = start.epoch, False
        self._resumed: ResumePoint | None = start  # Until the next loop.
        self._position: ResumePoint | None = start  # None while the engine's position holds.

    # The engine

    def _group(self) -> _ranks.Ranks | None:
        return _ranks.of_default_group()

    def _open(self, may_wait_for_ranks: bool) -> None:
        self._release()  # First, so that there is never a second claim on the budgets.
        self._has_ranks = True
        try:
            self._open_with(_ranks.with_group(self._options, self._group()), self._state)
        except RankError:
            is_final = self._group() or "world_size" in _ranks.stated_in(self._options)
            if is_final or not (may_wait_for_ranks and _ranks.may_have_group()):
                raise
            # Good enough to tell the classes and fields.
            self._open_with(self._options | {"rank": 0, "world_size": 1, "lanes": 1}, None)
            self._has_ranks = False

    def _open_with(self, options: dict[str, Any], state: str | None) -> None:
        self._native, close = self._source.open(options, state)
        # Also at exit, while there is still a process for its threads to end in.
        self._close = weakref.finalize(self, close)
        self._facts = self._native.describe()
        self._is_closed = False

    def _release(self) -> None:
        if self._native is None:
            return
        if self._has_looped and not (self._is_closed or self._native.is_inherited()):
            self._position, self._state = self._where(), self._present_state()
        self._close()
        self._native = None

    def _present_state(self) -> str | None:
        """What a resumed loader opens with next time, by when its dataset may have grown."""
        if self._state is None or self._native is None or self._is_closed:
            return self._state
        return json.dumps(json.loads(self._engine().state()) | self._where()._asdict())

    def _engine(self) -> _native.Loader:
        if self._native is None or self._native.is_inherited():
            self._open(may_wait_for_ranks=True)
        assert self._native is not None
        return self._native

    def _settled(self) -> _native.Loader:
        """The engine, with the ranks that hold now. A launcher's hold until there is a group."""
        engine, group = self._engine(), self._group()
        have = (self._facts["rank"], self._facts["world_size"])
        if self._is_closed or (group is None and have[1] > 1):
            return engine
        ranked = _ranks.with_group(self._options, group)
        wanted = as_settings({name: ranked.get(name) for name in _ranks.Ranks._fields})
        if not self._has_ranks or _native.find_ranks(wanted) != have:
            self._open(may_wait_for_ranks=False)
        return self._engine()

    def _ranked_facts(self) -> _native.Facts:
        if not self._has_looped or self._native is None:
            self._settled()
        return self._facts

    def __getstate__(self) -> dict[str, Any]:
        # A process that starts its ranks only waits for them, and must not hold the cache.
        if not self._has_looped and not self._is_closed:
            self._release()
        own = {"_native": None, "_close": None, "_position": self._where(), "_has_looped": False}
        return self.__dict__ | own | {"_state": self._present_state()}

    # Epochs

    def _start(
        self, first: int | None = None, earlier: int = 0
    ) -> tuple[ResumePoint, Iterator[_native.Batch]]:
        """Begins the next loop, at batch `first` if given. Up to `earlier` batches precede that."""
        engine = self._settled()
        resumes = self._resumed is not None and self._resumed.epoch == self._epoch
        if first is None:
            first = self._resumed.batches if self._resumed and resumes else 0
        start = ResumePoint(self._epoch, first)
        ticket = engine.start_epoch(self._epoch, max(0, first - earlier))
        self._epoch += 1
        self._resumed, self._position = None, None
        self._has_looped, self._has_jumped = True, False
        return start, iter(partial(engine.next, ticket), None)

    def _where(self) -> ResumePoint:
        return self._position or ResumePoint(*self._engine().position())

    def __len__(self) -> int:
        """The batches in a whole epoch; the same on every rank."""
        return self._ranked_facts()["batches"]

    @property
    def records(self) -> int:
        """The number of records in the whole dataset."""
        return self._facts["records"]

    @property
    def classes(self) -> list[str]:
        """The names of the classes, by label. Empty if nothing names them."""
        return list(self._facts["classes"])

    @property
    def batch_size(self) -> int:
        return (self._ranked_facts() if self._state else self._facts)["batch_size"]

    @property
    def rank(self) -> int:
        return self._ranked_facts()["rank"]

    @property
    def world_size(self) -> int:
        return self._ranked_facts()["world_size"]

    @property
    def next_epoch(self) -> int:
        """The number of the epoch that the next loop over it gives."""
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Sets next_epoch. A loader that was resumed within that epoch keeps its place in it."""
        self._epoch = as_epoch(epoch)
        self._has_jumped = epoch != self._where().epoch

    def state_dict(self) -> dict[str, Any]:
        """Its place, after the batches handed over. It is small, and any rank's serves all."""
        self._ranked_facts()
        state: dict[str, Any] = json.loads(self._engine().state())
        return (
            state | (ResumePoint(self._epoch, 0) if self._has_jumped else self._where())._asdict()
        )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from that place, within its epoch too."""
        self._release()
        before = dict(self.__dict__)
        try:
            self._has_looped = False
            self._begin_at(state)
        except (Error, TypeError):
            self._release()
            self.__dict__.update(before)
            raise

    def stats(self) -> EpochStats:
        """The counts and times of the latest epoch."""
        figures = self._figures()
        times = [figures[name] for name in ("seconds", "stall_seconds", "transform_seconds")]
        return EpochStats(**figures, bottleneck=self._engine().bottleneck(*times))

    def _figures(self) -> dict[str, Any]:
        return self._engine().stats() | {"transform_seconds": 0.0}

    def notes(self) -> list[str]:
        """Every fallback and warning so far."""
        return self._engine().notes()

    def close(self) -> None:
        """Ends its threads and frees its memory now. Batches that you have kept stay right."""
        if self._native is not None:
            self._is_closed = True
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
