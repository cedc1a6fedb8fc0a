"""MLPerf Storage's ResNet-50 under DLIO, scaled down: how many accelerators stay 90% busy."""

import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean

import rig
from race import adapter, heat
from race.course import HeatError
from race.entrants import LEAST_PAGE_CACHE, TIER, Entrant, Kind
from race.workloads.workload import Turn, Workload
from rig import launchers
from rig.bench import Bench

PROGRAMS = rig.HOSTS / "dlio/bin"
FILES, FILE_RECORDS = 60, 1251  # The real files, and fewer of them: 8.6 GB.
# A fifth of the real batch in the real step, so that the disk can feed several accelerators.
BATCH_SIZE = 80
DRAM = 0.2  # The rules want data of at least five times the memory.
PASS_MARK = 90
entrant = partial(Entrant, host="dlio", adapter="")
# `first` is the number of accelerators to try first, and `options` are Forebay's. The rest are
# DLIO's settings.
PEERS = {
    "reader.file_shuffle": "seed",
    "reader.sample_shuffle": "seed",
    "reader.read_threads": 1,  # More would make the disk seek between them.
    "reader.prefetch_size": 16,
}
OURS = {
    "reader.data_loader_classname": "race.adapters.workloads.dlio_loader.ForebayLoader",
    "reader.data_loader_sampler": "iterative",
}
ENTRANTS = {
    "forebay": entrant("Forebay", Kind.OURS, tuning={"first": 6} | OURS),
    # The records have no labels, so by default Forebay mixes as if they might be sorted.
    "forebay-tuned": entrant(
        "Forebay, `sub-dataset-size` 8M",
        Kind.OURS,
        tuning={"first": 7, "options": {"FOREBAY_SUB_DATASET_SIZE": "8M"}} | OURS,
    ),
    "tensorflow": entrant(
        "DLIO's tf.data",
        Kind.KEEPS_NO_CACHE,
        tuning={"first": 4, "reader.transfer_size": 64 << 20} | PEERS,
    ),
    "dali": entrant(
        "DLIO's DALI",
        Kind.KEEPS_NO_CACHE,
        tuning={
            "first": 4,
            "framework": "pytorch",
            "reader.data_loader": "native_dali",
            "reader.data_loader_classname": "race.adapters.workloads.dlio_dali.MendedDaliLoader",
            "reader.data_loader_sampler": "iterative",
            "reader.dont_use_mmap": True,
        }
        | PEERS,
    ),
}


def run_dlio(
    bench: Bench, ranks: int, settings: dict[str, object], variables: dict[str, str]
) -> rig.Report:
    """The metrics of its summary."""
    variables = variables | {"DFTRACER_ENABLE": "0"}
    with tempfile.TemporaryDirectory(dir=bench.work) as home:
        settings = settings | {"output.folder": home, "reader.batch_size": BATCH_SIZE}
        mpi = [f"{PROGRAMS}/mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", str(ranks)]
        command = [*launchers.ALONE, *mpi, f"{PROGRAMS}/dlio_benchmark", "workload=resnet50_h100"]
        command += [f"++workload.{name}={value}" for name, value in settings.items()]
        places = {"PATH": f"{PROGRAMS}:/usr/sbin:/usr/bin", "HOME": home}
        places |= {"PYTHONPATH": str(rig.EXPERIMENTS), "PYTHONDONTWRITEBYTECODE": "1"}
        try:
            subprocess.run(
                command,
                cwd=home,
                env=adapter.OFFLINE | places | variables,
                capture_output=True,
                text=True,
                check=True,
                timeout=adapter.TIMEOUT_SECONDS,
            )
        except subprocess.SubprocessError as error:
            raise HeatError(rig.cause_of(error)) from None
        summary = Path(home, "summary.json")
        metrics: rig.Report = json.loads(summary.read_text())["metric"] if summary.exists() else {}
        return metrics


def prepare(bench: Bench, folder: Path, scale: float) -> Turn:
    if not PROGRAMS.exists():
        raise HeatError("DLIO is not installed; run scripts/hosts dlio")
    shape: dict[str, object] = {
        "dataset.num_files_train": FILES,
        "dataset.num_samples_per_file": int(scale * FILE_RECORDS),
    }
    writing = {"workflow.generate_data": True, "workflow.train": False}
    run_dlio(bench, 2, shape | writing | {"dataset.data_folder": folder}, {})
    size = sum(file.stat().st_size for file in folder.glob("train/*"))

    def utilisation(entrant: Entrant, ranks: int) -> list[float]:
        """In per cent, for each of five epochs. The first is cold."""
        heat.settle(folder)
        page_cache = LEAST_PAGE_CACHE if entrant.kind is Kind.OURS else TIER + DRAM
        budgets = {
            "FOREBAY_CACHE": str(bench.cache),
            "FOREBAY_CACHE_SIZE": str(int(TIER * size)),
            "FOREBAY_DRAM": str(int(DRAM * size / ranks)),
        }
        settings = {name: value for name, value in entrant.tuning.items() if name != "first"}
        budgets |= settings.pop("options", {})
        with bench.forebay.emulated_disk(
            folder, bench.work / "disk", int(page_cache * size)
        ) as disk:
            settings |= shape | {"dataset.data_folder": disk}
            try:
                metrics = run_dlio(bench, ranks, settings, budgets)
            finally:
                shutil.rmtree(bench.cache, ignore_errors=True)
            epochs: list[float] = metrics["train_au_percentage"]
            # DLIO does not check what a loader delivers. A warm epoch must read what is not cached.
            least_bytes = size * (1 + (len(epochs) - 1) * (1 - TIER - DRAM))
            if rig.disk_counters(disk)["bytes"] < least_bytes:
                raise HeatError("it read too little to have delivered the data in every epoch")
        return epochs

    def turn(entrant: Entrant, _: int) -> rig.Report:
        """Goes up or down from a first guess, until it has the last that passes."""
        tried: dict[int, str] = {}
        ranks, score = entrant.tuning["first"], 0
        while ranks > 0 and ranks not in tried:
            epochs = utilisation(entrant, ranks)
            tried[ranks] = f"{mean(epochs):.1f}% with {ranks} (warm {mean(epochs[1:]):.1f}%)"
            print(f"  {tried[ranks]}", file=sys.stderr, flush=True)
            passes = mean(epochs) >= PASS_MARK  # DLIO's own rule.
            score = ranks if passes else score
            ranks += 1 if passes else -1
        return {"score": score, "utilisation": ", ".join(tried[each] for each in sorted(tried))}

    return turn


WORKLOAD = Workload(
    "MLPerf Storage's ResNet-50, scaled down (emulated disk)",
    "accelerators",
    ENTRANTS,
    {"forebay": 1.7, "forebay-tuned": 1.7},
    prepare,
    most_rounds=1,
)
