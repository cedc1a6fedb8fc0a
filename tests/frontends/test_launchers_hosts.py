"""Ranks as the real torchrun and mpirun start them."""

import json

import pytest

from launchers import mpirun, torchrun


@pytest.mark.parametrize("launcher", [torchrun, mpirun])
def test_ranks_find_their_places_and_one_cache(run, work, make_lmdb, launcher):
    database = make_lmdb("db", 1000, 9000)
    command = run.forebay.read_command(database, cache=run.cache, cache_size="4M", json=True)
    script = 'name=$(mktemp -p .); "$@" --ids "$name.ids" > "$name.json"'
    run.plain(*launcher(3), "sh", "-c", script, "sh", *command)
    lists = [file.read_text() for file in work.glob("*.ids")]
    assert sorted(int(word) for text in lists for word in text.split()) == list(range(1000))
    assert [text.count("\n") for text in lists] == [6, 6, 6]
    plans = [json.loads(file.read_text())["plan"] for file in work.glob("*.json")]
    assert sorted(plan["rank"] for plan in plans) == [0, 1, 2]
    assert len(list(run.cache.rglob("*.blocks"))) == 1
