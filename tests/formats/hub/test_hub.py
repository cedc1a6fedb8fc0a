"""hf:// names, against a mock of the Hub. test_hub_hosts.py shows that its clients accept it."""

import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import forebay
from loaded import records_of
from rig import mock_hub
from rig.hub_files import shard_name

NAME = f"hf://datasets/{mock_hub.REPOSITORY}"


@pytest.fixture
def hub(work, monkeypatch):
    with mock_hub.serve() as hub:
        for name in [
            "HF_TOKEN",
            "HF_TOKEN_PATH",
            "HF_HUB_OFFLINE",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN",
        ]:
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_HOME", str(work))
        monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
        yield hub


def commit(work, first, shards=5):
    (folder := work / f"from {first}/data é").mkdir(parents=True)
    for shard in range(shards):
        pq.write_table(pa.table({"n": [first + shard]}), folder / shard_name(shard, shards))
    pq.write_table(pa.table({"n": [-1]}), folder / shard_name(0, 1, "test"))
    return folder.parent


def numbers_in(name):
    return [int(record["n"]) for record in records_of(name)]


def test_revisions_patterns_and_pages(work, hub):
    old = hub.push(commit(work, 0))
    hub.push(commit(work, 10))
    hub.push(commit(work, 20), "refs/convert/parquet")
    hub.page_size = 2
    assert numbers_in(f"{NAME}/data é/train-*") == [10, 11, 12, 13, 14]
    assert numbers_in(f"{NAME}@{old}/*/train-0000[12]*") == [1, 2]
    assert numbers_in(f"{NAME}@refs/convert/parquet/data é/{shard_name(3, 5)}") == [23]
    assert numbers_in(f"{NAME}@refs%2Fconvert%2Fparquet/**/test*") == [-1]
    for name, message in [
        (NAME, "named like different splits"),
        (f"{NAME}@nothing", "check its name and revision"),
        (f"{NAME}/nothing/here", "No such file"),
    ]:
        with pytest.raises(forebay.DataError, match=message):
            forebay.Loader(name)


def test_a_run_keeps_to_its_commit(work, hub):
    hub.push(commit(work, 0))
    loader = forebay.Loader(f"{NAME}/*/train-*", strategy="none")
    hub.push(commit(work, 10))
    assert sorted(next(iter(loader))["n"].numpy()) == [0, 1, 2, 3, 4]


def test_the_token_goes_to_the_hub_alone(work, hub):
    hub.push(commit(work, 0))
    hub.token = "hf_secret"
    with pytest.raises(forebay.DataError, match="set HF_TOKEN"):
        forebay.Loader(f"{NAME}/*/train-*")
    (work / "token").write_text("hf_secret\n")
    assert len(numbers_in(f"{NAME}/*/train-*")) == 5
    assert {token for path, token in hub.requests if path.startswith("/blobs/")} == {None}
    # The Hub counts these, so each file's redirect is used again.
    assert sum("/resolve/" in path for path, _ in hub.requests) == 5


def test_a_rate_limit_is_waited_out(work, hub):
    hub.push(commit(work, 0))
    hub.refusals, start = 1, time.monotonic()
    assert len(numbers_in(f"{NAME}/*/train-*")) == 5
    assert time.monotonic() - start >= 1
