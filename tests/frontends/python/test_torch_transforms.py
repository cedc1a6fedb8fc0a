"""Users' transforms: what they get, where they run, and what comes of them."""

import errno
import io
import mmap
import os
import random
import tarfile
import time

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2

import forebay
from forebay.torch import DataLoader
from rig.photos import photo


def encoded(image, kind="png"):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def write_tar(path, samples):
    with tarfile.open(path, "w") as shard:
        for number, members in enumerate(samples):
            for extension, data in members.items():
                member = tarfile.TarInfo(f"{number:03}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    return path


@pytest.fixture
def shard(work):
    samples = [{"png": encoded(photo(n, 20 + n, 24)), "cls": b"%d" % n} for n in range(24)]
    return write_tar(work / "shard.tar", samples)


@pytest.fixture
def rows(work):
    np.save(work / "rows.npy", np.arange(40))
    return work / "rows.npy"


def draw(sample):
    return sample[0], random.random(), np.random.rand(), torch.rand(())


def draw_more(samples):
    return [*torch.utils.data.default_collate(samples), torch.rand(1)]


def values_in(batches):
    return [[member.tolist() for member in batch] for batch in batches]


def test_draws_depend_on_seed_epoch_and_draw_alone(rows):
    def loader(**options):
        return DataLoader(rows, transform=draw, collate_fn=draw_more, **options)

    options = {"batch_size": 8, "lanes": 2}
    alone = loader(**options)
    before = torch.get_rng_state(), random.getstate()
    first, second = values_in(alone), values_in(alone)
    assert len({n for batch in first + second for member in batch[1:4] for n in member}) == 240
    assert values_in(loader(**options, seed=1))[0][1] != first[0][1]
    for more in [{}, {"persistent_workers": True}, {"multiprocessing_context": "spawn"}]:
        workers = loader(**options, num_workers=1 if more else 3, **more)
        batches = iter(workers)
        assert values_in([next(batches), next(batches)]) == first[:2]
        state = workers.state_dict()
        if "multiprocessing_context" not in more:
            assert values_in(workers) == second
    assert torch.equal(torch.get_rng_state(), before[0])
    assert random.getstate() == before[1]

    assert values_in(loader(state=state, num_workers=2)) == first[2:]
    halves = [values_in(loader(state=state, rank=rank, world_size=2)) for rank in range(2)]
    joined = [one[1] + other[1] for one, other in zip(*halves, strict=True)]
    assert joined == [batch[1] for batch in first[2:]]


def test_workers_are_processes_that_run_ahead(rows, work):
    def leave_a_mark(sample):
        (work / f"{sample[0]}.mark").touch()
        return os.getpid()

    loader = DataLoader(rows, 4, False, transform=leave_a_mark, num_workers=2)
    batches = iter(loader)
    first = next(batches)
    deadline = time.monotonic() + 100
    while not (work / "15.mark").exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert (loader.ids.tolist(), loader.stats().records) == ([0, 1, 2, 3], 4)
    assert len(set(torch.cat([first, *batches]).tolist()) - {os.getpid()}) == 2


@pytest.mark.parametrize("persistent", [False, True])
def test_batches_from_workers_may_be_kept_and_an_epoch_left(shard, persistent):
    steps = transforms.Compose([transforms.RandomCrop(16), transforms.ToTensor()])
    alone = DataLoader(shard, 2, transform=steps)
    loader = DataLoader(shard, 2, transform=steps, num_workers=2, persistent_workers=persistent)
    left = iter(loader)
    kept = [next(left), *loader, *(batch for n, batch in enumerate(loader) if n % 5 == 0)]
    with pytest.raises(forebay.Error, match="has ended"):
        next(left)
    loader.close()
    assert values_in(kept) == values_in([next(iter(alone)), *alone, *list(alone)[::5]])
    assert not torch.multiprocessing.active_children()


def tensors_of_every_kind(samples):
    small = torch.tensor([int(sample[0]) for sample in samples])
    return {
        "small": small,
        "scalar": small[0],
        "empty": small[:0],
        "strided": small.view(2, 4).T[::2],
        "large": small.repeat(10_000),
        "bfloat16": small.bfloat16(),
        "sparse": small.to_sparse(),
        "conjugate": (small * 1j).conj(),
        "learnt": small.float().requires_grad_(),
    }


@pytest.mark.filterwarnings("error:The given NumPy array is not writable")
def test_tensors_of_every_kind_come_from_workers_as_they_were(rows):
    here, there = (
        list(DataLoader(rows, 8, collate_fn=tensors_of_every_kind, num_workers=workers))
        for workers in [0, 2]
    )
    torch.testing.assert_close(there, here, rtol=0, atol=0)
    assert there[0]["learnt"].requires_grad


def test_a_batch_that_cannot_be_sent_either_way_is_an_error(rows, monkeypatch):
    with pytest.raises(TypeError, match="cannot pickle 'generator'"):
        list(DataLoader(rows, 8, collate_fn=lambda samples: (s for s in samples), num_workers=1))

    def without_memory(*_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(mmap, "mmap", without_memory)
    with pytest.raises(forebay.Error, match=r"sent to a worker: .*Cannot allocate memory"):
        list(DataLoader(rows, 8, transform=draw, num_workers=1))


def test_a_bad_record_is_raised_in_its_turn(work):
    samples = [{"png": encoded(photo(n, 8, 8)) if n != 5 else b"junk"} for n in range(8)]
    shard, seen = write_tar(work / "bad.tar", samples), []
    loader = DataLoader(shard, 1, False, transform=transforms.ToTensor(), num_workers=2)
    with pytest.raises(forebay.DataError, match="record 5"):
        for _ in loader:
            seen += loader.ids.tolist()
    assert seen == [0, 1, 2, 3, 4]


CROP = transforms.Compose([transforms.CenterCrop(16), transforms.PILToTensor()])


@pytest.mark.parametrize(
    "function",
    [
        lambda image: CROP(image),
        lambda image: v2.functional.to_image(v2.CenterCrop(16)(image)),
        lambda image: np.array(transforms.CenterCrop(16)(image)).transpose(2, 0, 1),
    ],
)
def test_a_function_of_an_image_works_as_torchvisions_do(shard, function):
    expected = values_in(DataLoader(shard, 8, False, transform=CROP))
    assert values_in(DataLoader(shard, 8, False, transform=function, num_workers=1)) == expected
    dataset = forebay.Dataset(shard, transform=function)
    assert values_in(torch.utils.data.DataLoader(dataset, 8)) == expected


def test_any_other_function_gets_the_sample(shard):
    def unpack(sample):
        print(sample)
        _, label = sample
        return label

    for function in [unpack, lambda sample: sample[1]]:
        assert next(iter(DataLoader(shard, 2, False, transform=function))).tolist() == [0, 1]
    by_name = {"fields": {"file": "png", "n": "cls"}, "transform": lambda sample: sample["n"]}
    assert next(iter(DataLoader(shard, 2, False, **by_name))).tolist() == [0, 1]
    by_name["transform"] = lambda sample: sample.copy()["n"]
    assert next(iter(DataLoader(shard, 2, False, **by_name))).tolist() == [0, 1]


@pytest.mark.parametrize("transform", [None, CROP])
def test_fields_as_a_dict_give_dicts(shard, transform):
    options = {"fields": {"pixels": "png", "labels": "cls"}, "transform": transform, "decode": True}
    batch = next(iter(DataLoader(shard, 3, False, **options)))
    assert (list(batch), batch["labels"].tolist()) == (["pixels", "labels"], [0, 1, 2])
    assert torch.equal(
        torch.as_tensor(forebay.Dataset(shard, **options)[1]["pixels"]), batch["pixels"][1]
    )


@pytest.fixture
def segments(work):
    """Each mask has its image's red, as a palette's numbers."""
    samples = []
    for number in range(12):
        pixels = np.random.default_rng(number).integers(0, 256, (20, 24, 3), "uint8")
        mask = Image.fromarray(pixels[..., 0])
        mask.putpalette(bytes(reversed(range(256))) * 3)
        members = {"png": encoded(Image.fromarray(pixels)), "mask.png": encoded(mask)}
        samples.append(members | {"cls": b"1"})
    return write_tar(work / "segments.tar", samples)


def test_a_mask_moves_with_its_image_or_is_refused(segments, work):
    fields = ["png", "mask.png"]
    steps = v2.Compose([v2.RandomCrop(8), v2.RandomHorizontalFlip(), v2.ToImage()])
    [(images, masks)] = DataLoader(segments, fields=fields, transform=steps, num_workers=1)
    assert torch.equal(images[:, 0], masks)
    for options in [{"flip": True}, {"image_size": 8}, {"transform": CROP}]:
        with pytest.raises(forebay.OptionError, match=r"leave its mask, 'mask\.png', behind"):
            DataLoader(segments, fields=fields, **options)
    with pytest.raises(forebay.OptionError, match="behind"):
        DataLoader(segments, fields=fields, transform=lambda image: CROP(image))
    assert len(DataLoader(segments, fields=fields, transform=transforms.ToTensor())) == 1
    with pytest.warns(forebay.ForebayWarning, match="it is left out"):
        assert forebay.Loader(segments, flip=True).fields == ["cls", "png"]

    # An array is known for a mask by its size, whatever its name.
    np.save(work / "x.npy", np.zeros((4, 6, 8, 3), "uint8"))
    np.save(work / "y.npy", np.zeros((4, 6, 8), "int64"))
    with pytest.raises(forebay.OptionError, match="mask, 'y'"):
        DataLoader(work / "{x,y}.npy", image="x", flip=True)
    assert len(DataLoader(work / "{x,y}.npy", image="x", image_size=(6, 8))) == 1


CAPTIONS = ["a cat", "a dog", "", "\ufeffé 猫"]
TEXTS = ["a cat", "a dog", "", "é 猫"]


@pytest.mark.parametrize("transform", [None, tuple])
def test_text_arrives_as_str(work, transform):
    write_tar(work / "t.tar", [{"txt": text.encode(), "cls": b"0"} for text in CAPTIONS])
    np.save(work / "t.npy", np.array(TEXTS))
    (work / "reviews/good").mkdir(parents=True)
    for number, text in enumerate(TEXTS):
        (work / f"reviews/good/{number}.txt").write_text(text or "?")
    for name, expected in [
        ("t.tar", TEXTS),
        ("t.npy", TEXTS),
        ("reviews", [t or "?" for t in TEXTS]),
    ]:
        loader = DataLoader(work / name, 2, False, transform=transform)
        assert [text for batch in loader for text in batch[0]] == expected
        assert [sample[0] for sample in forebay.Dataset(work / name)] == expected


def test_text_that_is_not_utf_8_is_named(work):
    shard = write_tar(work / "t.tar", [{"txt": b"tea"}, {"txt": "café".encode("latin-1")}])
    with pytest.raises(forebay.DataError, match="record 1: its 'txt' is not UTF-8, at byte 3"):
        list(DataLoader(shard))
    assert list(DataLoader(shard, 2, False, on_error="skip")) == [(["tea", "caf\ufffd"],)]


def test_a_field_has_one_type_in_every_batch(work, shard):
    def types(*arguments, **options):
        return {type(batch[0]) for batch in DataLoader(*arguments, **options)}

    # One in 500 differs, which no sample shows.
    odd = write_tar(work / "odd.tar", [{"bin": bytes(9 if n == 301 else 8)} for n in range(500)])
    even = write_tar(work / "even.tar", [{"bin": bytes(8)}] * 500)
    assert (types(odd, 4), types(even, 4)) == ({list}, {torch.Tensor})
    assert types(shard, 1) == types(shard, 1, decode=True) == {list}

    small, large = (encoded(photo(0, side, side)) for side in [8, 9])
    alike = write_tar(work / "alike.tar", [{"png": small}] * 500)
    assert types(alike, 4, decode=True) == {torch.Tensor}
    rare = write_tar(work / "rare.tar", [{"png": large if n == 301 else small} for n in range(500)])
    with pytest.raises(forebay.DataError, match=r"record 301: .*\(3, 9, 9\).*`image_size`"):
        types(rare, 4, decode=True)


@pytest.mark.parametrize("workers", [0, 1])
def test_stats_tell_the_transform_from_the_loop(rows, workers):
    def slow(sample):
        time.sleep(0.01)
        return sample

    loader = DataLoader(rows, 8, transform=slow, num_workers=workers)
    list(loader)
    stats = loader.stats()
    assert 0.2 < stats.transform_seconds <= stats.stall_seconds <= stats.seconds
    assert stats.bottleneck.startswith("the transform: ")
    assert "s in the transform" in str(stats)
    assert "`num_workers`" in str(stats)
