"""The part of the benchmark that reads from S3."""

import http.client
import json
import os
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import rig
from rig import datasets, seaweed
from rig.bench import BATCH_SIZE, Bench, size_of
from rig.delay_relay import delayed

DELAY_SECONDS = 0.1
KEY = "data.mdb"
RANGE_BYTES = 8 << 20
CONNECTIONS = 8
ROUNDS = 3


def plain_rate(server: seaweed.Seaweed, size: int) -> float:
    """Of a client that only fetches large ranges, side by side, and drops them."""
    target = f"/{seaweed.BUCKET}/{KEY}"
    headers = seaweed.SIGNER.headers("GET", server.host, target)

    def fetch(lane: int) -> None:
        connection = http.client.HTTPConnection(server.host, timeout=60)
        buffer = bytearray(RANGE_BYTES)
        for first in range(lane * RANGE_BYTES, size, CONNECTIONS * RANGE_BYTES):
            wanted = {"range": f"bytes={first}-{first + RANGE_BYTES - 1}"}
            connection.request("GET", target, headers=headers | wanted)
            reply = connection.getresponse()
            if (count := reply.readinto(buffer)) != min(RANGE_BYTES, size - first):
                raise RuntimeError(f"at offset {first}: HTTP {reply.status}, with {count} bytes")
        connection.close()

    start = time.monotonic()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(fetch, range(CONNECTIONS)))
    return size / (time.monotonic() - start)


def loader_rate(bench: Bench, server: seaweed.Seaweed) -> float:
    """In file bytes, over the epochs after the first. With no tier, each reads everything."""
    foreign = seaweed.foreign_variables()
    variables = {name: value for name, value in os.environ.items() if name not in foreign}
    flags = {"cache": bench.cache, "strategy": "none", "batch_size": BATCH_SIZE, "epochs": 4}
    command = [str(bench.forebay.command), "read", f"s3://{seaweed.BUCKET}/{KEY}", "--json"]
    report = json.loads(
        subprocess.check_output(
            [*command, *rig.as_flags(flags | {"dram": "1G"})],
            env=variables | server.variables | {"HOME": str(bench.work)},
        )
    )
    return rig.warm_mean(report, "disk_bytes") / rig.warm_mean(report, "seconds")


def s3(bench: Bench) -> None:
    """SeaweedFS behind a relay that delays each request, or does not; in turns, the medians.

    Undelayed, the server gives the better of the loader's rate and a plain client's.
    """
    if not seaweed.WEED.exists():
        print("| S3 | skipped: run scripts/hosts s3 | | |")
        return
    dataset = bench.written("reference-half", datasets.reference_set(records=10_000))
    size = size_of(dataset)
    with (
        seaweed.serve(bench.work / "seaweed") as server,
        delayed(server.port, 0) as near_port,
        delayed(server.port, DELAY_SECONDS) as far_port,
    ):
        server.put(KEY, dataset / "data.mdb")
        shutil.rmtree(dataset)  # The page cache then has room for the server's copy.
        near, far = seaweed.Seaweed(near_port), seaweed.Seaweed(far_port)
        rounds = [
            (
                loader_rate(bench, far),
                max(loader_rate(bench, near), plain_rate(near, size)),
                plain_rate(server, size),
            )
            for _ in range(ROUNDS)
        ]
    shutil.rmtree(bench.work / "seaweed")
    shutil.rmtree(bench.cache, ignore_errors=True)
    ours, undelayed, direct = map(statistics.median, zip(*rounds, strict=True))
    baselines = [("undelayed", undelayed, ">= 0.9"), ("plain GETs, no relay", direct, "")]
    for name, baseline, target in baselines:
        measured = f"{ours / 1e6:.0f} of {baseline / 1e6:.0f} MB/s"
        bench.row(f"S3, 100 ms to the first byte / {name}", measured, ours / baseline, target)
