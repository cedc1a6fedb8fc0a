"""Two token sets, mixed 3 to 1, on the emulated disk."""

from functools import partial
from pathlib import Path

import numpy as np

from race.entrants import Entrant, Kind
from race.workloads.workload import Data, Turn, Workload, on_disk, with_workers
from rig.bench import BATCH_SIZE, Bench

BATCHES = 16_000  # Of rows of 2,048 tokens: 2.1 GB.
entrant = partial(Entrant, adapter="workloads.tokens")
peer = partial(entrant, host="streamers", converts=True)
ENTRANTS = {
    "forebay": entrant("Forebay", Kind.OURS, "pytorch", tuning={"package": "forebay"}),
    "mosaic": peer(
        "Mosaic Streaming",
        Kind.KEEPS_A_CACHE,
        tuning={
            "package": "streaming",
            "shards": 64,
            "workers": 0,
            "shuffle_block": 0.17,
            "predownload": 0.1,
        },
    ),
    "litdata": peer(
        "LitData",
        Kind.KEEPS_A_CACHE,
        tuning={"package": "litdata", "shards": 64, "workers": 0, "max_pre_download": 4},
    ),
    "grain": peer(
        "Grain", Kind.KEEPS_NO_CACHE, tuning={"package": "grain", "shards": 64, "window": 0.05}
    ),
    "memmap": entrant(
        "A NumPy memmap", Kind.KEEPS_NO_CACHE, "pytorch", tuning={"package": "numpy"}, is_slow=True
    ),
}
ENTRANTS["mosaic-workers"] = with_workers(ENTRANTS["mosaic"], 2)


def prepare(bench: Bench, folder: Path, scale: float) -> Turn:
    folder.mkdir()
    generator = np.random.default_rng(0)
    for name, rows in [("web", BATCH_SIZE * 3 // 4), ("code", BATCH_SIZE // 4)]:
        shape = (int(scale * BATCHES) * rows, 2048)
        generator.integers(0, 50257, shape, np.uint16).tofile(folder / f"{name}.bin")
    data = Data.read(bench, folder, ENTRANTS["forebay"])
    return on_disk(bench, data, epochs=3, profile="reference")


WORKLOAD = Workload(
    "Two token sets, mixed (emulated disk)", "rows/s", ENTRANTS, {"forebay": 1.7}, prepare
)
