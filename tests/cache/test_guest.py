"""The DAX, NUMA and NVMe paths, under a real kernel in QEMU. It shows nothing of their speed."""

import hashlib
import json
import os
import random
import re
import tempfile
import warnings
from pathlib import Path

import lmdb
import pytest

from guest import DiskError, Guest
from rig import datasets

MIB = 1 << 20

# `job NAME DATASET OPTION...` leaves NAME.json, .ids and .dump; and in NAME.maps, samples of where
# its memory was.
JOB = """forebay=/mnt/build/bin/forebay
job() {
  "$forebay" read "$2" --json --ids "$1.ids" --dump "$1.dump" --batch-size 8 --block-size 1M \\
    --sub-dataset-size 8M --dram 24M --disk-rate 1GB "${@:3}" >"$1.json" &
  while cat /proc/$!/numa_maps 2>/dev/null; do sleep 0.5; done | grep bind: >"$1.maps" || true
  wait $!
}
"""
FIRST_BOOT = """"$forebay" doctor --json >doctor-before.json
daxctl reconfigure-device --mode=system-ram dax1.0
"$forebay" doctor --json >doctor.json

job private large --tier numa --cache /mnt/nvme/index --cache-size 1G
job shared small --tier numa:1 --cache /dev/shm --strategy fixed --step-ms 50
job shared-again small --tier numa:1 --cache /dev/shm --strategy fixed
"$forebay" run --data small --tier numa --cache /mnt/nvme/index --report shim-numa.json \\
  -- dd if=small/data.mdb bs=1M of=shim-numa.dump

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/small && echo 64M >/sys/fs/cgroup/small/memory.max
for strategy in fixed sliding; do
  # The kernel may evict pages that were read ahead, which spoils a try; a fault of ours spoils all.
  for try in 1 2; do
    rm -rf /mnt/nvme/$strategy
    cat /sys/block/nvme0n1/stat >$strategy.stat
    (
      echo $BASHPID >/sys/fs/cgroup/small/cgroup.procs
      job $strategy large --cache /mnt/nvme/$strategy --strategy $strategy --epochs 3 --step-ms 5
    )
    cat /sys/block/nvme0n1/stat >>$strategy.stat
    { read -r before _ && read -r after _; } <$strategy.stat
    echo $((after - before)) >>$strategy.tries
    if ((after - before < 1200)); then break; fi
  done
done

job dax-window small --tier dax --cache /mnt/pmem --strategy sliding --cache-size 12M
"$forebay" run --data small --tier dax --cache /mnt/pmem --report shim-dax.json \\
  -- dd if=small/data.mdb bs=1M of=shim-dax.dump
job dax small $("$forebay" doctor | sed -n 's/^set *//p')
"""
SECOND_BOOT = "job rebooted small --tier dax --cache /mnt/pmem --seed 1\n"


def boot_twice(directory):
    directory.mkdir()
    guest = Guest(directory, Path(os.environ["FOREBAY_TEST_COMMAND"]).parents[1])
    generator = random.Random(0)
    for name, count in [("small", 200), ("large", 1200)]:
        values = (generator.randbytes(100_000) for _ in range(count))
        datasets.write_lmdb(guest.shared / name, values)
    guest.run(JOB + FIRST_BOOT)
    guest.run(JOB + SECOND_BOOT)
    return guest.shared


@pytest.fixture(scope="module")
def results():
    """The directory in which two boots have left their results."""
    with tempfile.TemporaryDirectory(prefix="forebay-guest-", dir="/var/tmp") as directory:
        try:
            shared = boot_twice(Path(directory, "first"))
        except DiskError as error:
            warnings.warn(f"starting again, as the guest's disk failed:\n{error}", stacklevel=1)
            shared = boot_twice(Path(directory, "second"))
        yield shared


def report_of(results, name):
    return json.loads((results / f"{name}.json").read_text())


