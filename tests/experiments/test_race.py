"""The race's harness, on a tiny dataset, with the loaders that scripts/test --all installs."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest

import rig
from race import standings
from race.adapter import Feeding
from race.course import Course, HeatError
from race.workloads import jpegs
from race.workloads.standings import leads
from race.workloads.workload import Data

COURSE = Course(Path(), 1, {(10, 0): 0, (11, 1): 1, (12, 0): 2})


def test_an_epoch_is_known_by_its_checksums_and_labels():
    assert COURSE.identify([[[12, 10], [0, 0]], [[11], [1]]]) == [[2, 0], [1]]


@pytest.mark.parametrize(
    ("epoch", "cause"),
    [
        ([[[10, 11, 13], [0, 1, 0]]], "wrong bytes"),
        ([[[10, 11, 12], [0, 0, 0]]], "wrong bytes or label"),
        ([[[10, 11, 12], [0, 1, 0]], [[10], [0]]], "repeated 1"),
        ([[[10, 11], [0, 1]]], "left 1"),
    ],
)
def test_a_loader_that_cuts_corners_is_out(epoch, cause):
    with pytest.raises(HeatError, match=cause):
        COURSE.identify(epoch)


def test_a_target_takes_both_the_rate_and_the_shuffle():
    figures = {"forebay": (200, 80), "dali": (100, 10), "ffcv": (90, 81), "mosaic": (160, 80)}
    heats = {name: [{"warm_rate": r, "accuracy": a}] for name, (r, a) in figures.items()}
    assert [row[-1] for row in standings.verdicts(heats)] == ["1.3 MISSED", "1.8", "1.8 MISSED"]


def figures_of(*epochs):
    """Of epochs that take 1, 2, 3... seconds."""
    times = [{"seconds": number + 1, "first_batch": 0} for number in range(len(epochs))]
    data = Data(Path(), 0, Counter({(10, 0): 2, (11, 1): 1}))
    return data.figures(jpegs.ENTRANTS["dali"], [Feeding("", times, list(epochs), 0, 0)])


def test_a_workload_scores_whole_epochs_after_the_first():
    whole = [[[10, 11], [0, 1]], [[10], [0]]]
    figures = figures_of(whole, whole, whole)
    assert (figures["cold_rate"], figures["score"]) == pytest.approx((3, 6 / 5))
    with pytest.raises(HeatError, match="left 1"):
        figures_of(whole, whole[:1])
    with pytest.raises(HeatError, match="1 records of an epoch were wrong"):
        figures_of(whole, [whole[0], [[11], [1]]])


def test_a_lead_is_over_the_best_loader_that_is_not_ours():
    scores = {"forebay": 300, "shrink": 900, "dali": 100, "ffcv": 150}
    heats = {name: [{"score": score}] for name, score in scores.items()}
    assert leads(jpegs.WORKLOAD, heats) == {"forebay": 2, "shrink": 6}


def race(run, work, *flags, **expected):
    command = [sys.executable, "-m", "race", "--programs", run.forebay.command.parent]
    command += ["--workload=lmdb", "--records=640", "--side=128", "--rounds=1"]
    command += ["--work", work, *flags]
    return run.plain(*command, PYTHONPATH=rig.EXPERIMENTS, **expected)


def only_heat(work, name):
    [heat] = json.loads((work / "results/race.json").read_text())["heats"][name]
    return heat


def test_a_race_goes_on_from_its_results(run, work):
    first = race(run, work, "--only=forebay")
    assert 45 < only_heat(work, "forebay")["disk_share"] < 70
    assert (work / "results/race.png").read_bytes().startswith(b"\x89PNG")

    again = race(run, work, "--only=forebay")
    assert (again.out, again.err) == (first.out, "")
    assert "another dataset" in race(run, work, "--only=forebay", "--side=64", status=1).err


def test_copying_by_hand_delivers_every_record_and_spares_the_disk_half(run, work):
    race(run, work, "--only=by-hand")
    assert 40 < only_heat(work, "by-hand")["disk_share"] < 70
