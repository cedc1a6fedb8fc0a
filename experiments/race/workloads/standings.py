"""A workload's results as a table, and Forebay's targets against them."""

from race.standings import Heats, cell, median, print_table
from race.workloads.workload import Workload

# Each column's title, key and format. One that no loader has is left out.
COLUMNS = [
    ("First epoch", "cold_rate", ",.0f"),
    ("First batch, s", "first_batch", ".1f"),
    ("Conversion, s", "conversion", ".0f"),
    ("Memory, MB", "memory", ",.0f"),
    ("Utilisation", "utilisation", ""),
    ("Version", "version", ""),
]


def leads(workload: Workload, heats: dict[str, Heats]) -> dict[str, float]:
    """Of each of our entrants, over the best of the others."""
    scores = {name: median(each, "score") for name, each in heats.items()}
    theirs = [score for name, score in scores.items() if name not in workload.targets]
    ours = [name for name in workload.targets if name in scores]
    return {name: scores[name] / max(theirs) for name in ours} if any(theirs) else {}


def show(workload: Workload, heats: dict[str, Heats], failures: dict[str, str]) -> list[str]:
    """Returns the targets that are missed."""
    columns = [(workload.unit.capitalize(), "score", ",.0f")]
    columns += [each for each in COLUMNS if any(each[1] in heats[name][0] for name in heats)]
    rows = [
        [workload.entrants[name].title]
        + [cell(heats[name], key, style) for _, key, style in columns]
        for name in sorted(heats, key=lambda name: -median(heats[name], "score"))
    ]
    print_table([workload.title, *(title for title, _, _ in columns)], rows)
    misses = []
    for name, lead in leads(workload, heats).items():
        title, target = workload.entrants[name].title, workload.targets[name]
        print(f"{title}: {lead:.2f} times the best of the others; the target is {target}.")
        misses += [f"{workload.title}, {title}"] if lead < target else []
    for name, cause in failures.items():
        print(f"{workload.entrants[name].title} did not run: {cause}")
    print()
    return misses
