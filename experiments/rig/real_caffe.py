"""Writes nets for a real Caffe, trains them, and reads its log."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rig import HOSTS
from rig.datasets import REFERENCE_CLASSES

PREFIX = HOSTS / "caffe"


def layer(kind: str, name: str, bottoms: str, body: str = "", top: str = "") -> str:
    inputs = " ".join(f'bottom: "{bottom}"' for bottom in bottoms.split())
    return f'layer {{ name: "{name}" type: "{kind}" {inputs} top: "{top or name}" {body} }}\n'


def data_layer(
    source: Path, batch_size: int, transform: str, phase: str, settings: dict[str, object] | None
) -> str:
    """Caffe's own Data layer; or, with `settings`, a ForebayData layer."""
    body = (
        f'top: "label" include {{ phase: {phase} }} transform_param {{ {transform} }} '
        f'data_param {{ source: "{source}" batch_size: {batch_size} backend: LMDB }}'
    )
    if settings is None:
        return layer("Data", "data", "", body)
    text = " ".join(f"{name}='{value}'" for name, value in settings.items())
    return layer("ForebayData", "data", "", f'{body} python_param {{ param_str: "{text}" }}')


def convolution(name: str, bottom: str, outputs: int, kernel: int, stride: int = 1) -> str:
    shape = f"num_output: {outputs} kernel_size: {kernel} stride: {stride}"
    body = f'convolution_param {{ {shape} weight_filler {{ type: "xavier" }} }}'
    return layer("Convolution", name, bottom, body)


def dense(name: str, bottom: str, outputs: int) -> str:
    body = f'inner_product_param {{ num_output: {outputs} weight_filler {{ type: "xavier" }} }}'
    return layer("InnerProduct", name, bottom, body)


def classifier(hidden: str, classes: int) -> str:
    return (
        layer("ReLU", "relu", hidden, top=hidden)
        + dense("scores", hidden, classes)
        + layer("SoftmaxWithLoss", "loss", "scores label")
        + layer("Accuracy", "accuracy", "scores label", "include { phase: TEST }")
    )


def hungry_net(source: Path, settings: dict[str, object] | None = None, slow: bool = False) -> str:
    """So small that on a CPU it takes raw images faster than a disk gives them; unless `slow`."""
    transform = "scale: 0.00390625 mean_value: 128 crop_size: 192 mirror: true"
    return (
        data_layer(source, 32, transform, "TRAIN", settings)
        + (
            convolution("conv", "data", 64, 11, 5)
            if slow
            else convolution("conv", "data", 8, 2, 14)
        )
        + classifier("conv", REFERENCE_CLASSES)
    )


POOL = "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"
LENET = (
    convolution("conv1", "data", 20, kernel=5)
    + layer("Pooling", "pool1", "conv1", POOL)
    + convolution("conv2", "pool1", 50, kernel=5)
    + layer("Pooling", "pool2", "conv2", POOL)
    + dense("hidden", "pool2", 500)
    + classifier("hidden", 10)
)
PERCEPTRON = dense("hidden", "data", 128) + classifier("hidden", 10)


def mnist_net(body: str, train: Path, test: Path, settings: dict[str, object] | None = None) -> str:
    """Batches of 64 to train, and of 100 to test. A TEST layer gets none of the `settings`."""
    transform = "scale: 0.00390625"
    return (
        data_layer(train, 64, transform, "TRAIN", settings)
        + data_layer(test, 100, transform, "TEST", None if settings is None else {})
        + body
    )


@dataclass
class Log:
    losses: list[str] = field(default_factory=list)  # As printed, of training and of tests.
    accuracy: float = 0  # In percent, at the last test.
    shown_at: list[float] = field(default_factory=list)  # The time of each display.
    text: str = ""


def train(
    net: str,
    steps: int,
    display: int,
    launcher: Sequence[str] = (),
    solver: str = "",
    seed: int = 1,
) -> Log:
    """Seeded SGD, with a rate that falls to zero. `solver` adds to its parameters."""
    log = Log()
    with tempfile.NamedTemporaryFile("w", suffix=".prototxt") as file:
        file.write(
            f"net_param {{ {net} }} max_iter: {steps} display: {display} {solver} base_lr: 0.02 "
            f'lr_policy: "poly" power: 1 momentum: 0.9 random_seed: {seed} solver_mode: CPU '
            "snapshot_after_train: false test_initialization: false"
        )
        file.flush()
        command = [
            *launcher,
            str(PREFIX / "bin/caffe"),
            "train",
            "-logtostderr",
            "-solver",
            file.name,
        ]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as caffe:
            for line in caffe.stderr or ():
                log.text += line
                if loss := re.search(r"(Iteration \d+|Test net output).*loss = (\S+)", line):
                    log.losses.append(loss[2])
                    log.shown_at += [time.monotonic()] if "Iteration" in line else []
                if accuracy := re.search(r"Test net output.*accuracy = (\S+)", line):
                    log.accuracy = 100 * float(accuracy[1])
    if caffe.returncode != 0:
        raise RuntimeError(f"Caffe failed:\n{log.text[-3000:]}")
    return log


def warm_rate(net: str, images: int, epochs: int, launcher: Sequence[str] = ()) -> float:
    """Of a hungry_net, in MB/s of pixels, over the epochs after the first. Each has `images`."""
    steps = max(1, images // 32)
    shown_at = train(net, epochs * steps, steps, launcher).shown_at
    return (epochs - 1) * steps * 32 * 3 * 256 * 256 / (shown_at[epochs] - shown_at[1]) / 1e6
