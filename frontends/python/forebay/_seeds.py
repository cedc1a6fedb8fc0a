"""The global generators of Python, NumPy and PyTorch, which users' transforms draw from."""

import contextlib
import hashlib
import random
import struct
import sys
from collections.abc import Iterator

import numpy


def seed(*key: int) -> None:
    """Seeds each generator differently: all are Mersenne twisters, and would run in step."""
    digest = hashlib.blake2b(repr(key).encode(), digest_size=20).digest()
    of_python, of_torch, of_numpy = struct.unpack("<QQI", digest)
    random.seed(of_python)
    numpy.random.seed(of_numpy)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(of_torch)


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Restores the generators on exit, so that transforms do not change the model's own draws."""
    torch = sys.modules.get("torch")
    of_python, of_numpy = random.getstate(), numpy.random.get_state()
    of_torch = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(of_python)
        numpy.random.set_state(of_numpy)
        if torch:
            torch.set_rng_state(of_torch)
