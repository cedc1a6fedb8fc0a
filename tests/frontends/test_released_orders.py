"""States that a release saved go on to the very batches that it gave, in every order."""

import hashlib
import json
import random
from pathlib import Path

import pytest

# Commit d9ed16e computed each state's sizes, saved it after five batches, and gave the digest.
SAVED = json.loads(Path(__file__).with_name("released_orders.json").read_text())


def write_list(folder):
    """Small files, in a long tail of classes. Some lie together, and the others are spread out."""
    generator = random.Random(0)
    spread = [label for label, count in enumerate([400, 250, 60, 12, 3]) for _ in range(count)]
    labels = sorted(spread, key=lambda _: generator.random()) + [5] * 200 + [6] * 30
    for number in range(len(labels)):
        (folder / f"{number:04}.bin").write_bytes(
            bytes([number % 251]) * (100 + number * 37 % 6000)
        )
    lines = (f"{number:04}.bin {label}\n" for number, label in enumerate(labels))
    (folder / "list.txt").write_text("".join(lines))
    return folder / "list.txt"


def digest_of_the_rest(forebay, dataset, state, ranks, work):
    (work / "state").write_text(json.dumps(state))
    digest = hashlib.sha256()
    for rank in range(ranks):
        outputs = {"ids": work / "ids", "dump": work / "dump"}
        options = {"resume": work / "state", "epochs": 3, "rank": rank, "world_size": ranks}
        forebay.read(dataset, work / "cache", **outputs, **options)
        for output in outputs.values():
            digest.update(output.read_bytes())
    return digest.hexdigest()[:16]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_list(tmp_path_factory.mktemp("data"))


@pytest.mark.parametrize("order", ["sub-dataset", "stored", "full", "balanced"])
@pytest.mark.parametrize("lanes", [1, 4])
def test_a_state_gives_the_batches_that_it_did(run, work, dataset, order, lanes):
    saved = SAVED[f"{order} {lanes}"]
    ranks = min(lanes, 2)
    assert digest_of_the_rest(run.forebay, dataset, saved["state"], ranks, work) == saved["digest"]
