"""The examples for PyTorch, run as they say."""

import io
import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image

from rig import datasets, hub_files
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


def test_the_gpt_is_killed_and_resumes_on_fewer_ranks_to_the_same_batches(run, work):
    draw = np.random.default_rng(0)
    documents = [(start + np.arange(200)) % 50 for start in draw.integers(0, 50, 200)]
    hub_files.write_megatron(work / "web", documents, "uint16")
    pq.write_table(
        pa.table({"input_ids": [99 - each for each in documents]}), work / "code.parquet"
    )
    command = [sys.executable, EXAMPLES / "small_gpt.py", "web.bin", "code.parquet"]
    command += ["--weights=3,1", "--vocabulary=100", "--steps=80"]
    unbroken = run.plain(*torchrun(2), *command, "--checkpoint=unbroken.pt")

    with subprocess.Popen([*torchrun(2), *command], cwd=work, stdout=subprocess.DEVNULL) as job:
        while not (work / "gpt.pt").exists() and job.poll() is None:
            time.sleep(0.002)
        job.kill()
    resumed = run.plain(*command, **ONE_THREAD)

    whole, rest = (re.findall(r"(\d+): loss (.*), .* (\d+)", x.out) for x in [unbroken, resumed])
    assert 0 < len(rest) < len(whole)
    assert [step[::2] for step in rest] == [step[::2] for step in whole[-len(rest) :]]
    assert float(rest[-1][1]) < float(whole[0][1]) / 4


def test_a_classifier_is_fine_tuned_from_parquet(run, work):
    from transformers import ResNetConfig, ResNetForImageClassification

    sizes = {"embedding_size": 16, "hidden_sizes": [32], "depths": [1], "layer_type": "basic"}
    ResNetForImageClassification(ResNetConfig(**sizes)).save_pretrained(work / "model")
    files, labels = [], [number % 3 for number in range(400)]
    for number, label in enumerate(labels):
        pixels = np.random.default_rng(number).integers(0, 200, (20, 24, 3), "u1")
        pixels[..., label] += 50
        Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg")
        files.append(file.getvalue())
    table = hub_files.image_table(files, labels, ["red", "green", "blue"])
    hub_files.write_images(table, work / "data", "plain", shards=2)
    command = [sys.executable, EXAMPLES / "finetune_from_parquet.py", "data", "--model=model"]
    result = run.plain(*command, "--image-size=16", "--rate=0.01", HF_HUB_OFFLINE=1, **ONE_THREAD)
    assert accuracy_in(result.out) > 90


def test_deits_recipe_learns(run, work):
    for number in range(512):
        (work / f"train/{number % 4}").mkdir(parents=True, exist_ok=True)
        pixels = np.zeros((40, 40, 3), "u1")
        pixels[..., number % 4 : number % 4 + 1] = 200
        Image.fromarray(pixels).save(work / f"train/{number % 4}/{number}.jpg")
    command = [sys.executable, EXAMPLES / "deit_recipe.py", "train", "--model=test_vit"]
    out = run.plain(*command, "--image-size=32", "--batch-size=16", "--epochs=3", **ONE_THREAD).out
    assert float(re.findall(r"loss (\d+\.\d+)", out)[-1]) < 0.9 * np.log(4)
