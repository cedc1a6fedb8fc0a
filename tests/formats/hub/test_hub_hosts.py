"""Against the libraries that people write and read such data with."""

import io
import os

import numpy
import pytest
import torch
from PIL import Image

# The library reads these when it is imported.
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}

import datasets
import huggingface_hub
import streaming

import forebay
from forebay.torch import DataLoader
from loaded import records_of
from rig import mock_hub


@pytest.fixture
def table():
    draw = numpy.random.default_rng(0)

    def png():
        Image.fromarray(draw.integers(0, 255, (8, 9, 3), "u1")).save(file := io.BytesIO(), "png")
        return {"bytes": file.getvalue(), "path": None}

    columns = {
        "image": [png() for _ in range(30)],
        "species": [row % 3 for row in range(30)],
        "caption": [None, "", *(f"é{row}" for row in range(28))],
        "embedding": draw.random((30, 4), "f4").tolist(),
    }
    features = {
        "image": datasets.Image(),
        "species": datasets.ClassLabel(names=["z", "y", "x"]),
        "caption": datasets.Value("string"),
        "embedding": datasets.List(datasets.Value("float32")),
    }
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def check(name, table):
    fields = {field: field for field in table.column_names}
    loader = DataLoader(
        name, batch_size=30, shuffle=False, decode=True, layout="hwc", fields=fields
    )
    [batch] = loader
    assert loader.classes == table.features["species"].names
    assert (batch["image"].numpy() == numpy.stack(table["image"][:])).all()
    assert batch["species"].tolist() == table["species"][:]
    assert batch["caption"] == table["caption"][:]
    assert torch.equal(batch["embedding"], torch.tensor(table["embedding"][:]))


def test_what_datasets_saves(run, work, table):
    table.to_parquet(work / "table.parquet")
    check(work / "table.parquet", table)
    in_workers = {"collate_fn": list, "transform": tuple, "num_workers": 1, "shuffle": False}
    [samples] = DataLoader(work / "table.parquet", 30, fields=["caption"], **in_workers)
    assert [caption for (caption,) in samples] == table["caption"][:]
    assert forebay.Dataset(work / "table.parquet", fields=["caption", "species"])[0] == (None, 0)

    datasets.DatasetDict(train=table, extra=table).save_to_disk(
        work / "saved", num_shards={"train": 3, "extra": 1}
    )
    datasets.load_from_disk(work / "saved/train").map(lambda row: {"more": 1})
    check(work / "saved/train", table)
    with pytest.raises(forebay.DataError, match="different splits"):
        forebay.Loader(work / "saved")

    run.forebay.report("convert", work / "saved/train", work / "out.parquet", to="parquet")
    ours = datasets.Dataset.from_parquet(str(work / "out.parquet"), cache_dir=str(work / "theirs"))
    assert ours.features == table.features
    assert ours.data.to_pylist() == table.data.to_pylist()


def test_the_hubs_own_client_reads_the_mock_and_we_read_its_cache(work, table, monkeypatch):
    table.to_parquet(work / "repository/data/train-00000-of-00001.parquet")
    (work / "repository/README.md").write_text("A card.\n")
    with mock_hub.serve() as hub:
        commit, hub.page_size = hub.push(work / "repository"), 2
        api = huggingface_hub.HfApi(hub.endpoint, token=False)
        assert api.dataset_info(mock_hub.REPOSITORY).sha == commit
        assert len(api.list_repo_files(mock_hub.REPOSITORY, repo_type="dataset")) == 2
        api.snapshot_download(mock_hub.REPOSITORY, repo_type="dataset", cache_dir=work / "hub")
        monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        check(f"hf://datasets/{mock_hub.REPOSITORY}", table)
    check(work / "hub/datasets--owner--name", table)


@pytest.mark.parametrize("compression", [None, "zstd", "gz"])
def test_mosaics_shards(work, compression):
    draw = numpy.random.default_rng(0)
    makers = {
        "bytes": lambda: draw.bytes(draw.integers(1, 999)),
        "str": lambda: "é" * draw.integers(9),
        "int": lambda: int(draw.integers(-(2**60), 2**60)),
        "float16": lambda: numpy.float16(draw.random()),
        "pil": lambda: Image.fromarray(draw.integers(0, 255, (3, 5, 3), "u1")),
        "ndarray": lambda: draw.integers(0, 99, (2, draw.integers(1, 300)), "i2"),
        "ndarray:float32": lambda: draw.random(draw.integers(1, 9), "f4"),
        "ndarray:uint16:2,3": lambda: draw.integers(0, 999, (2, 3), "u2"),
    }
    columns = {f"c{number}": encoding for number, encoding in enumerate(makers)}
    out = str(work / "set")
    with streaming.MDSWriter(
        out=out, columns=columns, compression=compression, size_limit=1 << 14
    ) as writer:
        for _ in range(200):
            writer.write({name: makers[encoding]() for name, encoding in columns.items()})
    ours = records_of(out)
    theirs = streaming.StreamingDataset(local=out, batch_size=1)
    assert len(ours) == len(theirs)
    for number, record in enumerate(ours):
        for name, value in theirs[number].items():
            if isinstance(value, str | bytes):
                assert record[name].tobytes() == os.fsencode(value)
            else:
                numpy.testing.assert_array_equal(record[name], numpy.asarray(value), strict=True)

    for shard in (work / "set").glob("shard.00001.*"):
        shard.unlink()
    with pytest.raises(forebay.DataError, match="it has only"):
        forebay.Loader(out)


def test_a_pickle_in_a_shard_is_never_loaded(work):
    with streaming.MDSWriter(out=str(work / "set"), columns={"a": "pkl", "b": "int"}) as writer:
        writer.write({"a": {2, 3}, "b": 1})
    with pytest.raises(forebay.DataError, match="its 'a' is a pickle"):
        forebay.Loader(work / "set")
    assert records_of(work / "set", ignore="a") == [{"b": 1}]
