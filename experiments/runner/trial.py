"""One point's settings, sorted into those of the rig, of the emulated disk and of Forebay."""

import math
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rig
from rig import datasets
from rig.bench import Bench, size_of
from runner.run_file import RunFileError, Settings, quantity

Values = dict[str, float | str]  # What a measure found, by column.

SHARES = ["cache-size", "dram", "sub-dataset-size", "block-size"]  # May be given as percentages.
DATASETS = ["reference", "bytes", "sorted", "fashion-mnist"]


class Trial:
    """Making one is quick, and raises RunFileError for a mistake in its settings."""

    def __init__(self, settings: Settings, own: Settings) -> None:
        """`own` has the defaults of the measure's own settings. A tuple lists the choices."""
        rest = dict(settings)
        shared = {
            "dataset": tuple(DATASETS),
            "records": 20_000,
            "record-size": 114_660,
            "rounds": 1,
        }
        is_path = "/" in str(rest.get("dataset")) and "dataset" not in own
        self.path = Path(str(rest.pop("dataset"))).expanduser() if is_path else None
        if self.path and not (self.path / "data.mdb").is_file():
            raise RunFileError(
                f"dataset: {self.path} has no data.mdb; name the directory of an LMDB"
            )
        self.own: dict[str, Any] = {
            name: self.checked(name, rest.pop(name, None), default)
            for name, default in (shared | own).items()
        }
        budgets = [rest.get("cache-size", "16G"), rest.get("dram", "2G")]
        self.page_cache = [rest.pop("page-cache")] if "page-cache" in rest else budgets
        for part in self.page_cache:
            quantity(part)
        self.disk = {n[5:]: rest.pop(n) for n in settings if n.startswith("disk-")}
        figures = [f"{n[5:]}={rest.pop(n)}" for n in settings if n.startswith("tier-")]
        if str(rest.get("tier")).startswith("emulated"):
            rest["tier"] = ":".join([rest["tier"], *figures])
        elif figures and "tier" not in rest:
            raise RunFileError('the figures of a tier need one to be named: add tier = "emulated"')
        for name in set(SHARES) & set(rest):
            if 0 < quantity(rest[name], 1 << 40) < 4096:
                raise RunFileError(f'{name}: {rest[name]} is in bytes; write it like "50%" or "2G"')
        if "cache" in rest:
            raise RunFileError("the cache is not a setting; name its place with --tier")
        self.loader = rest

    @staticmethod
    def checked(name: str, value: object, default: Any) -> object:
        if isinstance(default, tuple):
            if value is not None and value not in default:
                paths = ", or a path with a slash" if default == tuple(DATASETS) else ""
                raise RunFileError(f"{name}: {value!r} is not one of {', '.join(default)}{paths}")
            return value or default[0]
        number = default if value is None else quantity(value)
        if default > 0 and number < 1 and isinstance(default, int):
            raise RunFileError(f"{name}: {value!r} is too little; use 1 or more")
        return type(default)(number)

    def key(self) -> str:
        """Equal for trials that measure the same."""
        return repr(
            [
                self.path,
                self.page_cache,
                *(sorted(d.items()) for d in (self.own, self.disk, self.loader)),
            ]
        )

    def options(self, file_bytes: int) -> dict[str, object]:
        """Forebay's, with percentages of the dataset worked out."""
        return {
            name: int(quantity(value, file_bytes)) if name in SHARES else value
            for name, value in self.loader.items()
        }

    def check(self, forebay: rig.Forebay) -> None:
        """Has Forebay look at its own options now, and not after an hour of other trials."""
        described = ["--dataset-size=1G", "--record-size=1K"]
        commands = [
            ["plan", *described, *rig.as_flags(self.options(1 << 30))],
            ["emulate-disk", "/dev/null/none", "/dev/null/none", *rig.as_flags(self.disk)],
        ]
        for command in commands:
            done = subprocess.run([forebay.command, *command], capture_output=True, text=True)
            # Whether a budget will do depends on the real dataset.
            if done.returncode == rig.BAD_USAGE and " is too small: " not in done.stderr:
                prefix = "disk-" if command[0] == "emulate-disk" else ""
                cause = done.stderr.strip().removeprefix("forebay: ")
                if unknown := re.match(r"there is no flag '--([^=']*)", cause):
                    raise RunFileError(
                        f"there is no setting '{prefix}{unknown[1]}'; see docs/run-files.md"
                    )
                raise RunFileError(prefix + cause)

    def mixing(self, plan: rig.Report) -> Values:
        is_mixed = self.loader.get("order", "rolling") in ["rolling", "sub-dataset"]
        return {"sub_dataset_mb": plan["sub_dataset_size"] / 1e6} if is_mixed else {}

    def dataset(self, bench: Bench) -> Path:
        name, records, size = self.own["dataset"], self.own["records"], self.own["record-size"]
        if self.path:
            return self.path
        if name == "reference":
            return bench.written(f"reference-{records}", datasets.reference_set(records))
        if name == "bytes":
            return bench.written(f"bytes-{records}-{size}", datasets.noise(records, size))
        return bench.dataset(name)

    @contextmanager
    def on_disk(self, bench: Bench) -> Iterator[Path]:
        """The dataset on an emulated disk of its own, so that no trial finds another's pages."""
        source = self.dataset(bench)
        if not self.path:  # Which may be far larger than memory.
            rig.read_plainly(source / "data.mdb")  # So that the real disk under it takes no time.
        # Rounded up, since a scan gets no hits at all from a page too few.
        pages = math.ceil(sum(quantity(part, size_of(source)) for part in self.page_cache) / 4096)
        with bench.forebay.emulated_disk(
            source, bench.work / "disk", pages * 4096, **self.disk
        ) as mount:
            yield mount
