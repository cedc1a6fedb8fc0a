#!/usr/bin/python3
"""Shows the main job on Fashion-MNIST, beside a plain read of the same emulated disk."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import rig
from rig import datasets

# At its own size the whole set is three blocks, and a disk would do little but seek.
SCALE = 5
CACHE_SHARE = 0.5
DRAM_SHARE = 0.2


def say(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def run_forebay(forebay: rig.Forebay, dataset: Path, cache: Path, **options: object) -> float:
    """Prints the run's report, and returns its warm rate in MB/s of records."""
    size = (dataset / "data.mdb").stat().st_size
    command = forebay.read_command(
        dataset,
        cache=cache,
        cache_size=f"{round(size * CACHE_SHARE / 1e6)}MB",
        dram=f"{round(size * DRAM_SHARE / 1e6)}MB",
        epochs=3,
        **options,
    )
    print("$ forebay", *command[1:], "\n", flush=True)
    report = subprocess.check_output(command, text=True)
    print(report, end="")
    return next(float(line.split()[1]) for line in report.splitlines() if line.startswith("rate "))


def compare(forebay: rig.Forebay, source: Path, mount: Path, cache: Path) -> None:
    size = (source / "data.mdb").stat().st_size
    memory = int(size * (CACHE_SHARE + DRAM_SHARE))
    with forebay.emulated_disk(source, mount, memory):
        say("Forebay on an emulated disk (150 MB/s, 8 ms a seek), with half of the data cached")
        rate = run_forebay(forebay, mount, cache, disk_rate="150MB")
        say("A plain read of the same disk, twice, with as much memory for its page cache")
        for number in range(2):
            plain_rate = size / rig.read_plainly(mount / "data.mdb") / 1e6
            print(f"pass {number}: {plain_rate:.1f} MB/s", flush=True)
    say(
        f"Forebay, shuffled: {rate:.0f} MB/s. Plain read, unshuffled: {plain_rate:.0f} MB/s. "
        f"That is {rate / plain_rate:.1f} times as fast (emulated disk)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forebay", type=Path, help="the forebay command")
    forebay = rig.Forebay(parser.parse_args().forebay)

    with tempfile.TemporaryDirectory(prefix="forebay-demo-", dir="/var/tmp") as work:
        source = Path(work) / "fashion_lmdb"
        say(f"Writing Fashion-MNIST as an LMDB of Caffe Datums, {28 * SCALE} pixels a side")
        datasets.write_lmdb(source, datasets.fashion_mnist(SCALE))
        # Memory stands in for NVRAM; a container's /dev/shm is often too small for that.
        roomy = shutil.disk_usage("/dev/shm").free > (source / "data.mdb").stat().st_size
        with tempfile.TemporaryDirectory(
            prefix="cache-", dir="/dev/shm" if roomy else work
        ) as cache:
            subprocess.run([forebay.command, "info", source, "--cache", cache], check=True)
            try:
                compare(forebay, source, Path(work) / "slow_disk", Path(cache))
            except rig.NoFuseError as error:
                say("Forebay on this machine's own disk, with half of the data cached")
                run_forebay(forebay, source, Path(cache), strategy="fixed")
                say(f"Left out for want of FUSE: the slow disk, and the plain read of it.\n{error}")


if __name__ == "__main__":
    main()
