"""forebay.Loader and forebay.Dataset, as pip installs them. NumPy is all that they need."""

import gc
import json
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import threading
from importlib import metadata
from pathlib import Path

import lmdb
import numpy as np
import pytest

import forebay
import soak
from rig import datasets

SMALL = {"block_size": "64K", "dram": "2M", "batch_size": 16}


@pytest.fixture
def arrays(work):
    features = np.random.default_rng(0).random((1000, 300), np.float32)
    (work / "arrays").mkdir()
    np.save(work / "arrays/x.npy", features)
    np.save(work / "arrays/y.npy", np.arange(1000) % 7)
    return work / "arrays", features


def ids_of(batches):
    return [batch.ids.tolist() for batch in batches]


def test_pip_installs_the_command_the_shim_and_the_types(run, arrays):
    command = Path(sys.executable).with_name("forebay")
    assert forebay.__version__ == metadata.version("forebay")
    assert forebay.__version__ in run.plain(command, "--version").out
    flags = ["--data", arrays[0], "--cache", run.cache, "--report", run.report]
    result = run.plain(command, "run", *flags, "--", "cksum", arrays[0] / "x.npy")
    assert result.report["bytes"] >= arrays[1].nbytes
    assert {"py.typed", "_native.pyi"} <= {file.name for file in metadata.files("forebay")}
    assert [need.partition(">")[0] for need in metadata.requires("forebay")] == ["numpy"]


def test_the_types_have_every_option_and_member():
    native = forebay._native
    assert {name.replace("-", "_") for name in native.option_names} == {
        *forebay.Options.__annotations__
    }
    stubs = Path(native.__file__).with_name("_native.pyi").read_text()
    for kind in [native.Batch, native.Field, native.Loader, native.Dataset]:
        assert [name for name in dir(kind) if name[0] != "_" and f"def {name}(" not in stubs] == []


