"""A DataLoader for PyTorch, and for the trainers that are built on it."""

from forebay.torch._loader import DataLoader

__all__ = ["DataLoader"]

DataLoader.__module__ = __name__
