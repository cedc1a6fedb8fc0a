"""Where the engine's warnings and notes go."""

import inspect
import logging
import warnings

from forebay._errors import ForebayWarning
from forebay._progress import Progress

_logger = logging.getLogger("forebay")


def warn(text: str) -> None:
    """Warns at the user's own line, however deep in the package the warning arose."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("forebay."):
        frame, level = frame.f_back, level + 1
    Progress.clear()
    warnings.warn(text, ForebayWarning, stacklevel=level)


def note(text: str) -> None:
    _logger.info("%s", text)
