"""Processes that share one cache, on an emulated disk that counts what they read."""

import io
import json
import os
import signal
import subprocess
import tarfile
import time

import numpy
import pytest

import rig
from slow_disk import slow_disk

SIZES = {"block_size": "256K", "sub_dataset_size": "2M", "dram": "16M", "strategy": "fixed"}


def wait_for_reads(disk, size):
    while rig.disk_counters(disk)["bytes"] < size:
        time.sleep(0.005)


@pytest.fixture
def disk(run, work, make_lmdb):
    """With 40 MB as an LMDB, and as an archive, which needs a scan."""
    content = (make_lmdb("source/db", 4000, 9000) / "data.mdb").read_bytes()
    with tarfile.open(work / "source/a.tar", "w") as archive:
        for start in range(0, len(content), 10_000):
            member = tarfile.TarInfo(f"{start}.bin")
            member.size = min(10_000, len(content) - start)
            archive.addfile(member, io.BytesIO(content[start : start + 10_000]))
    with slow_disk(run, work / "source", rate="40MB") as mount:
        yield mount


def start(run, dataset, environment=None, **options):
    command = run.forebay.read_command(dataset, cache=run.cache, json=True, **SIZES | options)
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=run.work, env=os.environ | (environment or {})
    )


def finish(job):
    report = json.loads(job.communicate(timeout=200)[0])
    assert job.returncode == 0
    return report


def size_of(dataset):
    return (dataset / "data.mdb" if dataset.is_dir() else dataset).stat().st_size


@pytest.mark.parametrize("name", ["db", "a.tar"])
@pytest.mark.parametrize("seeds", [[0, 1, 2, 3], [0, 0, 0, 0]])
def test_jobs_that_start_together_read_and_store_the_data_once(run, disk, name, seeds):
    reports = [*map(finish, [start(run, disk / name, seed=seed) for seed in seeds])]
    assert sum(report["open"]["disk_bytes"] > 0 for report in reports) == 1
    size = size_of(disk / name)
    assert rig.disk_counters(disk)["bytes"] < 1.15 * size
    assert sum(file.stat().st_size for file in run.cache.rglob("*")) < 1.05 * size


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
def test_a_filler_that_dies_or_stops_holds_nobody_up(run, work, disk, stop):
    finish(start(run, work / "source/db", dump="expected", strategy="none"))
    with start(run, disk / "db") as filler:
        wait_for_reads(disk, size_of(disk / "db") / 5)
        other = start(run, disk / "db", dump="got")
        filler.send_signal(stop)
        try:
            notes = finish(other)["notes"]
        finally:
            filler.kill()
    assert (work / "got").read_bytes() == (work / "expected").read_bytes()
    assert any("has stopped" in note for note in notes) == (stop == signal.SIGSTOP)
    left = finish(start(run, disk / "db"))["epochs"][0]["disk_bytes"]
    assert (left == 0) == (stop == signal.SIGKILL)


def test_a_block_that_a_later_epoch_takes_over_is_not_used_before_it_is_read(run, work):
    """With 254 blocks, a job looks ahead just far enough to meet each of them twice."""
    rows = numpy.random.default_rng(0).integers(1, 256, (3807, 4096), numpy.uint8)
    (work / "rows").mkdir()
    numpy.save(work / "rows/a.npy", rows)
    options = {"order": "stored", "block_size": "64K", "sub_dataset_size": "64K", "dram": "2G"}
    options |= {"batch_size": 4, "epochs": 2}
    with (
        slow_disk(run, work / "rows", rate="5MB", buffer=0) as disk,
        start(run, disk / "a.npy", **options) as filler,
    ):
        wait_for_reads(disk, 1_000_000)
        other = start(run, disk / "a.npy", dump="got", **options)
        wait_for_reads(disk, 4_000_000)
        filler.kill()
        finish(other)
    got = numpy.fromfile(work / "got", numpy.uint8).reshape(2, *rows.shape)
    assert (got != rows).any(axis=2).sum() == 0


def test_the_ranks_of_a_host_share_a_cache_evenly(run, disk):
    size = size_of(disk / "db")
    names = ["RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"]
    jobs = [
        start(
            run,
            disk / "db",
            dict(zip(names, map(str, [4 + rank, 8, rank, 4]), strict=True)),
            cache_size=size // 4,
            epochs=2,
            block_size="64K",
        )
        for rank in range(4)
    ]
    for report in map(finish, jobs):
        assert report["epochs"][1]["disk_bytes"] == pytest.approx(size / 16, rel=0.2)
    assert len(list(run.cache.rglob("*.blocks"))) == 1


@pytest.mark.parametrize("variable", ["RANK", "WORLD_SIZE"])
def test_half_of_a_launchers_word_is_refused(run, make_lmdb, variable):
    command = run.forebay.read_command(make_lmdb("db", 10, 100))
    refusal = run.plain(*command, status=2, **{variable: 2}).err
    assert f"{variable} is 2, which means several ranks" in refusal
    assert run.plain(*command, "--world-size=1", **{variable: 2}).warnings == []
