"""The manual's links lead somewhere, and its examples run. Python's are in frontends/python."""

import os
import re
import shutil
import subprocess
import time

import numpy as np
import pytest

import hub_examples
import manual
import shards
from manual import ROOT
from rig import datasets

# tests/cache/test_guest.py runs the first two, on emulated NVDIMMs. The last needs to run on.
ELSEWHERE = ["--tier dax", "--tier numa", "emulate-disk"]
# The smallest PNG that any reader takes: one grey pixel.
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)
AROUND_CPP = """
#include <forebay/loader.hpp>
#include <iostream>
int steps = 0;
void step(const auto&...) { ++steps; }
bool is_time_for_checkpoint() { return true; }
void save(int, const std::string&) {}
int main() {
  const std::string path = "train_lmdb", saved;
  const forebay::Options options;
  const int model = 0;
  %s
  return steps == 0;
}
"""


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", manual.FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", manual.FENCED.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.fixture
def desk(run, work, monkeypatch):
    """Small datasets under the names that the manual uses, and trainers that only read them."""
    datasets.write_lmdb(work / "train_lmdb", datasets.reference_set(3000, 4))
    for copy in ["val_lmdb", "train", "datasets/train_lmdb"]:
        shutil.copytree(work / "train_lmdb", work / copy)
    for name in ["images/a", "imagenet/train/a", "imagenet/train/b"]:
        (work / name).mkdir(parents=True)
        (work / name / "0.png").write_bytes(PIXEL)
    rows = [[str(n % 2), *(str(n * column) for column in range(1, 20))] for n in range(100)]
    for name, delimiter in [("clicks.csv", ","), ("train.csv", ","), ("clicks.tsv", "\t")]:
        (work / name).write_text("".join(delimiter.join(row) + "\n" for row in rows))
    for number in range(128):
        shards.write_tar(work / f"train-{number:03}.tar", shards.payloads(number, 2, 10))
    np.save(work / "x_train.npy", np.zeros((10, 4), np.uint8))
    np.save(work / "y_train.npy", np.arange(10))
    hub_examples.write(work, PIXEL)
    for trainer in ["caffe", "python"]:
        (work / trainer).write_text("#!/bin/sh\ncksum train_lmdb/* images/*/* imagenet/*/*/*\n")
        (work / trainer).chmod(0o755)
    monkeypatch.setenv("PATH", f"{work}:{run.forebay.command.resolve().parent}:{os.defpath}")


def commands_of(example):
    lines = manual.localized(example).replace("\\\n", "").splitlines()
    ours = [line for line in lines if line.startswith("forebay ")]
    return [line for line in ours if not any(words in line for words in ELSEWHERE)]


@pytest.mark.parametrize("example", manual.examples("sh", commands_of))
def test_commands(run, work, desk, example):
    if "--to lmdb" in example:
        shutil.rmtree(work / "train_lmdb")
    if "emulate-disk" not in example:
        for command in commands_of(example):
            run.plain("sh", "-c", command)
        return
    first, *others = manual.localized(example).splitlines()
    with subprocess.Popen(first.removesuffix("&").split(), cwd=work) as disk:
        try:
            while disk.poll() is None and not (work / "slow").is_mount():
                time.sleep(0.01)
            run.plain("sh", "-ec", "\n".join(others))
            assert disk.wait(60) == 0
        finally:
            disk.terminate()


@pytest.mark.parametrize("example", manual.examples("cpp", lambda text: "stages::" not in text))
def test_cpp(run, work, desk, example):
    library = next(run.forebay.command.resolve().parents[1].glob("lib*/libforebay.so"))
    body = re.sub(r"#include.*", "", manual.localized(example)).replace("cuda:0", "cpu")
    (work / "example.cpp").write_text(AROUND_CPP % body)
    run.plain("c++", "-std=c++20", f"-I{ROOT}/include", "example.cpp", library)
    run.plain("./a.out", LD_LIBRARY_PATH=library.parent)


@pytest.mark.parametrize("example", manual.examples("cpp", lambda text: "stages::" in text))
def test_stages(run, work, example):
    around = '#include <iostream>\n#include "job.hpp"\nint main() { %s }'
    (work / "example.cpp").write_text(around % example)
    folders = [f"-I{ROOT}/include", f"-I{ROOT}/examples/stages"]
    run.plain("mpicxx", "-std=c++20", "-fsyntax-only", *folders, "example.cpp")
