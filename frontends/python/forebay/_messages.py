"""Where the engine's warnings and notes go."""

import inspect
import logging
import warnings

from forebay._errors import ForebayWarning

_logger = logging.getLogger("forebay")


def warn(text: str) -> None:
    """At the user's own line, however deep in the package it arose."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, ForebayWarning, stacklevel=level)


def note(text: str) -> None:
    _logger.info("%s", text)
