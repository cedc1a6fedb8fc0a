"""Parquet and Arrow, against pyarrow."""

import datetime
import decimal
import json
import os
import random
import time

import numpy
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import forebay
from loaded import batches_of, ids_of, nested, records_of
from random_tables import check_against, random_table
from rig.hub_files import LAYOUTS, image_table, write_images

ROWS = 600


def write_stream(table, path, rows):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, rows)


@pytest.mark.parametrize("seed", range(40))
def test_random_schemas_give_pyarrows_values(work, seed):
    draw, table, path = random.Random(seed), random_table(seed, 150), work / "table"
    if seed % 4 == 0:
        write_stream(table, path, 40)
    elif seed % 8 == 1:
        pa.feather.write_feather(table, path, compression=draw.choice(["lz4", "uncompressed"]))
    else:
        pq.write_table(
            table,
            path,
            row_group_size=draw.choice([7, 60, 999]),
            compression=draw.choice(["none", "snappy", "zstd", "gzip", "brotli", "lz4"]),
            use_dictionary=draw.random() < 0.5,
            data_page_version=draw.choice(["1.0", "2.0"]),
            store_schema=draw.random() < 0.5,
        )
    check_against(table, records_of(path, block_size="4K"))


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_parts_of_a_row_group_are_read_by_their_pages(work, use_dictionary):
    draw = numpy.random.default_rng(0)
    columns = {
        "text": [draw.bytes(size).hex() for size in draw.integers(0, 900, 6000)],
        "ids": [draw.integers(0, 2**40, size) for size in draw.integers(0, 200, 6000)],
        "number": range(6000),
    }
    table = pa.table(columns)
    options = {"data_page_size": 50_000, "write_batch_size": 20, "write_page_index": True}
    pq.write_table(table, work / "t.parquet", use_dictionary=use_dictionary, **options)
    small = {"block_size": "512K", "dram": "30M" if use_dictionary else "12M", "strategy": "none"}
    check_against(table, records_of(work / "t.parquet", **small))
    loader = forebay.Loader(work / "t.parquet", order="stored", **small)
    assert sum(batch.size for batch in loader) == 6000
    assert loader.stats().single_reads == 0


def test_dram_has_room_to_unpack_a_large_dictionary(run, work):
    draw = random.Random(0)
    table = pa.table({"blob": [draw.randbytes(100_000) for _ in range(600)]})
    options = {"dram": "96M", "strategy": "none", "batch_size": 4}
    windows = {}
    for use_dictionary in [False, True]:
        path = work / f"{use_dictionary}.parquet"
        pq.write_table(table, path, row_group_size=60, use_dictionary=use_dictionary)
        check_against(table, records_of(path, **options))
        plan = run.forebay.report("plan", path, cache=run.cache, disk_rate="150MB/s", **options)
        windows[use_dictionary] = plan["plan"]["window_bytes"]
    assert windows[False] - windows[True] > 1.5 * 60 * 100_000


def test_options_for_csv_get_a_warning(work):
    pq.write_table(pa.table({"city": ["Ulm"]}), work / "a.parquet")
    with pytest.warns(forebay.ForebayWarning, match="do nothing for .*a.parquet"):
        forebay.Loader(work / "a.parquet", categorical=["city"])


def test_other_types_arrive_as_documented(work):
    table = pa.table(
        {
            "day": [datetime.date(1970, 1, 3)],
            "time": pa.array([5], pa.timestamp("ms")),
            "price": [decimal.Decimal("-12.30")],
            "kind": pa.array(["b"]).dictionary_encode(),
            "box": pa.array([[[1, 2], [3, 4], [5, 6]]], pa.list_(pa.list_(pa.int16(), 2))),
            "map": pa.array([[("k", 1), ("ey", 2)]], pa.map_(pa.string(), pa.int8())),
            "half": numpy.array([1.5], "f2"),
            "nothing": [None],
        }
    )
    pq.write_table(table, work / "t.parquet")
    [record] = records_of(work / "t.parquet")
    assert [record[name].tolist() for name in ["day", "time", "half"]] == [2, 5, 1.5]
    assert [record[name].tobytes() for name in ["price", "kind"]] == [b"-12.30", b"b"]
    assert record["box"].tolist() == [[1, 2], [3, 4], [5, 6]]
    assert (nested(record, "map.key", True), record["map.value"].tolist()) == (
        [b"k", b"ey"],
        [1, 2],
    )
    assert record["nothing"] is None


