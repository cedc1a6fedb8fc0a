"""JSONL, against Python's own reader; and compression around it."""

import gzip
import io
import json
import lzma
import random
import time
import zipfile

import numpy
import pyarrow as pa
import pytest

import forebay
from loaded import ids_of, records_of
from random_tables import OF_JSON, check_against, random_table

PACKERS = {
    "gz": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def lines_of(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


def texts_in(dataset, **options):
    return [record["text"].tobytes().decode() for record in records_of(dataset, **options)]


@pytest.mark.parametrize("seed", range(25))
def test_random_schemas_give_pythons_values(work, seed):
    table = random_table(seed, 200, OF_JSON)
    rows = table.to_pylist()
    for shard in range(2):
        text = lines_of(rows[100 * shard : 100 * shard + 100], ensure_ascii=seed % 2 == 0)
        (work / f"{shard}.jsonl").write_text(text)
    check_against(table, records_of(work / "*.jsonl"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n \n"])
def test_files_as_people_save_them(work, encoding, ending):
    texts = ["é", "", "x" * 40_000]
    lines = [json.dumps({"text": text}, ensure_ascii=False) for text in texts]
    (work / "a.json").write_bytes(ending.join(lines).encode(encoding))
    assert texts_in(work / "a.json") == texts


def test_types_are_those_of_all_lines(work):
    rows = [{"n": 1, "odd": 1}, {"n": 2.5, "odd": "1", "late": True}]
    (work / "a.jsonl").write_text(lines_of(rows))
    with pytest.warns(match="'odd' has values of several types"):
        first, second = records_of(work / "a.jsonl")
    assert (first["n"].dtype, first["n"], second["n"]) == (numpy.float64, 1, 2.5)
    assert [each["odd"].tobytes() for each in (first, second)] == [b"1", b'"1"']
    assert (first["late"], second["late"]) == (None, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"a": 1', "it is not JSON"), ("[1]", "no object"), ('{"a": Infinity}', "for Infinity")],
)
def test_a_bad_line_is_named_or_skipped(work, line, cause):
    (work / "a.jsonl").write_text(f'{{"a": 1}}\n\n{line}\n{{"a": 2}}\n')
    with pytest.raises(
        forebay.DataError, match=f"a.jsonl: record 1 at offset 10: line 3: .*{cause}"
    ):
        forebay.Loader(work / "a.jsonl")
    assert [record["a"] for record in records_of(work / "a.jsonl", on_error="skip")] == [1, 2]


def test_nan_is_a_missing_value(work):
    rows = [{"x": [1.5, numpy.nan], "text": '\\" NaN'}, {"x": [numpy.nan, 2], "text": numpy.nan}]
    (work / "a.jsonl").write_text(lines_of(rows))
    first, second = records_of(work / "a.jsonl")
    assert numpy.array_equal([first["x"], second["x"]], [row["x"] for row in rows], equal_nan=True)
    assert (first["text"].tobytes().decode(), second["text"]) == (rows[0]["text"], None)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_refused_with_the_remedy(work, indent):
    (work / "a.json").write_text(json.dumps([{"a": 1, "b": 2}] * 3, indent=indent))
    with pytest.raises(forebay.DataError, match=r"line 1: .*jq -c"):
        forebay.Loader(work / "a.json")


def write_shards(work, extension, shards, lines=40):
    draw = random.Random(0)
    texts = [draw.randbytes(draw.randrange(900)).hex() for _ in range(shards * lines)]
    for shard in range(shards):
        plain = lines_of({"text": text} for text in texts[shard * lines :][:lines]).encode()
        # As two streams, which `cat` and parallel packers make.
        packed = PACKERS[extension](plain[:999]) + PACKERS[extension](plain[999:])
        (work / f"part-{shard:02}.jsonl.{extension}").write_bytes(packed)
    return texts


@pytest.mark.parametrize("extension", PACKERS)
@pytest.mark.parametrize("shards", [1, 9])
def test_compression_changes_nothing(work, extension, shards):
    texts = write_shards(work, extension, shards)
    assert texts_in(work / "part-*") == texts

    packed = (work / f"part-00.jsonl.{extension}").read_bytes()
    (work / f"part-00.jsonl.{extension}").write_bytes(packed[:-30])
    with pytest.raises(forebay.DataError, match=r"part-00\.jsonl.*compressed data is cut short"):
        forebay.Loader(work / "part-*")


def test_shards_far_larger_than_the_cache_stream(run, work):
    texts = write_shards(work, "zst", 64, lines=400)
    size = sum(map(len, texts))
    options = {"cache": run.cache, "cache_size": size // 10, "dram": size // 4}
    assert texts_in(work / "part-*", **options) == texts
    epoch = run.forebay.report("read", work / "part-*", **options)["epochs"][0]
    assert epoch["single_reads"] == 0
    assert epoch["disk_bytes"] < 1.1 * size
    with forebay.Loader(work / "part-*", **options) as loader:
        for _ in range(2):
            assert sum(batch.size for batch in loader) == len(texts)
            (work / "part-07.jsonl.zst").chmod(0o600)
            time.sleep(1.5)  # For its cached blocks to be compared.
        assert sum(batch.size for batch in loader) == len(texts)
    shares = [ids_of(work / "part-*", rank=rank, world_size=2) for rank in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(len(texts)))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zip_reads_as_the_folder_that_it_holds(work, method):
    files = {f"set/{kind}/{n}.jpg": f"{kind} {n}" for kind in ["dog", "été"] for n in [3, 2]}
    with zipfile.ZipFile(work / "set.zip", "w", method) as archive:
        for name, content in (files | {"__MACOSX/set/._dog": "x"}).items():
            archive.writestr(name, content)
    records = records_of(work / "set.zip")
    assert [(each["data"].tobytes().decode(), each["label"]) for each in records] == [
        ("dog 2", 0),
        ("dog 3", 0),
        ("été 2", 1),
        ("été 3", 1),
    ]
    assert forebay.Loader(work / "set.zip").classes == ["dog", "été"]


def test_an_npz_has_its_arrays_side_by_side(work):
    arrays = {"x": numpy.arange(12).reshape(4, 3), "y": numpy.arange(4)}
    numpy.savez(packed := io.BytesIO(), **arrays)
    (work / "a.npz").write_bytes(packed.getvalue())
    records = records_of(work / "a.npz")
    assert all((numpy.stack([r[name] for r in records]) == arrays[name]).all() for name in arrays)

    (work / "b.npz").write_bytes(packed.getvalue().replace(b"\x0b\0\0\0\0", b"\x0c\0\0\0\0", 1))
    with pytest.raises(forebay.DataError, match=r"b\.npz: the ZIP archive cannot be read"):
        forebay.Loader(work / "b.npz")


def test_what_else_a_folder_of_json_may_be(work):
    for name in ["classes/neg/part_0.json", "classes/pos/part_0.json", "logs/log.jsonl"]:
        (work / name).parent.mkdir(parents=True)
        (work / name).write_text('{"step": 1}\n')
    assert forebay.Loader(work / "classes").classes == ["neg", "pos"]
    (work / "logs/part-0.csv").write_text("1,2\n")
    with pytest.raises(forebay.DataError, match="either may be the dataset"):
        forebay.Loader(work / "logs")
