"""Ways to end an epoch whose records do not divide evenly among the ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from forebay import _native
from forebay._messages import warn
from forebay.torch._rows import Rows


def without_padding(batches: Iterator[Rows]) -> Iterator[Rows]:
    """Every rank keeps its number of batches, since a step may wait for all of them."""
    held: Rows | None = None
    for rows in batches:
        if rows.padding < len(rows):
            rows = rows[: len(rows) - rows.padding]
        elif held is not None and len(held) > 1:
            held, rows = held[:-1], replace(held[-1:], position=rows.position)
        else:
            warn(
                "this rank has too few records for its batches, so one is only a repeat, which "
                "`padding` counts; leave it out of the evaluation, or use batches of 2 or more"
            )
        if held is not None:
            yield held
        held = rows
    if held is not None:
        yield held


class LastStep:
    """The last batches of all ranks, one after the other, as a gather gives them.

    The engine pads the end of each rank's batch. accelerate can cut padding only from the end of
    the whole, so the records that it would cut take the places of earlier ranks' padding.
    """

    def __init__(self, facts: _native.Facts) -> None:
        self._rank, self._ranks = facts["rank"], facts["world_size"]
        self._size = facts["draws"] - (facts["batches"] - 1) * facts["batch_size"]
        own, longer = facts["lanes"] // self._ranks, facts["records"] % facts["lanes"]
        is_padded = longer > 0 and facts["repeat"] == 1 and not facts["drop_last"]
        self._unpadded = [
            self._size - own + min(own, max(0, longer - rank * own)) for rank in range(self._ranks)
        ]
        self.records = sum(self._unpadded) if is_padded and self._ranks > 1 else 0
        """How many to keep; 0 for all."""

    def _kept(self, rank: int) -> int:
        return min(self._size, max(0, self.records - rank * self._size))

    def with_padding_last(
        self,
        rows: Rows,
        ids_of_rank: Callable[[int], Sequence[int]],
        read: Callable[[Sequence[int]], Rows],
    ) -> Rows:
        if self.records == 0 or len(rows) != self._size:
            return rows
        ranks = list(enumerate(self._unpadded))
        holes = [(rank, place) for rank, end in ranks for place in range(end, self._kept(rank))]
        cut = [(rank, place) for rank, end in ranks for place in range(self._kept(rank), end)]
        own = [source for hole, source in zip(holes, cut, strict=True) if hole[0] == self._rank]
        if own:
            ids = {rank: ids_of_rank(rank) for rank in {rank for rank, _ in own}}
            first = self._unpadded[self._rank]
            moved = read([ids[rank][place] for rank, place in own])
            rows = rows[:first] + moved + rows[first + len(own) :]
        return replace(rows, padding=self._size - self._kept(self._rank))
