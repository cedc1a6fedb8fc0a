"""Runs the forebay command and its emulated disk. Its modules have the datasets and servers."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DISK_RATE = 150e6
BAD_USAGE = 2  # An exit status.
EXPERIMENTS = Path(__file__).resolve().parents[1]
HOSTS = EXPERIMENTS.parent / "build/hosts"  # From scripts/hosts.
READERS_PYTHON = HOSTS / "readers/bin/python"
PYTORCH_PYTHON = HOSTS / "pytorch/bin/python"

Report = dict[str, Any]


class NoFuseError(RuntimeError):
    """The emulated disk could not be mounted."""


def as_flags(options: dict[str, object]) -> list[str]:
    flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return [flag if v is True else f"{flag}={v}" for flag, v in flags.items() if v is not False]


def module_command(python: Path, module: str) -> list[str]:
    """Runs one of the experiments' modules in another Python."""
    return ["env", f"PYTHONPATH={EXPERIMENTS}", str(python), "-B", "-m", module]


def cause_of(error: Exception) -> str:
    """In one line."""
    text = str(getattr(error, "stderr", None) or error)
    lines = text.strip().splitlines()
    return next((line for line in lines if line.startswith("F")), lines[-1])  # Caffe's fatal one.


@dataclass(frozen=True)
class Forebay:
    command: Path

    def read_command(self, dataset: Path, **options: object) -> list[str]:
        return [str(self.command), "read", str(dataset), *as_flags(options)]

    def run_command(self, *data: Path, **options: object) -> list[str]:
        """What goes before a command to run it under the shim."""
        paths = [f"--data={path}" for path in data]
        return [str(self.command), "run", *paths, *as_flags(options), "--"]

    def library(self, name: str) -> Path:
        for path in self.command.parent.parent.glob(f"lib*/libforebay_{name}.so"):
            return path
        raise RuntimeError(
            f"libforebay_{name}.so is not built; run scripts/hosts, then scripts/build"
        )

    def caffe_layer_command(self) -> list[str]:
        """What goes before Caffe's command to give it the ForebayData layer."""
        return ["env", f"LD_PRELOAD={self.library('caffe')}"]

    def report(self, name: str, *operands: Path, **options: object) -> Report:
        """Its warnings are in its notes. If it fails, the exception has its message."""
        command = [str(self.command), name, *map(str, operands), *as_flags(options), "--json"]
        report: Report = json.loads(
            subprocess.check_output(command, stderr=subprocess.PIPE, text=True)
        )
        return report

    def read(self, dataset: Path, cache: Path, **options: object) -> Report:
        """The report of a run that starts with an empty cache and leaves none."""
        try:
            return self.report("read", dataset, cache=cache, **options)
        finally:
            shutil.rmtree(cache, ignore_errors=True)

    @contextmanager
    def emulated_disk(
        self, source: Path, mount: Path, page_cache: int, **figures: object
    ) -> Iterator[Path]:
        """`source` again at `mount`, by default on a disk of 150 MB/s and 8 ms a seek."""
        command = [str(self.command), "emulate-disk", str(source), str(mount)]
        with subprocess.Popen(
            [*command, f"--page-cache={page_cache}", "--keep-pages", *as_flags(figures)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as disk:
            try:
                while not mount.is_mount():
                    if disk.poll() is not None:
                        raise NoFuseError(disk.communicate()[1].strip())
                    time.sleep(0.01)
                yield mount
            finally:
                disk.send_signal(signal.SIGTERM)


def disk_counters(mount: Path) -> Report:
    counters: Report = json.loads(os.getxattr(mount, "user.forebay.counters"))
    return counters


def warm_mean(report: Report, key: str) -> float:
    """Over the epochs after the first."""
    values: list[float] = [epoch[key] for epoch in report["epochs"][1:]]
    return sum(values) / len(values)


def read_plainly(file: Path) -> float:
    """The seconds that one sequential pass takes, through the page cache."""
    buffer = bytearray(1 << 20)
    start = time.monotonic()
    with file.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass
    return time.monotonic() - start
