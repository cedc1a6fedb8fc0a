"""Reads the small file that describes an experiment. docs/run-files.md has its format."""

import itertools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Settings = dict[str, Any]

LONGEST_FILE = 1 << 20
MOST_POINTS = 10_000
# Each key of a file, with its type.
KEYS: dict[str, type] = {
    "title": str,
    "measure": str,
    "plot": dict,
    "goals": list,
    "settings": dict,
    "sweep": dict,
    "series": dict,
    "panels": dict,
    "quick": dict,
}
PLOT_KEYS = {"y": str, "y-label": str, "x-label": str, "log": str, "baseline": str, "marks": dict}
GOAL_KEYS = {"column": str, "between": list, "where": dict}


class RunFileError(Exception):
    """A mistake in a run file. Its text says where, and what to do."""


@dataclass(frozen=True)
class Point:
    """One thing to measure."""

    panel: str
    series: str
    swept: str  # The setting; this and its value are empty without a sweep.
    x: str  # As written.
    settings: Settings

    def __str__(self) -> str:
        return ", ".join(name for name in (self.panel, self.series, self.x) if name)


@dataclass(frozen=True)
class Goal:
    column: str
    least: float
    most: float
    where: dict[str, str]  # The panel, series or x that it is limited to.


@dataclass(frozen=True)
class Run:
    title: str
    measure: str
    plot: Settings
    goals: list[Goal]
    points: list[Point]
    text: str


def quantity(value: object, whole: float = 0) -> float:
    """A number; a size such as "150MB" or "2G", as Forebay reads it; or a percentage of `whole`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(%|b|[kmgtp](?:i?b)?)?(?:/s)?", str(value).lower())
    if not found:
        raise RunFileError(
            f"{value!r} is not a number, a size such as 150MB, or a share such as 50%"
        )
    number, unit = float(found[1]), found[2] or "b"
    if unit == "%":
        return number * whole / 100
    return number * float((1000 if unit[1:] == "b" else 1024) ** "bkmgtp".index(unit[0]))


def require(value: object, kind: type, place: str) -> Any:
    if not isinstance(value, kind):
        names: dict[type, str] = {
            dict: "a table",
            list: "a list in brackets",
            str: "text in quotes",
        }
        raise RunFileError(f"{place} must be {names[kind]}")
    return value


def require_keys(table: object, keys: Mapping[str, type], place: str) -> Settings:
    checked: Settings = require(table, dict, place)
    for key, value in checked.items():
        if key not in keys:
            raise RunFileError(f"{place} has no key {key!r}; use one of {', '.join(keys)}")
        require(value, keys[key], f"{key} in {place}")
    return checked


def require_numbers(values: Any, place: str) -> None:
    if not all(isinstance(value, int | float) for value in values):
        raise RunFileError(f"{place} must be numbers")


def swept(sweep: Settings) -> list[tuple[str, Settings]]:
    if not sweep:
        return [("", {})]
    if len(sweep) > 1:
        raise RunFileError("a sweep takes one setting; vary others by series or panels")
    [(name, values)] = sweep.items()
    for value in require(values, list, f"{name} in the sweep"):
        quantity(value)
    return [(str(value), {name: value}) for value in values]


def expand(document: Settings, quick: bool) -> list[Point]:
    """Each panel's series, at each value of its sweep."""
    last = dict(document.get("quick", {})) if quick else {}
    skipped = {str(name) for name in require(last.pop("skip", []), list, "skip")}
    points = []
    for panel, table in (document.get("panels") or {"": {}}).items():
        own = dict(require(table, dict, f"the panel {panel!r}"))
        all_series = require(own.pop("series", document.get("series", {})), dict, "series")
        sweep = swept(require(own.pop("sweep", document.get("sweep", {})), dict, "sweep"))
        for (series, its), (x, value) in itertools.product((all_series or {"": {}}).items(), sweep):
            if series in KEYS and not isinstance(its, dict):
                raise RunFileError(f"{series} must come before the first [table]; move it up")
            require(its, dict, f"the series {series!r}")
            layers = [document.get("settings", {}), own, its, value, last]
            settings = {name.replace("_", "-"): v for layer in layers for name, v in layer.items()}
            if not skipped & {panel, series, x}:
                points.append(Point(panel, series, "".join(value), x, settings))
            if len(points) > MOST_POINTS:
                raise RunFileError(f"it has more than {MOST_POINTS} points; split it")
    if not points:
        raise RunFileError("it leaves nothing to measure; give the sweep a value")
    return points


def goal_from(table: object) -> Goal:
    goal = require_keys(table, GOAL_KEYS, "a goal")
    if "column" not in goal or len(goal.get("between", [])) != 2:
        raise RunFileError("a goal needs a column and two bounds, as in between = [0.9, 1.1]")
    require_numbers(goal["between"], "the bounds of a goal")
    where = require_keys(
        goal.get("where", {}), dict.fromkeys(["panel", "series", "x"], str), "where"
    )
    return Goal(goal["column"], goal["between"][0], goal["between"][1], where)


def load(path: Path, quick: bool) -> Run:
    """Raises RunFileError, whose text does not name the file."""
    try:
        with path.open("rb") as file:
            data = file.read(LONGEST_FILE + 1)
        if len(data) > LONGEST_FILE:
            raise RunFileError("it is over 1 MiB, and so is no run file")
        text = data.decode("utf-8-sig")
        document = require_keys(tomllib.loads(text), KEYS, "the top level")
    except OSError as error:
        raise RunFileError(
            f"{error.strerror}; name a file like those in experiments/runs"
        ) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RunFileError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RunFileError(f"{error}; write it as TOML, with text and sizes in quotes") from None
    if "measure" not in document:
        raise RunFileError('it does not say what to measure; start it with measure = "rate"')
    plot = require_keys(document.get("plot", {}), PLOT_KEYS, "[plot]")
    require_numbers(plot.get("marks", {}).values(), "marks")
    return Run(
        title=document.get("title", path.stem),
        measure=document["measure"],
        plot=plot,
        goals=[goal_from(goal) for goal in document.get("goals", [])],
        points=expand(document, quick),
        text=text,
    )
