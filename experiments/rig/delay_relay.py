"""Puts a server on loopback far away: each request waits before it is passed on."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import F_SETPIPE_SZ, fcntl

PIPE_BYTES = 1 << 20


def pass_replies(server: socket.socket, client: socket.socket) -> None:
    """Within the kernel, so that the relay takes little of the processors that it shares."""
    out, into = os.pipe()
    with suppress(PermissionError):  # A user may have only so many large pipes.
        fcntl(into, F_SETPIPE_SZ, PIPE_BYTES)
    with suppress(OSError):  # Either side may hang up.
        while left := os.splice(server.fileno(), into, PIPE_BYTES):
            while left:
                left -= os.splice(out, client.fileno(), left)
        client.shutdown(socket.SHUT_RDWR)
    os.close(out)
    os.close(into)


def relay(client: socket.socket, port: int, seconds: float) -> None:
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = threading.Thread(target=pass_replies, args=(server, client), daemon=True)
        replies.start()
        with suppress(OSError):
            # A GET comes in one piece, and only after the reply to the one before.
            while request := client.recv(1 << 16):
                time.sleep(seconds)
                server.sendall(request)
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
        replies.join()


@contextmanager
def delayed(port: int, seconds: float) -> Iterator[int]:
    """Another port for the server at `port`, where the first byte comes `seconds` later."""

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):  # It is shut down.
            while True:
                arguments = (listener.accept()[0], port, seconds)
                threading.Thread(target=relay, args=arguments, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        thread = threading.Thread(target=accept, args=(listener,))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
