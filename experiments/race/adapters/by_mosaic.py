"""Mosaic Streaming: the disk is its `remote`, and the tier its `local` cache."""

from typing import Any

import streaming
import torch

from race.adapters.datums import Datums
from race.adapters.workers import workers_of
from race.trainer import Job, main


def convert(job: Job) -> None:
    datums = Datums(job, job.source)
    columns = {"pixels": f"ndarray:uint8:{job.record_size}", "label": "int"}
    limit = job.size // job.tuning["shards"]
    with streaming.MDSWriter(out=job.data, columns=columns, size_limit=limit) as writer:
        for number in range(job.records):
            pixels, label = datums[number]
            writer.write({"pixels": pixels, "label": label})


def collate(samples: list[dict[str, Any]]) -> Any:
    return torch.utils.data.default_collate([(each["pixels"], each["label"]) for each in samples])


def open_loader(job: Job) -> Any:
    dataset = streaming.StreamingDataset(
        remote=job.data,
        local=job.tier,
        cache_limit=job.tier_size,
        batch_size=job.batch_size,
        shuffle=True,
        shuffle_algo="py1e",
        shuffle_seed=1000 * job.seed,
        shuffle_block_size=int(job.tuning["shuffle_block"] * job.records),
        predownload=int(job.tuning["predownload"] * job.records),
    )
    options = workers_of(job)
    return torch.utils.data.DataLoader(dataset, job.batch_size, collate_fn=collate, **options)


if __name__ == "__main__":
    main(streaming.__version__, open_loader, convert)
