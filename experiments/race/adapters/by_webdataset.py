"""WebDataset, on tar shards that it shuffles, and then through a shuffle buffer."""

import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
import webdataset

from race.adapters.datums import Datums
from race.adapters.workers import workers_of
from race.trainer import Job, main


def convert(job: Job) -> None:
    datums = Datums(job, job.source)
    count = math.ceil(job.records / job.tuning["shards"])
    with webdataset.ShardWriter(f"{job.data}/%03d.tar", maxcount=count, verbose=0) as writer:
        for number in range(job.records):
            pixels, label = datums[number]
            writer.write({"__key__": f"{number:08}", "raw": pixels.tobytes(), "cls": label})


def decode(sample: dict[str, Any]) -> tuple[Any, int]:
    return np.frombuffer(sample["raw"], np.uint8), int(sample["cls"])


def open_loader(job: Job) -> Any:
    urls = sorted(str(shard) for shard in Path(job.data).glob("*.tar"))
    samples = webdataset.WebDataset(
        urls, shardshuffle=len(urls), detshuffle=True, seed=1000 * job.seed
    )
    buffer = int(job.tuning["buffer"] * job.records / max(1, job.tuning["workers"]))
    shuffled = webdataset.DataPipeline(samples, webdataset.shuffle(buffer), webdataset.map(decode))
    return torch.utils.data.DataLoader(shuffled, job.batch_size, **workers_of(job))


if __name__ == "__main__":
    main(version("webdataset"), open_loader, convert)