@pytest.fixture
def images(work):
    draw = random.Random(0)
    files = [b"\xff\xd8\xff" + draw.randbytes(draw.randrange(20_000, 40_000)) for _ in range(ROWS)]
    return files, image_table(files, [row % 7 for row in range(ROWS)], list("gfedcba"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_of_images_streams_and_caches(run, work, images, layout):
    files, table = images
    write_images(table, work / "data", layout, shards=2)
    options = {"cache": run.cache, "cache_size": "10M", "dram": "64M"}
    records = records_of(work / "data", **options)
    assert [record["image"].tobytes() for record in records] == files
    assert forebay.Loader(work / "data", **options).classes == list("gfedcba")

    report = run.forebay.report("read", work / "data", cache=work / "other", epochs=2)
    size = sum(map(len, files))
    assert report["open"]["disk_bytes"] < size / 50
    assert [epoch["single_reads"] for epoch in report["epochs"]] == [0, 0]
    assert report["epochs"][0]["disk_bytes"] < 1.2 * size
    assert report["epochs"][1]["disk_bytes"] == 0

    labels = run.forebay.report("read", work / "data", cache=work / "other", fields="label")
    assert labels["epochs"][0]["disk_bytes"] < size / 100


@pytest.mark.parametrize("order", ["rolling", "sub-dataset", "stored", "full", "balanced"])
def test_every_order_resumes_and_ignores_the_cache(work, images, order):
    files, table = images
    write_images(table, work / "data", "dictionary", shards=2, group_rows=20)
    options = {"order": order, "batch_size": 50, "block_size": "1M", "sub_dataset_size": "4M"}
    options |= {"rare_size": 0} if order == "balanced" else {}
    batches = batches_of(work / "data", **options, strategy="none", dram="16M")
    assert all(record["image"].tobytes() == files[id] for each in batches for id, record in each)
    ids = [id for batch in batches for id, _ in batch]
    assert ids == ids_of(work / "data", **options, cache=work / "cache")

    loader = forebay.Loader(work / "data", **options)
    next(iter(loader))
    assert ids_of(work / "data", state=loader.state_dict()) == ids[50:]


def test_ranks_share_the_rows_out(work, images):
    write_images(images[1], work / "data", "plain", shards=3)
    shares = [ids_of(work / "data", rank=rank, world_size=4) for rank in range(4)]
    assert sorted(id for share in shares for id in share) == list(range(ROWS))


def test_sorted_classes_are_noticed(run, work, images):
    table = image_table(images[0], [row // 30 for row in range(ROWS)], list(map(str, range(20))))
    write_images(table, work / "data", "plain")
    assert run.forebay.report("info", work / "data")["sorted_by_class"]


def test_strings_that_outgrow_their_estimate_are_still_right(work):
    texts = ["a", "b" * 3000, "c"] * 700
    with pq.ParquetWriter(
        work / "t.parquet", pa.schema({"text": pa.string()}), write_statistics=False
    ) as writer:
        writer.write_table(pa.table({"text": texts}), 300)
    for options in [{}, {"strategy": "none", "dram": "8M", "block_size": "16K"}]:
        records = records_of(work / "t.parquet", **options)
        assert [record["text"].tobytes().decode() for record in records] == texts


def test_a_column_of_nulls_takes_its_type_from_other_shards(work):
    pq.write_table(pa.table({"a": [1], "b": [None]}), work / "0.parquet")
    pq.write_table(pa.table({"b": ["x"], "a": [2]}), work / "1.parquet")
    first, second = records_of(work / "*.parquet")
    assert (first["a"], first["b"], second["a"], second["b"].tobytes()) == (1, None, 2, b"x")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"a": [1.5]}, "1.parquet: it has another type for 'a'"),
        ({"a": pa.array([1], pa.duration("s"))}, "1.parquet: it has another type for 'a'"),
        ({"b": [1]}, "1.parquet: it lacks 'a'"),
        ({"a": [1], "b": [1]}, "1.parquet: it has 2 columns"),
    ],
)
def test_shards_that_differ_are_refused(work, other, message):
    pq.write_table(pa.table({"a": [1]}), work / "0.parquet")
    pq.write_table(pa.table(other), work / "1.parquet")
    with pytest.raises(forebay.DataError, match=message):
        forebay.Loader(work / "*.parquet")


