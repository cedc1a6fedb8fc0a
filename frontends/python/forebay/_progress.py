"""One line that shows how a long opening goes, in a terminal or a notebook."""

import shutil
import sys
import time

_PATIENCE_SECONDS = 0.5
_REDRAW_SECONDS = 0.2
_BAR_COLUMNS = 30


def _is_watched() -> bool:
    """A notebook's stream is no terminal, but it too starts a line over at a carriage return."""
    return sys.stderr is not None and (
        sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    )


class Progress:
    """Within its `with`, call it with a task, what is done of it, and the total or 0."""

    _drawn_columns = 0

    def __enter__(self) -> "Progress":
        self._due = time.monotonic() + _PATIENCE_SECONDS
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._due or not _is_watched():
            return
        self._due = time.monotonic() + _REDRAW_SECONDS
        line = f"forebay: {task} {done:,}"
        if total > 0:
            bar = "#" * (min(done, total) * _BAR_COLUMNS // total)
            line = f"{line}/{total:,} [{bar:<{_BAR_COLUMNS}}]"
        # A line that wraps cannot be drawn over.
        line = line[: shutil.get_terminal_size().columns - 1].ljust(Progress._drawn_columns)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
        Progress._drawn_columns = len(line)

    @classmethod
    def clear(cls) -> None:
        if cls._drawn_columns > 0:
            print(f"\r{' ' * cls._drawn_columns}\r", end="", file=sys.stderr, flush=True)
            cls._drawn_columns = 0
