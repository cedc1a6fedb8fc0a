"""Trains a small net on a thousand synthetic classes, and prints its test accuracy in percent.

train_on_clusters.py IDS SEED RANKS

IDS is a .npy file of record ids, a row for each step. Ids are sorted by class. Each of RANKS takes
an equal slice of a step, and has batch norm of its own; the test uses the first rank's statistics.
"""

import sys

import numpy as np
import torch
from torch.nn import functional

CLASSES = 1000
RECORDS_OF_CLASS = 320
CLUSTERS = 4  # Of each class.
INPUTS, HIDDEN = 48, 96


def draw_points(each: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    world = torch.Generator().manual_seed(0)
    centres = torch.randn(CLASSES, 1, INPUTS, generator=world)
    centres = centres + 0.8 * torch.randn(CLASSES, CLUSTERS, INPUTS, generator=world)
    luck = torch.Generator().manual_seed(seed)
    labels = torch.arange(CLASSES * each) // each
    clusters = torch.randint(CLUSTERS, labels.shape, generator=luck)
    noise = torch.randn(len(labels), INPUTS, generator=luck)
    return centres[labels, clusters] + 1.6 * noise, labels


class Net(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, ranks: int) -> None:
        super().__init__()
        self.ranks = ranks
        self.first = torch.nn.Linear(INPUTS, HIDDEN)
        self.norm = torch.nn.BatchNorm1d(ranks * HIDDEN, affine=False)
        self.scale = torch.nn.Parameter(torch.ones(HIDDEN))
        self.shift = torch.nn.Parameter(torch.zeros(HIDDEN))
        self.last = torch.nn.Linear(HIDDEN, CLASSES)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        hidden = self.first(points)
        if self.training:
            side_by_side = hidden.view(self.ranks, -1, HIDDEN).transpose(0, 1).flatten(1)
            hidden = self.norm(side_by_side).view(-1, self.ranks, HIDDEN).transpose(0, 1)
        else:
            mean, variance = (self.norm.get_buffer(f"running_{x}") for x in ["mean", "var"])
            hidden = functional.batch_norm(hidden, mean[:HIDDEN], variance[:HIDDEN])
        hidden = torch.addcmul(self.shift, hidden.reshape(-1, HIDDEN), self.scale)
        scores: torch.Tensor = self.last(hidden.relu())
        return scores


def main() -> None:
    steps, seed, ranks = torch.from_numpy(np.load(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    net = Net(ranks)
    optimiser = torch.optim.SGD(net.parameters(), 0.1 * ranks**0.5, 0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(steps))
    points, labels = draw_points(RECORDS_OF_CLASS, 1)
    for ids in steps:
        optimiser.zero_grad()
        torch.autograd.backward(functional.cross_entropy(net(points[ids]), labels[ids]))
        optimiser.step()
        schedule.step()

    points, labels = draw_points(100, 2)
    with torch.no_grad():
        guesses = torch.cat([net.eval()(some).argmax(1) for some in points.split(4096)])
    print(100 * (guesses == labels).sum().item() / len(labels))


if __name__ == "__main__":
    main()