def test_warnings_and_notes_reach_pythons_own_channels(work, caplog, capfd, monkeypatch):
    for name in ["cat/0.jpg", "cat/1.jpg", "cat/2.heic", "README"]:
        (work / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        (work / "pets" / name).write_bytes(b"image")
    monkeypatch.setenv("HOME", str(work))
    caplog.set_level("INFO", "forebay")
    for kind in [forebay.Loader, forebay.Dataset]:
        caplog.clear()
        with pytest.warns(forebay.ForebayWarning, match="2.heic is left out") as caught:
            kind("~/pets")
        assert [warning.filename for warning in caught] == [__file__]
        assert "README is left out" in caplog.text
    assert capfd.readouterr().err == ""


def test_each_loop_is_the_commands_next_epoch(run, work, arrays):
    options = SMALL | {"seed": 3, "drop_last": True}
    run.plain(*run.forebay.read_command(arrays[0], epochs=3, ids="ids", **options))
    expected = [[*map(int, line.split())] for line in (work / "ids").read_text().splitlines()]
    loader = forebay.Loader(arrays[0], **options)
    assert (len(loader), loader.records, loader.fields) == (62, 1000, ["x", "y"])
    assert ids_of(loader) == expected[:62]
    assert next(iter(loader)).ids.tolist() == expected[62]
    assert ids_of(loader) == expected[124:]
    loader.set_epoch(1)
    assert ids_of(loader) == expected[62:124]
    stats = loader.stats()
    assert (stats.records, stats.bytes) == (992, 992 * 1208)
    assert 0 <= stats.stall_seconds <= stats.seconds
    assert "992 records" in str(stats)


def test_a_kept_label_does_not_keep_its_batch(arrays):
    with forebay.Loader(arrays[0], **SMALL) as loader:
        batch = next(iter(loader))
        unheld = sys.getrefcount(batch)
        labels = [np.from_dlpack(batch["y"]), batch["y"].numpy()]
        third = batch["y"][2].numpy()
        assert sys.getrefcount(batch) == unheld
        assert np.shares_memory(*labels)
        assert np.shares_memory(third, labels[0][2:3])
        features = batch["x"].numpy()
        assert sys.getrefcount(batch) > unheld
        ids = batch.ids
    del loader, batch, features
    assert (labels[0] == ids % 7).all()


def test_arrays_are_no_copies_and_stay_right_for_ever(arrays):
    with forebay.Loader(arrays[0], **SMALL) as loader:
        batch = next(iter(loader))
        views = [np.from_dlpack(batch["x"]), np.asarray(batch["x"]), batch["x"].numpy()]
        assert len({view.ctypes.data for view in views}) == 1
        assert not np.shares_memory(np.array(batch["x"]), views[0])
        # Ten times `dram`.
        kept = [(batch.ids, np.from_dlpack(batch["x"])) for _ in range(17) for batch in loader]
    del loader, batch
    gc.collect()
    assert all((rows == arrays[1][ids]).all() for ids, rows in kept)


@pytest.mark.parametrize("kind", "?BbHhIiLlefdFD")
def test_every_type_comes_through(work, kind):
    values = np.arange(24).reshape(4, 3, 2).astype(kind)
    np.save(work / "a.npy", values)
    [batch] = forebay.Loader(work / "a.npy", order="stored")
    assert (batch["data"].dtype, batch["data"].shape) == (values.dtype.name, (4, 3, 2))
    for got in [np.from_dlpack(batch["data"]), forebay.Dataset(work / "a.npy")[3][0][None]]:
        assert got.dtype == values.dtype
        assert (got[-1] == values[-1]).all()


def test_records_that_differ_are_flat_and_can_be_taken_apart(make_lmdb):
    database = make_lmdb("db", 50, 900)
    with lmdb.open(str(database), readonly=True) as stored, stored.begin() as reading:
        values = [value for _, value in reading.cursor()]
    [batch] = forebay.Loader(database, order="stored")
    field = batch["data"]
    assert not field.dense
    assert field.numpy().tobytes() == b"".join(values)
    assert np.diff(field.offsets).tolist() == [*map(len, values)]
    assert [record.numpy().tobytes() for record in field] == values
    assert np.from_dlpack(field[-1]).tobytes() == values[-1]
    assert (list(dict(batch)), "label" in batch) == (["data"], False)
    with pytest.raises(KeyError, match="it has data"):
        batch["label"]
    with pytest.raises(IndexError):
        field[50]


def test_a_state_resumes_at_the_very_batch(arrays):
    loader = forebay.Loader(arrays[0], seed=5, **SMALL)
    whole = ids_of(loader) + ids_of(loader) + ids_of(loader)
    loader.set_epoch(1)
    assert ids_of(forebay.Loader(arrays[0], state=loader.state_dict())) == whole[63:126]
    for _ in zip(range(10), loader, strict=False):
        state = json.loads(json.dumps(loader.state_dict()))
    other = forebay.Loader(arrays[0])
    with pytest.raises(forebay.OptionError, match="damaged"):
        other.load_state_dict({"version": 1})
    assert sum(batch.size for batch in other) == 1000
    other.load_state_dict(state)
    other.set_epoch(1)
    assert (other.next_epoch, other.batch_size, other.state_dict()) == (1, 16, state)
    assert ids_of(other) + ids_of(other) == whole[73:]
    with pytest.raises(forebay.OptionError, match="batch-size: it is 64"):
        forebay.Loader(arrays[0], state=state, batch_size=64)


def test_a_state_follows_set_epoch_after_a_break(arrays):
    loader = forebay.Loader(arrays[0], **SMALL)
    next(iter(loader))
    with pytest.raises(forebay.OptionError):
        loader.load_state_dict({})
    assert (loader.next_epoch, loader.state_dict()["batches"]) == (1, 1)
    loader.set_epoch(1)
    assert ids_of(forebay.Loader(arrays[0], state=loader.state_dict())) == ids_of(loader)


def test_records_of_two_types_are_not_misread(work):
    floats = b"\x08\x01\x10\x01\x18\x01\x35" + np.float32(1.5).tobytes()
    datasets.write_lmdb(work / "db", [datasets.datum(1, 1, b"x", 0), floats])
    [batch] = forebay.Loader(work / "db", order="stored")
    with pytest.raises(forebay.DataError, match="record 1: its 'data' differs in type"):
        batch["data"][1].numpy()


def test_a_dataset_finds_its_files_again_and_notices_a_change(work, arrays, monkeypatch):
    monkeypatch.chdir(work)
    saved = pickle.dumps(forebay.Dataset("arrays"))
    monkeypatch.chdir("/")
    assert pickle.loads(saved)[8][1] == 1
    np.save(work / "arrays/y.npy", np.zeros(1000, int))
    with pytest.raises(forebay.DataError, match="has changed"):
        pickle.loads(saved)[8]


def test_errors_are_ordinary_exceptions(work, arrays):
    for options, kind, message in [
        ({"cache_sise": 1}, ValueError, "did you mean 'cache_size'"),
        ({"batch_size": -1}, forebay.OptionError, "batch-size: '-1'"),
        ({"dram": 1000}, forebay.Error, "set `dram` to at least"),
        ({"device": "cuda:999"}, forebay.DeviceError, "cuda:999: "),
    ]:
        with pytest.raises(kind, match=message) as caught:
            forebay.Loader(arrays[0], **options)
        assert repr(pickle.loads(pickle.dumps(caught.value))) == repr(caught.value)
    with pytest.raises(OSError, match="absent"):
        forebay.Loader(os.fsencode(work) + b"/absent\xff")
    loader = forebay.Loader(arrays[0])
    first, second = iter(loader), iter(loader)
    next(first), next(second)
    with pytest.raises(forebay.Error, match="another was started"):
        next(first)
    loader.close()
    with pytest.raises(forebay.Error, match="closed"):
        next(second)


def test_threads_may_share_an_epoch(arrays):
    native = forebay.Loader(arrays[0], batch_size=1)
    ticket, seen = native._native.start_epoch(0, 0), []

    def take():
        while (batch := native._native.next(ticket)) is not None:
            seen.append(batch.ids[0])

    threads = [threading.Thread(target=take) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(seen) == list(range(1000))


def test_a_dataset_reads_by_index_and_fills_the_cache(run, arrays):
    dataset = forebay.Dataset(arrays[0], cache=run.cache, cache_size="800K", dram="300K")
    assert (len(dataset), dataset.fields) == (1000, ["x", "y"])
    for index in np.random.default_rng(0).permutation(1000):
        row, label = dataset[index]
        assert (row.tolist(), label) == (arrays[1][index].tolist(), index % 7)
    [blocks] = [
        file
        for file in run.forebay.report("cache", "ls", cache=run.cache)["files"]
        if file["blocks"]
    ]
    assert 0 < blocks["filled_blocks"] < blocks["blocks"]
    assert forebay.Dataset(arrays[0], fields=["y"], transform=sum)[-1] == 999 % 7
    with pytest.raises(IndexError):
        dataset[1000]
    with pytest.raises(forebay.OptionError, match="has no batches"):
        forebay.Dataset(arrays[0], batch_size=4)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_dataset_works_in_any_worker(run, arrays, method):
    dataset = forebay.Dataset(arrays[0], cache=run.cache)
    dataset[0]
    with multiprocessing.get_context(method).Pool(2) as pool:
        samples = pool.map_async(dataset.__getitem__, range(1000)).get(100)
    assert (np.stack([row for row, _ in samples]) == arrays[1]).all()


def test_a_forked_child_keeps_its_arrays_and_is_refused_the_loader(run, arrays):
    code = f"""
import os, sys, forebay
loader = forebay.Loader(sys.argv[1], order="stored", **{SMALL})
batches = iter(loader)
kept = next(batches)["y"].numpy()
if os.fork() == 0:
    print(kept[:3])
    try:
        next(batches)
    except forebay.Error as error:
        sys.exit(print(error))
print(os.wait()[1], sum(batch.size for batch in batches))
"""
    kept, refusal, parent = run.plain(sys.executable, "-c", code, arrays[0]).out.splitlines()
    assert (kept, parent) == ("[0 1 2]", "0 984")
    assert "does not survive fork()" in refusal


@pytest.mark.parametrize("ending", ["raise SystemExit", "thread.start(); time.sleep(0.1)"])
def test_exiting_within_an_epoch_is_clean(arrays, ending):
    code = f"""
import sys, threading, time, forebay
loader = forebay.Loader(sys.argv[1], **{SMALL})
kept = next(iter(loader))["x"].numpy()
def train():
    while True:
        for batch in loader: pass
threading.excepthook = lambda _: None
thread = threading.Thread(target=train, daemon=True)
{ending}
"""
    done = subprocess.run([sys.executable, "-c", code, arrays[0]], capture_output=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, b"")


def test_nothing_creeps(run, make_lmdb):
    command = run.call(soak.python_loaders, make_lmdb("db", 300, 5000), run.cache, 300)
    soak.check_flat(run.plain(*command, timeout=200 + soak.SECONDS).value)


OPEN_SLOWLY = """
import sys, forebay, forebay._progress
forebay._progress._PATIENCE_SECONDS = 0
if sys.argv[2] == "notebook":
    parts = {"isatty": lambda _: False, "write": sys.stdout.write, "flush": sys.stdout.flush}
    sys.stderr = type("OutStream", (), parts | {"__module__": "ipykernel.iostream"})()
forebay.Loader(sys.argv[1], strategy="none", cache=sys.argv[2])
"""


def test_opening_shows_progress_only_where_someone_watches(run, make_lmdb):
    command = [sys.executable, "-c", OPEN_SLOWLY, str(make_lmdb("db", 300, 5000))]
    terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    for shown in [run.plain(*terminal, *command, "terminal"), run.plain(*command, "notebook")]:
        *_, bar, cleared = shown.out.rstrip("\n").split("\n")
        assert re.match(r"forebay: indexing.* [\d,]+/[\d,]+ \[#* *\]", bar)
        assert cleared == " " * len(bar)
    piped = run.plain(*command, "pipe")
    assert (piped.out, piped.err) == ("", "")
