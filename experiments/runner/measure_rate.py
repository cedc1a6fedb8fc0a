"""How fast a trainer is fed from the emulated disk, in the epochs after the first."""

import math
import shutil
from pathlib import Path

import rig
from rig import real_caffe
from rig.bench import BATCH_SIZE, Bench, size_of
from runner.run_file import RunFileError
from runner.trial import Trial, Values

SETTINGS = {
    "trainer": ("stand-in", "plain-read", "caffe", "caffe-layer", "caffe-shim"),
    "net": ("hungry", "slow"),
    "epochs": 2,  # That count. One more comes before them.
    "appetite": 0.0,
    "step-ms": 0.0,
}
LEAST_SECONDS = 3  # If epochs are brief, more of them are run.
COLUMNS = {
    "rate": "MB/s of records, after the first epoch",
    "cold_rate": "MB/s of records, in the first epoch",
    "predicted_rate": "MB/s, as predicted",
    "prediction_error": "prediction over measurement, less 1",
    "ceiling_rate": "MB/s, at the ceiling",
    "utilisation": "% of the time that the trainer computes",
    "sub_dataset_mb": "MB shuffled together",
    "tier_written_mb": "MB written to the tier in an epoch",
}


def check(trial: Trial) -> None:
    if 0 < trial.own["appetite"] < 100_000:
        raise RunFileError('appetite: give a unit, as in "400MB"')
    if trial.own["appetite"] and trial.own["step-ms"]:
        raise RunFileError("appetite and step-ms say the same thing; set only one")
    if trial.own["trainer"].startswith("caffe") and (
        trial.path or trial.own["dataset"] != "reference"
    ):
        raise RunFileError('the nets of Caffe take only dataset = "reference"')


def stand_in(bench: Bench, trial: Trial, data: Path) -> Values:
    options = {"batch-size": BATCH_SIZE} | trial.options(size_of(data))
    # From the source, so that the disk and its page cache stay as they are.
    source = trial.dataset(bench)
    info = bench.forebay.report("info", source, cache=bench.cache)
    batch_bytes = int(str(options["batch-size"])) * info["bytes"] / info["records"]
    appetite = trial.own["appetite"]
    step_ms = 1000 * batch_bytes / appetite if appetite else trial.own["step-ms"]
    options["step-ms"] = f"{step_ms:.6f}"

    # The prediction is made first, and is told only what was configured.
    disk = {"disk-profile": "reference"} | {
        f"disk-{name}": trial.disk[name]
        for name in ["profile", "rate", "inner-rate", "seek-ms", "iops"]
        if name in trial.disk
    }
    plan = bench.forebay.report("plan", source, cache=bench.cache, **options, **disk)
    shutil.rmtree(bench.cache)
    brief = math.ceil(LEAST_SECONDS / max(plan["predicted_seconds"] or LEAST_SECONDS, 0.01))
    options |= {"epochs": max(trial.own["epochs"], brief) + 2, "disk-rate": int(plan["disk_rate"])}
    report = bench.forebay.read(data, bench.cache, **options)
    # It reads nothing ahead for another, and so is quicker than an epoch of a long run.
    del report["epochs"][-1]

    seconds, payload = rig.warm_mean(report, "seconds"), rig.warm_mean(report, "bytes")
    steps = math.ceil(rig.warm_mean(report, "records") / int(str(options["batch-size"])))
    values: Values = {
        "rate": payload / seconds / 1e6,
        "cold_rate": payload / (report["open"]["seconds"] + report["epochs"][0]["seconds"]) / 1e6,
        "tier_written_mb": rig.warm_mean(report, "cache_written_bytes") / 1e6,
        "notes": "; ".join(note for note in report["notes"] if note != "the NVRAM is emulated"),
    }
    in_dram = report["plan"]["dram_resident_bytes"] / report["plan"]["file_bytes"]
    if in_dram > 0.1:
        values["verdict"] = f"({in_dram:.0%} stays in DRAM; lower `dram` to see the tier)"
    values |= trial.mixing(report["plan"])
    if step_ms:
        values["utilisation"] = 100 * steps * step_ms / 1000 / seconds
    if plan["predicted_rate"]:
        values["predicted_rate"] = plan["predicted_rate"] / 1e6
        values["prediction_error"] = plan["predicted_rate"] / (payload / seconds) - 1
    if plan["ceiling_rate"]:
        values["ceiling_rate"] = plan["ceiling_rate"] / 1e6
    return values


def plain_read(bench: Bench, trial: Trial, data: Path) -> Values:
    payload = bench.forebay.report("info", trial.dataset(bench), cache=bench.cache)["bytes"]
    passes = [rig.read_plainly(data / "data.mdb") for _ in range(trial.own["epochs"] + 1)]
    # A host may evict pages that it has room for. So the page cache is credited with its best pass,
    # and gets more while they improve.
    while passes[-1] < 0.8 * passes[-2]:
        passes.append(rig.read_plainly(data / "data.mdb"))
    return {"rate": payload / min(passes[1:]) / 1e6, "cold_rate": payload / passes[0] / 1e6}


def caffe(bench: Bench, trial: Trial, data: Path) -> Values:
    trainer = trial.own["trainer"]
    options = {"cache": bench.cache} | trial.options(size_of(data))
    launcher = bench.forebay.run_command(data, **options) if trainer == "caffe-shim" else []
    if trainer == "caffe-layer":
        launcher = bench.forebay.caffe_layer_command()
    settings = options if trainer == "caffe-layer" else None
    net = real_caffe.hungry_net(data, settings, slow=trial.own["net"] == "slow")
    images = trial.own["records"] * (
        1 if trainer == "caffe" else int(str(options.get("repeat", 1)))
    )
    return {"rate": real_caffe.warm_rate(net, images, trial.own["epochs"] + 1, launcher)}


def measure(bench: Bench, trial: Trial) -> Values:
    trainer = {"stand-in": stand_in, "plain-read": plain_read}.get(trial.own["trainer"], caffe)
    with trial.on_disk(bench) as data:
        values = trainer(bench, trial, data)
        if late := rig.disk_counters(data)["late_replies"]:
            notes = [str(values.get("notes", "")), f"the emulated disk was late {late} times"]
            values["notes"] = "; ".join(filter(None, notes))
    return values
