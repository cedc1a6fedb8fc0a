"""The parts of the benchmark that measure the Python package, beside DALI and PyTorch's loader."""

import json
import os
import shutil
import signal
import statistics
import subprocess
from collections import deque
from pathlib import Path

import rig
from benchmarks.programs import program
from rig.bench import BATCH_SIZE, Bench, size_of
from rig.media import write_photos

ROUNDS = 5
LARGER: dict[str, object] = {"batch_size": 256}
AUGMENTED: dict[str, object] = {"image_size": 224, "crop": "random", "flip": True, "threads": 2}


def rate_of(
    bench: Bench, loader: str, kind: str, dataset: Path, epochs: int, options: dict[str, object]
) -> float:
    """Records a second, after the first epoch."""
    options = {"batch_size": BATCH_SIZE} | options
    if loader == "C++":
        report = bench.forebay.read(dataset, bench.cache, epochs=epochs, **options)
        return rig.warm_mean(report, "records") / rig.warm_mean(report, "seconds")
    python = rig.HOSTS / ("dali" if loader == "dali" else "pytorch") / "bin/python"
    stated = json.dumps(options | {"cache": str(bench.cache)})
    arguments = [loader, kind, str(dataset), str(epochs), stated]
    rate = float(subprocess.check_output([*program("feed_python", python), *arguments]))
    shutil.rmtree(bench.cache, ignore_errors=True)
    return rate


def in_turns(commands: list[list[str | Path]]) -> list[dict[str, float]]:
    """Runs programs that stop their own process groups, one at a time, and gives their reports."""

    def has_stopped(program: subprocess.Popen[bytes]) -> bool:
        change = os.waitid(os.P_PID, program.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return change is not None and change.si_code == os.CLD_STOPPED

    programs, stopped = [], deque[subprocess.Popen[bytes]]()
    for command in commands:
        programs.append(program := subprocess.Popen(command, stdout=subprocess.PIPE))
        if has_stopped(program):
            stopped.append(program)
    while stopped:
        os.killpg((program := stopped.popleft()).pid, signal.SIGCONT)
        if has_stopped(program):
            stopped.append(program)
    return [json.loads(program.communicate()[0]) for program in programs]


def with_timms_transform(bench: Bench) -> None:
    """The medians of several pairs of runs."""
    jpegs = write_photos(bench)

    def pairs(loop: str, figure: str) -> list[list[float]]:
        commands: list[list[str | Path]] = [
            [*program("feed_with_timm"), name, jpegs, bench.cache, loop]
            for name in ["forebay", "pytorch"]
        ]
        return [[report[figure] for report in in_turns(commands)] for _ in range(ROUNDS)]

    rates = pairs("empty", "rate")
    ours, theirs = map(statistics.median, zip(*rates, strict=True))
    ratios = [own / other for own, other in rates]
    both = f"{ours:,.0f} of {theirs:,.0f} records/s; {min(ratios):.2f} to {max(ratios):.2f}"
    bench.row("timm's transform, from Python / pytorch", both, statistics.median(ratios), ">= 1.1")
    ours, theirs = map(statistics.median, zip(*pairs("stepping", "waiting"), strict=True))
    bench.row("timm's transform, waiting / all time", f"pytorch: {theirs:.2f}", ours, "<= 0.1")
    shutil.rmtree(jpegs)
    shutil.rmtree(bench.cache)


def from_memory(bench: Bench) -> None:
    """In turns; the medians."""
    jpegs = write_photos(bench)
    size = statistics.mean(file.stat().st_size for file in jpegs.rglob("*.jpg"))
    for title, kind, dataset, epochs, options, targets in [
        (f"{size / 1e3:.0f} KB JPEGs", "jpeg", jpegs, 3, AUGMENTED, {"dali": 1.5, "pytorch": 2}),
        ("196 KB Datums", "datums", bench.dataset("reference"), 4, {}, {"dali": 2.5}),
        ("795 B Datums", "datums", bench.dataset("fashion-mnist"), 20, {}, {"dali": 2.5}),
        ("795 B Datums, 256 at once", "datums", bench.dataset("fashion-mnist"), 100, LARGER, {}),
    ]:
        targets = {**targets, "C++": 0.9}
        rates: dict[str, list[float]] = {name: [] for name in ["forebay", *targets]}
        for _ in range(ROUNDS):
            for name, measured in rates.items():
                measured.append(rate_of(bench, name, kind, dataset, epochs, options))
        ours = statistics.median(rates["forebay"])
        for name, target in targets.items():
            theirs = statistics.median(rates[name])
            both = f"{ours:,.0f} of {theirs:,.0f} records/s"
            bench.row(f"{title}, from Python / {name}", both, ours / theirs, f">= {target}")
    shutil.rmtree(jpegs)


def on_slow_disk(bench: Bench) -> None:
    """The reference rig."""
    source = bench.dataset("reference")
    size = size_of(source)
    with bench.forebay.emulated_disk(source, bench.work / "disk", int(0.6 * size)) as mount:
        budgets: dict[str, object] = {"cache_size": size // 2, "dram": size // 10}
        rate = rate_of(bench, "forebay", "datums", mount, 4, budgets)
    facts = bench.forebay.report("info", source, cache=bench.cache)
    shutil.rmtree(bench.cache)
    seconds = facts["records"] / rate
    measured = f"{facts['bytes'] / seconds / 1e6:.0f} MB/s"
    bench.row("from Python / ceiling", measured, size / 2 / rig.DISK_RATE / seconds, ">= 0.85")
