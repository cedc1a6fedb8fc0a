#!/usr/bin/python3
"""Runs experiments, and writes a table, a plot and a record of each. See docs/experiments.md."""

import argparse
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import rig
from rig.bench import Bench, add_bench_arguments, open_bench
from runner import measure_accuracy, measure_calibration, measure_rate, plots, results, run_file
from runner.run_file import Run, RunFileError
from runner.trial import Trial, Values

# Each has SETTINGS, COLUMNS (the main one first), check() and measure().
MEASURES = {"rate": measure_rate, "accuracy": measure_accuracy, "calibration": measure_calibration}
RUNS = Path(__file__).with_name("runs")


@dataclass
class Experiment:
    path: Path
    run: Run
    measure: ModuleType
    trials: list[Trial]
    column: str  # That is plotted.
    label: str


def prepare(path: Path, quick: bool, forebay: rig.Forebay) -> Experiment:
    """Finds what mistakes it can before anything is measured."""
    run = run_file.load(path, quick)
    if run.measure not in MEASURES:
        raise RunFileError(f"measure: {run.measure!r} is not one of {', '.join(MEASURES)}")
    measure = MEASURES[run.measure]
    columns = measure.COLUMNS | (results.COMPARISONS if "baseline" in run.plot else {})
    column = run.plot.get("y", next(iter(columns)))
    for name in [column, *(goal.column for goal in run.goals)]:
        if name not in columns:
            raise RunFileError(f"there is no column {name!r}; use one of {', '.join(columns)}")
    if "baseline" in run.plot and all(p.series != run.plot["baseline"] for p in run.points):
        raise RunFileError(f"baseline: there is no series {run.plot['baseline']!r}; name one")
    trials = []
    for point in run.points:
        try:
            trials.append(Trial(point.settings, measure.SETTINGS))
            measure.check(trials[-1])
            trials[-1].check(forebay)
        except RunFileError as error:
            raise RunFileError(f"{point}: {error}" if str(point) else str(error)) from None
    return Experiment(path, run, measure, trials, column, run.plot.get("y-label", columns[column]))


def measure_all(experiment: Experiment, bench: Bench) -> list[Values]:
    """Rounds are taken in turns. A point that fails gets a note, and the others go on."""
    main, unit = next(iter(experiment.measure.COLUMNS.items()))
    print(f"  ({unit})")
    pairs = list(zip(experiment.run.points, experiment.trials, strict=True))
    rounds: dict[str, list[Values]] = {trial.key(): [] for _, trial in pairs}
    for number in range(max(trial.own["rounds"] for _, trial in pairs)):
        for point, trial in pairs:
            if number >= trial.own["rounds"] or number < len(rounds[trial.key()]):
                continue
            try:
                values = experiment.measure.measure(bench, trial)
            except (subprocess.CalledProcessError, RuntimeError, OSError) as error:
                values = {"verdict": "failed", "notes": rig.cause_of(error)}
            shutil.rmtree(bench.cache, ignore_errors=True)
            rounds[trial.key()].append(values)
            found = f"{values[main]:.4g}" if main in values else values["notes"]
            print(f"  {point}: {found} {values.get('verdict', '')}".rstrip(), flush=True)
    rows = [
        {"panel": point.panel, "series": point.series, "x": point.x}
        | results.middle_of(rounds[trial.key()], main)
        for point, trial in pairs
    ]
    if "baseline" in experiment.run.plot:
        results.compare_with_baseline(rows, experiment.run.plot["baseline"], main)
    return rows


def conduct(experiment: Experiment, arguments: argparse.Namespace) -> bool:
    """Whether every point could be measured."""
    run, name = experiment.run, experiment.path.stem
    table, record, plot = (arguments.out / f"{name}.{kind}" for kind in ["csv", "json", "png"])
    print(f"{name}: {run.title}", flush=True)
    if arguments.redraw:
        rows = results.read_csv(table)
    else:
        with open_bench(arguments) as bench:
            rows = measure_all(experiment, bench)
        results.write_csv(table, rows)
    found = results.findings(run, experiment.column, rows)
    print("".join(f"  {line}\n" for line in found), end="")
    if not arguments.redraw:
        results.write_record(record, run, arguments.quick, bench.forebay, found)

    caption = "real training on a CPU" if run.measure == "accuracy" else "emulated hardware"
    caption = f"({caption}; quick, on small data)" if arguments.quick else f"({caption})"
    plots.draw(plot, run, rows, experiment.column, experiment.label, caption)
    print(f"  see {plot}, {table.name} and {record.name}\n", flush=True)
    return all(row.get("verdict") != "failed" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/experiments", description=__doc__)
    add_bench_arguments(parser)
    parser.add_argument("files", nargs="*", type=Path, help="run files (default: experiments/runs)")
    parser.add_argument("--quick", action="store_true", help="small data: ten minutes for all")
    parser.add_argument("--check", action="store_true", help="only look for mistakes in the files")
    parser.add_argument("--redraw", action="store_true", help="only plot the tables in --out again")
    parser.add_argument("--out", type=Path, default="results", help="where to write (%(default)s)")
    arguments = parser.parse_intermixed_args()

    experiments: dict[str, Experiment] = {}
    for path in arguments.files or sorted(RUNS.glob("*.toml")):
        try:
            if path.stem in experiments:
                raise RunFileError("its results would overwrite those of its namesake; rename it")
            forebay = rig.Forebay(arguments.programs / "forebay")
            experiments[path.stem] = prepare(path, arguments.quick, forebay)
        except RunFileError as error:
            parser.exit(rig.BAD_USAGE, f"experiments: {path}: {error}\n")
    if arguments.check:
        for experiment in experiments.values():
            print(f"{experiment.path}: {len(experiment.trials)} points")
        return
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        if not all([conduct(experiment, arguments) for experiment in experiments.values()]):
            sys.exit("experiments: some points failed; the column `notes` says why")
    except OSError as error:
        sys.exit(f"experiments: {error}; check --out, --work and --tier")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
