"""The option `index`. Each job has a cache of its own, as if it ran on a host of its own."""

import json
import os
import shutil
import subprocess
import time

import numpy
import pytest

import rig
from shards import WRITERS, Shards, disk_bytes, read_all
from slow_disk import slow_disk


def index(run, dataset, **options):
    return run.forebay.report(
        "index", dataset, index=run.work / "index", cache=run.cache, **options
    )


def read_on_new_host(run, dataset, expected):
    shutil.rmtree(run.cache, ignore_errors=True)
    return read_all(run, dataset, expected, index=run.work / "index")["open"]["disk_bytes"]


def start_rank(run, dataset, rank, ranks, **options):
    options |= {"cache": run.work / f"cache{rank}", "index": run.work / "index", "json": True}
    command = run.forebay.read_command(dataset, rank=rank, world_size=ranks, **options)
    return subprocess.Popen([*command, f"--ids={run.work}/ids{rank}"], stdout=subprocess.PIPE)


def ids_of(run, ranks):
    return sorted(
        int(id) for n in range(ranks) for id in (run.work / f"ids{n}").read_text().split()
    )


def test_ranks_that_start_together_scan_each_file_once(run, work):
    data = Shards(work / "data", count=100).write(*range(48))
    with slow_disk(run, data.path, rate="100MB") as disk:
        jobs = [start_rank(run, disk, rank, 8) for rank in range(8)]
        reports = [json.loads(job.communicate()[0]) for job in jobs]
        served = rig.disk_counters(disk)["bytes"]
    assert ids_of(run, 8) == list(range(4800))
    scanned = [report["open"]["disk_bytes"] for report in reports]
    assert data.bytes <= sum(scanned) < 1.1 * data.bytes
    assert served < 1.02 * sum(map(disk_bytes, reports))
    assert max(scanned) < data.bytes
    assert list(work.glob("index/*.claim")) == []


@pytest.mark.parametrize("kind", ["tar", "rec", "csv"])
def test_an_index_serves_other_hosts_a_copy_and_a_grown_dataset(run, work, kind):
    data = Shards(work / "data", kind, count=400, size=2001).write(*range(40))
    assert index(run, data.path)["records"] == 16_000
    assert read_on_new_host(run, data.path, data.content) == 0
    # Only a table needs its times, since nothing in its rows would show a stale index.
    copy = shutil.copy2 if kind == "csv" else shutil.copy
    shutil.copytree(data.path, work / "copy", copy_function=copy)
    assert read_on_new_host(run, work / "copy", data.content) < data.bytes / 8
    assert index(run, data.write(40).path)["disk_bytes"] < data.bytes / 8
    assert read_on_new_host(run, data.path, data.content) == 0


@pytest.mark.parametrize("keeps_time", [False, True])
@pytest.mark.parametrize("numbers", [(1,), (0, 1)])
def test_a_table_edited_to_its_old_size_is_scanned_again(run, work, numbers, keeps_time):
    data = Shards(work / "data", "csv", count=400, size=200).write(*numbers)
    index(run, data.path)
    time_ns = data.file(1).stat().st_mtime_ns
    rows = data.records[1]
    rows[300:302] = [rows[300] + b"abcd", rows[301][:-4]]
    data.file(1).write_bytes(b"\n".join([b"x,label,name", *rows, b""]))
    if keeps_time:
        os.utime(data.file(1), ns=(time_ns, time_ns))
    else:
        shutil.copytree(data.path, work / "copy")
        read_on_new_host(run, work / "copy", data.content)
    read_on_new_host(run, data.path, data.content)


@pytest.mark.parametrize("kind", ["tar", "rec"])
def test_moved_records_are_scanned_again_and_in_a_copy_are_an_error(run, work, kind):
    data = Shards(work / "data", kind).write(0, 1)
    index(run, data.path)
    records = data.records[1]
    records[30:32] = [records[30] + bytes(512), records[31][:-512]]
    WRITERS[kind](data.file(1), records)
    shutil.copytree(data.path, work / "copy")
    command = run.forebay.read_command(work / "copy", cache=run.cache, index=work / "index")
    assert "not as they were indexed" in run.plain(*command, status=1).err
    read_on_new_host(run, data.path, data.content)


