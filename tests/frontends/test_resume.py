"""`forebay read --save-state` and `--resume`."""

import json
import signal
import subprocess
import time

import pytest

OPTIONS = {"batch_size": 8, "seed": 5, "epochs": 3, "dram": "2M"}


@pytest.fixture
def database(make_lmdb):
    return make_lmdb("db", 500, 9000)


def read(run, database, status=0, **options):
    result = run.plain(*run.forebay.read_command(database, ids="ids", **options), status=status)
    return (run.work / "ids").read_text().splitlines() if status == 0 else result.err


def test_a_run_in_parts_is_the_run_in_one(run, database):
    whole = read(run, database, **OPTIONS)
    parts = read(run, database, batches=70, save_state="state", **OPTIONS)
    parts += read(run, database, resume="state", save_state="state", strategy="none")
    assert len(parts) == 2 * len(whole) // 3
    parts += read(run, database, resume="state", save_state="state", epochs=3)
    assert parts == whole
    assert "3 are done" in read(run, database, resume="state", epochs=3, status=2)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_goes_on_from_its_state(run, work, database, stop):
    whole = read(run, database, **OPTIONS)
    command = run.forebay.read_command(
        database, ids="first", save_state="state", step_ms=50, **OPTIONS
    )

    def saved():
        state = json.loads((work / "state").read_text()) if (work / "state").exists() else {}
        return state.get("epoch", 0) * len(whole) // 3 + state.get("batches", 0)

    with subprocess.Popen(command, cwd=work) as job:
        while saved() == 0 and job.poll() is None:
            time.sleep(0.02)
        job.send_signal(stop)
    assert job.returncode == -stop
    first = (work / "first").read_text().splitlines()
    assert len(first) == saved() or stop == signal.SIGKILL
    assert first[: saved()] + read(run, database, resume="state", epochs=3) == whole


def test_a_state_survives_an_editor_and_names_its_troubles(run, work, database, make_lmdb):
    read(run, database, batches=3, save_state="state")
    rest = read(run, database, resume="state")
    text = json.dumps(json.loads((work / "state").read_text()), indent=2, sort_keys=True)
    for encoding in ["utf-8-sig", "utf-16"]:
        (work / "edited").write_text(text, encoding, newline="\r\n")
        assert read(run, database, resume="edited") == rest
    assert "absent: cannot read it" in read(run, database, resume="absent", status=1)
    assert "ids: the resume state is damaged" in read(run, database, resume="ids", status=2)
    assert "another dataset" in read(run, make_lmdb("other", 500, 9000), resume="state", status=1)
    assert "dataset itself" in read(run, database, save_state=database / "data.mdb", status=2)


def test_a_flag_that_contradicts_the_state_is_refused_even_at_its_default(run, database):
    read(run, database, batches=3, save_state="state", seed=5, batch_size=8)
    assert "seed: it is '0'" in read(run, database, resume="state", seed=0, status=2)
    assert "batch-size: it is 64" in read(run, database, resume="state", batch_size=64, status=2)