def test_damage_is_named_or_skipped(work):
    table = pa.table({"a": numpy.arange(3000)})
    for name in ["0.parquet", "1.parquet"]:
        pq.write_table(table, work / name, row_group_size=1000, write_page_checksum=True)
    chunk = pq.read_metadata(work / "1.parquet").row_group(1).column(0)
    damaged = bytearray((work / "1.parquet").read_bytes())
    damaged[chunk.data_page_offset + 200] ^= 1
    (work / "1.parquet").write_bytes(damaged)
    place = f"1.parquet: record 4000 at offset {chunk.dictionary_page_offset}: .*CRC"
    with pytest.raises(forebay.DataError, match=place):
        ids_of(work / "*.parquet", order="stored")
    assert len(ids_of(work / "*.parquet", on_error="skip")) == 5000

    (work / "1.parquet").write_bytes(damaged[:-20])
    with pytest.raises(forebay.DataError, match=r"1\.parquet: its metadata cannot be read"):
        forebay.Loader(work / "*.parquet")
    assert len(ids_of(work / "*.parquet", on_error="skip")) == 3000


@pytest.mark.parametrize("container", ["parquet", "arrow"])
def test_any_damage_gives_records_or_an_error(work, container):
    draw, outcomes = random.Random(0), set()
    for seed in range(int(os.environ.get("DAMAGED_TABLES", "150"))):
        table, path = random_table(seed, 12), work / str(seed)
        pq.write_table(table, path, 5) if container == "parquet" else write_stream(table, path, 5)
        content = bytearray(path.read_bytes())
        for _ in range(draw.choice([1, 1, 4])):
            content[draw.randrange(len(content))] = draw.choice(
                [0, 1, 127, 255, draw.randrange(256)]
            )
        path.write_bytes(content)
        try:
            outcomes.add(len(ids_of(path, strategy="none")) > 0)
        except forebay.Error:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_what_cannot_be_delivered_is_a_bad_record(work):
    pq.write_table(pa.table({"a": [[1], [2, None]]}), work / "list.parquet")
    with pytest.raises(forebay.DataError, match=r"record 1 .* 'a' has a null in a list"):
        ids_of(work / "list.parquet")
    pq.write_table(pa.table({"image": [None, {"path": "a.jpg"}, {"bytes": b""}]}), work / "i")
    with pytest.raises(forebay.DataError, match=r"record 1 .* 'image' has no bytes"):
        ids_of(work / "i")
    with pytest.raises(forebay.OptionError, match="no field 'b'; it has 'a'"):
        forebay.Loader(work / "list.parquet", fields=["b"])


def put(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".parquet"):
            pq.write_table(pa.table({"a": [1, 2]}), root / name)
        else:
            (root / name).write_text("{}\n")


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"],
        ["data/train-00000-of-00001.parquet", "data/unsupervised-00000-of-00001.parquet"],
        ["default/train/0000.parquet", "default/extra/0000.parquet"],
        ["train.parquet", "unsupervised.parquet"],
        ["dataset_dict.json", "one/a.parquet", "two/a.parquet"],
    ],
)
def test_splits_are_never_mixed_by_accident(work, names):
    put(work / "repository", *names)
    with pytest.raises(forebay.DataError, match="named like different splits"):
        forebay.Loader(work / "repository")


