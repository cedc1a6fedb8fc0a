"""One loader's turn: it converts the data if it must, and is timed on a disk of its own."""

import os
import shutil
import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import rig
from race import adapter, shuffle
from race.course import Course
from race.entrants import DRAM, TIER, Entrant
from race.trainer import Job
from rig.bench import BATCH_SIZE, Bench

EPOCHS = 3
CAP = 0.5  # For a slow loader's epoch, as a share of the time of one pass over the disk.


def settle(directory: Path) -> None:
    """So that the real disk under the emulated one has nothing to write or to read."""
    for file in filter(Path.is_file, sorted(directory.rglob("*"))):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())
        rig.read_plainly(file)


def figures(course: Course, feedings: list[adapter.Feeding]) -> rig.Report:
    """Their first epoch is the cold one. One that was cut short is scaled to a whole."""
    epochs = [
        epoch | {"share": sum(len(labels) for _, labels in delivered) / course.records}
        for feeding in feedings
        for epoch, delivered in zip(feeding.epochs, feeding.delivered, strict=True)
    ]

    def mean(name: str, some: list[rig.Report]) -> float:
        return float(statistics.mean(epoch[name] / epoch["share"] for epoch in some))

    cold, warm = epochs[:1], epochs[1:]
    megabytes = course.records * 3 * course.side**2 / 1e6
    return {
        "version": feedings[0].version,
        "warm_rate": megabytes / mean("seconds", warm),
        "cold_rate": megabytes / mean("seconds", cold),
        "first_batch": cold[0]["first_batch"],
        "cpu_seconds": mean("cpu_seconds", warm),
        "disk_share": 100 * mean("bytes", warm) / course.size,
        "memory": max(feeding.memory for feeding in feedings) / 1e6,
        "tier": max(feeding.tier for feeding in feedings) / 1e6,
        "extrapolated": any(epoch["share"] < 1 for epoch in epochs),
        "late_replies": sum(epoch["late_replies"] for epoch in epochs),
        "epochs": epochs,
    }


@contextmanager
def prepared(bench: Bench, entrant: Entrant, job: Job) -> Iterator[rig.Report]:
    """An empty tier, and the data converted if it must be. Gives the seconds that this took."""
    with ExitStack() as leftovers:
        for directory in [bench.cache, Path(job.data)] if entrant.converts else [bench.cache]:
            directory.mkdir()
            leftovers.callback(shutil.rmtree, directory)
        if entrant.converts:
            settle(Path(job.source))
        yield {"conversion": adapter.convert(entrant, job, bench.work)} if entrant.converts else {}


def time_on_disk(
    bench: Bench, entrant: Entrant, job: Job, profile: str = "reference"
) -> list[adapter.Feeding]:
    source = Path(job.data)
    settle(source)
    page_cache = int(entrant.page_cache * job.size)
    with bench.forebay.emulated_disk(
        source, bench.work / "disk", page_cache, profile=profile
    ) as mount:
        feed = partial(adapter.feed, entrant, work=bench.work)
        counters = partial(rig.disk_counters, mount)
        job = job._replace(data=str(mount))
        if not entrant.is_slow:
            return [feed(job, counters=counters)]
        job = job._replace(epochs=1, cap_seconds=CAP * job.size / rig.DISK_RATE)
        cold = feed(job, counters=counters)
        for file in sorted(mount.iterdir()):  # The rest of that epoch would fill the page cache.
            rig.read_plainly(file)
        return [cold, feed(job._replace(seed=job.seed + 100), counters=counters)]


def run(bench: Bench, course: Course, entrant: Entrant, seed: int) -> rig.Report:
    """Raises HeatError if the loader fails, or delivers anything but the dataset."""
    data = bench.work / "converted" if entrant.converts else course.lmdb
    job = Job(
        source=str(course.lmdb),
        data=str(data),
        records=course.records,
        side=course.side,
        size=course.size,
        tier=str(bench.cache),
        tier_size=int(TIER * course.size),
        dram=int(DRAM * course.size),
        batch_size=BATCH_SIZE,
        seed=seed,
        epochs=EPOCHS,
        cap_seconds=0,
        tuning=entrant.tuning,
    )
    with prepared(bench, entrant, job) as conversion:
        feedings = time_on_disk(bench, entrant, job)
        # Whole epochs, of a slow loader, come from the real disk.
        whole = adapter.feed(entrant, job, bench.work, dict) if entrant.is_slow else feedings[0]
    for feeding in feedings if entrant.is_slow else []:
        course.identify(feeding.delivered[0], is_whole=False)
    batches = [batch for epoch in whole.delivered for batch in course.identify(epoch)]
    quality = shuffle.accuracy(bench, batches, course.records, entrant.converts)
    return conversion | figures(course, feedings) | quality
