"""Against a real S3 server, which checks every signature."""

import json
import os
import random
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest

import shards
from library import payloads_of
from rig import datasets, seaweed
from rig.delay_relay import delayed

VALUES = [random.Random(number).randbytes(1 + number * 199) for number in range(300)]
AWKWARD_KEY = "a b+c%41&<é>=~/train/data.mdb"


@pytest.fixture(scope="module")
def server():
    with (
        tempfile.TemporaryDirectory(prefix="forebay-s3-", dir="/var/tmp") as directory,
        seaweed.serve(Path(directory) / "server") as server,
    ):
        database = Path(directory) / "lmdb"
        datasets.write_lmdb(database, VALUES)
        for key in ("data.mdb", AWKWARD_KEY, "many/z.mdb"):
            server.put(key, database / "data.mdb")
        yield server


@pytest.fixture(autouse=True)
def environment(server, work, monkeypatch):
    for name in seaweed.foreign_variables():
        monkeypatch.delenv(name)
    for name, value in (server.variables | {"HOME": str(work)}).items():
        monkeypatch.setenv(name, value)


def read(run, url, status=0, **variables):
    command = [run.forebay.command, "read", url, f"--cache={run.cache}", "--json"]
    return run.plain(*command, status=status, **variables)


@pytest.mark.parametrize("name", [AWKWARD_KEY, "a b+*/**/*.mdb", "{data,none}*.mdb"])
def test_an_awkward_key_is_read_by_its_name_and_by_a_pattern(name):
    assert payloads_of(f"s3://data/{name}") == VALUES


def test_a_listing_goes_on_past_its_first_page(server):
    for number in range(1001):
        server.put(f"many/{number}", b"")
    assert payloads_of("s3://data/many/*.mdb") == VALUES


def test_a_presigned_url_needs_no_keys(server, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    url = seaweed.SIGNER.presigned(f"http://{server.host}/data/{quote(AWKWARD_KEY)}")
    assert payloads_of(url) == VALUES


def test_a_profile_gives_the_keys_and_a_distant_endpoint(server, work, monkeypatch):
    for name in server.variables.keys() - {"AWS_EC2_METADATA_DISABLED"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "lab")
    (work / ".aws").mkdir()
    (work / ".aws/credentials").write_text(
        f"[lab]\naws_access_key_id = {seaweed.SIGNER.key_id}\n"
        f"aws_secret_access_key = {seaweed.SIGNER.secret}\n"
    )
    with delayed(server.port, 0.01) as port:
        # Should the profile's endpoint be missed, this proxy keeps the request on this machine.
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
        (work / ".aws/config").write_text(f"[profile lab]\nendpoint_url = http://127.0.0.1:{port}")
        assert payloads_of("s3://data/data.mdb") == VALUES


@pytest.mark.parametrize(
    ("url", "variables", "cause"),
    [
        ("s3://data/data.mdb", {"AWS_SECRET_ACCESS_KEY": "the/Secret"}, "SignatureDoesNotMatch"),
        ("s3://data/data.mdb", {"AWS_NO_SIGN_REQUEST": 1}, "the request was anonymous"),
        ("s3://data/absent", {}, "No such file"),
        ("s3://absent/data.mdb", {}, "NoSuchBucket"),
    ],
)
def test_a_refusal_is_explained_without_the_keys(run, url, variables, cause):
    message = read(run, url, status=1, **variables).err
    assert url in message
    assert cause in message
    assert seaweed.SIGNER.key_id not in message
    assert "the/Secret" not in message


def test_the_cache_serves_an_object_until_it_is_replaced(server, run, work):
    def bytes_fetched():
        return read(run, "s3://data/changing.mdb").value["epochs"][0]["disk_bytes"]

    for version in (b"a", b"b"):
        database = work / version.decode()
        datasets.write_lmdb(database, [version * 5000] * 100)
        server.put("changing.mdb", database / "data.mdb")
        assert bytes_fetched() > 0
        assert bytes_fetched() == 0


@contextmanager
def mounted(server, mount):
    """With s3fs, which forgets a file's attributes after a second."""
    mount.mkdir(exist_ok=True)
    options = f"url=http://{server.host},use_path_request_style,stat_cache_expire=1"
    keys = {"AWSACCESSKEYID": seaweed.SIGNER.key_id, "AWSSECRETACCESSKEY": seaweed.SIGNER.secret}
    command = ["/usr/bin/s3fs", seaweed.BUCKET, mount, "-f", "-o", options]
    with subprocess.Popen(
        command, env=keys | {"PATH": "/usr/bin"}, stdout=subprocess.DEVNULL
    ) as fs:
        try:
            while not mount.is_mount():
                assert fs.poll() is None
                time.sleep(0.01)
            yield mount
        finally:
            subprocess.run(["fusermount3", "-uz", mount], check=False)
            fs.terminate()


def test_a_bucket_mount_keeps_its_cache_and_gives_no_stale_byte(server, run, work):
    def put_shards(seed, *numbers):
        for number in numbers:
            shards.write_tar(work / "made.tar", shards.payloads(seed + number, 20, 20_000))
            server.put(f"mounted/{number}.tar", work / "made.tar")

    def start(**options):
        options |= {"cache": run.cache, "strategy": "fixed", "order": "stored", "json": True}
        command = run.forebay.read_command(work / "bucket/mounted", **options)
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def disk_bytes_of_a_run(seeds):
        report = json.loads(start(dump=work / "got").communicate()[0])
        expected = [shards.payloads(seed, 20, 20_000) for seed in seeds]
        assert (work / "got").read_bytes() == b"".join(map(b"".join, expected))
        return report["open"]["disk_bytes"] + report["epochs"][0]["disk_bytes"]

    put_shards(0, 0, 1, 2)
    with mounted(server, work / "bucket") as bucket:
        # Otherwise s3fs shows the time of the object's last copy, and chmod copies it.
        os.utime(bucket / "mounted/1.tar", (1e9, 1e9))
        assert disk_bytes_of_a_run([0, 1, 2]) > 0
        inode = (bucket / "mounted/2.tar").stat().st_ino
    with mounted(server, work / "bucket") as bucket:
        assert (bucket / "mounted/2.tar").stat().st_ino != inode
        assert disk_bytes_of_a_run([0, 1, 2]) == 0
        job = start(epochs=1_000_000, step_ms=10)
        time.sleep(1)
        (bucket / "mounted/1.tar").chmod(0o440)
        time.sleep(3)
        assert job.poll() is None, job.communicate()
        put_shards(10, 2)
        assert "mounted/2.tar: the file has changed" in job.communicate(timeout=60)[1]
        assert disk_bytes_of_a_run([0, 1, 12]) > 0
