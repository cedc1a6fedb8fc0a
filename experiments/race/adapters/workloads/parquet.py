"""Image Parquet from a mock of the Hub. The images stay bytes, so that decoding hides nothing."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from race.adapters.workers import workers_of
from race.adapters.workloads import Epochs, forebays_options, main
from race.trainer import Job


def tails_of(files: Iterable[Any]) -> Any:
    """An image is known by its last eight bytes, which are random."""
    return np.frombuffer(b"".join(bytes(file[-8:]) for file in files), np.uint64)


def summed_up(rows: list[dict[str, Any]]) -> tuple[Any, list[int]]:
    return tails_of(row["image"]["bytes"] for row in rows), [row["label"] for row in rows]


def as_stored(job: Job) -> Iterable[Any]:
    import pyarrow.parquet as pq

    shards = map(pq.ParquetFile, sorted(Path(job.source).rglob("*.parquet")))
    return (summed_up(rows.to_pylist()) for shard in shards for rows in shard.iter_batches(1000))


def by_forebay(job: Job) -> Iterable[Any]:
    from forebay.torch import DataLoader

    loader = DataLoader(f"{job.data}/train-*", **forebays_options(job))
    return Epochs(
        lambda _: ((tails_of(file.numpy() for file in files), labels) for files, labels in loader)
    )


def by_datasets(job: Job) -> Iterable[Any]:
    import datasets

    features = datasets.Features(image=datasets.Image(decode=False), label=datasets.Value("int64"))
    stream = datasets.load_dataset(
        "parquet",
        data_files=f"{job.data}/train-*",
        split="train",
        streaming=True,
        features=features,
    ).shuffle(seed=job.seed)
    loader = torch.utils.data.DataLoader(stream, job.batch_size, collate_fn=list, **workers_of(job))

    def epoch(number: int) -> Iterable[Any]:
        stream.set_epoch(number)
        return map(summed_up, loader)

    return Epochs(epoch)


def by_litdata(job: Job) -> Iterable[Any]:
    import litdata

    dataset = litdata.StreamingDataset(
        job.data,
        cache_dir=job.tier,
        max_cache_size=job.tier_size,
        max_pre_download=job.tuning["max_pre_download"],
        shuffle=True,
        seed=job.seed,
    )
    loader = litdata.StreamingDataLoader(
        dataset, batch_size=job.batch_size, collate_fn=list, **workers_of(job)
    )
    return Epochs(lambda _: map(summed_up, loader))


if __name__ == "__main__":
    loaders = {"forebay": by_forebay, "datasets": by_datasets, "litdata": by_litdata}
    main({"stored": as_stored, **loaders}, {})
