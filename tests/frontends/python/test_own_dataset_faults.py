"""A Dataset that raises, workers that die, and jobs that are killed. KILLS is their number."""

import gc
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import forebay
from forebay.torch import DataLoader

KILLS = int(os.environ.get("KILLS", "20"))
RECORDS = 1500
FORK = multiprocessing.get_context("fork")


def sample_of(index):
    return np.random.default_rng(index).integers(0, 256, 500 + index % 900, "u1"), index


class Troubled:
    """No probe looks at the index that has the trouble."""

    def __init__(self, trouble=lambda: None):
        self.trouble = trouble

    def __len__(self):
        return RECORDS

    def __getitem__(self, index):
        if index == 700:
            self.trouble()
        return sample_of(index)


def checked(loader):
    """The number of samples in an epoch."""
    samples = [sample for batch in loader for sample in batch]
    assert all(np.array_equal(array, sample_of(index)[0]) for array, index in samples)
    return len(samples)


def loader_of(dataset, work, **options):
    sizes = {"block_size": "32K", "sub_dataset_size": "128K"}
    return DataLoader(dataset, collate_fn=list, cache=work / "cache", **sizes, **options)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_an_exception_has_its_index_and_traceback_and_is_not_cached(work):
    def fail_while_broken():
        if (work / "broken").exists():
            raise KeyError("no such slice")

    (work / "broken").touch()
    loader = loader_of(Troubled(fail_while_broken), work)
    with pytest.raises(
        forebay.DataError, match=r"Troubled: index 700: it raised KeyError"
    ) as caught:
        checked(loader)
    assert "in fail_while_broken\n    raise KeyError" in str(caught.value)
    with pytest.warns(forebay.ForebayWarning, match="record 700.*no such slice"):
        assert checked(loader_of(Troubled(fail_while_broken), work, on_error="skip")) == RECORDS - 1
    (work / "broken").unlink()
    with loader:
        assert checked(loader) == RECORDS


def leave_a_child():
    if os.fork() == 0:
        time.sleep(5)
    os._exit(3)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
        (lambda: os._exit(0), "exited with status 0"),
        (leave_a_child, "exited with status 3"),
    ],
)
def test_a_dead_worker_is_an_error_and_leaves_nothing(work, trouble, cause):
    descriptors = len(os.listdir("/proc/self/fd"))
    with loader_of(Troubled(trouble), work, num_workers=2) as loader:
        workers = [child.pid for child in multiprocessing.active_children()]
        with pytest.raises(forebay.DataError, match=f"{cause}.* at index 700"):
            checked(loader)
    assert len(workers) >= 2 and not any(map(is_running, workers))
    assert not any(work.glob("cache/*/*"))
    del loader
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 1


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_the_error_tells_how_a_worker_died_that_is_already_reaped(work, method):
    # The worker waits at its index for the kill, so the epoch cannot have been computed before.
    with loader_of(Troubled(signal.pause), work, multiprocessing_context=method) as loader:
        [worker] = multiprocessing.active_children()
        worker.kill()
        worker.join()
        with pytest.raises(forebay.DataError, match=f"{worker.pid}, was killed by signal 9"):
            checked(loader)


def test_closing_ends_a_worker_that_hangs(work):
    has_hung = FORK.Event()
    loader = loader_of(Troubled(lambda: (has_hung.set(), time.sleep(600))), work, shuffle=False)
    for _ in zip(range(9), loader, strict=False):
        pass
    assert has_hung.wait(60)
    loader.close()
    assert multiprocessing.active_children() == []
    assert not any(work.glob("cache/*/*"))


def job(work, options, worker_pid):
    loader = loader_of(Troubled(), work, **options)
    [worker] = multiprocessing.active_children()
    worker_pid.value = worker.pid
    assert checked(loader) == RECORDS


def test_kills_leave_no_wrong_byte_and_no_worker(run, work):
    def start(**options):
        worker = FORK.RawValue("i")
        (process := FORK.Process(target=job, args=[work, options, worker])).start()
        return process, worker

    began, (first, _) = time.monotonic(), start()
    first.join()
    seconds, dice, workers = time.monotonic() - began, random.Random(0), []
    for number in range(KILLS):
        key = {"cache_key": str(number)}
        jobs = [start(**key), start(**key), start()]
        time.sleep(dice.uniform(0, 2 * seconds))
        for process, _ in dice.sample(jobs, 2):
            process.kill()
        for process, worker in jobs:
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            workers.append(worker.value)
        with loader_of(Troubled(), work, **key) as loader:
            assert checked(loader) == RECORDS
        assert not any(work.glob("cache/*/*.tmp"))
    run.plain(run.forebay.command, "cache", "verify", f"--cache={work / 'cache'}")
    deadline = time.monotonic() + 60
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def rank(work, number, barrier, sets):
    with loader_of(Troubled(), work, rank=number, world_size=2) as loader:
        assert checked(loader) == RECORDS // 2
        barrier.wait(60)
        assert len([*work.glob("cache/*/*-packed.tmp")]) == sets
        barrier.wait(60)


@pytest.mark.parametrize(
    ("launch", "sets"), [({"MASTER_ADDR": "::1", "MASTER_PORT": "1"}, 1), ({}, 2)]
)
def test_only_ranks_that_are_known_to_be_of_one_run_share_a_set(work, monkeypatch, launch, sets):
    for name, value in launch.items():
        monkeypatch.setenv(name, value)
    barrier = FORK.Barrier(2)
    ranks = [FORK.Process(target=rank, args=[work, number, barrier, sets]) for number in range(2)]
    for step in [FORK.Process.start, FORK.Process.join]:
        for process in ranks:
            step(process)
    assert [process.exitcode for process in ranks] == [0, 0]
    assert not any(work.glob("cache/*/*"))