def checked(results, name, dataset="small"):
    """The report of a job, which must have delivered what liblmdb reads."""
    with lmdb.open(str(results / dataset), readonly=True, lock=False) as environment:
        values = list(environment.begin().cursor().iternext(keys=False))
    ids = [int(word) for word in (results / f"{name}.ids").read_text().split()]
    report = report_of(results, name)
    assert sorted(ids) == sorted(list(range(len(values))) * len(report["epochs"]))
    expected = hashlib.sha256(b"".join(values[number] for number in ids))
    assert hashlib.sha256((results / f"{name}.dump").read_bytes()).digest() == expected.digest()
    return report


def fullest_mapping(results, name):
    """Of those bound to node 1: the most bytes that one had there, and its line."""
    lines = (results / f"{name}.maps").read_text().splitlines()
    assert not any("N0=" in line for line in lines)
    found = [(re.search(r"bind:1 .* N1=(\d+)", line), line) for line in lines]
    return max((int(pages[1]) * 4096, line) for pages, line in found if pages)


def test_doctor_finds_each_tier_and_prefers_dax(results):
    assert "daxctl reconfigure-device" in " ".join(report_of(results, "doctor-before")["notes"])
    found = report_of(results, "doctor")
    tiers = [(tier["tier"], tier["place"]) for tier in found["tiers"]]
    assert tiers[:3] == [("dax", "/mnt/pmem"), ("numa", "NUMA node 1"), ("file", "/mnt/nvme")]
    assert found["flags"].startswith("--tier dax --cache /mnt/pmem --cache-size ")


def test_dax_holds_a_resident_set_or_a_window(results):
    for name in ["dax", "dax-window"]:
        report = checked(results, name)
        assert report["plan"]["tier"] == "dax"
        assert report["epochs"][0]["cache_written_bytes"] == report["plan"]["file_bytes"]


def test_the_resident_set_on_dax_outlasts_a_reboot(results):
    report = checked(results, "rebooted")
    assert report["epochs"][0]["disk_bytes"] == 0
    assert not any("damaged" in note for note in report["notes"])


def test_a_private_numa_tier_stays_within_its_node(results):
    report = checked(results, "private", "large")
    resident = report["plan"]["resident_bytes"]
    assert 64 * MIB < resident < min(128 * MIB, report["plan"]["file_bytes"])
    assert any("NUMA node 1 (NVM) is short of space" in note for note in report["notes"])
    on_node, line = fullest_mapping(results, "private")
    assert on_node > resident / 2
    has_memkind = not any("no memkind" in note for note in report_of(results, "doctor")["notes"])
    assert ("memfd" not in line) == has_memkind


def test_a_numa_tier_on_tmpfs_is_shared(results):
    checked(results, "shared")
    assert fullest_mapping(results, "shared")[0] > 8 * MIB
    assert checked(results, "shared-again")["epochs"][0]["disk_bytes"] == 0


@pytest.mark.parametrize("name", ["shim-dax", "shim-numa"])
def test_the_shim_serves_from_each(results, name):
    data = (results / "small/data.mdb").read_bytes()
    assert (results / f"{name}.dump").read_bytes() == data
    assert report_of(results, name)["cache_read_bytes"] == len(data)


@pytest.mark.parametrize("strategy", ["fixed", "sliding"])
def test_a_cache_on_nvme_larger_than_memory_is_right_and_read_in_large_pieces(results, strategy):
    report = checked(results, strategy, "large")
    before, after = (
        line.split() for line in (results / f"{strategy}.stat").read_text().splitlines()
    )
    requests, size = int(after[0]) - int(before[0]), 512 * (int(after[2]) - int(before[2]))
    delivered = sum(epoch["bytes"] for epoch in report["epochs"])
    # Only a window's blocks may still be in memory when they are needed.
    assert (delivered / 3 if strategy == "fixed" else 0) <= size < delivered
    assert requests < delivered / 300_000, (results / f"{strategy}.tries").read_text()
