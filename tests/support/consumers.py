"""One job for each way into Forebay. Each writes a dataset's bytes to its standard output."""

import json
import os
import random
import subprocess
import sys
from dataclasses import dataclass, field

import lmdb

from rig import datasets

BLOCK = 64 << 10
RECORDS = 600
SWEEP = """
import lmdb, sys
for _, value in lmdb.open(sys.argv[1], readonly=True, lock=False).begin().cursor():
    sys.stdout.buffer.write(value)
"""


def values_for(version):
    """About 6 MB, with the same sizes in every version."""
    sizes, content = random.Random(0), random.Random(version)
    return [content.randbytes(sizes.randrange(4000, 12_000)) for _ in range(RECORDS)]


@dataclass
class Outcome:
    status: int
    out: bytes = field(repr=False)
    err: str
    disk_bytes: int | None

    @property
    def warnings(self):
        return [line for line in self.err.splitlines() if line.startswith("forebay: warning")]


class Consumer:
    """`expected` is what it must write, from the format's own reader."""

    def __init__(self, run, name="data"):
        self.forebay, self.work, self.cache = run.forebay, run.work, run.cache
        self.path = run.work / name
        self.options = {"block_size": BLOCK, "sub_dataset_size": "256K", "dram": "3M"}
        self.write(0)

    def start(self, *prefix, **options):
        report = self.work / f"{os.urandom(8).hex()}.json"
        command = self.command(report, {"cache": self.cache} | self.options | options)
        job = subprocess.Popen(
            [*map(str, prefix), *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=self.work,
            start_new_session=True,
            preexec_fn=lambda: os.fchmod(1, 0o666),  # Another user may open it again.
        )
        job.report, job.head = report, b""
        return job

    def start_and_pause(self, *prefix, **options):
        """It has begun to write, and cannot get far until it is finished."""
        job = self.start(*prefix, **options)
        job.head = job.stdout.read(1)
        assert job.head, job.stderr.read()
        return job

    def outcome_of(self, job):
        try:
            out, err = job.communicate(timeout=200)
        finally:
            job.kill()
        text = job.report.read_text() if job.returncode == 0 else ""
        disk_bytes = self.disk_bytes_in(json.loads(text)) if text else None
        return Outcome(job.returncode, job.head + out, err.decode(errors="replace"), disk_bytes)

    def finish(self, job):
        outcome = self.outcome_of(job)
        assert outcome.status == 0, outcome.err
        is_right = outcome.out == self.expected
        assert is_right, outcome.err
        return outcome

    def run(self, *prefix, **options):
        return self.finish(self.start(*prefix, **options))

    def run_warm(self):
        outcome = self.run()
        assert (outcome.warnings, outcome.disk_bytes) == ([], 0)


class OfLmdb(Consumer):
    def write(self, version):
        """In place, if it is there."""
        fresh = self.work / f"{self.path.name}, version {version}"
        datasets.write_lmdb(fresh, values_for(version))
        with lmdb.open(str(fresh), readonly=True) as environment:
            self.values = [value for _, value in environment.begin().cursor()]
        self.path.mkdir(exist_ok=True)
        self.last_file = self.path / "data.mdb"
        self.last_file.write_bytes((fresh / "data.mdb").read_bytes())
        self.expected = b"".join(self.values[number] for number in self.order())


class Loader(OfLmdb):
    def order(self):
        ids = self.work / "ids"
        self.forebay.report("read", self.path, ids=ids, strategy="none", **self.options)
        order = [*map(int, ids.read_text().split())]
        assert sorted(order) == [*range(len(self.values))] != order
        return order

    def command(self, report, options):
        read = self.forebay.read_command(self.path, dump="/dev/fd/3", json=True, **options)
        return ["sh", "-c", 'exec "$@" 3>&1 >"$0"', report, *read]

    def disk_bytes_in(self, report):
        return report["open"]["disk_bytes"] + report["epochs"][0]["disk_bytes"]


class ShrinkingLoader(Loader):
    """Its blocks are produced. `expected` is from a run with no cache."""

    def write(self, version):
        self.options |= {"shrink": 24}
        datasets.write_lmdb(self.path, datasets.reference_set(RECORDS, 56))
        dump = self.work / "dump"
        self.forebay.report("read", self.path, dump=dump, strategy="none", **self.options)
        self.expected = dump.read_bytes()
        assert len(self.expected) == RECORDS * 3 * 24 * 24


class ShimOnLmdb(OfLmdb):
    def order(self):
        return range(len(self.values))

    def command(self, report, options):
        launcher = self.forebay.run_command(self.path, report=report, **options)
        return [*launcher, sys.executable, "-c", SWEEP, self.path]

    def disk_bytes_in(self, report):
        return report["disk_bytes"] + report["index_disk_bytes"]


class ShimOnFiles(Consumer):
    records_per_file = 30

    def write(self, version):
        values = values_for(version)
        self.path.mkdir(exist_ok=True)
        for first in range(0, RECORDS, self.records_per_file):
            self.last_file = self.path / f"{first:03}"
            self.last_file.write_bytes(b"".join(values[first : first + self.records_per_file]))
        self.expected = b"".join(values)

    def command(self, report, options):
        launcher = self.forebay.run_command(self.path, report=report, **options)
        return [*launcher, "cat", *sorted(self.path.iterdir())]

    def disk_bytes_in(self, report):
        return report["disk_bytes"]


ALL = [Loader, ShimOnFiles, ShimOnLmdb]
