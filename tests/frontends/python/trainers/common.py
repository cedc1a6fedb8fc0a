"""What the programs here share. Each trains two epochs, and then again from within the second."""

import hashlib
import json
from pathlib import Path

import torch
from torchvision.transforms import v2

from forebay.torch import DataLoader

BATCH_SIZE = 8
EPOCHS = 2
STEPS_TO_CHECKPOINT = 18  # An epoch on two ranks has 13.
AUGMENT = v2.Compose([v2.RandomResizedCrop(8), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
FIELDS = ["x", "y", "id"]


def training_loader(batch_size=BATCH_SIZE, fields=FIELDS, transform=AUGMENT, **options):
    options |= {"fields": fields, "transform": transform, "image": "x", "num_workers": 1}
    return DataLoader("data/*.npy", batch_size, **options)


def evaluation_loader(batch_size=BATCH_SIZE, fields=FIELDS):
    return DataLoader("data/*.npy", batch_size, False, fields=fields, image="x", dtype="float32")


def make_net():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 8 * 8, 4))


def digest(model):
    weights = b"".join(weight.detach().numpy().tobytes() for weight in model.parameters())
    return hashlib.sha256(weights).hexdigest()


def report(run, rank, **facts):
    Path(f"{run}-{rank}.json").write_text(json.dumps(facts))
