"""The examples for PyTorch, run as they say."""

import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from rig import datasets
from rig.launchers import torchrun

EXAMPLES = Path(__file__).parents[3] / "examples"
ONE_THREAD = {"OMP_NUM_THREADS": 1}  # Other tests have the other core.


def accuracy_in(text):
    return float(re.findall(r"accuracy (\d+\.\d+)%", text)[-1])


def test_the_cnn_passes_85_percent(run, work):
    datasets.write_lmdb(work / "train", datasets.fashion_mnist())
    datasets.write_lmdb(work / "test", datasets.fashion_mnist(part="t10k"))
    command = [sys.executable, EXAMPLES / "fashion_cnn.py", "train", "test", "--epochs=1"]
    assert accuracy_in(run.plain(*command, **ONE_THREAD).out) > 85


def test_two_ranks_that_are_killed_resume_to_identical_weights(run, work):
    datasets.write_lmdb(work / "train", islice(datasets.fashion_mnist(), 9001))
    datasets.write_lmdb(work / "test", islice(datasets.fashion_mnist(part="t10k"), 501))
    command = [*torchrun(2), sys.executable, EXAMPLES / "fashion_cnn.py", "train", "test"]
    unbroken = run.plain(*command, "--checkpoint=unbroken.pt")

    with subprocess.Popen([*command, "--checkpoint=broken.pt"], cwd=work) as job:
        while not (work / "broken.pt").exists() and job.poll() is None:
            time.sleep(0.002)
        job.kill()
    resumed = run.plain(*command, "--checkpoint=broken.pt")

    assert int(re.search(r"resumed after step (\d+) of 142", resumed.out)[1]) % 71 > 0
    assert accuracy_in(resumed.out) == accuracy_in(unbroken.out) > 70
    nets = [torch.load(work / name)["net"] for name in ["unbroken.pt", "broken.pt"]]
    torch.testing.assert_close(*nets, rtol=0, atol=0)


def test_the_recommender_learns_from_a_table_larger_than_its_memory(run, work):
    draw = np.random.default_rng(0)
    users, items = draw.integers(0, 500, (2, 300_000))
    prices = draw.normal(size=300_000)
    tastes = draw.normal(size=(2, 500))
    clicks = tastes[0, users] + tastes[1, items] - 0.3 * prices > 0
    rows = zip(clicks, prices, users, items, strict=True)
    lines = (
        f"{click:d},{price:.4f},{user},product-{item:020}\n" for click, price, user, item in rows
    )
    (work / "clicks.csv").write_text("label,price,user,item\n" + "".join(lines))
    assert (work / "clicks.csv").stat().st_size > 3 * 4e6
    command = [sys.executable, EXAMPLES / "recommender.py", "clicks.csv", "--categorical=user"]
    result = run.plain(*command, "--dram=4MB", **ONE_THREAD)
    assert "300,000 records" in result.out
    assert accuracy_in(result.out) > 90  # The price alone would give 57.
