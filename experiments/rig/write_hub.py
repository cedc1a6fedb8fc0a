"""Writes KIND of data to FOLDER, of about SIZE bytes once unpacked."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rig import hub_files

IMAGE_BYTES = 110_000
SHARD_BYTES = 500_000_000
VOCABULARY = 50257
draw = np.random.default_rng(0)


def write_images(folder: Path, layout: str, size: int) -> None:
    """Random bytes stand in for JPEGs: neither can be compressed."""
    shards = -(-size // SHARD_BYTES)
    for shard in range(shards):
        sizes = draw.integers(IMAGE_BYTES // 2, IMAGE_BYTES * 3 // 2, size // shards // IMAGE_BYTES)
        files = [b"\xff\xd8\xff" + draw.bytes(each) for each in sizes]
        labels = draw.integers(0, 100, len(files)).tolist()
        table = hub_files.image_table(files, labels, list(map(str, range(100))))
        hub_files.write_shard(table, folder / "data" / hub_files.shard_name(shard, shards), layout)


def write_lists(folder: Path, size: int) -> None:
    with pq.ParquetWriter(folder / "a.parquet", pa.schema({"ids": pa.list_(pa.int32())})) as out:
        for _ in range(size // 4_000_000):
            offsets = np.cumsum([0, *draw.integers(1, 2000, 1000)])
            tokens = draw.integers(0, VOCABULARY, offsets[-1], "i4")
            out.write_table(pa.table({"ids": pa.ListArray.from_arrays(offsets, tokens)}))


def write_zstd(folder: Path, size: int) -> None:
    lines = b"".join(b'{"text": "%s"}\n' % draw.bytes(1000).hex().encode() for _ in range(5000))
    packed = pa.compress(lines, "zstd", asbytes=True)
    for shard in range(size // len(lines)):
        (folder / f"part-{shard}.jsonl.zst").write_bytes(packed)


def main() -> None:
    kind, folder, size = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    folder.mkdir()
    if kind == "megatron":
        documents = draw.integers(0, VOCABULARY, (1000, 1000), "u2")
        hub_files.write_megatron(folder / "tokens", [*documents] * (size // 2_000_000), "uint16")
    elif kind == "lists":
        write_lists(folder, size)
    elif kind == "zstd":
        write_zstd(folder, size)
    else:
        write_images(folder, kind, size)


if __name__ == "__main__":
    main()
