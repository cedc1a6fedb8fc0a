"""A Dataset of the user's own, beside PyTorch's DataLoader."""

import collections
import enum
import multiprocessing
import pickle
import random

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset, TensorDataset, default_collate
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2

import forebay
from forebay.torch import DataLoader
from forebay.torch._computed.packing import pack, unpack
from rig.photos import photo

Pair = collections.namedtuple("Pair", "x y")
SMALL_BLOCKS = {"block_size": "16K", "sub_dataset_size": "64K"}


class Colour(enum.IntEnum):
    RED = 1


class Mapped:
    """It counts its calls, in all processes."""

    def __init__(self, function, length=100):
        self.function, self.length = function, length
        self.calls = multiprocessing.get_context("spawn").RawArray("i", length)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.calls[index] += 1
        return self.function(index)


def plain(index):
    return np.full(500, index, "f4"), index % 7


def described(value):
    """Equal only for values of the same types, shapes and bytes."""
    if isinstance(value, torch.Tensor):
        return type(value), value.dtype, value.shape, value.tolist(), vars(value)
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, Image.Image):
        return value.mode, value.size, value.tobytes(), value.getpalette(), value.info
    if isinstance(value, collections.abc.Mapping):
        return type(value), [(key, described(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return type(value), [*map(described, value)]
    return type(value), value


def random_maker(dice, depth=0):
    """A function from an index to a sample, of one random structure that PyTorch can collate."""
    if depth == 0 or (depth < 3 and dice.random() < 0.3):
        members = [random_maker(dice, depth + 1) for _ in range(dice.randint(2, 3))]
        wrap = dice.choice(
            [
                tuple,
                list,
                lambda each: Pair(*each[:2]),
                lambda each: dict(zip(["a", 7, "é"], each, strict=False)),
                lambda each: collections.UserDict(enumerate(each)),
            ]
        )
        return lambda n: wrap([member(n) for member in members])
    shape = [dice.randrange(4) for _ in range(dice.randrange(4))]
    dtype = dice.choice(["u1", "i2", "f2", "f4", "i8", "?", "c8"])

    def array(n):
        return (np.arange(int(np.prod(shape))) + n).astype(dtype).reshape(shape).T

    return dice.choice(
        [
            array,
            array,
            lambda n: torch.from_numpy(array(n)),
            lambda n: torch.full(shape, n).bfloat16(),
            lambda n: np.dtype(dtype).type(n),
            int,
            lambda n: n / 3,
            lambda n: n % 2 == 0,
            lambda n: "é" * n,
            lambda n: bytes(n % 3),
            lambda n: [*range(n, n + 12)],
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_batches_are_pytorchs(seed):
    make = random_maker(random.Random(seed))
    with DataLoader(Mapped(make, 11), 4, seed=seed, num_workers=seed % 3) as loader:
        for batch in loader:
            assert described(batch) == described(default_collate([*map(make, loader.ids.tolist())]))


def odd_values():
    indexed = photo(0, 9, 5).quantize(7)
    indexed.info["transparency"] = 3
    boxes = tv_tensors.BoundingBoxes([[1, 2, 3, 4]], format="XYXY", canvas_size=(5, 9))
    return [
        *(photo(0, 9, 5).convert(mode) for mode in ["RGB", "RGBA", "L", "1", "F", "I", "CMYK"]),
        *(indexed, boxes, tv_tensors.Mask(torch.ones(5, 9)), None, 1 << 70, 1j, Colour.RED),
        *("\udc80", np.array(["a", "bc"]), np.arange(3, dtype=">i4"), np.datetime64("2020-01-02")),
        *(np.zeros(2, [("a", "u1"), ("b", "f8", 3)]), torch.ones(2, dtype=torch.cfloat).conj()),
        *(collections.OrderedDict(b=1, a=2), {(1, 2): []}, [1 << 63] * 9, [0.5] * 9, [1, 0.5] * 9),
    ]


@pytest.mark.parametrize("value", odd_values(), ids=lambda value: type(value).__name__)
def test_samples_come_back_as_they_were(value):
    [[sample, _]] = DataLoader(Mapped(lambda n: (value, n), 2), shuffle=False, collate_fn=list)
    assert described(sample) == described((value, 0))


def test_damaged_bytes_run_no_code():
    dice, sample = random.Random(0), [*odd_values(), Pair(1, "a")]
    bulk, rest = pack(sample)
    refused = 0
    for _ in range(2000):
        damaged = np.frombuffer(rest, np.uint8).copy()
        damaged[dice.randrange(len(rest) // 2)] = dice.choice(b'0123456789O[]",ax')
        try:
            unpack(bulk.copy(), damaged)
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError, SyntaxError):
            refused += 1
    assert refused > 100
    outline = b'[["mapping", [], ["subprocess", "Popen"]], [], [], null]'
    with pytest.raises(TypeError, match=r"subprocess\.Popen"):
        unpack(bulk, np.frombuffer(len(outline).to_bytes(4, "little") + outline, np.uint8))


def test_it_is_called_once_and_in_runs(work):
    log = work / "log"

    def logged(index):
        with log.open("a") as lines:
            print(torch.utils.data.get_worker_info().id, index, file=lines)
        return plain(index)

    dataset = Mapped(logged, 2000)
    loader = DataLoader(dataset, 50, num_workers=2, block_size="64K", cache=work / "cache")
    log.unlink()
    epochs = [[n for _ in loader for n in loader.ids.tolist()] for _ in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == [*range(2000)] != epochs[0] != epochs[1]
    calls = np.loadtxt(log, int)
    assert sorted(calls[:, 1]) == [*range(2000)]
    assert (np.diff(calls[calls[:, 0] == 0, 1]) == 1).mean() > 0.95
    assert loader.dataset is dataset
    assert loader.stats().saved_seconds > 0 == loader.stats().disk_bytes
    assert "saved your Dataset" in str(loader.stats())


@pytest.mark.parametrize("order", ["rolling", "sub-dataset", "full", "balanced", "stored"])
def test_the_cache_changes_nothing_of_samples_sorted_by_length(work, order):
    def batches(**options):
        dataset = Mapped(lambda n: (np.arange(n * n // 200 + 9000 * (n == 77)), n % 3), 400)
        loader = DataLoader(dataset, 16, collate_fn=list, order=order, **SMALL_BLOCKS, **options)
        for batch in [*loader, *loader]:
            yield [(array.tolist(), label) for array, label in batch]

    expected = [*batches(strategy="none")]
    assert all(array == [*range(len(array))] for batch in expected for array, _ in batch)
    assert [*batches(cache=work / "a", cache_size="400K", strategy="fixed")] == expected
    assert [*batches(cache=work / "b", num_workers=2)] == expected


def test_only_a_key_makes_the_cache_outlive_the_run(work):
    def calls(function, **options):
        with DataLoader(
            dataset := Mapped(function, 1000), cache=work / "cache", **options
        ) as loader:
            for arrays, _ in loader:
                assert arrays[:, 0].tolist() == [function(n)[0][0] for n in loader.ids]
        return sum(dataset.calls)

    assert calls(plain) > 1000
    assert not any((work / "cache").glob("*/*"))
    assert calls(lambda n: plain(n + 1000 * (n == 500))) > 1000
    assert calls(plain, cache_key="1") > 1000
    assert 0 < calls(plain, cache_key="1") < 200
    assert calls(plain, cache_key="2") > 1000
    with pytest.warns(forebay.ForebayWarning, match="differ from those that were cached"):
        assert calls(lambda n: plain(n + 7), cache_key="1") > 1000


def test_ranks_share_a_cache_and_resume_on_another_number(work):
    def noisy(sample):
        return sample[0][0] + torch.rand(())

    def loader(size, **options):
        options |= {"cache": work / "cache", "lanes": 2, "transform": noisy, **SMALL_BLOCKS}
        return DataLoader(Mapped(plain, 256), size, **options)

    alone = loader(16, num_workers=2)
    batches = iter(alone)
    next(batches)
    state, expected = alone.state_dict(), [batch.tolist() for batch in batches]
    ranks = [loader(8, rank=rank, world_size=2, state=state) for rank in range(2)]
    resumed = [torch.cat(both).tolist() for both in zip(*ranks, strict=True)]
    assert [*map(sorted, resumed)] == [*map(sorted, expected)]
    with pytest.raises(forebay.DataError, match="another dataset"):
        DataLoader(Mapped(lambda n: plain(n + 1), 256), state=state)


OWN_DICE = np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        np.random.rand,
        lambda: torch.rand(2),
        OWN_DICE.random,
        lambda: random.random() < 0.01,
    ],
)
def test_a_random_dataset_is_refused(draw):
    with pytest.raises(forebay.OptionError, match=r"sample\[1\]\['a'\] differs.*`transform`"):
        DataLoader(Mapped(lambda n: (n, {"b": n, "a": draw()})), num_workers=2)


def test_so_is_one_in_which_only_a_few_samples_are_random():
    loader = DataLoader(Mapped(lambda n: random.randrange(9) if n == 700 else 0, 1500))
    with pytest.raises(forebay.OptionError, match="index 700: sample differs"):
        list(loader)


def test_a_dataset_may_seed_the_generators_itself():
    def seeded(index):
        np.random.seed(index)
        return np.random.rand()

    [batch] = DataLoader(Mapped(seeded, 500), 500, shuffle=False)
    assert batch.tolist() == [*map(seeded, range(500))]


def test_workers_do_not_share_the_position_in_an_open_file(work):
    (work / "rows").write_bytes(np.arange(4000).repeat(128).tobytes())
    with (work / "rows").open("rb", buffering=0) as file:

        def read(index):
            file.seek(index * 1024)
            return int.from_bytes(file.read(8), "little")

        loader = DataLoader(Mapped(read, 4000), num_workers=4, block_size="64K")
        assert all(batch.tolist() == loader.ids.tolist() for batch in loader)
        assert file.tell() == 0


@pytest.mark.parametrize("order", ["rolling", "sub-dataset", "stored", "full"])
def test_ranks_whose_samples_differ_in_size_still_share_them_out(order):
    shares = [
        [
            index
            for _, indexes in DataLoader(
                Mapped(lambda n, size=size: (np.zeros(size, "u1"), n), 3000),
                rank=rank,
                world_size=3,
                order=order,
            )
            for index in indexes.tolist()
        ]
        for rank, size in enumerate([10, 7000, 50_000])
    ]
    assert sorted(index for share in shares for index in share) == [*range(3000)]


def test_samples_may_be_far_larger_than_those_that_were_checked():
    def size_of(index):
        return 1 << 20 if 1000 <= index < 1060 else 10

    dataset = Mapped(lambda n: np.full(size_of(n), n, "u2"), 20_000)
    for batch in (loader := DataLoader(dataset, 8, shuffle=False, dram="48M", collate_fn=list)):
        assert [(len(each), each[-1]) for each in batch] == [(size_of(n), n) for n in loader.ids]


def test_a_dataset_that_follows_the_epoch_is_refused():
    dataset = Mapped(plain)
    dataset.set_epoch = print
    with pytest.raises(forebay.OptionError, match="set_epoch"):
        DataLoader(Subset(dataset, [1, 2]))
    assert len(DataLoader(dataset, 10, cache_key="fixed")) == 10


@pytest.mark.parametrize(
    ("dataset", "options", "complaint"),
    [
        ([(1, object())], {}, "index 0: it has a object, which cannot be cached"),
        ([np.array([{}])], {}, "array of Python objects"),
        ([torch.eye(2).to_sparse()], {}, "not dense"),
        (TensorDataset(torch.ones(0)), {}, "no samples"),
        ([1, 2], {"image_size": 8}, "image-size: it is for datasets that Forebay reads"),
        ([1, 2], {"worker_init_fn": lambda _: 1 / 0}, "worker_init_fn(.|\n)*ZeroDivisionError"),
    ],
)
def test_what_cannot_work_is_refused(dataset, options, complaint):
    with pytest.raises(forebay.OptionError, match=complaint):
        DataLoader(dataset, **options)


def test_variables_for_other_loaders_are_ignored(monkeypatch):
    monkeypatch.setenv("FOREBAY_SHRINK", "256")
    monkeypatch.setenv("FOREBAY_BATCH_SIZE", "2")
    assert [batch.tolist() for batch in DataLoader([5, 6, 7], shuffle=False)] == [[5, 6], [7]]


def test_a_transform_of_images_gets_the_image_and_leaves_no_mask_behind():
    def batch(sample, transform):
        return next(iter(DataLoader([sample] * 2, transform=transform)))

    image, flip = photo(0, 6, 4), v2.RandomHorizontalFlip(1)
    pixels = transforms.PILToTensor()(image)
    for transform in [
        transforms.PILToTensor(),
        lambda picture: transforms.PILToTensor()(picture.convert("RGB")),
    ]:
        assert batch({"image": image, "label": 1}, transform)["image"][0].equal(pixels)
    assert batch((pixels, 1), flip)[0][0].equal(pixels.flip(-1))
    assert batch((image, 1), lambda sample: sample[1] + 1).tolist() == [2, 2]
    both = batch((tv_tensors.Image(pixels), {"mask": tv_tensors.Mask(pixels[0])}), flip)
    assert both[1]["mask"][0].equal(pixels[0].flip(-1))
    with pytest.raises(forebay.OptionError, match="a sample has 2 images"):
        batch((pixels, pixels[0]), flip)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_transform_may_change_its_sample_in_place(workers):
    def double(sample):
        sample[0][:] *= 2
        return sample

    loader = DataLoader(Mapped(plain), 10, transform=double, num_workers=workers)
    for _ in range(2):
        assert all(arrays[:, 0].tolist() == (2 * loader.ids).tolist() for arrays, _ in loader)


class Volumes:
    def __init__(self, path):
        self.path, self.file = path, None

    def __len__(self):
        return 90

    def __getitem__(self, index):
        self.file = self.file or h5py.File(self.path)
        return self.file["x"][index]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_hdf5(work, context):
    values = np.random.default_rng(0).integers(0, 9, (90, 20, 30), "i2")
    with h5py.File(work / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(4, 20, 30), compression="gzip")
    loader = DataLoader(Volumes(work / "a.h5"), 32, multiprocessing_context=context)
    if context == "fork":
        loader = pickle.loads(pickle.dumps(loader))
    assert all(np.array_equal(batch, values[loader.ids]) for batch in loader)
    assert loader.stats().records == 90
    assert loader.dataset.file is None


def test_hugging_faces_dataset():
    import datasets

    columns = {"image": [photo(n, 8, 8) for n in range(6)], "label": [*range(6)], "text": ["a"] * 6}
    dataset = datasets.Dataset.from_dict(columns)
    [batch] = DataLoader(dataset, shuffle=False, transform=transforms.PILToTensor())
    assert np.array_equal(batch["image"][5].permute(1, 2, 0), columns["image"][5])
    assert (batch["label"].tolist(), batch["text"]) == (columns["label"], columns["text"])
    with pytest.raises(forebay.OptionError, match="several splits"):
        DataLoader(datasets.DatasetDict(train=dataset))
    with pytest.raises(TypeError, match="cannot be read by index"):
        DataLoader(dataset.to_iterable_dataset())


def test_accelerate_skips_batches():
    import accelerate

    loader = accelerate.Accelerator(cpu=True).prepare(DataLoader(Mapped(plain), 10, shuffle=False))
    labels = [labels.tolist() for _, labels in accelerate.skip_first_batches(loader, 8)]
    assert labels == (np.arange(80, 100) % 7).reshape(2, 10).tolist()
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
