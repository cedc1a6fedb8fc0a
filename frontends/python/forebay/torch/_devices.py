"""Which device a rank's batches go to, and how PyTorch takes them there."""

import copy
import os
from collections.abc import MutableMapping
from typing import Any

import torch

from forebay import _native, _ranks


def own_device(stated: Any) -> torch.device:
    """Unless it is stated: the GPU that the program has chosen, or else its local rank's."""
    stated = os.environ.get("FOREBAY_DEVICE") if stated is None else stated
    device = torch.device(stated) if stated not in (None, "") else None
    if not torch.cuda.is_available():
        return device or torch.device("cpu")
    if device is not None and (device.type != "cuda" or device.index is not None):
        return device
    # GPU 0 is current in a program that has chosen none.
    if torch.cuda.is_initialized() and torch.cuda.current_device() != 0:
        return torch.device("cuda", torch.cuda.current_device())
    local_rank = _native.local_rank(*_ranks.of_process())
    return torch.device("cuda", local_rank % torch.cuda.device_count())


def moved(value: Any, device: torch.device) -> Any:
    """The tensors in `value`, on `device`. The copies do not wait for the GPU."""
    if isinstance(value, torch.Tensor):
        # A copy from pageable memory waits for the step that is running.
        if device.type == "cuda" and value.is_cpu and not value.is_sparse:
            value = value.pin_memory()
        return value.to(device, non_blocking=device.type != "cpu")
    if isinstance(value, MutableMapping):
        result = copy.copy(value)
        result.update({key: moved(item, device) for key, item in value.items()})
        return result
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(moved(item, device) for item in value))
    if type(value) in (list, tuple):
        return type(value)(moved(item, device) for item in value)
    return value
