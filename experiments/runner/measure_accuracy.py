"""The test accuracy that real Caffe reaches on Fashion-MNIST, when it is fed through the layer."""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor

from rig import real_caffe
from rig.bench import Bench, size_of
from runner.run_file import RunFileError
from runner.trial import Trial, Values

SETTINGS = {
    "dataset": ("sorted", "fashion-mnist"),
    "net": ("perceptron", "lenet"),
    "passes": 8,
    "seeds": 5,
}
COLUMNS = {"accuracy": "test accuracy, %", "sub_dataset_mb": "MB shuffled together"}


def check(trial: Trial) -> None:
    if "seed" in trial.loader:
        raise RunFileError("seed: each of `seeds` is tried in turn; set that instead")


def measure(bench: Bench, trial: Trial) -> Values:
    """Every trial takes as many steps, so with `repeat` it has fewer epochs."""
    train, test = trial.dataset(bench), bench.dataset("fashion-mnist-test")
    steps = trial.own["passes"] * 60_000 // 64
    body = real_caffe.LENET if trial.own["net"] == "lenet" else real_caffe.PERCEPTRON
    options = trial.options(size_of(train))

    def after_training(seed: int) -> float:
        cache = bench.cache / str(seed)
        net = real_caffe.mnist_net(body, train, test, options | {"cache": cache, "seed": seed})
        # The layer that tests has no settings, and so the default cache.
        launcher = ["env", f"XDG_CACHE_HOME={cache}", *bench.forebay.caffe_layer_command()]
        testing = f"test_iter: 100 test_interval: {steps}"
        return real_caffe.train(net, steps, steps, launcher, testing, seed).accuracy

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        each = list(pool.map(after_training, range(1, trial.own["seeds"] + 1)))
    plan = bench.forebay.report("plan", train, cache=bench.cache, **options)["plan"]
    return {
        "accuracy": statistics.mean(each),
        "accuracy_deviation": statistics.stdev(each) if len(each) > 1 else 0,
        "notes": "by seed: " + " ".join(f"{accuracy:.2f}" for accuracy in each),
    } | trial.mixing(plan)
