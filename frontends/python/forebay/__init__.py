"""Keeps a trainer fed when its data is larger than memory and lies on slow storage.

Loader gives batches to any framework, and forebay.torch.DataLoader to PyTorch. Dataset gives single
records, for a framework's own loader.
"""

from forebay._dataset import Dataset
from forebay._errors import DataError, DeviceError, Error, ForebayWarning, OptionError
from forebay._loader import Loader
from forebay._native import Batch, Field
from forebay._native import version as __version__
from forebay._options import Options
from forebay._stats import EpochStats

__all__ = [
    "Batch",
    "DataError",
    "Dataset",
    "DeviceError",
    "EpochStats",
    "Error",
    "Field",
    "ForebayWarning",
    "Loader",
    "OptionError",
    "Options",
    "__version__",
]

# So that tracebacks and pickles have the public names.
for _name in __all__[:-1]:
    globals()[_name].__module__ = __name__
