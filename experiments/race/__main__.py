"""Runs other loaders beside Forebay, in turns. docs/race.md gives the method."""

import argparse
import json
import sys
from pathlib import Path

import rig
from race import course, heat, plot, shuffle, standings
from race.entrants import ENTRANTS
from rig.bench import add_bench_arguments, open_bench


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/race", description=__doc__)
    parser.add_argument("--only", choices=ENTRANTS, action="append", help="run just this loader")
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each loader gets")
    parser.add_argument("--records", type=int, default=20_000, help="the images in the dataset")
    parser.add_argument("--side", type=int, default=256, help="their width and height")
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results/race.json"),
        help="a race goes on from the turns that this file has; the plot is written beside it",
    )
    add_bench_arguments(parser)
    return parser.parse_args()


def earlier_results(path: Path, dataset: rig.Report) -> rig.Report:
    if not path.exists():
        return {"dataset": dataset, "heats": {}}
    results: rig.Report = json.loads(path.read_text())
    if results["dataset"] != dataset:
        sys.exit(f"{path} is of another dataset; delete it, or name another file with --results")
    return results


def save(results: rig.Report, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(results, indent=1))
    draft.replace(path)


def main() -> None:
    arguments = parse_arguments()
    dataset = {"records": arguments.records, "side": arguments.side}
    results = earlier_results(arguments.results, dataset)
    heats, failures = results["heats"], {}
    turns = [
        (name, seed)
        for seed in range(arguments.rounds)
        for name in arguments.only or ENTRANTS
        if seed >= len(heats.get(name, []))
    ]
    if turns:
        with open_bench(arguments) as bench:
            data = course.lay_out(bench, **dataset)
            results["full_shuffle"] = shuffle.full_shuffle_accuracy(
                bench, data.records, heat.EPOCHS
            )
            for name, seed in (turn for turn in turns if turn[0] not in failures):
                print(f"Round {seed + 1}: {ENTRANTS[name].title}", file=sys.stderr, flush=True)
                try:
                    figures = heat.run(bench, data, ENTRANTS[name], seed)
                except course.HeatError as error:
                    failures[name] = str(error)
                    continue
                heats.setdefault(name, []).append(figures)
                save(results, arguments.results)

    misses = standings.show(results, failures)
    if heats:
        plot.draw(arguments.results.with_suffix(".png"), heats)
    if misses:
        sys.exit("missed: " + "; ".join(misses))


main()
