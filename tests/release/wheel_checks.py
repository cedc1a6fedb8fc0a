"""The wheel on a system with none of its libraries. scripts/bare-root runs this."""

import io
import json
import lzma
import os
import ssl
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trustme
from PIL import Image

import forebay

COMMAND = Path(sys.executable).with_name("forebay")
PIXELS = np.random.default_rng(0).integers(0, 256, (64, 40, 50, 3), np.uint8)


def output(*command, status=0, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def encoded(pixels, kind):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.fixture(autouse=True)
def shard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOREBAY_CACHE", str(tmp_path / "cache"))
    images = [{"bytes": encoded(each, "png"), "path": ""} for each in PIXELS]
    pq.write_table(pa.table({"image": images, "label": range(64)}), "train.parquet")


def test_this_is_an_ordinary_user_with_no_compiler_or_libraries():
    assert os.getuid() != 0 and not Path("/usr/bin/cc").exists()
    assert not [*Path("/usr/lib").glob("*/liburing*"), *Path("/usr/lib").glob("*/libjpeg*")]


@pytest.mark.parametrize(
    "first", ["forebay", "torch, pyarrow.parquet, ssl, PIL.JpegImagePlugin", "pyarrow, forebay"]
)
def test_the_main_job_in_any_order_of_imports(first):
    code = f"""
import {first}
import forebay
assert len(list(forebay.Loader("train.parquet", image_size=32))) == 1
import torch, pyarrow.parquet, ssl, PIL.JpegImagePlugin
from forebay.torch import DataLoader
loader = DataLoader("train.parquet", 16, image_size=32, crop="random", augment="trivial", mean=0.5)
model = torch.nn.Conv2d(3, 1, 32)
for epoch in range(2):
    for images, labels in loader:
        model(images).sum().backward()
    print(loader.stats().records, loader.stats().disk_bytes)
print(pyarrow.parquet.read_table("train.parquet").num_rows)
"""
    assert output(sys.executable, "-c", code).split()[2:] == ["64", "0", "64"]


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_images_are_pillows(kind):
    Path(f"a.{kind}").write_bytes(file := encoded(PIXELS[0], kind))
    [batch] = forebay.Loader(f"a.{kind}", decode=True, layout="hwc")
    assert np.array_equal(batch["data"].numpy()[0], Image.open(io.BytesIO(file)))


def test_compression_and_text():
    lines = "".join(json.dumps({"x": n, "name": "é"}) + "\n" for n in range(9)).encode()
    Path("a.jsonl.xz").write_bytes(lzma.compress(lines))
    Path("a.jsonl.zst").write_bytes(pa.compress(lines, "zstd"))
    Path("a.jsonl").write_bytes(lines.decode().encode("utf-16"))
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jsonl", lines)
    for name in ["a.jsonl.xz", "a.jsonl.zst", "a.jsonl", "a.zip"]:
        [batch] = forebay.Loader(name, order="stored")
        assert batch["x"].numpy().tolist() == [*range(9)]


def test_errors_within_the_plug_in_arrive():
    whole = Path("train.parquet").read_bytes()
    Path("train.parquet").write_bytes(whole[:-200] + bytes(192) + whole[-8:])
    with pytest.raises(forebay.DataError, match=r"train\.parquet"):
        forebay.Loader("train.parquet")
    assert "train.parquet" in output(COMMAND, "info", "train.parquet", status=1)


def test_the_command_and_the_shim():
    output(COMMAND, "convert", "train.parquet", "train.tar", "--to=tar")
    with tarfile.open("train.tar") as archive:
        assert len(archive.getnames()) == 128
    assert "takes uring" in output(COMMAND, "doctor")
    launcher = [COMMAND, "run", "--data=train.tar", "--cache=cache", "--report=report", "--"]
    assert output(*launcher, "cksum", "train.tar") == output("cksum", "train.tar")
    assert json.loads(Path("report").read_text())["bytes"] >= PIXELS.nbytes


def test_it_works_from_a_target_folder(tmp_path):
    wheels, target = Path(__file__).parent, tmp_path / "target"
    install = ["pip", "install", "--no-deps", "--no-index", "-f", wheels, "--target", target]
    output(sys.executable, "-m", *install, "forebay")
    code = "import forebay as f; print(f.__file__, next(iter(f.Loader('train.parquet'))).size)"
    said = output(sys.executable, "-c", code, PYTHONPATH=str(target))
    assert said == f"{target}/forebay/__init__.py 64\n"
    launcher = [target / "bin/forebay", "run", "--data=train.parquet", "--"]
    assert f"{target}/libexec/libforebay_preload.so" in output(*launcher, "cat", "/proc/self/maps")


def test_the_cuda_plug_in_loads_and_looks_for_a_driver():
    with pytest.raises(forebay.Error, match="driver"):
        forebay.Loader("train.parquet", device="cuda")


class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        whole = Path("train.parquet").read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = whole[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(part)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(part)


def test_https(monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("authority.pem")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"https://127.0.0.1:{server.server_port}/train.parquet"

    # The usual authorities were found, and this is none of them.
    assert "its authority's certificate" in output(COMMAND, "info", url, status=1)
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    [batch] = forebay.Loader(url, order="stored", decode=True, layout="hwc")
    assert np.array_equal(batch["image"].numpy(), PIXELS)
    output(COMMAND, "read", url)
    server.shutdown()


def test_each_library_is_listed_with_its_licence():
    listing = metadata.distribution("forebay").read_text("licenses/LIBRARIES.txt")
    assert all(name in listing for name in ["Arrow", "libcurl", "openssl", "libjpeg", "cudart"])
