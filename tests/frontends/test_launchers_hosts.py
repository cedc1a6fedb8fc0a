"""Ranks as the real torchrun and mpirun start them."""

import json
import socket

import pytest

import rig


def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    places = ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    return [rig.HOSTS / "pytorch/bin/torchrun", "--nproc-per-node=3", *places, "--no-python"]


def mpirun():
    loopback = ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm_rsh_agent", "false"]
    return ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", *loopback, "-np", "3"]


@pytest.mark.parametrize("launcher", [torchrun, mpirun])
def test_ranks_find_their_places_and_one_cache(run, work, make_lmdb, launcher):
    database = make_lmdb("db", 1000, 9000)
    command = run.forebay.read_command(database, cache=run.cache, cache_size="4M", json=True)
    run.plain(*launcher(), "sh", "-c", '"$@" --ids $$.ids > $$.json', "sh", *command)
    lists = [file.read_text() for file in work.glob("*.ids")]
    assert sorted(int(word) for text in lists for word in text.split()) == list(range(1000))
    assert [text.count("\n") for text in lists] == [6, 6, 6]
    plans = [json.loads(file.read_text())["plan"] for file in work.glob("*.json")]
    assert sorted(plan["rank"] for plan in plans) == [0, 1, 2]
    assert len(list(run.cache.rglob("*.blocks"))) == 1
