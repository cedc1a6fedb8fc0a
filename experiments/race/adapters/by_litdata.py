"""LitData, with its chunks cached on the tier. Mapping them where they lie is much slower."""

from functools import partial
from typing import Any

import litdata

from race.adapters.datums import Datums
from race.adapters.workers import workers_of
from race.trainer import Job, main


def sample(job: Job, number: int) -> tuple[Any, int]:
    return Datums(job, job.source)[number]


def convert(job: Job) -> None:
    litdata.optimize(
        partial(sample, job),
        list(range(job.records)),
        job.data,
        chunk_bytes=job.size // job.tuning["shards"],
        num_workers=2,
        keep_data_ordered=True,
    )


def open_loader(job: Job) -> Any:
    dataset = litdata.StreamingDataset(
        f"local:{job.data}",
        cache_dir=job.tier,
        max_cache_size=job.tier_size,
        shuffle=True,
        seed=job.seed,
        item_shuffle_window="full",
        batch_decode=0,  # Otherwise it decodes a window of records for each one that it draws.
        max_pre_download=job.tuning["max_pre_download"],
    )
    return litdata.StreamingDataLoader(dataset, batch_size=job.batch_size, **workers_of(job))


if __name__ == "__main__":
    main(litdata.__version__, open_loader, convert)
