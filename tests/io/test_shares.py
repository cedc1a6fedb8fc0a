"""Storage on which each call takes a round trip, or a seek."""

import re
import sys
import time

import pytest

from shards import Shards, payloads, read_all
from slow_disk import slow_disk


def write_folders(root, classes, each):
    files = {
        root / f"{number % classes:02}/{number:04}.bin": record
        for number, record in enumerate(payloads(0, classes * each, 3000))
    }
    for path, record in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(record)
    return b"".join(files[path] for path in sorted(files))


def most_at_once(trace, call):
    """Of the calls on the dataset's files."""
    waiting, most = set(), 0
    for line in trace.splitlines():
        thread = line.split()[0]
        waiting.discard(thread)
        if re.search(rf" {call}\w*\(.*\.bin.*unfinished", line):
            waiting.add(thread)
        most = max(most, len(waiting))
    return most


@pytest.mark.parametrize("io", ["auto", "pread"])
def test_many_look_ups_and_opens_are_under_way_and_each_file_is_opened_once(run, work, io):
    content = write_folders(work / "data", 20, 10)
    with slow_disk(run, work / "data", profile="share", metadata_ms=20) as disk:
        run.plain(*run.forebay.read_command(disk, cache=run.cache, strategy="none"))
    with slow_disk(run, work / "data", profile="share", metadata_ms=20) as disk:
        options = {"cache": run.cache, "order": "stored", "dump": "got", "io": io}
        tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%file", "-s", "999", "-o", "trace"]
        run.plain(*tracer, *run.forebay.read_command(disk, **options))
    assert (work / "got").read_bytes() == content
    trace = (work / "trace").read_text()
    assert most_at_once(trace, "(newf)?stat") >= 8
    assert most_at_once(trace, "open") >= 8
    assert len(re.findall(r"openat\(.*\.bin", trace)) < 210


def test_the_share_delays_metadata(run, work):
    write_folders(work / "data", 1, 1)
    with slow_disk(run, work / "data", metadata_ms=50) as disk:
        start = time.monotonic()
        (disk / "00/0000.bin").open().close()
        assert time.monotonic() - start >= 3 * 0.05  # Two look-ups and the open.


def test_plan_counts_the_files_on_a_share(run):
    described = {"dataset_size": "8GB", "record_size": "8KB", "strategy": "none"}
    few, many = (
        run.forebay.report("plan", disk_profile="share", files=files, **described)
        for files in [1, 1_000_000]
    )
    assert few["predicted_rate"] > 1e9
    assert many["predicted_seconds"] == pytest.approx(1_000_000 * 0.002 / 32, rel=0.01)
    assert many["listing_seconds"] == pytest.approx(1_000_000 * 0.002 / 64)


@pytest.mark.parametrize("kind", ["tar", "rec"])
def test_a_scan_hops_over_large_records_unless_seeks_cost_more(run, work, kind):
    data = Shards(work / "data", kind, count=4, size=1_000_001).write(*range(4))
    report = read_all(run, data.path, data.content, strategy="none")
    assert report["open"]["disk_bytes"] < 1.5 * data.bytes  # The survey reads all of so few.
    hopped = report["open"]["disk_bytes"]
    with run.forebay.emulated_disk(data.path, work / "disk", 0, seek_ms=30, buffer=0) as disk:
        report = read_all(run, disk, data.content, strategy="none")
    assert report["open"]["disk_bytes"] > hopped + data.bytes / 2


def test_workers_under_the_shim_list_a_tree_once(run, work):
    write_folders(work / "data", 20, 20)
    program = (
        "import os, sys\n"
        "for _ in range(2): os.fork()\n"
        "open(sys.argv[1], 'rb').read()\n"
        "while True:\n"
        "    try: os.wait()\n"
        "    except ChildProcessError: break\n"
    )
    with slow_disk(run, work / "data", metadata_ms=5) as disk:
        tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-s", "999", "-o", "trace"]
        run.plain(*tracer, *run.launcher(disk), sys.executable, "-c", program, disk / "00/0000.bin")
    assert len(re.findall(r'disk/19", .*O_DIRECTORY', (work / "trace").read_text())) == 1


def test_the_default_cache_packs_small_files_even_on_their_own_disk(run, work):
    write_folders(work / "data", 2, 5000)
    first, second = (run.forebay.report("read", work / "data") for _ in range(2))
    assert first["epochs"][0]["disk_bytes"] > 0
    assert second["epochs"][0]["disk_bytes"] == 0
