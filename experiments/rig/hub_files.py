"""Writes datasets as Hugging Face's `datasets` and Megatron do."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# As `datasets` wrote images up to its version 4.0, then up to 4.5, and since.
LAYOUTS: dict[str, dict[str, Any]] = {
    "dictionary": {"dictionary_pagesize_limit": 1 << 30},
    "snappy": {"write_page_index": True, "write_batch_size": 8},
    "plain": {
        "write_page_index": True,
        "write_batch_size": 8,
        "compression": {"image.bytes": "none"},
        "use_dictionary": ["label"],
    },
}


def image_table(files: Sequence[bytes], labels: Sequence[int], classes: Sequence[str]) -> Any:
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": classes}}
    images = [{"bytes": file, "path": f"{number}.jpg"} for number, file in enumerate(files)]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"image": images, "label": labels}, metadata=metadata)


def write_shard(table: Any, path: Path, layout: str, group_rows: int | None = None) -> None:
    in_100_mb = 100_000_000 * table.num_rows // table.nbytes
    rows = group_rows or (100 if layout == "dictionary" else in_100_mb)
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, row_group_size=rows, **LAYOUTS[layout])


def shard_name(number: int, shards: int, split: str = "train") -> str:
    return f"{split}-{number:05}-of-{shards:05}.parquet"


def write_images(
    table: Any, folder: Path, layout: str, shards: int = 1, group_rows: int | None = None
) -> None:
    for number, rows in enumerate(np.array_split(np.arange(table.num_rows), shards)):
        write_shard(table.take(rows), folder / shard_name(number, shards), layout, group_rows)


def write_megatron(
    prefix: Path, documents: Sequence[Any], dtype: str, sentence: int = 1 << 30
) -> None:
    """Each document is cut into sequences of up to `sentence` tokens."""
    lengths, firsts = list[int](), [0]
    with prefix.with_suffix(".bin").open("wb") as tokens:
        for document in documents:
            tokens.write(np.asarray(document, dtype).tobytes())
            starts = range(0, len(document), sentence)
            lengths += [min(sentence, len(document) - start) for start in starts]
            firsts.append(len(lengths))
    offsets = (np.cumsum(lengths) - lengths) * np.dtype(dtype).itemsize
    code = {"uint16": 8, "int32": 4}[dtype]
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(firsts))
    tables = [np.array(lengths, "i4"), offsets.astype("i8"), np.array(firsts, "i8")]
    prefix.with_suffix(".idx").write_bytes(header + b"".join(table.tobytes() for table in tables))
