"""The default order with the sizes that Forebay computes, on data that is sorted or may be."""

import json
import os
import random
from collections import Counter

import numpy
import pytest

from rig import datasets, mock_hub

RECORDS = 12_000
# So small a dataset gets no runs unless they are asked for.
WITH_RUNS = {"dram": "6M", "cache_size": "16M", "run_blocks": 4}


def write(work, kind):
    rows = numpy.zeros(RECORDS, [("data", "u1", 2040), ("label", "i8")])
    rows["data"][:, :8] = numpy.arange(RECORDS).astype("<u8").view("u1").reshape(-1, 8)
    rows["label"] = numpy.arange(RECORDS) // 100
    if kind == "shuffled":
        numpy.random.default_rng(0).shuffle(rows["label"])
    with (work / "rows.npy").open("wb") as file:
        numpy.save(file, rows["data"] if kind == "unlabelled" else rows)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return work / "rows.npy"


def read(run, dataset, **options):
    """Its report and its batches. Each record must be the one that its id names."""
    files = {"ids": run.work / "ids", "dump": run.work / "dump"}
    report = run.forebay.report("read", dataset, cache=run.cache, raw=True, **files, **options)
    batches = [[*map(int, line.split())] for line in files["ids"].read_text().splitlines()]
    ids = [id for batch in batches for id in batch]
    if ids:
        rows = numpy.fromfile(files["dump"], "u1").reshape(len(ids), -1)
        assert rows[:, :8].copy().view("<u8").ravel().tolist() == ids
    return report, batches


def any_budgets(generator):
    return {
        "dram": generator.choice(["3M", "8M", "1G"]),
        "cache_size": generator.choice(["2M", "9M", "40M"]),
        "strategy": generator.choice(["auto", "fixed", "none"]),
    }


@pytest.mark.parametrize("kind", ["sorted", "shuffled", "unlabelled"])
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_any_ranks_state_resumes_all_exactly_whatever_their_budgets(run, work, kind, ranks):
    dataset = write(work, kind)
    generator = random.Random(f"{kind} {ranks}")
    repeat = generator.choice([1, 2, 3])
    order = {"world_size": ranks, "lanes": 4, "batch_size": 48 // ranks, "repeat": repeat}
    budgets = [any_budgets(generator) for _ in range(ranks)]
    unbroken = [read(run, dataset, rank=n, **order, **budgets[n])[1] for n in range(ranks)]
    counts = Counter(id for batches in unbroken for batch in batches for id in batch)
    assert counts == dict.fromkeys(range(RECORDS), repeat)

    done, saver = generator.randrange(1, len(unbroken[0])), generator.randrange(ranks)
    state = work / "state"
    read(run, dataset, rank=saver, batches=done, save_state=state, **order, **budgets[saver])
    assert json.loads(state.read_text())["order"] == "rolling"
    for rank in range(ranks):
        later = any_budgets(generator)
        _, rest = read(run, dataset, resume=state, rank=rank, world_size=ranks, **later)
        assert rest == unbroken[rank][done:]


def test_the_printed_sizes_give_the_same_batches_with_other_budgets(run, work):
    dataset = write(work, "sorted")
    report, batches = read(run, dataset, **WITH_RUNS)
    sizes = {key: report["plan"][key] for key in ["block_size", "sub_dataset_size", "run_blocks"]}
    assert sizes["run_blocks"] > 1
    assert read(run, dataset, **sizes)[1] == batches


def test_less_room_shortens_the_reads_and_changes_no_batch(run, work):
    dataset = write(work, "sorted")
    read(run, dataset, **WITH_RUNS, batches=1, save_state=work / "state")
    runs = [
        read(run, dataset, resume=work / "state", dram="6M", cache_size=room, epochs=2)
        for room in ["16M", "6M", "100K"]
    ]
    assert all(batches == runs[0][1] for _, batches in runs)
    assert [report["epochs"][1]["single_reads"] for report, _ in runs] == [0, 0, 0]
    assert runs[0][0]["plan"]["blocks_per_read"] > runs[-1][0]["plan"]["blocks_per_read"]


def test_a_server_gets_no_long_reads_and_gives_the_same_batches(run, work, monkeypatch):
    (work / "served").mkdir()
    local, batches = read(run, write(work / "served", "sorted"), **WITH_RUNS)
    with mock_hub.serve() as hub:
        hub.push(work / "served")
        for name, value in (hub.variables | {"HF_HOME": str(work)}).items():
            monkeypatch.setenv(name, value)
        remote, same = read(run, f"hf://datasets/{mock_hub.REPOSITORY}/rows.npy", **WITH_RUNS)
    assert local["plan"]["blocks_per_read"] > remote["plan"]["blocks_per_read"] == 1
    assert same == batches


@pytest.mark.parametrize(("kind", "least"), [("sorted", 0.9), ("unlabelled", 0.75)])
def test_a_batch_has_nearly_the_classes_of_a_full_shuffles(run, work, kind, least):
    dataset = write(work, kind)

    def classes_in_a_batch(**options):
        _, batches = read(run, dataset, batch_size=32, strategy="none", **options)
        return numpy.mean([len({id // 100 for id in batch}) for batch in batches])

    assert classes_in_a_batch(dram="4M") > least * classes_in_a_batch(order="full")


@pytest.mark.parametrize("bad", [0, 1, 6])
def test_one_bad_record_does_not_make_sorted_data_look_shuffled(run, work, bad):
    records = [datasets.datum(1, 2, bytes(4), number // 2) for number in range(20)]
    records[bad] = b"\xff" * 9
    datasets.write_lmdb(work / "set", records)
    assert run.forebay.report("info", work / "set", on_error="skip")["sorted_by_class"]
