"""Runs an adapter in its host, and listens to it."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import rig
from race import meter
from race.course import Delivered, HeatError
from race.entrants import Entrant
from race.trainer import PREFIX, Job

TIMEOUT_SECONDS = 600
OFFLINE = {
    "LITDATA_DISABLE_VERSION_CHECK": "1",
    "HF_HUB_OFFLINE": "1",  # Mosaic Streaming imports Hugging Face's libraries, and Amazon's.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@dataclass
class Adapter:
    process: "subprocess.Popen[str]"

    def next_event(self) -> rig.Report:
        for line in self.process.stdout or ():
            if PREFIX in line:
                event: rig.Report = json.loads(line.partition(PREFIX)[2])
                return event
        raise EOFError


@contextmanager
def started(
    entrant: Entrant, verb: str, job: Job, work: Path, variables: Mapping[str, str] = {}
) -> Iterator[Adapter]:
    """With a home of its own, so that no setting reaches it and nothing is left behind."""
    if not entrant.python.exists():
        raise HeatError(f"it is not installed; run scripts/hosts {entrant.host}")
    command = [str(entrant.python), "-B", "-W", "ignore", "-m", f"race.adapters.{entrant.adapter}"]
    with tempfile.TemporaryDirectory(dir=work) as home, tempfile.TemporaryFile("w+") as log:
        places = {"HOME": home, "TMPDIR": home, "PYTHONPATH": str(rig.EXPERIMENTS)}
        places["LD_LIBRARY_PATH"] = str(entrant.python.parents[1] / "lib")  # SPDL finds FFmpeg so.
        with subprocess.Popen(
            [*command, verb, json.dumps(job._asdict())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            cwd=home,
            env={"PATH": os.defpath, "LANG": "C.UTF-8"} | OFFLINE | places | dict(variables),
            start_new_session=True,
        ) as process:

            def end_it() -> None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

            timer = threading.Timer(TIMEOUT_SECONDS, end_it)
            timer.start()
            try:
                yield Adapter(process)
                process.wait()
            except EOFError:
                log.seek(0)
                said = log.read().strip().splitlines() or [f"exit status {process.wait()}"]
                is_late = timer.finished.is_set()
                raise HeatError(
                    f"it took over {TIMEOUT_SECONDS} s" if is_late else said[-1]
                ) from None
            finally:
                timer.cancel()
                end_it()


def convert(entrant: Entrant, job: Job, work: Path) -> float:
    """The seconds that it takes."""
    with started(entrant, "convert", job, work) as adapter:
        adapter.next_event()
        return float(adapter.next_event()["seconds"])


@dataclass
class Feeding:
    version: str
    epochs: list[rig.Report]  # Seconds, and what each of the counters gained.
    delivered: list[Delivered]
    memory: int
    tier: int


def feed(
    entrant: Entrant,
    job: Job,
    work: Path,
    counters: Callable[[], rig.Report],
    variables: Mapping[str, str] = {},
) -> Feeding:
    with started(entrant, "feed", job, work, variables) as adapter:
        pid = adapter.process.pid

        def read_counters() -> rig.Report:
            return counters() | {"cpu_seconds": meter.cpu_seconds(pid)}

        version = adapter.next_event()["version"]
        adapter.next_event()
        peaks = meter.Peaks(pid, Path(job.tier))
        peaks.start()
        try:
            before = read_counters()
            print(file=adapter.process.stdin, flush=True)
            epochs = []
            for _ in range(job.epochs):
                times, after = adapter.next_event(), read_counters()
                epochs.append(times | {name: after[name] - before[name] for name in after})
                before = after
            peaks.sample()
        finally:
            peaks.finished.set()
        return Feeding(version, epochs, adapter.next_event()["epochs"], peaks.memory, peaks.tier)
