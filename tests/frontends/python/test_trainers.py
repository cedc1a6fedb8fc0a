"""The real trainers, each on two ranks. Their programs are in trainers/."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from rig.launchers import ALONE, torchrun

PROGRAMS = Path(__file__).parent / "trainers"
RECORDS = 203
BATCHES = 13
SETTINGS = {"OMP_NUM_THREADS": 1, "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": 1}


def launch(run, launcher, program, *arguments, records=RECORDS):
    (run.work / "data").mkdir()
    ids = np.arange(records)
    pixels = np.random.default_rng(0).integers(0, 256, (records, 8, 8, 3), "uint8")
    for name, array in {"x": pixels, "y": ids % 4, "id": ids}.items():
        np.save(run.work / f"data/{name}.npy", array)
    run.plain(*launcher, sys.executable, "-B", PROGRAMS / program, *arguments, **SETTINGS)


def reports(run, name):
    return [json.loads(path.read_text()) for path in sorted(run.work.glob(f"{name}-?.json"))]


def check(run, resumed="resumed", left=8):
    """Returns what the first rank of the unbroken run reports."""
    ranks = reports(run, "unbroken")
    assert [len(rank["trained"]) for rank in ranks] == [2 * BATCHES] * 2
    epochs = [
        [n for rank in ranks for ids in rank["trained"][first : first + BATCHES] for n in ids]
        for first in [0, BATCHES]
    ]
    assert epochs[0] != epochs[1]
    for ids in epochs:
        # One is repeated, so that the ranks' last batches are of one size.
        assert (len(ids), set(ids)) == (RECORDS + 1, set(range(RECORDS)))
    assert sorted(n for rank in ranks for n in rank["evaluated"]) == list(range(RECORDS))
    for whole, rest in zip(ranks, reports(run, resumed), strict=True):
        assert rest["trained"] == whole["trained"][-left:]
        assert rest["weights"] == whole["weights"] == ranks[0]["weights"]
    return ranks[0]


@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_lightning(run, strategy):
    launch(run, ALONE, "by_lightning.py", strategy)
    assert check(run)["sum_of_ids"] == sum(range(RECORDS))


def test_accelerate(run):
    launch(run, torchrun(2), "by_accelerate.py")
    check(run, "stateful", left=9)
    first = check(run, left=9)
    # Each epoch's odd batch is an update of its own.
    assert first["updates"] == 2 * 7
    # The rate falls all through the run, and not twice as fast.
    assert first["rates"][BATCHES] == pytest.approx(first["rates"][0] / 2, rel=0.1)


def test_accelerate_on_three_ranks_and_a_group_of_some(run):
    launch(run, torchrun(3), "gather_on_many_ranks.py", records=205)
    ranks = reports(run, "gathered")
    for name, ids in ranks[0]["gathered"].items():
        assert sorted(ids) == list(range(205)), name
    assert sorted(ranks[1]["share"]) == list(range(205))
    assert Counter(Counter(ranks[0]["share"] + ranks[2]["share"]).values()) == {1: 204, 2: 1}


def test_hugging_faces_trainer(run):
    launch(run, torchrun(2), "by_transformers.py")
    first = check(run)
    assert first["evaluated"] == first["predicted"] == list(range(RECORDS))
    assert first["mean_id"] == pytest.approx((RECORDS - 1) / 2)


@pytest.mark.parametrize(("loop", "left"), [("prefetcher", BATCHES), ("plain", 8)])
def test_timm(run, loop, left):
    launch(run, torchrun(2), "by_timm.py", loop)
    check(run, left=left)
