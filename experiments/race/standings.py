"""A race's results as tables, and Forebay's targets against them."""

import statistics

import rig
from race.entrants import ENTRANTS, Kind

Heats = list[rig.Report]

ACCURACY_NOISE = 0.5  # In points.
# Each column's title, key and format.
SPEED = [
    ("Warm, MB/s", "warm_rate", ".0f"),
    ("Cold, MB/s", "cold_rate", ".0f"),
    ("First batch, s", "first_batch", ".1f"),
    ("Accuracy, %", "accuracy", ".1f"),
    ("If shuffled in conversion", "accuracy_preshuffled", ".1f"),
]
COSTS = [
    ("Conversion, s", "conversion", ".0f"),
    ("CPU, s an epoch", "cpu_seconds", ".1f"),
    ("From the disk, %", "disk_share", ".0f"),
    ("Memory, MB", "memory", ".0f"),
    ("Tier, MB", "tier", ".0f"),
]


def median(heats: Heats, key: str) -> float:
    return float(statistics.median(heat[key] for heat in heats))


def cell(heats: Heats, key: str, style: str) -> str:
    """The median, and the least and the most if they differ from each other."""
    if key not in heats[0]:
        return ""
    if isinstance(heats[0][key], str):
        return str(heats[0][key])
    least, most = (format(end(heat[key] for heat in heats), style) for end in (min, max))
    return format(median(heats, key), style) + (f" ({least} to {most})" if least != most else "")


def fastest_first(heats: dict[str, Heats]) -> list[str]:
    return sorted(heats, key=lambda name: -median(heats[name], "warm_rate"))


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    for row in [titles, ["---"] * len(titles), *rows]:
        print("| " + " | ".join(row) + " |")
    print()


def verdicts(heats: dict[str, Heats]) -> list[list[str]]:
    """For each peer: its title, Forebay's lead in rate and in accuracy, and the target."""
    rows = []
    for name in fastest_first(heats):
        entrant = ENTRANTS[name]
        if entrant.kind is Kind.OURS:
            continue
        ratio = median(heats["forebay"], "warm_rate") / median(heats[name], "warm_rate")
        lead = median(heats["forebay"], "accuracy") - median(heats[name], "accuracy")
        is_met = ratio >= entrant.kind.value and lead >= -ACCURACY_NOISE
        target = f"{entrant.kind.value}" + ("" if is_met else " MISSED")
        rows.append([entrant.title, f"{ratio:.2f}", f"{lead:+.1f}", target])
    return rows


def show(results: rig.Report, failures: dict[str, str]) -> list[str]:
    """Returns the peers against which a target is missed."""
    heats: dict[str, Heats] = results["heats"]
    for columns in [SPEED, COSTS]:
        rows = [
            [f"{ENTRANTS[name].title} {heats[name][0]['version']}".strip()]
            + [cell(heats[name], key, style) for _, key, style in columns]
            for name in fastest_first(heats)
        ]
        print_table(["Loader (emulated disk)", *(title for title, _, _ in columns)], rows)
    rows = verdicts(heats) if "forebay" in heats else []
    print_table(["Forebay over", "Warm rate", "Accuracy, points", "Target"], rows)
    print(f"A full shuffle's accuracy is {results['full_shuffle']:.1f}%.")
    for name in (name for name in heats if heats[name][0]["extrapolated"]):
        print(f"{ENTRANTS[name].title}: its rates are from parts of epochs.")
    for name, cause in failures.items():
        print(f"{ENTRANTS[name].title} did not run: {cause}")
    return [row[0] for row in rows if "MISSED" in row[-1]]
