"""A program for each workload, with a function for each loader. No host has all their packages,
so each function imports its own."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import Any

from race import trainer
from race.trainer import Job


@dataclass
class Epochs:
    """Each loop over it calls `epoch` with the next number."""

    epoch: Callable[[int], Iterable[Any]]
    count: int = 0

    def __iter__(self) -> Iterator[Any]:
        self.count += 1
        return iter(self.epoch(self.count - 1))


def forebays_options(job: Job) -> dict[str, Any]:
    budgets = {"cache": job.tier, "cache_size": job.tier_size, "dram": job.dram}
    return {"batch_size": job.batch_size, "seed": job.seed} | budgets


def version_of(package: str) -> str:
    """Imports it too, so that the import is not timed."""
    if package == "stored":
        return ""
    module = import_module(package)
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # It is installed under another name.
        return str(module.__version__)


def main(
    loaders: dict[str, Callable[[Job], Iterable[Any]]],
    converters: dict[str, Callable[[Job], None]],
) -> None:
    """Both are by the name of the loader's package, which is the `package` of its tuning."""
    package = json.loads(sys.argv[2])["tuning"]["package"]
    trainer.main(version_of(package), loaders[package], converters.get(package))
