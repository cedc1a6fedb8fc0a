"""When a loader learns its ranks, from whom, and which GPU it then takes."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from torch.testing._internal.distributed.fake_pg import FakeStore

import forebay
from forebay.torch import DataLoader
from forebay.torch._devices import moved, own_device


@pytest.fixture
def rows(work):
    np.save(work / "rows.npy", np.arange(64))
    return work / "rows.npy"


@pytest.fixture
def join():
    """A process group whose other ranks are not there."""
    yield lambda rank, size: torch.distributed.init_process_group(
        "fake", rank=rank, world_size=size, store=FakeStore()
    )
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


def ids_in(loader):
    return [batch.tolist() for (batch,) in loader]


def test_options_beat_variables_beat_the_group_beats_the_launcher(rows, join, monkeypatch):
    def ranks(**options):
        both = [DataLoader(rows, **options), forebay.Loader(rows, **options)]
        [found] = {(loader.rank, loader.world_size) for loader in both}
        return found

    monkeypatch.setenv("PMI_RANK", "7")
    monkeypatch.setenv("PMI_SIZE", "8")
    assert ranks() == (7, 8)
    join(3, 4)
    assert ranks() == ranks(world_size=4) == (3, 4)
    monkeypatch.setenv("FOREBAY_RANK", "1")
    monkeypatch.setenv("FOREBAY_WORLD_SIZE", "2")
    assert ranks() == (1, 2)
    assert ranks(rank=2, world_size=3) == (2, 3)
    assert ranks(world_size=1) == (0, 1)
    loader = DataLoader(rows, process_group=torch.distributed.new_group([1, 2, 3]))
    assert pickle.loads(pickle.dumps(loader)).rank == 2
    with pytest.raises(forebay.OptionError, match="in no such group"):
        DataLoader(rows, process_group=torch.distributed.new_group([0, 1]))


def test_a_loader_may_be_made_or_resumed_before_the_group(rows, join, monkeypatch):
    known = DataLoader(rows, 2, rank=1, world_size=4, lanes=8)
    batches = iter(known)
    first, state, rest = next(batches), known.state_dict(), ids_in(batches)
    monkeypatch.setenv("LOCAL_RANK", "1")  # As under Lightning's ddp_spawn.
    fresh, resumed = DataLoader(rows, 2, lanes=8), DataLoader(rows, 2, state=state)
    assert (fresh.records, resumed.next_epoch) == (64, 0)
    with pytest.raises(forebay.OptionError, match="LOCAL_RANK is 1"):
        next(iter(fresh))
    join(1, 4)
    assert ids_in(fresh) == [first[0].tolist(), *rest]
    assert ids_in(resumed) == rest
    assert ids_in(resumed) == ids_in(known)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_copy_has_the_same_place_and_goes_its_own_way(rows, workers):
    loader = DataLoader(rows, 8, transform=tuple, num_workers=workers, persistent_workers=workers)
    assert ids_in(pickle.loads(pickle.dumps(loader))) == ids_in(loader)
    batches = iter(loader)
    next(batches)
    other = copy.deepcopy(loader)
    assert other.state_dict() == loader.state_dict()
    assert loader.state_dict()["batches"] == 1
    assert len(list(batches)) == 7
    assert ids_in(other) == ids_in(loader)


def test_a_forked_process_opens_it_for_itself(rows):
    loader, results = DataLoader(rows, 8), multiprocessing.SimpleQueue()
    child = multiprocessing.get_context("fork").Process(target=lambda: results.put(ids_in(loader)))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert results.get() == ids_in(loader)


@pytest.mark.parametrize("transform", [None, tuple])
@pytest.mark.parametrize("size", [2, 7, 21, 22])
def test_without_gradients_ranks_have_as_many_batches_and_no_padding(rows, size, transform):
    def epochs(**options):
        options |= {"world_size": 3, "transform": transform}
        return [ids_in(DataLoader(rows, size, rank=rank, **options)) for rank in range(3)]

    padded = epochs()
    assert len({tuple(map(len, batches)) for batches in padded}) == 1
    with torch.no_grad():
        exact = epochs()
        assert epochs(even_batches=True) == padded
    assert epochs(even_batches=False) == exact
    assert [len(batches) for batches in exact] == [len(batches) for batches in padded]
    assert all(batch for batches in exact for batch in batches)
    assert sorted(n for batches in exact for batch in batches for n in batch) == list(range(64))


@pytest.mark.parametrize("rank", range(3))
def test_an_evaluation_resumes_after_any_batch(rows, rank):
    options = {"rank": rank, "world_size": 3, "even_batches": False}
    loader = DataLoader(rows, 7, **options)
    steps = [(loader.ids.tolist(), loader.state_dict()) for _ in loader]
    for done, (_, state) in enumerate(steps[:-1], 1):
        resumed = DataLoader(rows, 7, **options)
        resumed.load_state_dict(state)
        assert [resumed.ids.tolist() for _ in resumed] == [ids for ids, _ in steps[done:]]


def test_a_batch_that_cannot_lose_its_padding_is_warned_of(rows):
    loader = DataLoader(rows, 1, rank=2, world_size=3, even_batches=False)
    with pytest.warns(forebay.ForebayWarning, match="only a repeat"):
        assert [loader.padding for _ in loader] == 21 * [0] + [1]


def test_it_chooses_the_programs_gpu_or_else_its_ranks(monkeypatch, join):
    answers = {"is_available": True, "is_initialized": False, "device_count": 4}
    for name in [*answers, "current_device"]:
        monkeypatch.setattr(torch.cuda, name, lambda name=name: answers[name])
    monkeypatch.setenv("LOCAL_RANK", "6")
    chosen = [str(own_device(stated)) for stated in [None, "cpu", "cuda", "cuda:3"]]
    assert chosen == ["cuda:2", "cpu", "cuda:2", "cuda:3"]
    for current, expected in [(0, "cuda:2"), (1, "cuda:1")]:
        answers |= {"is_initialized": True, "current_device": current}
        assert str(own_device(None)) == expected

    # As under torch.multiprocessing.spawn.
    monkeypatch.delenv("LOCAL_RANK")
    monkeypatch.setenv("MASTER_ADDR", "localhost")
    answers["current_device"] = 0
    join(3, 4)
    assert str(own_device(None)) == "cuda:3"


def test_making_it_leaves_the_driver_alone_so_that_a_trainer_may_fork(monkeypatch, work):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: pytest.fail("this starts the driver"))
    np.save(work / "rows.npy", np.arange(10))
    assert len(DataLoader(work / "rows.npy", 5)) == 2


def test_what_a_transform_made_is_copied_from_pinned_memory(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor + 10)
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, to, **how: (int(tensor), str(to), how))
    batch = {"images": [torch.tensor(1)], "name": "a"}
    copied = (11, "cuda:1", {"non_blocking": True})
    assert moved(batch, torch.device("cuda:1")) == {"images": [copied], "name": "a"}