def test_a_copy_with_members_appended_within_its_padding_is_scanned(run, work):
    data = Shards(work / "data", count=21, size=500).write(0, 1)
    index(run, data.path)
    size = data.file(1).stat().st_size
    data.records[1] = WRITERS["tar"](data.file(1), [*data.records[1], b"new record"])
    assert data.file(1).stat().st_size == size
    shutil.copytree(data.path, work / "copy")
    read_on_new_host(run, work / "copy", data.content)


@pytest.mark.parametrize("numbers", [(1,), (0, 1)])
def test_a_damaged_file_lends_its_index_to_no_sound_copy(run, work, numbers):
    data = Shards(work / "data").write(*numbers)
    shutil.copytree(data.path, work / "copy")
    with data.file(1).open("r+b") as file:
        file.seek(100_000)
        file.write(bytes(50_000))
    assert index(run, data.path, on_error="skip")["records"] < 50 * len(numbers)
    assert index(run, work / "copy", on_error="skip")["records"] == 50 * len(numbers)


def test_a_lone_job_reads_its_data_once_and_leaves_each_files_index(run, work):
    data = Shards(work / "data").write(*range(40))
    assert disk_bytes(read_all(run, data.path, data.content, index="index")) < 1.1 * data.bytes
    shutil.copytree(data.write(40).path, work / "copy")
    assert read_on_new_host(run, work / "copy", data.content) < data.bytes / 8


def test_the_index_of_a_database_serves_its_copy(run, work, make_lmdb):
    database = make_lmdb("db", 20_000, 400)
    assert index(run, database)["disk_bytes"] > (database / "data.mdb").stat().st_size / 2
    shutil.copytree(database, work / "copy")
    report = run.forebay.report("read", work / "copy", index=work / "index", cache=run.cache)
    assert report["open"]["disk_bytes"] < 20_000
    listed = run.plain(run.forebay.command, "cache", "ls", f"--cache={run.cache}", "--json").value
    assert {file["dataset"] for file in listed["files"]} == {str(work / "copy")}


def test_the_labels_of_the_balanced_order_are_read_once(run, work):
    rows = numpy.zeros(3000, [("data", "u1", 1000), ("label", "i8")])
    rows["label"] = numpy.arange(3000) % 7 // 2
    numpy.save(work / "rows.npy", rows)
    assert index(run, work / "rows.npy", order="balanced")["disk_bytes"] > 1_000_000
    options = {"index": work / "index", "cache": run.cache, "order": "balanced"}
    assert run.forebay.report("read", work / "rows.npy", **options)["open"]["disk_bytes"] == 0


def test_the_claims_of_dead_jobs_lapse(run, work):
    data = Shards(work / "data").write(*range(6))
    index(run, data.path)
    for number, file in enumerate(list((work / "index").iterdir())):
        claim = file.rename(f"{file}.claim")
        if file.suffix != ".index" and number % 2 == 0:
            os.utime(claim, (time.time() - 1000,) * 2)
        elif file.suffix != ".index":
            claim.unlink()
    assert read_on_new_host(run, data.path, data.content) >= data.bytes


def test_damaged_indexes_are_made_again_with_one_warning(run, work):
    data = Shards(work / "data").write(*range(6))
    index(run, data.path)
    for file in (work / "index").iterdir():
        os.truncate(file, 100)
    (warning,) = [note for note in index(run, data.path)["notes"] if "damaged" in note]
    assert str(work / "index") in warning
    assert read_on_new_host(run, data.path, data.content) == 0


def test_a_directory_that_cannot_be_used_costs_a_loader_only_a_warning(run, work):
    data = Shards(work / "data").write(0, 1)
    command = run.forebay.read_command(data.path, cache=run.cache, index=data.file(0) / "index")
    assert "cannot create" in run.plain(*command).warnings[0]
    command[1] = "index"
    assert "could not be stored" in run.plain(*command, status=1).err
    assert "name a directory" in run.plain(*command[:3], status=2).err
