"""Starts and ends the processes that call the user's Dataset, and tells how one has died."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from forebay._errors import DataError
from forebay.torch._computed.worker import Worker

_SOCKET_BYTES = 4 << 20


def _wait_for(processes: Sequence[Any], seconds: float) -> None:
    """Not join(), which waits for a pipe that a worker's own children may hold open."""
    deadline = time.monotonic() + seconds
    while any(process.is_alive() for process in processes) and time.monotonic() < deadline:
        time.sleep(0.002)


def _end_of(process: Any) -> str:
    _wait_for([process], 5)  # Its socket closes first.
    code: int | None = process.exitcode
    if code is None:
        return "closed its socket"
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code}" + ", as when memory runs out" * (-code == signal.SIGKILL)


class Processes:
    """Only the process that has started them ends them."""

    def __init__(self) -> None:
        self.all: list[Any] = []
        self._owner = os.getpid()

    def start(self, context: Any, worker: Worker) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.setblocking(True)  # Whatever the program's default timeout is.
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
            process = context.Process(target=worker.serve, args=[theirs], daemon=True)
            process.start()
        self.all.append(process)
        return ours

    def end(self, then: Callable[[], None] = lambda: None) -> None:
        """They hold nothing to save, and the engine waits for whatever they are computing."""
        own, self.all = self.all if os.getpid() == self._owner else [], []
        for process in own:
            process.kill()
        then()
        _wait_for(own, 2)

    @contextlib.contextmanager
    def explaining_deaths(self) -> Iterator[None]:
        """The engine cannot learn an exit status, since multiprocessing may reap at any time."""
        try:
            yield
        except DataError as error:
            for process in self.all:
                if (ended := f"process {process.pid}, ended") in (message := str(error)):
                    error.args = (
                        message.replace(ended, f"process {process.pid}, {_end_of(process)}"),
                    )
            raise

    def read_bytes(self) -> int:
        """By their system calls, as far as the kernel tells."""
        with contextlib.suppress(OSError):
            return sum(int(Path(f"/proc/{p.pid}/io").read_text().split()[1]) for p in self.all)
        return 0
