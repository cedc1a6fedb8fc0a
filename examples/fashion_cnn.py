"""Trains a small CNN on 28 x 28 grey images, alone or under torchrun, and survives being killed.

experiments/rig/datasets.py fashion-mnist train_lmdb
experiments/rig/datasets.py fashion-mnist-test test_lmdb
python examples/fashion_cnn.py train_lmdb test_lmdb --checkpoint run.pt
"""

import argparse
import os
from pathlib import Path

import torch
from torch import distributed, nn

from forebay.torch import DataLoader

MEAN, STD = 0.286, 0.353
STEPS_BETWEEN_CHECKPOINTS = 25


def make_net() -> nn.Module:
    return nn.Sequential(
        *[nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU()],
        *[nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU(), nn.Flatten()],
        *[nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)],
    )


def accuracy(net: nn.Module, dataset: Path) -> float:
    loader = DataLoader(dataset, batch_size=500, shuffle=False, mean=MEAN, std=STD)
    right = torch.zeros((), dtype=torch.int64, device=loader.device)
    with torch.no_grad():
        for images, labels in loader:
            right += (net(images).argmax(1) == labels).sum()
    if distributed.is_initialized():
        distributed.all_reduce(right)
    return int(right) / loader.records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--checkpoint", type=Path, help="kept up to date, and resumed from")
    arguments = parser.parse_args()
    if "WORLD_SIZE" in os.environ:
        distributed.init_process_group("gloo")

    loader = DataLoader(arguments.train, batch_size=64, flip=True, mean=MEAN, std=STD)
    if loader.device.type == "cuda":
        torch.cuda.set_device(loader.device)
    torch.manual_seed(0)
    net = make_net().to(loader.device)
    optimizer = torch.optim.Adam(net.parameters())
    steps = arguments.epochs * len(loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=steps)
    parts = {"net": net, "optimizer": optimizer, "schedule": schedule, "loader": loader}
    if arguments.checkpoint and arguments.checkpoint.exists():
        for name, state in torch.load(arguments.checkpoint).items():
            parts[name].load_state_dict(state)
        print(f"resumed after step {schedule.last_epoch} of {steps}")

    model = nn.parallel.DistributedDataParallel(net) if distributed.is_initialized() else net
    for epoch in range(loader.next_epoch, arguments.epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()
            is_due = (steps - schedule.last_epoch) % STEPS_BETWEEN_CHECKPOINTS == 0
            if is_due and arguments.checkpoint and loader.rank == 0:
                unfinished = arguments.checkpoint.with_suffix(".new")
                torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
                unfinished.replace(arguments.checkpoint)
        print(f"epoch {epoch}: {loader.stats()}")

    print(f"accuracy {accuracy(net, arguments.test):.2%}")
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
