"""The parts of the benchmark about shares, millions of files, clusters and datasets that grow."""

import io
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import tarfile
import time
from pathlib import Path

import rig
from benchmarks.unmodified import PYTORCH
from rig.bench import Bench

SHARE_FILES = 20_000
SMALL_FILES = 1_300_000
RANKS = 64


def share(bench: Bench) -> None:
    """Whole commands with an empty cache, each on a new mount; in turns, the medians of three."""
    source, mount = bench.work / "thumbnails", bench.work / "share"
    subprocess.run([*PYTORCH, "write-small", str(source), str(SHARE_FILES)], check=True)

    def ours(metadata_ms: int = 2, **options: object) -> float:
        with bench.forebay.emulated_disk(
            source, mount, 0, profile="share", metadata_ms=metadata_ms
        ):
            start = time.monotonic()
            bench.forebay.read(mount, bench.cache, **options)
            return SHARE_FILES / (time.monotonic() - start)

    def stock() -> float:
        with bench.forebay.emulated_disk(source, mount, 1 << 30, profile="share"):
            return SHARE_FILES / float(subprocess.check_output([*PYTORCH, "time", str(mount), "8"]))

    rounds = [(ours(), ours(image_size=64), stock()) for _ in range(3)]
    raw, decoded, theirs = map(statistics.median, zip(*rounds, strict=True))
    bench.row("share, cold, in thousands of files a second", f"{raw:.0f}/s", raw / 1000, ">= 4")
    measured = f"{decoded:.0f} and {theirs:.0f} files/s"
    bench.row("share, cold, decoded / ImageFolder", measured, decoded / theirs, ">= 2")

    # Slow enough that the CPUs keep up, as the model takes them to.
    flags = {"disk_profile": "share", "disk_metadata_ms": 10}
    plan = bench.forebay.report("plan", source, cache=bench.cache, **flags)
    predicted = SHARE_FILES / (plan["listing_seconds"] + plan["least_first_seconds"])
    slow = ours(metadata_ms=10)
    measured = f"{slow:.0f} of {predicted:.0f} files/s"
    bench.row("share at 10 ms, cold / `plan`", measured, slow / predicted)
    shutil.rmtree(source)


def small_files(bench: Bench) -> None:
    """Of 104 bytes, in a thousand classes. All options are the defaults; the medians of three."""
    source = bench.work / "small"
    for number in range(SMALL_FILES):
        folder = source / f"n{number % 1000:08}"
        if number < 1000:
            folder.mkdir(parents=True)
        (folder / f"{folder.name}_{number}.JPEG").write_bytes(os.urandom(104))
    variables = os.environ | {"XDG_CACHE_HOME": str(bench.work / "home")}

    def usage_of(**options: object) -> resource.struct_rusage:
        command = bench.forebay.read_command(source, **options)
        with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as job:
            _, status, usage = os.wait4(job.pid, 0)
            job.returncode = os.waitstatus_to_exitcode(status)
        if job.returncode != 0:
            raise subprocess.CalledProcessError(job.returncode, command)
        return usage

    usage_of()
    runs = [usage_of(batches=1) for _ in range(3)]
    seconds = statistics.median(run.ru_utime + run.ru_stime for run in runs)
    bench.row("small files, warm: CPU seconds to the first batch", "", seconds, "<= 5")
    peak = max(run.ru_maxrss for run in runs) * 1024 / 1e6
    beyond = peak - SMALL_FILES * 104 / 1e6
    bench.row("small files: MB beyond the data", f"a peak of {peak:.0f} MB", beyond, "<= 400")
    shutil.rmtree(source)
    shutil.rmtree(bench.work / "home")


def write_shards(folder: Path, numbers: range, record_bytes: int) -> int:
    """Tars of about 8 MB, out of the page cache. Returns the size of all that `folder` has."""
    folder.mkdir(exist_ok=True)
    for number in numbers:
        generator = random.Random(number)
        with (folder / f"{number:05}.tar").open("wb") as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for record in range(8_000_000 // record_bytes):
                    member = tarfile.TarInfo(f"{number}-{record}.bin")
                    member.size = record_bytes
                    archive.addfile(member, io.BytesIO(generator.randbytes(record_bytes)))
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return sum(file.stat().st_size for file in folder.iterdir())


def cluster(bench: Bench) -> None:
    """Ranks with a cache each start together on 256 tars. Records of 20 KB are too small to hop."""
    for record_bytes in [20_000, 500_000]:
        source, index = bench.work / "shards", bench.work / "index"
        size = write_shards(source, range(256), record_bytes)
        options = {"index": index, "world_size": RANKS, "dram": "128M", "json": True}
        commands = [
            bench.forebay.read_command(source, rank=rank, cache=bench.cache / str(rank), **options)
            for rank in range(RANKS)
        ]
        jobs = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
        scanned = sum(json.loads(job.communicate()[0])["open"]["disk_bytes"] for job in jobs)
        name = f"records of {record_bytes // 1000} KB"
        measured = f"{scanned / 1e6:.0f} MB"
        bench.row(f"{name}: read to index / the dataset", measured, scanned / size, "<= 1.1")
        shutil.rmtree(bench.cache)
        most = max(disk_bytes(json.loads(subprocess.check_output(each))) for each in commands)
        measured = f"{most / 1e6:.1f} MB"
        bench.row(f"{name}: most read by a rank / its share", measured, most * RANKS / size, "<= 2")
        for folder in [source, index, bench.cache]:
            shutil.rmtree(folder)


def disk_bytes(report: rig.Report) -> int:
    return int(report["open"]["disk_bytes"] + report["epochs"][0]["disk_bytes"])


def growth(bench: Bench) -> None:
    """What the first run after adding 1% reads, in percent of a dataset that was all cached."""
    shards, folders = bench.work / "shards", bench.work / "folders"

    def write_files(numbers: range) -> int:
        for number in numbers:
            path = folders / str(number % 99) / f"{number:05}.bin"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.urandom(80_000))
        return sum(file.stat().st_size for file in folders.glob("*/*"))

    def measure(name: str, dataset: Path, size: int) -> None:
        report = bench.forebay.report("read", dataset, cache=bench.cache)
        measured = (
            f"{disk_bytes(report) / 1e6:.0f} MB, and {report['open']['seconds']:.1f} s to open"
        )
        bench.row(f"{name}: percent read", measured, 100 * disk_bytes(report) / size, "<= 3")

    write_shards(shards, range(0, 400, 2), 20_000)
    bench.forebay.report("warm", shards, cache=bench.cache)
    measure("two tars after 200", shards, write_shards(shards, range(400, 402), 20_000))
    measure("two tars among them", shards, write_shards(shards, range(101, 302, 200), 20_000))
    shutil.rmtree(shards)
    shutil.rmtree(bench.cache)
    write_files(range(20_000))
    bench.forebay.report("warm", folders, cache=bench.cache)
    measure("files in every class", folders, write_files(range(20_000, 20_200)))
    shutil.rmtree(folders)
    shutil.rmtree(bench.cache)
