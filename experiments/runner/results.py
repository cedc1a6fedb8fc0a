"""An experiment's rows: comparing them, judging them, and saving them."""

import csv
import json
import os
import platform
import re
import statistics
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import rig
from runner.run_file import Goal, Run, quantity
from runner.trial import Values

PLACE = ["panel", "series", "x"]
TEXTS = [*PLACE, "verdict", "notes"]
COMPARISONS = {"relative": "times the baseline", "difference": "less the baseline"}


def middle_of(rounds: list[Values], column: str) -> Values:
    """The round with the median of `column`, and their deviation; or the first that failed."""
    for values in rounds:
        if column not in values or len(rounds) == 1:
            return values
    figures = [float(values[column]) for values in rounds]
    middle = rounds[figures.index(statistics.median_low(figures))]
    return middle | {f"{column}_deviation": statistics.stdev(figures)}


def compare_with_baseline(rows: list[Values], baseline: str, column: str) -> None:
    """A row's baseline is that series, in the same panel and at the same x where it has them."""
    candidates = [row for row in rows if row["series"] == baseline and column in row]
    for row in rows:
        if not candidates or column not in row:
            continue
        same = {id(c): (c["panel"] == row["panel"], c["x"] == row["x"]) for c in candidates}
        base = float(max(candidates, key=lambda candidate: same[id(candidate)])[column])
        row["relative"] = float(row[column]) / base
        row["difference"] = float(row[column]) - base
        if f"{column}_deviation" in row:
            row["relative_deviation"] = float(row[f"{column}_deviation"]) / base


def judge(goal: Goal, rows: list[Values]) -> str:
    rows = [row for row in rows if all(row[name] == value for name, value in goal.where.items())]
    values = [float(row[goal.column]) for row in rows if goal.column in row]
    aim = f"{goal.column} from {goal.least:g} to {goal.most:g}"
    aim += f" ({', '.join(goal.where.values())})" if goal.where else ""
    if not values:
        return f"not measured: {aim}"
    is_met = goal.least <= min(values) and max(values) <= goal.most
    is_met &= all(row.get("verdict") != "failed" for row in rows)
    measured = f"{min(values):.3g} to {max(values):.3g}, at {len(values)} of {len(rows)} points"
    return f"{'met' if is_met else 'MISSED'}: {aim}; measured {measured}"


def findings(run: Run, column: str, rows: list[Values]) -> list[str]:
    """How each goal fared, and the least x at which each line reaches each mark."""
    lines = [judge(goal, rows) for goal in run.goals]
    for label, level in run.plot.get("marks", {}).items():
        reaching = [row for row in rows if row["x"] and float(row.get(column, "nan")) >= level]
        firsts: dict[str, str] = {}
        for row in sorted(reaching, key=lambda row: quantity(row["x"], 100)):
            firsts.setdefault(
                ", ".join(filter(None, [str(row["panel"]), str(row["series"])])), str(row["x"])
            )
        lines += [f"{label} is first reached at {x} {name}".strip() for name, x in firsts.items()]
    return lines


def cell(value: float | str) -> str:
    if not isinstance(value, str):
        return f"{value:.5g}"
    # A spreadsheet would take these for a formula.
    return "'" + value if value.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else value


def write_csv(path: Path, rows: list[Values]) -> None:
    columns = sorted(dict.fromkeys(name for row in rows for name in row), key="notes".__eq__)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: cell(value) for name, value in row.items()} for row in rows)


def read_csv(path: Path) -> list[Values]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [
            {
                name: text.removeprefix("'") if name in TEXTS else float(text)
                for name, text in row.items()
                if text or name in PLACE
            }
            for row in csv.DictReader(file)
        ]


def describe_machine(forebay: rig.Forebay) -> dict[str, object]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    found = forebay.report("doctor")
    return {
        "processor": model[1] if model else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "system": platform.freedesktop_os_release().get("PRETTY_NAME"),
        "kernel": platform.release(),
        "tiers": sorted({tier["tier"] for tier in found["tiers"]}),
        "gpus": found["gpus"],
        "io": found["io"],
    }


def write_record(path: Path, run: Run, quick: bool, forebay: rig.Forebay, found: list[str]) -> None:
    record = {
        "title": run.title,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "forebay": subprocess.check_output([forebay.command, "--version"], text=True).split()[-1],
        "machine": describe_machine(forebay),
        "quick": quick,
        "findings": found,
        "settings": {str(point): point.settings for point in run.points},
        "run_file": run.text,
    }
    path.write_text(json.dumps(record, indent=1, default=str) + "\n")
