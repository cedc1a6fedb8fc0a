"""JPEG class folders on the emulated share, with DeiT's recipe."""

from functools import partial
from pathlib import Path

from race.entrants import Entrant, Kind
from race.workloads.workload import Data, Turn, Workload, on_disk
from rig.bench import Bench
from rig.media import PHOTOS, lay_out_photos

entrant = partial(Entrant, adapter="workloads.jpegs")
peer = partial(entrant, kind=Kind.KEEPS_NO_CACHE)
ours = partial(entrant, kind=Kind.OURS, host="pytorch")
ENTRANTS = {
    "forebay": ours("Forebay", tuning={"package": "forebay"}),
    "shrink": ours(
        "Forebay, `shrink` 256", tuning={"package": "forebay", "options": {"shrink": 256}}
    ),
    "pytorch": peer("PyTorch with timm", host="pytorch", tuning={"package": "timm", "workers": 4}),
    "dali": peer("DALI", host="dali", tuning={"package": "nvidia.dali"}),
    "ffcv": peer("FFCV", host="ffcv", tuning={"package": "ffcv", "os_cache": False}, converts=True),
    "spdl": peer("SPDL", host="streamers", tuning={"package": "spdl", "readers": 8}),
    "turboloader": peer(
        "TurboLoader", host="streamers", tuning={"package": "turboloader"}, converts=True
    ),
}


def prepare(bench: Bench, folder: Path, scale: float) -> Turn:
    lay_out_photos(bench, folder, int(scale * PHOTOS))
    return on_disk(bench, Data.read(bench, folder, ENTRANTS["forebay"]), epochs=2, profile="share")


WORKLOAD = Workload(
    "JPEGs, DeiT's recipe (emulated share)",
    "images/s",
    ENTRANTS,
    {"forebay": 2, "shrink": 4},
    prepare,
)
