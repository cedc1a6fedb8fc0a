"""For perceptron.py, in PyTorch's environment: from runs of batches to their accuracies."""

import json
import multiprocessing
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch


def load(name: str) -> tuple[Any, Any]:
    arrays = np.load(Path(sys.argv[1]) / f"{name}.npz")
    return torch.from_numpy(arrays["pixels"]) / 256, torch.from_numpy(arrays["labels"])


def train(seed: int, batches: list[list[int]]) -> float:
    """As real_caffe.train() does with its perceptron."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    pixels, labels = load("train")
    net = torch.nn.Sequential(torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
    solver = torch.optim.SGD(net.parameters(), 0.02, momentum=0.9)
    for step, batch in enumerate(batches):
        solver.param_groups[0]["lr"] = 0.02 * (1 - step / len(batches))
        solver.zero_grad()
        ids = torch.tensor(batch)
        torch.nn.functional.cross_entropy(net(pixels[ids]), labels[ids]).backward()
        solver.step()
    pixels, labels = load("test")
    return float(100 * (net(pixels).argmax(1) == labels).float().mean())


if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        print(*pool.starmap(train, enumerate(json.load(sys.stdin)), 1))
