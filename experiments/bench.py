"""What the parts of the benchmark share: its datasets, and its table of results."""

from dataclasses import dataclass, field
from pathlib import Path

import datasets
import rig

BATCH_SIZE = 32


@dataclass
class Bench:
    programs: Path
    work: Path
    cache: Path
    misses: list[str] = field(default_factory=list)

    @property
    def forebay(self) -> rig.Forebay:
        return rig.Forebay(self.programs / "forebay")

    def dataset(self, name: str) -> Path:
        """Written at its first use."""
        values = {
            "reference": datasets.reference_set(),
            "reference-x10": datasets.reference_set(records=200_000, side=80),
            "fashion-mnist": datasets.fashion_mnist(),
            "fashion-mnist-x10": datasets.fashion_mnist(copies=10),
            "fashion-mnist-test": datasets.fashion_mnist(part="t10k"),
            "sorted": datasets.sorted_set(),
        }
        path = self.work / name
        if not path.exists():
            datasets.write_lmdb(path, values[name])
        return path

    def row(self, work: str, measured: str, ratio: float, target: str = "") -> None:
        """`target` is like ">= 0.85"."""
        if target:
            limit = float(target[2:])
            if ratio < limit if target.startswith(">=") else ratio > limit:
                self.misses.append(work)
                target += " MISSED"
        print(f"| {work} | {measured} | {ratio:.2f} | {target} |", flush=True)


def size_of(dataset: Path) -> int:
    return (dataset / "data.mdb").stat().st_size
