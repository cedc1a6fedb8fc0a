"""What benchmarks and experiments share: their places and datasets, and a table of results."""

import argparse
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import rig
from rig import datasets

BATCH_SIZE = 32


@dataclass
class Bench:
    programs: Path
    work: Path
    cache: Path
    photos: Path | None = None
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
        return self.written(name, values[name])

    def written(self, name: str, values: Iterable[bytes]) -> Path:
        path = self.work / name
        if not path.exists():
            datasets.write_lmdb(path, values)
        return path

    def row(self, work: str, measured: str, ratio: float, target: str = "") -> None:
        """`target` is like ">= 0.85"."""
        if target:
            limit = float(target[2:])
            if ratio < limit if target.startswith(">=") else ratio > limit:
                self.misses.append(work)
                target += " MISSED"
        print(f"| {work} | {measured} | {ratio:.2f} | {target} |", flush=True)


def add_bench_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--work", default="/var/tmp", help="a directory with 9 GB free")
    parser.add_argument("--tier", default="/dev/shm", help="a fast directory with 4.5 GB free")
    parser.add_argument("--photos", type=Path, help="real JPEGs, one of each of ImageNet's classes")


@contextmanager
def open_bench(arguments: argparse.Namespace) -> Iterator[Bench]:
    """Its datasets and its cache are deleted at the end."""
    with (
        tempfile.TemporaryDirectory(prefix="forebay-data-", dir=arguments.work) as work,
        tempfile.TemporaryDirectory(prefix="forebay-tier-", dir=arguments.tier) as tier,
    ):
        yield Bench(
            arguments.programs.resolve(),
            Path(work).resolve(),
            Path(tier).resolve() / "cache",
            arguments.photos,
        )


def size_of(dataset: Path) -> int:
    return (dataset / "data.mdb").stat().st_size
