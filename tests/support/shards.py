"""Datasets of many files, whose records a seed gives."""

import io
import os
import random
import struct
import tarfile

import numpy


def payloads(seed, count, size):
    generator = random.Random(seed)
    return [generator.randbytes(size) for _ in range(count)]


def write_tar(path, records):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for number, record in enumerate(records):
            member = tarfile.TarInfo(f"{record[:8].hex()}{number}.bin")
            member.size = len(record)
            archive.addfile(member, io.BytesIO(record))
    return records


def write_rec(path, records):
    parts = (struct.pack("<II", 0xCED7230A, len(r)) + r + bytes(-len(r) % 4) for r in records)
    path.write_bytes(b"".join(parts))
    return records


def write_csv(path, records):
    rows = [b"%d,%d,%s" % (record[0], record[1] % 3, record.hex().encode()) for record in records]
    path.write_bytes(b"\n".join([b"x,label,name", *rows, b""]))
    return rows


def write_npy(path, records):
    numpy.save(path, numpy.array([numpy.frombuffer(record, "u1") for record in records]))
    return records


WRITERS = {"tar": write_tar, "rec": write_rec, "csv": write_csv, "npy": write_npy}


class Shards:
    """A folder of files in one format, which knows what they hold."""

    def __init__(self, path, kind="tar", count=50, size=8001):
        self.path, self.kind, self.count, self.size = path, kind, count, size
        self.records = {}
        path.mkdir(parents=True)

    def file(self, number):
        return self.path / f"part-{number:04}.{self.kind}"

    def write(self, *numbers, version=0):
        for number in numbers:
            records = payloads(f"{number} {version}", self.count, self.size)
            self.records[number] = WRITERS[self.kind](self.file(number), records)
            # Out of the page cache, which `auto` would leave it to.
            with self.file(number).open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return self

    def remove(self, number):
        self.file(number).unlink()
        del self.records[number]

    @property
    def content(self):
        return b"".join(b"".join(self.records[number]) for number in sorted(self.records))

    @property
    def bytes(self):
        return sum(self.file(number).stat().st_size for number in self.records)


def read_all(run, dataset, expected, **options):
    """One epoch, which must give `expected`, and no warning. Returns its report."""
    options = {"cache": run.cache, "order": "stored", "dump": run.work / "got"} | options
    result = run.plain(*run.forebay.read_command(dataset, json=True, **options))
    is_right = (run.work / "got").read_bytes() == expected
    assert is_right
    assert result.warnings == []
    return result.value


def disk_bytes(report):
    return report["open"]["disk_bytes"] + sum(epoch["disk_bytes"] for epoch in report["epochs"])
