"""Runs other loaders beside Forebay, in turns. docs/race.md gives the method."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import rig
from race import course, heat, plot, shuffle, standings
from race.entrants import ENTRANTS, Entrant
from race.standings import Heats
from race.workloads import WORKLOADS
from race.workloads import standings as workload_standings
from race.workloads.workload import Turn
from rig.bench import Bench, add_bench_arguments, open_bench

USUAL_RECORDS = 20_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/race", description=__doc__)
    loaders = [*ENTRANTS, *(name for each in WORKLOADS.values() for name in each.entrants)]
    add = parser.add_argument
    add("--workload", choices=["lmdb", *WORKLOADS], action="append", help="run just this race")
    add("--only", choices=dict.fromkeys(loaders), action="append", help="run just this loader")
    add("--rounds", type=int, default=3, help="the turns that each loader gets")
    add("--records", type=int, default=USUAL_RECORDS, help="in the LMDB; other data scales with it")
    add("--side", type=int, default=256, help="the width and height of the LMDB's images")
    add(
        "--results",
        type=Path,
        default=Path("results/race.json"),
        help="a race goes on from the turns that this file has; the plot is written beside it",
    )
    add_bench_arguments(parser)
    return parser.parse_args()


@dataclass
class Races:
    arguments: argparse.Namespace
    bench: Bench
    results: rig.Report

    def save(self) -> None:
        path = self.arguments.results
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(self.results, indent=1))
        draft.replace(path)

    def take_turns(
        self,
        entrants: dict[str, Entrant],
        heats: dict[str, Heats],
        rounds: int,
        prepare: Callable[[], Turn],
    ) -> dict[str, str]:
        """Adds the turns that `heats` lacks. Returns why loaders failed."""
        turns = [
            (name, seed)
            for seed in range(rounds)
            for name in entrants
            if name in (self.arguments.only or entrants) and seed >= len(heats.get(name, []))
        ]
        if not turns:
            return {}
        try:
            take = prepare()
        except course.HeatError as error:
            return {name: str(error) for name, _ in turns}
        failures: dict[str, str] = {}
        for name, seed in (turn for turn in turns if turn[0] not in failures):
            print(f"Round {seed + 1}: {entrants[name].title}", file=sys.stderr, flush=True)
            try:
                figures = take(entrants[name], seed)
            except course.HeatError as error:
                failures[name] = str(error)
                continue
            heats.setdefault(name, []).append(figures)
            self.save()
        return failures

    def on_lmdb(self) -> list[str]:
        def prepare() -> Turn:
            data = course.lay_out(self.bench, **self.results["dataset"])
            self.results["full_shuffle"] = shuffle.full_shuffle_accuracy(
                self.bench, data.records, heat.EPOCHS
            )
            return partial(heat.run, self.bench, data)

        heats = self.results["heats"]
        failures = self.take_turns(ENTRANTS, heats, self.arguments.rounds, prepare)
        if heats:
            plot.draw(self.arguments.results.with_suffix(".png"), heats)
        return standings.show(self.results, failures) if heats or failures else []

    def on_workload(self, name: str) -> list[str]:
        workload, heats = WORKLOADS[name], self.results.setdefault(name, {})
        scale = self.arguments.records / USUAL_RECORDS
        prepare = partial(workload.prepare, self.bench, self.bench.work / name, scale)
        rounds = min(self.arguments.rounds, workload.most_rounds)
        failures = self.take_turns(workload.entrants, heats, rounds, prepare)
        return workload_standings.show(workload, heats, failures) if heats or failures else []


def earlier_results(path: Path, dataset: rig.Report) -> rig.Report:
    if not path.exists():
        return {"dataset": dataset, "heats": {}}
    results: rig.Report = json.loads(path.read_text())
    if results["dataset"] != dataset:
        sys.exit(f"{path} is of another dataset; delete it, or name another file with --results")
    return results


def main() -> None:
    arguments = parse_arguments()
    dataset = {"records": arguments.records, "side": arguments.side}
    results = earlier_results(arguments.results, dataset)
    misses = []
    for name in arguments.workload or ["lmdb", *WORKLOADS]:
        with open_bench(arguments) as bench:
            races = Races(arguments, bench, results)
            misses += races.on_lmdb() if name == "lmdb" else races.on_workload(name)
    if misses:
        sys.exit("missed: " + "; ".join(misses))


main()
