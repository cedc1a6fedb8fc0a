"""A real S3 server, SeaweedFS, on loopback."""

import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import rig
from rig.sigv4 import Signer

WEED = rig.HOSTS / "s3/bin/weed"
BUCKET = "data"
SIGNER = Signer("AKIAFOREBAYTEST", "the/Secret+of-the-tests")
START_SECONDS = 120


@dataclass(frozen=True)
class Seaweed:
    port: int

    @property
    def host(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def variables(self) -> dict[str, str]:
        """What leads a client here."""
        return {
            "AWS_ENDPOINT_URL": f"http://{self.host}",
            "AWS_ACCESS_KEY_ID": SIGNER.key_id,
            "AWS_SECRET_ACCESS_KEY": SIGNER.secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def put(self, key: str, content: bytes | Path) -> None:
        """With no key, it makes the bucket."""
        target = quote(f"/{BUCKET}/{key}" if key else f"/{BUCKET}")
        headers = SIGNER.headers("PUT", self.host, target)
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        with ExitStack() as stack:
            body = (
                content if isinstance(content, bytes) else stack.enter_context(content.open("rb"))
            )
            connection = http.client.HTTPConnection(self.host, timeout=300, blocksize=1 << 20)
            stack.callback(connection.close)
            connection.request("PUT", target, body, headers | {"content-length": str(size)})
            response = connection.getresponse()
            if response.status != 200:
                raise ConnectionError(f"cannot put {target}: {response.read().decode()}")


def foreign_variables() -> list[str]:
    """Those that could lead a client to another server, or give it the user's keys."""
    return [
        name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")
    ]


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in taken]


@contextmanager
def serve(directory: Path) -> Iterator[Seaweed]:
    """With one empty bucket, which only SIGNER may use. It keeps everything in `directory`."""
    if not WEED.exists():
        raise RuntimeError("SeaweedFS is not installed; run scripts/hosts s3")
    directory.mkdir(parents=True)
    keys = {"accessKey": SIGNER.key_id, "secretKey": SIGNER.secret}
    user = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [user]}))
    parts = ("s3", "master", "volume", "filer")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": ".",
        "master.telemetry": "false",
        "master.peers": "none",  # Else it waits for an election.
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [str(WEED), "server", *(f"-{name}={value}" for name, value in flags.items())]
    # One volume is enough, and a young master makes writes wait for any more.
    variables = {"HOME": str(directory), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    log = directory / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=directory, env=variables, stdout=output, stderr=output
        ) as weed,
    ):
        try:
            server = Seaweed(ports["s3.port"])
            deadline = time.monotonic() + START_SECONDS
            while not make_bucket(server):
                if weed.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.05)
            yield server
        finally:
            weed.kill()  # Asked politely, it lingers for its peers.


def make_bucket(server: Seaweed) -> bool:
    try:
        server.put("", b"")
    except ConnectionError:
        return False
    return True
