"""Lays out the photographs and the Hub's files that benchmarks and races read."""

import shutil
import subprocess
from pathlib import Path

import rig
from rig.bench import Bench

SYNTHETIC_PHOTOS = 2048
PHOTOS = 8000


def write_photos(bench: Bench) -> Path:
    """Synthetic ones, in class folders."""
    folder = bench.work / "photos"
    writer = rig.module_command(rig.PYTORCH_PYTHON, "rig.photos")
    subprocess.run([*writer, folder, str(SYNTHETIC_PHOTOS)], check=True)
    return folder


def lay_out_photos(bench: Bench, root: Path, count: int = PHOTOS) -> int:
    """Class folders, each with copies of ten of the photographs. Returns their bytes."""
    originals = bench.photos or write_photos(bench)
    files = sorted(
        each for each in originals.rglob("*") if each.suffix.lower() in (".jpg", ".jpeg")
    )
    for number in range(count):
        group, place = divmod(number, count // 100)
        (root / f"{group:02}").mkdir(parents=True, exist_ok=True)
        shutil.copy(
            files[(10 * group + place % 10) % len(files)], root / f"{group:02}/{place:03}.jpg"
        )
    if bench.photos is None:
        shutil.rmtree(originals)
    return sum(file.stat().st_size for file in root.rglob("*.jpg"))


def write_hub(bench: Bench, kind: str, size: float) -> tuple[Path, int]:
    """Its directory, and the bytes of its files."""
    source = bench.work / kind
    writer = rig.module_command(rig.PYTORCH_PYTHON, "rig.write_hub")
    subprocess.run([*writer, kind, source, str(int(size))], check=True)
    return source, sum(file.stat().st_size for file in source.rglob("*") if file.is_file())
