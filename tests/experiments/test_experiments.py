"""The experiments' runner: its files, its mistakes, and each measure at a tiny size."""

import ast
import codecs
import csv
import json
import sys

import pytest

import rig
from runner import results, run_file
from runner.measure_calibration import is_held_back_by_host

RUNNER = rig.EXPERIMENTS / "experiment.py"
RATE = """title = "$ and é"
measure = "rate"
goals = [
  { column = "rate", between = [0, 60], where = { series = "slow", x = "0%" } },
  { column = "relative", between = [5, inf] },
]
plot = { baseline = "slow", marks = { any = 1 } }
sweep.cache-size = ["0%", "50%"]
quick = { records = 64, skip = ["absent"] }

[settings]
records = 100000
batch_size = 4
disk-seek-ms = 1
dram = "50%"
tier = "emulated"

[series]
slow = { disk-rate = "50MB" }
"=1+1" = { trainer = "plain-read", epochs = 1, rounds = 3 }
absent = { records = 1 }
"""


@pytest.fixture
def experiment(run, work):
    def conduct(text, *flags, status=0):
        (work / "mine.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        programs = run.forebay.command.parent
        words = [RUNNER, "--programs", programs, "--work", work, "mine.toml", *flags]
        return run.plain(sys.executable, *words, status=status)

    return conduct


def table(work):
    with (work / "results/mine.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("flags", [[], ["--quick"]])
def test_the_runs_that_come_with_it_have_no_mistakes(run, flags):
    programs = run.forebay.command.parent
    lines = run.plain(sys.executable, RUNNER, "--programs", programs, "--check", *flags).out
    assert lines.count(" points\n") == len(list(RUNNER.with_name("runs").iterdir()))


def test_a_run_leaves_a_table_a_plot_and_a_record(experiment, work):
    said = experiment(RATE, "--quick").out
    assert "met: rate from 0 to 60" in said and "MISSED: relative from 5" in said
    rows = table(work)
    assert [(row["series"], row["x"]) for row in rows] == [
        (series, x) for series in ["slow", "'=1+1"] for x in ["0%", "50%"]
    ]
    assert float(rows[0]["predicted_rate"]) < 50 < float(rows[1]["ceiling_rate"])
    assert float(rows[3]["relative"]) == pytest.approx(
        float(rows[3]["rate"]) / float(rows[1]["rate"]), rel=1e-3
    )
    assert rows[0]["rate_deviation"] == "" and float(rows[3]["rate_deviation"]) > 0
    record = json.loads((work / "results/mine.json").read_text())
    assert record["machine"]["cpus"] >= 1 and record["run_file"] == RATE
    assert record["settings"]["slow, 50%"]["records"] == 64

    plot = work / "results/mine.png"
    plot.unlink()
    experiment(RATE, "--quick", "--redraw")
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert results.read_csv(work / "results/mine.csv")[2]["series"] == "=1+1"
    assert not list(work.glob("forebay-data-*"))


def test_a_point_that_fails_is_noted_and_spares_the_others(experiment, work):
    text = """measure = "rate"
    settings = { records = 64, epochs = 1 }
    series.starved = { dram = "1M" }
    series.caffe = { trainer = "caffe-layer", tier = "emulated" }"""
    assert "some points failed" in experiment(text, status=1).err
    starved, fed = table(work)
    assert starved["verdict"] == "failed" and "set `dram` to at least" in starved["notes"]
    assert float(fed["rate"]) > 0


def test_it_runs_on_an_lmdb_of_ones_own_and_leaves_that(experiment, work, make_lmdb):
    data = make_lmdb("my data", 300, 20_000)
    experiment(f"""measure = "rate"
    settings = {{ dataset = "{data}", step-ms = 200, epochs = 1, batch-size = 100 }}""")
    assert 5 < float(table(work)[0]["predicted_rate"]) < 10  # 100 records of 15 KB in 0.2 s.
    assert (data / "data.mdb").exists()


def test_accuracy_comes_from_real_training(experiment, work):
    text = """measure = "accuracy"
    settings = { seeds = 1, passes = 1 }
    series = { stored = { order = "stored" }, mixed = {} }"""
    experiment(text)
    stored, mixed = (float(row["accuracy"]) for row in table(work))
    assert stored < 50 and mixed > 75


def test_calibration_measures_no_more_than_is_configured(experiment, work):
    experiment("""measure = "calibration"
    settings = { readers = 1, tier = "emulated:read=100MB", configured = "100MB" }""")
    assert 0 < float(table(work)[0]["ratio"]) < 1.5


def test_only_a_shortfall_that_the_host_explains_is_blamed_on_it():
    assert is_held_back_by_host(50, configured=100, host=55, is_alone=False)
    assert not is_held_back_by_host(20, configured=100, host=55, is_alone=False)
    assert not is_held_back_by_host(80, configured=100, host=400, is_alone=False)
    assert is_held_back_by_host(80, configured=100, host=400, is_alone=True)


def test_a_file_saved_on_windows_is_the_same(work):
    (work / "plain").write_text(RATE, encoding="utf-8")
    (work / "windows").write_bytes(codecs.BOM_UTF8 + RATE.replace("\n", "\r\n").encode())
    plain, windows = (run_file.load(work / name, quick=True) for name in ["plain", "windows"])
    assert windows.points == plain.points and windows.goals == plain.goals


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RATE.encode("utf-16"), "line 1 is not UTF-8"),
        (RATE.replace('"50%"', "50%"), "line 8, column"),
        (RATE.replace("measure", "mesure"), "no key 'mesure'; use one of title, measure"),
        (RATE.replace('"rate"\n', '"speed"\n'), "'speed' is not one of rate, accuracy"),
        (RATE.replace("batch_size", "batchsize"), "slow, 0%: there is no setting 'batchsize'"),
        (RATE.replace('dram = "50%"', "dram = 50"), "dram: 50 is in bytes"),
        (RATE.replace('dram = "50%"', "appetite = 400"), "appetite: give a unit"),
        (RATE + "goals = []", "must come before the first [table]"),
        (RATE.replace('"50MB"', '"50"'), "rate: '50' is below 100KB"),
        (RATE.replace('"emulated"', '"emulated:ram"'), "'ram' is not one of optane"),
        (RATE.replace('"plain-read"', '"torch"'), "trainer: 'torch' is not one of stand-in"),
        (RATE.replace('"relative"', '"speed"'), "no column 'speed'"),
        (RATE.replace('baseline = "slow"', 'baseline = "x"'), "no series 'x'"),
        (RATE.replace('"0%", "50%"', '"some"'), "'some' is not a number"),
        ("a = " + "[" * 100_000, "TOML"),
        ("#" * 2_000_000, "over 1 MiB"),
    ],
    ids=lambda value: value[-20:] if len(value) < 60 else "",
)
def test_a_mistake_is_named_before_anything_is_measured(experiment, work, text, message):
    said = experiment(text, status=2).err
    assert said.startswith("experiments: mine.toml: ") and message in said
    assert not (work / "results").exists()


def test_folders_import_nothing_of_each_other_but_the_rig():
    top = {path.stem for path in rig.EXPERIMENTS.iterdir()}
    for file in rig.EXPERIMENTS.glob("*/**/*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        names += [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
        own = file.relative_to(rig.EXPERIMENTS).parts[0]
        assert {name.split(".")[0] for name in names} & top <= {own, "rig"}, file
