"""Draws an experiment's rows: lines for a panel with a sweep, and bars for one without."""

import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from runner.run_file import Run, quantity
from runner.trial import Values

RATES = ["rate", "predicted_rate"]
MARKERS = "os^vDP"
PREDICTION, CEILING = "predicted by forebay plan", "ceiling"


def numbers(rows: list[Values], column: str) -> list[float]:
    return [float(row.get(column, math.nan)) for row in rows]


def deviations(rows: list[Values], column: str) -> list[float]:
    return [float(row.get(f"{column}_deviation", 0)) for row in rows]


def place_of(row: Values) -> float:
    return quantity(row["x"], 100)


def draw_bars(axes: Any, rows: list[Values], run: Run, column: str, label: str) -> None:
    values = [float(row.get(column, 0)) for row in rows]
    is_plain = [row["series"] == run.plot.get("baseline") or "verdict" in row for row in rows]
    bars = axes.barh(
        range(len(rows)),
        values,
        xerr=deviations(rows, column),
        color=["0.7" if plain else "C0" for plain in is_plain],
    )
    texts = [
        (f"{row[column]:.2f} " if column in row else "") + str(row.get("verdict", ""))
        for row in rows
    ]
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    axes.bar_label(bars, texts, padding=4, fontsize=9, bbox=backing)
    axes.set_yticks(range(len(rows)), [row["series"] for row in rows])
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.set_xlabel(label)
    for name, level in run.plot.get("marks", {}).items():
        axes.axvline(level, color="firebrick", linestyle="--", linewidth=1, label=name)


def draw_series(axes: Any, rows: list[Values], number: int, column: str) -> None:
    xs, ys = [place_of(row) for row in rows], numbers(rows, column)
    style = {"color": f"C{number}", "marker": MARKERS[number % len(MARKERS)], "markersize": 5}
    axes.plot(xs, ys, label=rows[0]["series"], **style)
    axes.errorbar(xs, ys, deviations(rows, column), fmt="none", color=style["color"])
    if column == "rate" and any("predicted_rate" in row for row in rows):
        hollow = {"marker": "o", "markersize": 11, "fillstyle": "none", "color": "0.3"}
        axes.plot(xs, numbers(rows, "predicted_rate"), ls="", label=PREDICTION, **hollow)
    # One that the sweep does not move would only crowd the plot.
    if column == "rate" and len({row["ceiling_rate"] for row in rows if "ceiling_rate" in row}) > 1:
        axes.plot(xs, numbers(rows, "ceiling_rate"), ":", color=style["color"])
        axes.plot([], [], ":", color="0.3", label=CEILING)


def draw_lines(axes: Any, rows: list[Values], run: Run, column: str, label: str) -> None:
    names = list(
        dict.fromkeys([*(p.series for p in run.points if p.x), *(r["series"] for r in rows)])
    )
    places = {str(row["x"]): place_of(row) for row in rows}
    for number, name in enumerate(names):
        own = sorted((row for row in rows if row["series"] == name), key=place_of)
        if own and name == run.plot.get("baseline"):
            wide = {"color": "0.8", "linewidth": 6, "zorder": 1, "label": name}
            axes.plot([place_of(row) for row in own], numbers(own, column), **wide)
        elif own:
            draw_series(axes, own, number, column)
    if (
        run.plot.get("baseline") not in names
        and "difference" in rows[0]
        and column in ("rate", "accuracy")
    ):
        level = float(rows[0][column]) - float(rows[0]["difference"])
        axes.axhline(level, color="0.8", linewidth=6, zorder=1, label=run.plot["baseline"])
    if "x" in run.plot.get("log", ""):
        axes.set_xscale("log")
    if "y" in run.plot.get("log", ""):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif column == "rate":
        axes.set_ylim(0, 1.15 * max(float(row.get(name, 1)) for row in rows for name in RATES))
    axes.set_xticks(list(places.values()), list(places))
    axes.set_xticks([], minor=True)
    axes.set_xlabel(
        run.plot.get("x-label")
        or next((p.swept for p in run.points if p.panel == rows[0]["panel"]), "")
    )
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)
    for name, level in run.plot.get("marks", {}).items():
        axes.axhline(level, color="firebrick", linestyle="--", linewidth=1, label=name)


def draw(path: Path, run: Run, rows: list[Values], column: str, label: str, caption: str) -> None:
    matplotlib.rcParams["text.parse_math"] = False  # A dollar sign in a name is just that.
    panels = list(dict.fromkeys(row["panel"] for row in rows))
    across = min(len(panels), 3 if len(panels) == 3 else 2)
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(max(8, 5.5 * across), 1.2 + 3.3 * down), layout="constrained")
    figure.suptitle("\n".join([*textwrap.wrap(run.title, 90), caption]), fontsize=11)
    legend: dict[str, object] = {}
    for number, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, number + 1)
        own = [row for row in rows if row["panel"] == panel]
        (draw_lines if own[0]["x"] else draw_bars)(axes, own, run, column, label)
        axes.set_title(panel, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        handles, names = axes.get_legend_handles_labels()
        legend |= dict(zip(names, handles, strict=True))
    if legend:
        strip = 0.35 * math.ceil(len(legend) / 5) / figure.get_figheight()
        figure.get_layout_engine().set(rect=(0, strip, 1, 1 - strip))
        names = sorted(legend, key=lambda name: name in (PREDICTION, CEILING))
        figure.legend(
            [legend[name] for name in names], names, loc="lower center", ncols=5, frameon=False
        )
    figure.savefig(path, dpi=90)
