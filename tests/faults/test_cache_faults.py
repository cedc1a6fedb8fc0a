"""A fault in the cache costs a warning and speed, and nothing else."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import consumers


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 0x10
    path.write_bytes(content)


def raise_version(path):
    with path.open("r+b") as file:
        file.seek(8)
        file.write(b"\x7f")


DAMAGES = {
    "magic": lambda path: flip(path, 0),
    "newer": raise_version,
    "header": lambda path: flip(path, 24),
    "table": lambda path: flip(path, 64),
    "middle": lambda path: flip(path, path.stat().st_size // 2),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "stump": lambda path: os.truncate(path, 10),
}


def test_damage_to_any_file_is_told_once_and_heals(consumer):
    consumer.run()
    files = list(consumer.cache.glob("*/*"))
    assert {".blocks", ".index"} <= {path.suffix for path in files}
    for path in files:
        for name, damage in DAMAGES.items():
            damage(path)
            warnings = consumer.run().warnings
            is_as_if_evicted = (path.suffix, name) == (".blocks", "halved")
            assert len(warnings) == (0 if is_as_if_evicted else 1), (path, name, warnings)
            assert all(f"{path} " in each and "damaged" in each for each in warnings)
            consumer.run_warm()


def test_a_file_that_has_gone_between_runs_is_as_if_evicted(consumer):
    consumer.run()
    for path in list(consumer.cache.glob("*/*")):
        path.unlink()
        assert consumer.run().warnings == []
        consumer.run_warm()


def test_the_cache_removed_during_a_run(consumer):
    job = consumer.start_and_pause()
    shutil.rmtree(consumer.cache)
    (warning,) = consumer.finish(job).warnings
    assert "has been removed" in warning
    assert consumer.run().warnings == []


def after_mounting(consumer, script):
    """A prefix. The mounts are the job's own, and go with it."""
    consumer.cache.mkdir(exist_ok=True)
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() != 0 else [])]
    return [*unshare, "sh", "-c", f'{script} && exec "$@"', consumer.cache]


@pytest.mark.parametrize("size", ["4k", "16k", "1m"])
def test_a_file_system_that_is_nearly_full(consumer, size):
    prefix = after_mounting(consumer, f'mount -t tmpfs -o size={size} none "$0"')
    assert any("room" in warning for warning in consumer.run(*prefix).warnings)


@pytest.mark.parametrize("strategy", ["fixed", "sliding"])
def test_a_file_system_that_fills_up_during_a_run(consumer, strategy):
    prefix = after_mounting(consumer, 'mount -t tmpfs -o size=8m none "$0"')
    job = consumer.start_and_pause(*prefix, cache_size="3M", dram="2M", strategy=strategy)
    filler = Path(f"/proc/{job.pid}/root{consumer.cache}/filler")
    with suppress(OSError):
        filler.write_bytes(bytes(8 << 20))
    assert filler.stat().st_size < 8 << 20
    warnings = consumer.finish(job).warnings
    # Otherwise it may have had all of its space by then.
    assert warnings or strategy == "sliding"
    assert all("No space left" in warning for warning in warnings)


def test_a_read_only_file_system(consumer):
    consumer.run()
    (warning,) = consumer.run(*after_mounting(consumer, 'mount --bind -o ro "$0" "$0"')).warnings
    assert "Read-only file system" in warning


def test_a_limit_on_the_size_of_files(consumer):
    (warning,) = consumer.run("prlimit", f"--fsize={4 << 20}").warnings
    assert "File too large" in warning


def plant_link(path, victim):
    path.symlink_to(victim)


def plant_pipe(path, _):
    os.mkfifo(path)


def plant_folder(path, _):
    path.mkdir()


@pytest.mark.parametrize("plant", [plant_link, plant_pipe, plant_folder])
def test_things_in_place_of_its_files_are_never_written_through(consumer, plant):
    consumer.run()
    victim = consumer.work / "victim"
    victim.write_text("precious")
    for path in list(consumer.cache.glob("*/*")):
        path.unlink()
        plant(path, victim)
    assert consumer.run().warnings
    assert victim.read_text() == "precious"


@pytest.mark.parametrize("trouble", ["link", "open to all", "another's"])
def test_a_folder_that_others_could_have_filled_is_not_used(consumer, trouble):
    if trouble == "another's" and os.geteuid() != 0:
        pytest.skip("only root can give a folder away")
    consumer.run()
    (folder,) = consumer.cache.iterdir()
    consumer.cache.chmod(0o1777)
    if trouble == "link":
        folder.symlink_to(folder.rename(consumer.work / "elsewhere"))
    elif trouble == "open to all":
        folder.chmod(0o777)
    else:
        os.chown(folder, 65534, 65534)
    before = {path: path.stat().st_ctime_ns for path in folder.iterdir()}
    (warning,) = consumer.run().warnings
    assert "without a cache" in warning and str(folder) in warning
    assert {path: path.stat().st_ctime_ns for path in folder.iterdir()} == before


def test_jobs_together_stay_within_the_limit(run):
    jobs = [kind(run, kind.__name__) for kind in consumers.ALL]
    for _ in range(2):
        running = [(each, each.start_and_pause(cache_size="8M")) for each in jobs]
        assert 4 << 20 < sum(path.stat().st_size for path in run.cache.glob("*/*")) <= 8 << 20
        for each, job in running:
            each.finish(job)
        jobs.reverse()
