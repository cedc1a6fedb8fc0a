"""A Hugging Face Hub on loopback, with one dataset, and a second server for its large files."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

REPOSITORY = "owner/name"


@dataclass
class Hub:
    commits: dict[str, Path] = field(default_factory=dict)
    revisions: dict[str, str] = field(default_factory=dict)
    token: str = ""
    page_size: int = 1000
    refusals: int = 0
    """How many more requests meet the rate limit."""
    latency_seconds: float = 0
    requests: list[tuple[str, str | None]] = field(default_factory=list)
    """The path and the Authorization of each."""
    endpoint: str = ""
    storage: str = ""

    @property
    def variables(self) -> dict[str, str]:
        """For a client that is to speak to nothing else."""
        return {
            "HF_ENDPOINT": self.endpoint,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }

    def push(self, folder: Path, revision: str = "main") -> str:
        commit = hashlib.sha1(bytes(folder)).hexdigest()
        self.commits[commit], self.revisions[revision] = folder, commit
        return commit

    def commit_of(self, revision: str) -> str:
        return self.revisions.get(unquote(revision), revision)


def oid_of(file: Path) -> str:
    return hashlib.sha1(f"{file.stat().st_ino} {file.stat().st_mtime_ns}".encode()).hexdigest()


def entry_of(path: Path, root: Path) -> dict[str, Any]:
    kind = "directory" if path.is_dir() else "file"
    size = 0 if path.is_dir() else path.stat().st_size
    return {"type": kind, "oid": oid_of(path), "size": size, "path": str(path.relative_to(root))}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    hub: Hub

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def reply(self, status: int, body: object = None, **headers: object) -> None:
        text = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(text)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text)

    def do_GET(self) -> None:
        hub, url = self.hub, urlsplit(self.path)
        hub.requests.append((url.path, self.headers["Authorization"]))
        time.sleep(hub.latency_seconds)
        if url.path.startswith("/blobs/"):
            _, _, commit, name = url.path.split("/", 3)
            return self.send_file(hub.commits[commit] / unquote(name))
        if hub.refusals > 0:
            hub.refusals -= 1
            return self.reply(429, RateLimit='"api";r=0;t=1')
        start, _, rest = url.path.partition(f"/datasets/{REPOSITORY}")
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.reply(401, X_Error_Code="RepoNotFound")
        action, revision, name = [*rest.strip("/").split("/", 2), "", ""][:3]
        commit = hub.commit_of(revision or "main")
        if commit not in hub.commits or start not in ("", "/api"):
            return self.reply(404, X_Error_Code="RevisionNotFound")
        path = hub.commits[commit] / unquote(name)
        if not path.exists():
            return self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        if action == "tree":
            return self.send_tree(path, hub.commits[commit], parse_qs(url.query))
        if action != "resolve":
            return self.reply(200, {"id": REPOSITORY, "sha": commit})
        return self.reply(
            302,
            Location=f"{hub.storage}/blobs/{commit}/{name}?signature=secret",
            X_Repo_Commit=commit,
            X_Linked_Etag=f'"{oid_of(path)}"',
            X_Linked_Size=path.stat().st_size,
        )

    do_HEAD = do_GET

    def send_tree(self, folder: Path, root: Path, query: dict[str, list[str]]) -> None:
        recursive, first = query.get("recursive", [""])[0], int(query.get("cursor", ["0"])[0])
        paths = sorted(folder.rglob("*") if recursive.lower() == "true" else folder.iterdir())
        end = first + self.hub.page_size
        rest = f"recursive={quote(recursive)}&cursor={end}"
        more = f"{self.hub.endpoint}{urlsplit(self.path).path}?{rest}"
        link = {"Link": f'<{more}>; rel="next"'} if end < len(paths) else {}
        self.reply(200, [entry_of(path, root) for path in paths[first:end]], **link)

    def send_file(self, path: Path) -> None:
        size, wanted = path.stat().st_size, self.headers["Range"]
        first, last = (wanted or "bytes=0-").removeprefix("bytes=").split("-")
        start, end = int(first), min(size, int(last or size) + 1)
        headers = {"Content_Range": f"bytes {start}-{end - 1}/{size}"} if wanted else {}
        self.reply(206 if wanted else 200, Content_Length=end - start, ETag='"other"', **headers)
        if self.command == "GET" and end > start:
            with path.open("rb") as file:
                self.connection.sendfile(file, start, end - start)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients close connections whenever they have enough."""


@contextmanager
def serve() -> Iterator[Hub]:
    hub = Hub()
    handler = type("OwnHandler", (Handler,), {"hub": hub})
    with ExitStack() as stack:
        origins = []
        for _ in range(2):
            server = stack.enter_context(Server(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            origins.append(f"http://127.0.0.1:{server.server_port}")
        # Clients tell hosts apart by name, or by name and port.
        hub.endpoint, hub.storage = origins[0], origins[1].replace("127.0.0.1", "localhost")
        yield hub
