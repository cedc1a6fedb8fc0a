"""The worker processes of a loader that is built on PyTorch's."""

from typing import Any

import torch

from race.trainer import Job


def workers_of(job: Job) -> dict[str, Any]:
    """Arguments of a DataLoader. Leaves this process one thread for tensors, as a worker has."""
    torch.set_num_threads(1)  # A second would spin on the core that reads.
    count = job.tuning["workers"]
    return {"num_workers": count, "persistent_workers": count > 0}
