"""Serves a directory on loopback as a web server, and its folders as S3 buckets, with faults.

Its standard error has its port, and then a line for each connection and request.
"""

import argparse
import base64
import contextlib
import os
import re
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote_plus, unquote

from rig.sigv4 import Signer

QUIRKS = {
    "ignore-ranges": "sends whole objects",
    "short-ranges": "sends 3,000 bytes of a range at most",
    "wrong-ranges": "sends from the first byte, whatever the range",
    "weak-etags": "marks them as weak in headers, but not in listings",
    "no-etags": "leaves Last-Modified alone to tell versions apart",
    "no-dates": "sends no Last-Modified",
    "encoded": "says that objects have a Content-Encoding",
    "xml-keys": "escapes listed keys as XML, though asked to escape them as URLs",
    "stuck-pages": "gives the same page again and again",
    "no-listing": "forbids listing, and so calls a missing key forbidden too",
    "requester-pays": "forbids requests that do not offer to pay",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("root", type=Path)
    add("--keys", help="ID:SECRET[:TOKEN], which requests must be signed with")
    add("--token-file", type=Path, help="holds the token that requests must have just now")
    add("--timed-tokens", action="store_true", help="a token is the time at which it expires")
    add("--region", default="us-east-1")
    add("--login", help="USER:PASSWORD, which requests must have")
    add("--query", help="one that requests must have, like a presigned URL's")
    add("--forbid", help="text that a request's target must not have")
    add("--redirect", help="what to put before each request's target, and send the client to")
    add("--link-uses", type=int, help="redirect to links of its own, which expire after so many")
    add("--retry-after", help="for faults that are a status")
    add("--certificate", help="a PEM file, with its key, for HTTPS")
    add("--page", type=int, default=1000, help="entries in a page of a listing")
    add("--quirk", action="append", default=[], choices=QUIRKS, help=str(QUIRKS))
    add("--fault", action="append", default=[], help="a status, drop, cut or hang: each in turn")
    add("--spare-probes", action="store_true", help="no fault for a request of the first byte")
    add("--gather", type=int, default=1, help="hold reads until so many have come at once")
    return parser.parse_args()


def log(line: str) -> None:
    os.write(2, f"{line}\n".encode())


def xml_text(text: str) -> str:
    named = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"}
    return "".join(named.get(c, c if c.isascii() else f"&#x{ord(c):X};") for c in text)


def etag_of(file: Path) -> str:
    status = file.stat()
    return f'"{status.st_mtime_ns:x}-{status.st_size:x}"'


class MockStore(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, settings: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.settings = settings
        self.attempts: Counter[tuple[str, str]] = Counter()
        self.lock = threading.Lock()
        self.link_uses: list[int] = []
        self.reads = 0
        self.gathered = threading.Event()
        if settings.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.certificate)
            self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # Without the base class's look-up of a name.

    def next_fault(self, target: str, wanted: str) -> str:
        """Every distinct request meets the same faults, so their order is not left to timing."""
        with self.lock:
            attempt = self.attempts[target, wanted]
            self.attempts[target, wanted] += 1
        faults: list[str] = self.settings.fault
        return faults[attempt] if attempt < len(faults) else ""

    def new_link(self, path: str) -> str:
        with self.lock:
            self.link_uses.append(0)
            return f"{path}?link={len(self.link_uses) - 1}"

    def use_link(self, number: int) -> bool:
        with self.lock:
            self.link_uses[number] += 1
            return bool(self.link_uses[number] <= self.settings.link_uses)

    def gather(self) -> None:
        with self.lock:
            self.reads += 1
            if self.reads >= self.settings.gather:
                self.gathered.set()
        self.gathered.wait()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: MockStore
    fault = ""

    def handle(self) -> None:
        log("connection")
        with contextlib.suppress(ConnectionError, ssl.SSLError):  # Clients may hang up.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """do_GET logs, before it can hang."""

    def has(self, quirk: str) -> bool:
        return quirk in self.server.settings.quirk

    def do_GET(self) -> None:
        settings = self.server.settings
        wanted = self.headers.get("Range", "")
        log(f"GET {self.path} {wanted} {'with' if 'Authorization' in self.headers else 'no'} login")
        path, _, query = self.path.partition("?")
        is_probe = wanted == "bytes=0-0"
        is_spared = is_probe and settings.spare_probes
        self.fault = "" if is_spared else self.server.next_fault(self.path, wanted)
        if wanted and not is_probe:
            self.server.gather()

        if self.fault == "hang":
            log("hanging")
            self.connection.recv(1)
            log("hung up")
        if self.fault in ("hang", "drop"):
            self.close_connection = True
        elif self.fault.isdigit():
            self.refuse(int(self.fault), "Injected")
        elif refusal := self.refusal(query):
            self.refuse(*refusal)
        elif settings.redirect:
            self.reply(302, b"", {"Location": settings.redirect + self.path})
        elif settings.link_uses and not query:
            self.reply(302, b"", {"Location": self.server.new_link(path)})
        elif settings.link_uses and not self.server.use_link(int(query.removeprefix("link="))):
            self.refuse(403, "AccessDenied")
        elif "list-type" in query:
            self.send_listing(settings.root / path[1:], dict(parse_qsl(query)))
        else:
            self.send_object(settings.root / unquote(path[1:]), wanted)

    def refusal(self, query: str) -> tuple[int, str] | None:
        settings = self.server.settings
        given = self.headers.get("Authorization", "")
        if (
            settings.login
            and given != f"Basic {base64.b64encode(settings.login.encode()).decode()}"
        ):
            return 401, "Unauthorized"
        if settings.query and query != settings.query:
            return 403, "AccessDenied"
        if settings.forbid and settings.forbid in self.path:
            return 403, "AccessDenied"
        return self.refusal_of_signature(given) if settings.keys else None

    def refusal_of_signature(self, given: str) -> tuple[int, str] | None:
        settings = self.server.settings
        if not (claim := re.search(r"/\d+/(.+)/s3/.*SignedHeaders=(.+),", given)):
            return 403, "AccessDenied"
        if claim[1] != settings.region:
            return 301, "PermanentRedirect"
        key_id, secret, *token = settings.keys.split(":")
        signed = {name: self.headers[name] for name in claim[2].split(";")}
        shown = signed.get("x-amz-security-token")
        token = [settings.token_file.read_text()] if settings.token_file else token
        if (token and shown != token[0]) or (
            settings.timed_tokens and int(shown or 0) < time.time()
        ):
            return 400, "ExpiredToken"
        if self.has("requester-pays") and signed.get("x-amz-request-payer") != "requester":
            return 403, "AccessDenied"
        if given != Signer(key_id, secret, settings.region).authorization("GET", self.path, signed):
            return 403, "SignatureDoesNotMatch"
        return None

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.fault == "cut" else body)
        self.close_connection |= self.fault == "cut"

    def refuse(self, status: int, code: str) -> None:
        """Like S3, it echoes the request, secrets and all."""
        echo = xml_text(f"{self.path} {self.headers}")
        body = f"<Error><Code>{code}</Code><Message>{echo}</Message></Error>"
        headers = {"x-amz-bucket-region": self.server.settings.region}
        if self.server.settings.retry_after:
            headers["Retry-After"] = self.server.settings.retry_after
        log(f"refused: {code}")
        self.reply(status, body.encode(), headers)

    def send_object(self, file: Path, wanted: str) -> None:
        if not file.is_file():
            missing = (403, "AccessDenied") if self.has("no-listing") else (404, "NoSuchKey")
            return self.refuse(*missing)
        size = file.stat().st_size
        headers = {}
        if not self.has("no-etags"):
            headers["ETag"] = "W/" * self.has("weak-etags") + etag_of(file)
        if not self.has("no-dates"):
            headers["Last-Modified"] = self.date_time_string(file.stat().st_mtime)
        if self.has("encoded"):
            headers["Content-Encoding"] = "gzip"
        if not wanted or self.has("ignore-ranges"):
            return self.reply(200, file.read_bytes(), headers)

        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        if first >= size:
            return self.refuse(416, "InvalidRange")
        first = 0 if self.has("wrong-ranges") else first
        last = min(last, size - 1, first + 2999 if self.has("short-ranges") else last)
        with file.open("rb") as stream:
            body = os.pread(stream.fileno(), last + 1 - first, first)
        self.reply(206, body, headers | {"Content-Range": f"bytes {first}-{last}/{size}"})

    def send_listing(self, bucket: Path, query: dict[str, str]) -> None:
        """By slashes, in which each folder has an empty object that marks it."""
        if self.has("no-listing"):
            return self.refuse(403, "AccessDenied")
        if not bucket.is_dir():
            return self.refuse(404, "NoSuchBucket")
        prefix = query.get("prefix", "")
        folder = bucket / prefix
        escape = xml_text if self.has("xml-keys") else quote_plus
        entries = []
        if folder.is_dir() and prefix:
            entries.append(f"<Contents><Key>{escape(prefix)}</Key><Size>0</Size></Contents>")
        for path in sorted(folder.iterdir()) if folder.is_dir() else []:
            key = escape(prefix + path.name + "/" * path.is_dir())
            entries.append(
                f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
                if path.is_dir()
                else f"<Contents><Key>{key}</Key><ETag>{xml_text(etag_of(path))}</ETag>"
                f"<Size>{path.stat().st_size}</Size></Contents>"
            )
        token = "" if self.has("stuck-pages") else query.get("continuation-token", "")
        start = int(token.removesuffix("+/=") or 0)
        end = start + min(self.server.settings.page, int(query.get("max-keys", 1000)))
        body = (
            '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            f"<Prefix>{escape(prefix)}</Prefix>"
            + ("" if self.has("xml-keys") else "<EncodingType>url</EncodingType>")
            + f"<IsTruncated>{str(end < len(entries)).lower()}</IsTruncated>"
            + f"<NextContinuationToken>{end}+/=</NextContinuationToken>" * (end < len(entries))
            + "".join(entries[start:end])
            + "</ListBucketResult>"
        )
        self.reply(200, body.encode(), {})


def main() -> None:
    with MockStore(parse_arguments()) as server:
        log(str(server.socket.getsockname()[1]))
        server.serve_forever()


if __name__ == "__main__":
    main()
