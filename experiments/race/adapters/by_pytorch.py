"""PyTorch's DataLoader and py-lmdb, with a full shuffle."""

from typing import Any

import torch

from race.adapters.datums import Datums
from race.adapters.workers import workers_of
from race.trainer import Job, main


def open_loader(job: Job) -> Any:
    torch.manual_seed(job.seed)
    dataset = Datums(job, job.data)
    return torch.utils.data.DataLoader(dataset, job.batch_size, shuffle=True, **workers_of(job))


if __name__ == "__main__":
    main(torch.__version__, open_loader)