def test_shards_of_an_older_saving_are_refused(work):
    put(work / "data", *(f"data-0000{n}-of-0000{count}.parquet" for n, count in ["01", "02", "12"]))
    with pytest.raises(forebay.DataError, match="from different savings"):
        forebay.Loader(work / "data")


def test_the_hubs_cache_is_read_through_its_snapshot(work, monkeypatch):
    cache = work / "hub/datasets--me--set"
    shards = [f"data/train-0000{number}-of-00002.parquet" for number in range(2)]
    put(cache / "snapshots/old", shards[0])
    put(cache / "snapshots/new", "README.md", "load.py", "infos.json", *shards)
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text("new")
    assert len(ids_of(cache)) == len(ids_of(cache / "data/train-*")) == 4
    monkeypatch.setenv("HF_HOME", str(work))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert len(ids_of("hf://datasets/me/set")) == 4
    with pytest.raises(forebay.DataError, match="only 1 of its 2 shards"):
        forebay.Loader("hf://datasets/me/set@old")


@pytest.mark.parametrize("seed", range(4))
def test_convert_writes_parquet_that_pyarrow_reads(run, work, seed):
    draw = numpy.random.default_rng(seed)
    columns = {
        "text": [None, "", *(draw.bytes(9).hex() for _ in range(98))],
        "flag": draw.random(100) < 0.5,
        "count": [None, *range(99)],
        "grid": draw.random((100, 2, 3)).tolist(),
        "ids": [list(range(size)) for size in draw.integers(0, 5, 100)],
    }
    pq.write_table(pa.table(columns), work / "in.parquet")
    fields = ",".join(columns)
    run.forebay.report("convert", work / "in.parquet", work / "out", to="parquet", fields=fields)
    assert pq.read_table(work / "out").to_pylist() == pa.table(columns).to_pylist()


def test_convert_keeps_images_and_classes(run, work, images):
    files, table = images
    write_images(table, work / "data", "plain")
    run.forebay.report("convert", work / "data", work / "out.parquet", to="parquet", shuffle=True)
    written = pq.read_table(work / "out.parquet")
    pairs = {row["image"]["bytes"]: row["label"] for row in written.to_pylist()}
    assert pairs == {file: row % 7 for row, file in enumerate(files)}
    features = json.loads(written.schema.metadata[b"huggingface"])["info"]["features"]
    assert (features["image"]["_type"], features["label"]["names"]) == ("Image", list("gfedcba"))

    run.forebay.report("convert", work / "data", work / "out.tar", to="tar")
    records = records_of(work / "out.tar")
    assert [(each["image.jpg"].tobytes(), each["cls"]) for each in records] == [
        (file, row % 7) for row, file in enumerate(files)
    ]


def test_a_cached_table_outlives_a_chmod_but_not_a_rewrite_with_its_old_time(run, work):
    path = work / "set.parquet"
    table = pa.table({"data": [b"x" * 10_000] * 100})
    pq.write_table(table, path, compression="none", use_dictionary=False, row_group_size=10)
    loader = forebay.Loader(path, cache=run.cache, strategy="fixed", batch_size=10)

    def read_for(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            assert sum(batch.size for batch in loader) == 100
            time.sleep(0.05)

    read_for(0.1)
    path.chmod(0o600)
    read_for(2.5)
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(path.read_bytes().index(b"x" * 10_000, before.st_size * 5 // 7) + 9000)
        file.write(b"y")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(forebay.DataError, match=r"set\.parquet: the file has changed"):
        read_for(30)


def test_info_tells_strings_from_bytes(run, work):
    pq.write_table(pa.table({"caption": ["a cat", "dog"], "blob": [b"ab", b"c"]}), work / "t")
    fields = run.forebay.report("info", work / "t")["fields"]
    assert {field["name"]: field["is_text"] for field in fields} == {"caption": True, "blob": False}
