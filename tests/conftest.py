"""For the tests that run whole programs. FOREBAY_TEST_COMMAND is the forebay command to test."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import rig
from rig import datasets

# Importing the SageMaker SDK looks for keys, and would ask a metadata service if it found none.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "none",
    "AWS_SECRET_ACCESS_KEY": "none",
}


def stay_on_loopback(event, arguments):
    """Raises what no library's handler of errors catches."""
    if event not in ("socket.getaddrinfo", "socket.connect"):
        return
    address = arguments if event == "socket.getaddrinfo" else arguments[1]
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
        pytest.fail(f"a test may not talk to {address[0]}")


sys.addaudithook(stay_on_loopback)


@dataclass
class Result:
    status: int
    out: str
    err: str
    report: dict

    @property
    def value(self):
        return json.loads(self.out)

    @property
    def warnings(self):
        return [line for line in self.err.splitlines() if line.startswith("forebay: warning")]


class Runner:
    """Runs commands plainly, or under `forebay run` with a cache of its own."""

    def __init__(self, work):
        self.forebay = rig.Forebay(Path(os.environ["FOREBAY_TEST_COMMAND"]))
        self.work = work
        self.cache = work / "cache"
        self.report = work / "report.json"

    def launcher(self, *data, **options):
        options = {"cache": self.cache, "report": self.report} | options
        stated = {name: value for name, value in options.items() if value is not None}
        return self.forebay.run_command(*data, **stated)

    def last_report(self):
        return json.loads(self.report.read_text() or "{}") if self.report.exists() else {}

    def plain(self, *command, status=0, timeout=200, **variables):
        self.report.unlink(missing_ok=True)
        done = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            text=True,
            timeout=timeout,
            cwd=self.work,
            env=os.environ | {name: str(value) for name, value in variables.items()},
        )
        assert done.returncode == status, done.stderr
        return Result(done.returncode, done.stdout, done.stderr, self.last_report())

    def shim(self, data, *command, status=0, **options):
        paths = data if isinstance(data, list) else [data]
        return self.plain(*self.launcher(*paths, **options), *command, status=status)

    def same(self, data, *command, **options):
        """The run under the shim, which must print what the plain one does, and no warning."""
        expected = self.plain(*command)
        result = self.shim(data, *command, **options)
        assert result.out == expected.out
        assert result.warnings == []
        return result

    @staticmethod
    def call(function, *arguments, python=sys.executable):
        """A command that prints, as JSON, what a function of tests/support returns."""
        module = sys.modules[function.__module__]
        code = (
            f"import json, sys; sys.path.insert(0, {str(Path(module.__file__).parent)!r}); "
            f"import {module.__name__} as m; "
            f"print(json.dumps(m.{function.__name__}(*json.loads(sys.argv[1]))))"
        )
        return [python, "-c", code, json.dumps(arguments, default=str)]


@pytest.fixture
def work(monkeypatch):
    """On a real disk, where O_DIRECT checks alignment."""
    path = Path(tempfile.mkdtemp(prefix="forebay test-", dir="/var/tmp")).resolve()
    monkeypatch.setenv("XDG_CACHE_HOME", str(path / "default cache"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def run(work):
    return Runner(work)


@pytest.fixture
def tree(work):
    """Files from empty to several blocks long, of text with lines of all lengths: about 7 MB."""
    generator = random.Random(0)
    root = work / "tree: é"
    sizes = [0, 1, 4095, 4096, 4097, 3_000_001, *(generator.randrange(90_000) for _ in range(90))]
    for number, size in enumerate(sizes):
        path = root / ["a", "a.b", "a/b c"][number % 3] / f"{number:02}"
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (
            generator.randbytes(size // 2 + 1)
            .hex()
            .replace("0a" if number % 5 else "0a0a", "\n" * (2 if number % 5 else 4))
        )
        path.write_text(text[:size])
    return root


@pytest.fixture
def make_lmdb(work):
    def make(name, count, size):
        generator = random.Random(name)
        sizes = (generator.randrange(size // 2, size) for _ in range(count))
        datasets.write_lmdb(work / name, (generator.randbytes(size) for size in sizes))
        return work / name

    return make


@pytest.fixture
def evict():
    """Drops the files under a path from the page cache, which `auto` would leave them to."""

    def drop(path):
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            with file.open("rb") as stream:
                os.fsync(stream.fileno())
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    return drop
