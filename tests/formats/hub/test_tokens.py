"""Files and columns of tokens."""

import gzip

import numpy
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import forebay
from loaded import records_of
from rig.hub_files import write_megatron

LENGTH = 64


@pytest.fixture
def documents():
    draw = numpy.random.default_rng(0)
    return [draw.integers(0, 65_000, size) for size in [5, 0, *draw.integers(0, 300, 200), 0]]


def rows_of(values):
    flat = numpy.concatenate(values)
    return flat[: len(flat) // LENGTH * LENGTH].reshape(-1, LENGTH)


def starts_of(documents):
    return [numpy.arange(len(document)) == 0 for document in documents]


def column_of(records, name):
    return numpy.stack([record[name] for record in records])


@pytest.mark.parametrize("name", ["set", "set.bin", "set.idx", "."])
@pytest.mark.parametrize("type", ["uint16", "int32"])
def test_megatron(work, documents, name, type):
    (folder := work / "data").mkdir()
    write_megatron(folder / "set", documents, type, sentence=100)
    whole = records_of(folder / name)
    assert [record["tokens"].tolist() for record in whole] == [each.tolist() for each in documents]
    packed = records_of(folder / name, sequence_length=LENGTH, fields=["tokens", "boundaries"])
    assert packed[0]["tokens"].dtype == numpy.int64
    assert (column_of(packed, "tokens") == rows_of(documents)).all()
    assert (column_of(packed, "boundaries") == rows_of(starts_of(documents))).all()


def llmc(magic, version, tokens):
    return (
        numpy.pad([magic, version, len(tokens)], (0, 253)).astype("i4").tobytes() + tokens.tobytes()
    )


def test_files_without_documents(work, documents):
    tokens = numpy.concatenate(documents)
    tokens[:2] = 0x8B1F, 8  # As gzip starts.
    (work / "gpt2.bin").write_bytes(llmc(20240520, 1, tokens.astype("u2")))
    (work / "llama.bin").write_bytes(llmc(20240801, 7, tokens.astype("u4")))
    numpy.save(work / "array.npy", tokens.astype("u2"))
    tokens.astype("u2").tofile(work / "bare.bin")
    (work / "packed").mkdir()
    for name in ["gpt2.bin", "bare.bin"]:
        (work / f"packed/{name}.gz").write_bytes(gzip.compress((work / name).read_bytes()))
    names = ["gpt2.bin", "llama.bin", "array.npy", "bare.bin"]
    for name in [*names, "packed/gpt2.bin.gz", "packed/bare.bin.gz"]:
        stated = {"token_type": numpy.uint16} if "bare" in name else {}
        records = records_of(work / name, sequence_length=LENGTH, **stated)
        assert (column_of(records, "tokens") == rows_of([tokens])).all()

    with pytest.raises(forebay.DataError, match="set `token-type`"):
        forebay.Loader(work / "bare.bin", sequence_length=LENGTH)
    with pytest.raises(forebay.OptionError, match="sequence-length"):
        forebay.Loader(work / "gpt2.bin")
    with pytest.raises(forebay.DataError, match="its tokens are uint32"):
        forebay.Loader(work / "{gpt2,llama}.bin", sequence_length=LENGTH)


def test_token_type_is_only_for_bare_tokens(work):
    tokens = numpy.arange(4 * LENGTH)
    (work / "bare").mkdir()
    tokens.astype("u2").tofile(work / "bare/a.bin")
    (work / "bare/meta.pkl").write_bytes(bytes(2 * LENGTH))
    (work / "llama.bin").write_bytes(llmc(20240801, 7, tokens.astype("u4")))
    pq.write_table(pa.table({"ids": [tokens]}), work / "table")
    names = [work / name for name in ["bare", "llama.bin", "table"]]
    records = records_of(names, sequence_length=LENGTH, token_type="uint16")
    assert (column_of(records, "tokens") == rows_of([tokens] * 3)).all()


@pytest.mark.parametrize("name", ["set.bin", "table"])
def test_parts_share_no_token_whatever_their_lengths(work, name):
    documents = numpy.arange(60_000).reshape(-1, 100)
    write_megatron(work / "set", documents, "uint16")
    pq.write_table(pa.table({"ids": list(documents)}), work / "table", row_group_size=70)
    train, held_out = (
        column_of(records_of(work / name, subset=part, sequence_length=length), "tokens")
        for part, length in [("0:90%", 129), ("90%:", 65)]
    )
    assert train.max() < 54_000 <= held_out.min()
    assert train.size + held_out.size > 59_000


def test_a_file_that_is_cut_short_is_refused(work, documents):
    write_megatron(work / "set", documents, "uint16")
    (work / "llm.bin").write_bytes(llmc(20240520, 1, numpy.concatenate(documents).astype("u2")))
    for name, message in [
        ("set.bin", "set.idx: its sequences take"),
        ("llm.bin", "not the stated"),
    ]:
        (work / name).write_bytes((work / name).read_bytes()[:-2])
        with pytest.raises(forebay.DataError, match=message):
            forebay.Loader(work / name, sequence_length=LENGTH)


@pytest.mark.parametrize("container", ["parquet", "arrow"])
def test_a_column_of_lists_is_packed_by_row_groups(work, documents, container):
    lists = pa.array([None, *documents[1:]], pa.list_(pa.int32()))
    documents[0] = documents[1]
    table = pa.table({"attention_mask": lists, "input_ids": lists})
    if container == "parquet":
        pq.write_table(table, work / "table", row_group_size=120)
    else:
        with pa.ipc.new_stream(work / "table", table.schema) as writer:
            writer.write_table(table, 120)
    records = records_of(work / "table", sequence_length=LENGTH, fields=["tokens", "boundaries"])
    for name, values in [("tokens", documents), ("boundaries", starts_of(documents))]:
        expected = numpy.concatenate([rows_of(values[:120]), rows_of(values[120:])])
        assert (column_of(records, name) == expected).all()


def test_a_shard_of_nothing_but_nulls_has_no_tokens(work, documents):
    for number, column in enumerate([pa.array(documents), pa.nulls(10 * LENGTH)]):
        table = pa.table({"input_ids": column})
        with pa.ipc.new_stream(work / f"{number}.arrow", table.schema) as writer:
            writer.write_table(table)
    records = records_of(work / "*.arrow", sequence_length=LENGTH)
    assert (column_of(records, "tokens") == rows_of(documents)).all()
