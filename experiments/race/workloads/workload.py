"""What a workload is, and one loader's turn at it."""

import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import rig
from race import adapter, heat
from race.course import Delivered, HeatError
from race.entrants import DRAM, TIER, Entrant
from race.trainer import Job
from rig.bench import BATCH_SIZE, Bench

Turn = Callable[[Entrant, int], rig.Report]  # Given a seed. Its `score` decides the race.


@dataclass(frozen=True)
class Workload:
    title: str
    unit: str  # Of a score.
    entrants: dict[str, Entrant]
    targets: dict[str, float]  # For each of our entrants, over the best of the others.
    # Writes the data, at a share of its usual size, into a new folder.
    prepare: Callable[[Bench, Path, float], Turn]
    most_rounds: int = 1000


def with_workers(entrant: Entrant, count: int) -> Entrant:
    title = f"{entrant.title}, {count} workers"
    return replace(entrant, title=title, tuning=entrant.tuning | {"workers": count})


def records_in(epoch: Delivered) -> Counter[tuple[int, int]]:
    return Counter(key for batch in epoch for key in zip(*batch, strict=True))


@dataclass(frozen=True)
class Data:
    source: Path
    size: int
    records: Counter[tuple[int, int]]  # By checksum and label.

    @staticmethod
    def read(bench: Bench, source: Path, ours: Entrant) -> "Data":
        """With the format's own reader, in the host of `ours`."""
        size = sum(file.stat().st_size for file in source.rglob("*") if file.is_file())
        reader = replace(ours, tuning={"package": "stored"})
        job = Data(source, size, Counter()).job(bench, reader, seed=0, epochs=1)
        [epoch] = adapter.feed(reader, job, bench.work, dict).delivered
        return Data(source, size, records_in(epoch))

    def job(self, bench: Bench, entrant: Entrant, seed: int, epochs: int) -> Job:
        return Job(
            source=str(self.source),
            data=str(bench.work / "converted" if entrant.converts else self.source),
            records=self.records.total(),
            side=0,
            size=self.size,
            tier=str(bench.cache),
            tier_size=int(TIER * self.size),
            dram=int(DRAM * self.size),
            batch_size=BATCH_SIZE,
            seed=seed,
            epochs=epochs,
            cap_seconds=0,
            tuning=entrant.tuning,
        )

    def figures(self, entrant: Entrant, feedings: list[adapter.Feeding]) -> rig.Report:
        """In records a second. Raises HeatError unless each epoch is the dataset."""
        rates = []
        for feeding in feedings:
            for epoch, delivered in zip(feeding.epochs, feeding.delivered, strict=True):
                records = records_in(delivered)
                if extra := (records - self.records).total():
                    raise HeatError(f"{extra} records of an epoch were wrong or repeated")
                if not entrant.is_slow and (lost := (self.records - records).total()):
                    raise HeatError(f"it left {lost} records out of an epoch")
                rates.append(records.total() / epoch["seconds"])
        return {
            "version": feedings[0].version,
            "score": statistics.harmonic_mean(rates[1:]),
            "cold_rate": rates[0],
            "first_batch": feedings[0].epochs[0]["first_batch"],
            "memory": max(feeding.memory for feeding in feedings) / 1e6,
        }


def on_disk(bench: Bench, data: Data, epochs: int, profile: str) -> Turn:
    def turn(entrant: Entrant, seed: int) -> rig.Report:
        job = data.job(bench, entrant, seed, epochs)
        with heat.prepared(bench, entrant, job) as conversion:
            return conversion | data.figures(
                entrant, heat.time_on_disk(bench, entrant, job, profile)
            )

    return turn
