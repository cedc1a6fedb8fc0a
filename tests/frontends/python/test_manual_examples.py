"""The manual's examples in Python. Each runs in the host that has its framework."""

import importlib.util
import io
import re
import shutil
import tarfile

import numpy as np
import pytest
from PIL import Image

import forebay
import hub_examples
import manual
from rig import datasets
from rig.photos import photo

HAS_JAX = importlib.util.find_spec("jax") is not None


def is_for_a_trainer(text):
    return re.search(r"^(import|from) (lightning|accelerate|transformers|timm)", text, re.MULTILINE)


def is_for_this_host(text):
    return "Loader(" in text and ("jax" in text) == HAS_JAX and not is_for_a_trainer(text)


def write_datasets(run, work):
    datasets.write_lmdb(work / "train_lmdb", datasets.reference_set(4, 8))
    run.forebay.report("convert", work / "train_lmdb", work / "train.rec", to="recordio-protobuf")
    for folder in ["imagenet/train/a", "shards", "pets/images", "pets/masks"]:
        (work / folder).mkdir(parents=True)
    (work / "label").write_text("1")
    (work / "clicks.csv").write_text("click,price,user,site\n" + "1,2.5,7,a\n0,3,8,b\n" * 2)
    photo(0, 40, 50).save(jpeg := io.BytesIO(), "jpeg")
    hub_examples.write(work, jpeg.getvalue())
    with tarfile.open(work / "shards/0.tar", "w") as shard:
        for number in range(4):
            photo(number, 40, 50).save(work / f"imagenet/train/a/{number}.jpg")
            photo(number, 40, 50).save(work / f"pets/images/{number}.jpg")
            Image.new("P", (40, 50)).save(work / f"pets/masks/{number}.png")
            photo(number, 40, 50).save(work / "image.tiff")
            shard.add(work / "image.tiff", f"{number}.tiff")
            shard.add(work / "label", f"{number}.cls")


def names_taken_for_granted():
    names = {"forebay": forebay, "io": io, "Image": Image, "augment": tuple, "step": print}
    if HAS_JAX:
        return names | {"jax": importlib.import_module("jax")}
    loader = importlib.import_module("forebay.torch").DataLoader
    return names | {"torch": __import__("torch"), "DataLoader": loader, "to_tensor": np.array}


def last_of(batch):
    return batch["label" if HAS_JAX else "labels" if isinstance(batch, dict) else -1]


@pytest.mark.parametrize("example", manual.examples("python", is_for_this_host))
def test_it_runs(run, work, monkeypatch, example):
    write_datasets(run, work)
    shutil.copytree(work / "imagenet/train", work / "imagenet/val")
    monkeypatch.chdir(work)
    names = names_taken_for_granted()
    exec(manual.localized(example), names)
    records = names["loader"].records if "sequence_length" in example or "food" in example else 4
    lasts = [last_of(batch) for batch in names["loader"]]
    assert sum(map(len, lasts)) == records > 0


@pytest.mark.parametrize("example", [] if HAS_JAX else manual.examples("python", is_for_a_trainer))
def test_it_trains_and_evaluates(run, work, monkeypatch, example):
    write_datasets(run, work)
    shutil.copytree(work / "imagenet/train/a", work / "imagenet/train/b")
    shutil.copytree(work / "imagenet/train", work / "imagenet/val")
    monkeypatch.chdir(work)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    names = {"__name__": "__main__"}
    exec(example.replace(", 256, ", ", 4, "), names)  # Or drop_last would leave no batch.
    # timm's prefetcher wraps its loader.
    train, val = (getattr(names[name], "loader", names[name]) for name in ["train", "val"])
    assert train.next_epoch == 2
    assert train.stats().records == val.stats().records == 8
