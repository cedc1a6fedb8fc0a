"""Image Parquet on a mock of the Hub, which delays each request by 100 ms."""

from functools import partial
from pathlib import Path

import rig
from race import adapter, heat
from race.entrants import Entrant, Kind
from race.workloads.workload import Data, Turn, Workload, with_workers
from rig import mock_hub
from rig.bench import Bench
from rig.media import write_hub

SIZE = 2e9
entrant = partial(Entrant, adapter="workloads.parquet")
ENTRANTS = {
    "forebay": entrant("Forebay", Kind.OURS, "pytorch", tuning={"package": "forebay"}),
    "datasets": entrant(
        "`datasets`", Kind.KEEPS_NO_CACHE, "pytorch", tuning={"package": "datasets", "workers": 0}
    ),
    "litdata": entrant(
        "LitData",
        Kind.KEEPS_A_CACHE,
        "streamers",
        tuning={"package": "litdata", "workers": 0, "max_pre_download": 2},
    ),
}
ENTRANTS["datasets-workers"] = with_workers(ENTRANTS["datasets"], 4)


def prepare(bench: Bench, folder: Path, scale: float) -> Turn:
    write_hub(bench, "plain", scale * SIZE)[0].rename(folder)
    data = Data.read(bench, folder, ENTRANTS["forebay"])

    def turn(entrant: Entrant, seed: int) -> rig.Report:
        job = data.job(bench, entrant, seed, heat.EPOCHS)
        heat.settle(folder)
        with heat.prepared(bench, entrant, job), mock_hub.serve() as server:
            server.push(folder)
            server.latency_seconds = 0.1
            job = job._replace(data=f"hf://datasets/{mock_hub.REPOSITORY}/data")
            feeding = adapter.feed(entrant, job, bench.work, dict, server.variables)
        return data.figures(entrant, [feeding])

    return turn


WORKLOAD = Workload("Image Parquet behind 100 ms", "images/s", ENTRANTS, {"forebay": 2}, prepare)
