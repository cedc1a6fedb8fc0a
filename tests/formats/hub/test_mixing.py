"""Several datasets as one, and parts of one."""

import json
import random

import numpy
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import forebay
from loaded import batches_of, ids_of
from rig import datasets

LENGTH = 32


def write_tokens(work, counts):
    """Each token is the id of its record in the mix. The formats take turns."""
    names, first = [], 0
    for number, count in enumerate(counts):
        tokens = numpy.repeat(numpy.arange(first, first := first + count, dtype="u4"), LENGTH)
        names.append(work / f"set{number}.{['npy', 'parquet'][number % 3 == 2]}")
        if names[-1].suffix == ".npy":
            numpy.save(names[-1], tokens)
        else:
            table = pa.table({"tokens": list(tokens.reshape(-1, LENGTH))})
            pq.write_table(table, names[-1], row_group_size=100)
    return names


@pytest.mark.parametrize("seed", range(24))
def test_any_mix_keeps_its_promises(work, seed):
    draw = random.Random(seed)
    counts = [draw.choice([40, 900, 6000]) for _ in range(draw.randrange(2, 5))]
    weights = [draw.uniform(0.1, 3) for _ in counts]
    names, lanes = write_tokens(work, counts), draw.choice([1, 2, 4])
    options = {
        "weights": weights,
        "sequence_length": LENGTH,
        "lanes": lanes,
        "order": draw.choice(["rolling", "rolling", "sub-dataset", "stored", "full"]),
        "block_size": "16K",
        "sub_dataset_size": "128K",
    }
    budgets = draw.choice([{}, {"strategy": "none", "dram": "8M"}, {"cache_size": "300K"}])
    loader = forebay.Loader(names, batch_size=64, cache=work / "cache", **options, **budgets)
    batches, states = [], []
    for _ in range(2):
        for batch in loader:
            assert (batch["tokens"].numpy() == batch.ids[:, None]).all()
            batches.append(batch.ids[: batch.size - batch.padding].tolist())
            states.append(loader.state_dict())

    ids = numpy.concatenate(batches)
    members = numpy.searchsorted(numpy.cumsum(counts), ids, "right")
    for member, share in enumerate(numpy.divide(weights, sum(weights))):
        so_far = numpy.cumsum(members == member)[63::64][: sum(counts) // 64]
        assert abs(so_far - share * 64 * numpy.arange(1, len(so_far) + 1)).max() <= 2 * lanes + 2
        times = numpy.bincount(ids, minlength=sum(counts))[sum(counts[:member]) :][: counts[member]]
        assert times.max() - times.min() <= (1 if lanes == 1 else 2 + times.max() // 8)

    point = draw.randrange(len(batches) // 2 - 1)
    ranks = [
        ids_of(names, state=states[point], sequence_length=LENGTH, rank=rank, world_size=lanes)
        for rank in range(lanes)
    ]
    assert sorted(id for own in ranks for id in own[: 64 // lanes]) == sorted(batches[point + 1])
    assert sum(map(len, ranks)) == sum(map(len, batches[point + 1 : len(batches) // 2]))


def test_a_mix_streams_within_its_budget(run, work):
    names = write_tokens(work, [60_000, 200_000])
    options = {"weights": "3,1", "sequence_length": LENGTH, "dram": "6M", "cache_size": "8M"}
    report = run.forebay.report("read", *names, cache=run.cache, epochs=2, **options)
    assert [epoch["single_reads"] for epoch in report["epochs"]] == [0, 0]
    # The smaller is drawn thrice over, so it is what stays.
    assert report["epochs"][1]["disk_bytes"] < 0.5 * names[1].stat().st_size


def test_without_weights_each_record_comes_once(work):
    (work / "a.jsonl").write_text(
        "".join(json.dumps({"n": n, "text": f"{n}"}) + "\n" for n in range(70))
    )
    pq.write_table(
        pa.table({"text": list(map(str, range(70, 99))), "n": range(70, 99)}), work / "b"
    )
    drawn = [record for batch in batches_of([work / "a.jsonl", work / "b"]) for record in batch]
    assert sorted((id, int(each["n"]), int(each["text"].tobytes())) for id, each in drawn) == [
        (n, n, n) for n in range(99)
    ]


def test_datasets_that_differ_are_refused(work):
    for name, row in {"a": {"n": 1}, "b": {"n": 1, "more": 2}, "c": {"n": "1"}}.items():
        (work / name).write_text(json.dumps(row))
    with pytest.raises(forebay.DataError, match="only it has 'more'"):
        forebay.Loader([work / "a", work / "b"])
    assert len(ids_of([work / "a", work / "b"], fields=["n"])) == 2
    with pytest.raises(forebay.DataError, match="its 'n' is uint8, not int64"):
        forebay.Loader([work / "a", work / "c"])
    (work / "d.csv").write_text("label,age,income\n1,30.5,1000.5\n")
    (work / "e.csv").write_text("label,income,age\n1,2000.5,40.5\n")
    with pytest.raises(forebay.DataError, match="their columns differ"):
        forebay.Loader([work / "d.csv", work / "e.csv"])
    assert len(ids_of([work / "d.csv", work / "e.csv"], continuous="age,income")) == 2
    with pytest.raises(forebay.OptionError, match="dataset 2 would get less than one"):
        forebay.Loader([work / "a", work / "a"], weights=[9, 1])
    with pytest.raises(forebay.OptionError, match="weights: it has 3, for 2 datasets"):
        forebay.Loader([work / "a", work / "a"], weights=[1, 2, 3])


@pytest.mark.parametrize("flag", ["--ids", "--dump", "--save-state"])
def test_read_overwrites_no_dataset_of_a_mix(run, work, flag):
    first, second = write_tokens(work, [10, 10])
    before = second.read_bytes()
    command = [run.forebay.command, "read", first, work / "set1*", "--weights=1,1", flag, second]
    assert "dataset itself" in run.plain(*command, status=2).err
    assert second.read_bytes() == before


def test_index_and_convert_take_the_options_of_a_job_that_mixes(run, work):
    first, second = write_tokens(work, [10, 20])
    command = [run.forebay.command, "index", "--index", work / "index", "--json"]
    indexed = run.plain(*command, second, "--subset=0:50%", "--weights=1,1")
    assert indexed.value["records"] == 20 * LENGTH
    convert = [run.forebay.command, "convert", first, "out.tar", "--to=tar", "--label=none"]
    run.plain(*convert, FOREBAY_WEIGHTS="3,1")
    assert forebay.Loader(work / "out.tar").records == 10 * LENGTH


@pytest.mark.parametrize("kind", ["npy", "parquet", "lmdb"])
def test_subsets_split_a_dataset_fairly(run, work, kind):
    rows = numpy.zeros(1000, [("data", "u2", 20_000), ("label", "i8")])
    rows["data"][:, 0], rows["label"] = numpy.arange(1000), numpy.arange(1000) % 7
    rows["data"][:, 1:] = numpy.random.default_rng(0).integers(0, 65_000, 19_999)
    path = work / f"set.{kind}"
    if kind == "npy":
        numpy.save(path, rows)
    elif kind == "parquet":
        table = pa.table({"data": list(rows["data"]), "label": rows["label"]})
        pq.write_table(table, path, row_group_size=4, compression="none", use_dictionary=False)
    else:
        datasets.write_lmdb(path, (row.tobytes() for row in rows["data"]))
    held_out = [record for batch in batches_of(path, subset="90%:") for record in batch]
    assert all(record["data"].tobytes()[:2] == id.to_bytes(2, "little") for id, record in held_out)
    ids = [id for id, _ in held_out]
    assert sorted(ids + ids_of(path, subset="0:90%", seed=5)) == list(range(1000))
    assert 95 <= len(ids) <= 105
    assert len({id // 50 for id in ids}) == 20
    assert sorted(ids_of(path, subset=[7, 999, 3])) == [3, 7, 999]

    report = run.forebay.report("read", path, subset="90%:", strategy="none")
    share = (
        report["epochs"][0]["disk_bytes"]
        / run.forebay.report("read", path, strategy="none")["epochs"][0]["disk_bytes"]
    )
    assert share < 0.12


def test_a_part_of_a_sorted_table_has_every_class(work):
    labels = numpy.arange(30_000) // 300
    pq.write_table(pa.table({"x": labels, "label": labels}), work / "t", row_group_size=100)
    held_out = ids_of(work / "t", subset="90%:")
    assert len(set(labels[held_out])) == 100
    rest = ids_of(work / "t", subset="0:90%", label="none", fields=["x"])
    assert sorted(held_out + rest) == list(range(30_000))


@pytest.mark.parametrize("subset", ["90:", "50%:20%", "0:101%", "a", [1, 1], [99], []])
def test_a_subset_that_cannot_be_is_refused(work, subset):
    numpy.save(work / "a.npy", numpy.arange(9))
    with pytest.raises(forebay.OptionError, match="subset: "):
        forebay.Loader(work / "a.npy", subset=subset)
