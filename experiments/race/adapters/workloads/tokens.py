"""Two files of tokens, mixed by weight into rows of int64. The weights are those of their sizes,
so that every loader's epoch has each row once."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from race.adapters.workers import workers_of
from race.adapters.workloads import Epochs, forebays_options, main
from race.trainer import Job

LENGTH = 2048
WEIGHTS = {"web": 3, "code": 1}


def rows_of(folder: str, name: str) -> Any:
    return np.asarray(np.memmap(f"{folder}/{name}.bin", np.uint16, "r")).reshape(-1, LENGTH)


def widened(batches: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    for tokens in batches:
        yield np.asarray(tokens, np.int64), np.zeros(len(tokens), int)


def shard_rows(job: Job) -> int:
    return int(-(-job.records // job.tuning["shards"]))


def as_stored(job: Job) -> Iterable[Any]:
    sets = [rows_of(job.source, name) for name in WEIGHTS]
    return widened(rows[at : at + 1000] for rows in sets for at in range(0, len(rows), 1000))


def by_forebay(job: Job) -> Iterable[Any]:
    from forebay.torch import DataLoader

    loader = DataLoader(
        [f"{job.data}/{name}.bin" for name in WEIGHTS],
        weights=list(WEIGHTS.values()),
        token_type="uint16",
        sequence_length=LENGTH,
        **forebays_options(job),
    )
    return Epochs(lambda _: widened(tokens for (tokens,) in loader))


def by_memmap(job: Job) -> Iterable[Any]:
    """As nanoGPT does, but without repeats, and with one gather for each file in a batch."""
    sets = [rows_of(job.data, name) for name in WEIGHTS]
    generator = np.random.default_rng(job.seed)

    def epoch(_: int) -> Iterator[Any]:
        steps = job.records // job.batch_size
        orders = [generator.permutation(len(rows)).reshape(steps, -1) for rows in sets]
        for picks in zip(*orders, strict=True):
            yield np.concatenate([rows[each] for rows, each in zip(sets, picks, strict=True)])

    return Epochs(lambda number: widened(epoch(number)))


def write_mds(job: Job) -> None:
    import streaming

    columns, limit = {"tokens": "bytes"}, job.size // job.tuning["shards"]
    for name in WEIGHTS:
        with streaming.MDSWriter(
            out=f"{job.data}/{name}", columns=columns, size_limit=limit
        ) as out:
            for row in rows_of(job.source, name):
                out.write({"tokens": row.tobytes()})


def joined(rows: list[Any]) -> Any:
    return np.frombuffer(b"".join(rows), np.uint16).reshape(-1, LENGTH)


def from_mds(samples: list[dict[str, bytes]]) -> Any:
    return joined([sample["tokens"] for sample in samples])


def by_mosaic(job: Job) -> Iterable[Any]:
    import streaming
    import torch

    dataset = streaming.StreamingDataset(
        streams=[
            streaming.Stream(remote=f"{job.data}/{name}", local=f"{job.tier}/{name}", repeat=1)
            for name in WEIGHTS
        ],
        cache_limit=job.tier_size,
        batch_size=job.batch_size,
        shuffle=True,
        shuffle_algo="py1e",
        shuffle_seed=1000 * job.seed,
        shuffle_block_size=int(job.tuning["shuffle_block"] * job.records),
        predownload=int(job.tuning["predownload"] * job.records),
    )
    options = workers_of(job)
    loader = torch.utils.data.DataLoader(dataset, job.batch_size, collate_fn=from_mds, **options)
    return Epochs(lambda _: widened(loader))


def rows_from(job: Job, name: str, first: int) -> Iterator[bytes]:
    for row in rows_of(job.source, name)[first : first + shard_rows(job)]:
        yield row.tobytes()


def write_chunks(job: Job) -> None:
    """A row is an item. Its TokensLoader fails with a KeyError when chunks are evicted."""
    import litdata

    for name in WEIGHTS:
        litdata.optimize(
            partial(rows_from, job, name),
            list(range(0, len(rows_of(job.source, name)), shard_rows(job))),
            f"{job.data}/{name}",
            chunk_size=shard_rows(job),
            num_workers=1,
        )


def by_litdata(job: Job) -> Iterable[Any]:
    import litdata

    shares = {name: weight / sum(WEIGHTS.values()) for name, weight in WEIGHTS.items()}
    sets = [
        litdata.StreamingDataset(
            f"local:{job.data}/{name}",
            cache_dir=f"{job.tier}/{name}",
            max_cache_size=int(share * job.tier_size),
            max_pre_download=job.tuning["max_pre_download"],
            item_shuffle_window="full",
            batch_decode=0,
            shuffle=True,
            seed=job.seed,
        )
        for name, share in shares.items()
    ]
    mix = litdata.CombinedStreamingDataset(sets, seed=job.seed, iterate_over_all=True)
    loader = litdata.StreamingDataLoader(
        mix, batch_size=job.batch_size, collate_fn=joined, **workers_of(job)
    )
    return Epochs(lambda _: widened(loader))


def write_array_records(job: Job) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    for name in WEIGHTS:
        rows = rows_of(job.source, name)
        for first in range(0, len(rows), shard_rows(job)):
            writer = ArrayRecordWriter(f"{job.data}/{name}-{first:09}", "group_size:1,uncompressed")
            for row in rows[first : first + shard_rows(job)]:
                writer.write(row.tobytes())
            writer.close()


def by_grain(job: Job) -> Iterable[Any]:
    """It shuffles shards, and then a window: its global shuffle would seek for each row."""
    import grain
    from array_record.python.array_record_module import ArrayRecordReader

    def read_whole(shard: Path) -> Any:
        rows = ArrayRecordReader(str(shard)).read_all()
        return grain.MapDataset.source(rows).to_iter_dataset(grain.ReadOptions(0, 0))

    def stream(name: str, seed: int) -> Any:
        shards = grain.MapDataset.source(sorted(Path(job.data).glob(f"{name}-*"))).shuffle(seed)
        rows = grain.experimental.InterleaveIterDataset(shards.map(read_whole), cycle_length=1)
        window = int(job.tuning["window"] * job.records * WEIGHTS[name] / sum(WEIGHTS.values()))
        return grain.experimental.WindowShuffleIterDataset(rows, window_size=window, seed=seed)

    def epoch(number: int) -> Iterable[Any]:
        streams = [stream(name, 1000 * job.seed + number) for name in WEIGHTS]
        mix = grain.IterDataset.mix(streams, list(WEIGHTS.values()))
        return widened(mix.batch(job.batch_size, batch_fn=joined))

    return Epochs(epoch)


if __name__ == "__main__":
    main(
        {
            "stored": as_stored,
            "forebay": by_forebay,
            "numpy": by_memmap,
            "streaming": by_mosaic,
            "litdata": by_litdata,
            "grain": by_grain,
        },
        {"streaming": write_mds, "litdata": write_chunks, "grain": write_array_records},
    )
