"""Ranks as real launchers start them."""

import json
import os
import shlex
from pathlib import Path

import pytest

from rig.launchers import ALONE, mpich, mpirun, torchrun

SLURM = [*ALONE, Path(__file__).parents[1] / "support/with_slurm.sh"]
READ = 'name=$(mktemp -p "$1"); shift; "$@" --ids "$name.ids" > "$name.json"'


@pytest.fixture
def read(run, make_lmdb):
    """Makes a command for one process, which leaves its results in a folder."""
    database = make_lmdb("db", 1000, 9000)
    command = run.forebay.read_command(database, cache=run.cache, cache_size="4M", json=True)

    def into(folder):
        (run.work / folder).mkdir()
        return ["sh", "-c", READ, "sh", folder, *map(str, command)]

    return into


def check(folder, ranks):
    lists = [file.read_text() for file in folder.glob("*.ids")]
    assert sorted(int(word) for text in lists for word in text.split()) == list(range(1000))
    assert len({text.count("\n") for text in lists}) == 1
    plans = [json.loads(file.read_text())["plan"] for file in folder.glob("*.json")]
    assert sorted(plan["rank"] for plan in plans) == list(range(ranks))


@pytest.mark.parametrize("launcher", [torchrun, mpirun, mpich])
def test_ranks_find_their_places_and_one_cache(run, work, read, launcher):
    run.plain(*launcher(3), *read("ranks"))
    check(work / "ranks", 3)
    assert len(list(run.cache.rglob("*.blocks"))) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="slurmd must be root")
def test_slurms_steps_have_ranks_and_its_scripts_and_shells_have_none(run, work, read):
    for name in ["step", "pmi", "batch", "nested", "shell", "salloc"]:
        # Like a shell, it ends at once in the tasks that have no terminal.
        guard = "[ -t 0 ] || exit 0" if name == "shell" else ""
        (work / f"{name}.sh").write_text(f"#!/bin/sh\n{guard}\n{shlex.join(read(name))}\n")
        (work / f"{name}.sh").chmod(0o755)
    jobs = [
        "srun -n 3 step.sh",
        "ls cache/*/*.blocks > sets",
        "srun -n 2 --mpi=pmi2 pmi.sh",
        "sbatch --wait -n 4 --wrap './batch.sh && srun -n 2 nested.sh'",
        "script -qec 'srun -n 4 --pty shell.sh' /dev/null",
        "SHELL=./salloc.sh salloc -n 4",
    ]
    run.plain(*SLURM, "sh", "-ec", "\n".join(jobs))
    assert len((work / "sets").read_text().splitlines()) == 1
    expected = {"step": 3, "pmi": 2, "nested": 2, "batch": 1, "shell": 1, "salloc": 1}
    for name, ranks in expected.items():
        check(work / name, ranks)
