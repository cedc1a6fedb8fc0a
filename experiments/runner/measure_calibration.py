"""What the emulated devices deliver, beside what they are configured to."""

import copy
import mmap
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import rig
from rig.bench import Bench, size_of
from runner.run_file import RunFileError
from runner.trial import Trial, Values

SETTINGS = {
    "access": ("tier", "loader", "shim-read", "shim-mapping", "disk-sequential", "disk-random"),
    "configured": 0.0,
    "readers": 0,
    "writers": 0,
    "read-size": 1 << 18,
    "seconds": 1.0,
}
COLUMNS = {
    "ratio": "measured / configured",
    "error": "measured / configured, less 1, where the emulator can tell",
    "measured": "MB/s, measured",
    "configured": "MB/s, configured",
    "host_rate": "MB/s, with nothing emulated",
}

INSTANT_DISK = {"rate": "1PB", "seek-ms": "0"}
INSTANT_TIER = "emulated:read=1PB:thread-read=1PB:write=1PB:write-8=1PB:write-24=1PB:latency-ns=0"
# Prints the seconds of its third pass over a file.
PASSES = """import mmap, sys, time
file, piece = open(sys.argv[1], "rb", buffering=0), bytearray(1 << 20)
if sys.argv[2] == "shim-mapping": file = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
for _ in range(3):
    file.seek(0); start = time.monotonic()
    while file.read(len(piece)) if sys.argv[2] == "shim-mapping" else file.readinto(piece): pass
print(time.monotonic() - start)"""


def check(trial: Trial) -> None:
    if not trial.own["configured"]:
        raise RunFileError('say what rate to expect, as in configured = "6.5GB"')
    if trial.own["access"] == "tier" and not str(trial.loader.get("tier")).startswith("emulated"):
        raise RunFileError('name the device to measure, as in tier = "emulated:optane"')


def probe_tier(bench: Bench, trial: Trial) -> float:
    tier = trial.loader["tier"]
    numbers = [trial.own[name] for name in ["readers", "read-size", "writers", "seconds"]]
    command = [str(word) for word in [bench.programs / "nvram_probe", bench.cache, tier, *numbers]]
    return sum(map(float, subprocess.check_output(command).split()))


def through_forebay(bench: Bench, trial: Trial) -> float:
    """Everything is in the tier, so its reads alone set the rate."""
    data = trial.dataset(bench)
    options = trial.options(size_of(data))
    if trial.own["access"] == "loader":
        report = bench.forebay.read(data, bench.cache, epochs=3, **options)
        return rig.warm_mean(report, "bytes") / rig.warm_mean(report, "seconds")
    shim = bench.forebay.run_command(data, cache=bench.cache, **options)
    command = [*shim, sys.executable, "-c", PASSES, str(data / "data.mdb"), trial.own["access"]]
    return size_of(data) / float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def probe_disk(bench: Bench, trial: Trial) -> float:
    """With O_DIRECT: the whole file in order, or pieces from anywhere for some seconds."""
    size, readers = trial.own["read-size"], max(1, trial.own["readers"])
    with trial.on_disk(bench) as data:
        places = list(range(0, size_of(data) - size, size))
        is_random = trial.own["access"] == "disk-random"
        if is_random:
            random.Random(0).shuffle(places)
        offsets = iter(places)
        file = os.open(data / "data.mdb", os.O_RDONLY | os.O_DIRECT)
        start = time.monotonic()

        def read(_: int) -> int:
            done, buffer = 0, mmap.mmap(-1, size)
            for offset in offsets:
                done += os.preadv(file, [buffer], offset)
                if is_random and time.monotonic() - start > trial.own["seconds"]:
                    break
            return done

        with ThreadPoolExecutor(readers) as pool:
            rate = sum(pool.map(read, range(readers))) / (time.monotonic() - start)
        os.close(file)
    return rate


def is_held_back_by_host(measured: float, configured: float, host: float, is_alone: bool) -> bool:
    """A disk's lone reader waits for the host's own time as well as the disk's."""
    possible = 1 / (1 / host + 1 / configured) if is_alone else host
    # The host's rate varies, but it is no excuse for a shortfall of just any size.
    return max(measured, possible) < 0.9 * configured and measured > 0.7 * possible


def measure(bench: Bench, trial: Trial) -> Values:
    access, configured = trial.own["access"], trial.own["configured"]
    values: Values = {"configured": configured / 1e6}
    if access == "tier" or access.startswith("disk"):
        probe = probe_tier if access == "tier" else probe_disk
        instant = copy.copy(trial)
        instant.loader, instant.disk = {"tier": INSTANT_TIER}, INSTANT_DISK
        measured, host = probe(bench, trial), probe(bench, instant)
        values["host_rate"] = host / 1e6
        is_alone = access != "tier" and trial.own["readers"] <= 1
        if is_held_back_by_host(measured, configured, host, is_alone):
            values["verdict"] = "host too slow"
    else:
        measured = through_forebay(bench, trial)
        if access == "shim-mapping":
            values["verdict"] = "cannot be timed"
    values |= {"measured": measured / 1e6, "ratio": measured / configured}
    return values if "verdict" in values else values | {"error": measured / configured - 1}
