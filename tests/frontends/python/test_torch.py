"""forebay.torch.DataLoader, and forebay.Dataset inside PyTorch's own."""

import inspect
import io
import pickle
from pathlib import Path

import pytest
import torch
from PIL import Image
from torchvision import datasets, transforms
from torchvision.transforms import v2

import forebay
import forebay.torch
import surface
from forebay.torch import DataLoader
from rig.photos import write_thumbnails


@pytest.fixture
def folder(work):
    return write_thumbnails(work / "images", 30, ".png")


def same(first, second):
    pairs = zip(first, second, strict=True)
    return all(torch.equal(a, b) for one, other in pairs for a, b in zip(one, other, strict=True))


@pytest.fixture
def stock(folder):
    steps = transforms.Compose([transforms.CenterCrop(40), transforms.PILToTensor()])
    return list(torch.utils.data.DataLoader(datasets.ImageFolder(folder, steps), batch_size=8))


def crop_by_pillow(sample):
    image = Image.open(io.BytesIO(sample[0]))
    return transforms.PILToTensor()(transforms.CenterCrop(40)(image)), sample[1]


def test_the_public_names_are_pinned():
    found = set()
    for module in [forebay, forebay.torch]:
        for name in module.__all__:
            kind, path = getattr(module, name), f"{module.__name__}.{name}"
            found.add(path)
            if not isinstance(kind, type) or issubclass(kind, Exception | dict):
                continue
            members = [*dir(kind), *getattr(kind, "__annotations__", [])]
            found |= {f"{path}.{member}" for member in members if member[0] != "_"}
            if name.endswith(("Loader", "Dataset")):
                found |= {f"{path}({argument})" for argument in inspect.signature(kind).parameters}
    surface.check("python.txt", found)


def test_it_stands_in_for_image_folder(folder):
    steps = [transforms.Resize(36), transforms.CenterCrop(32), transforms.ToTensor()]
    files = datasets.ImageFolder(folder, transforms.Compose([*steps, transforms.Normalize(0.5, 1)]))
    usual = {"batch_size": 8, "shuffle": False, "num_workers": 0, "pin_memory": False}
    loader = DataLoader(folder, resize=36, image_size=32, mean=0.5, std=1, device="cpu", **usual)
    loader.sampler.set_epoch(3)
    assert (len(loader), len(loader.dataset), len(loader.sampler)) == (4, 30, 30)
    assert loader.classes == loader.dataset.classes == files.classes
    for ours, theirs in zip(loader, torch.utils.data.DataLoader(files, **usual), strict=True):
        torch.testing.assert_close(list(ours), theirs, rtol=0, atol=2.01 / 255)


@pytest.mark.parametrize("transform", [None, tuple])
def test_names_and_stated_classes_are_those_of_image_folder(folder, transform):
    files = datasets.ImageFolder(folder)
    expected = [(str(Path(path).relative_to(folder)), 2 - label) for path, label in files.samples]
    options = {"fields": ["name", "label"], "transform": transform}
    [(names, labels)] = DataLoader(folder, shuffle=False, classes=[2, 1, 0], **options)
    assert list(zip(names, labels.tolist(), strict=True)) == expected
    assert list(forebay.Dataset(folder, classes={"0": 2, "1": 1, "2": 0}, **options)) == expected


@pytest.mark.parametrize("workers", [0, 3])
def test_a_transform_and_a_collate_fn_get_what_is_not_decoded(folder, stock, workers):
    options = {"batch_size": 8, "shuffle": False, "num_workers": workers, "device": "cpu"}
    assert same(DataLoader(folder, transform=crop_by_pillow, **options), stock)
    assert same(DataLoader(forebay.Dataset(folder, transform=crop_by_pillow), **options), stock)
    assert list(DataLoader(folder, collate_fn=len, **options)) == [8, 8, 8, 6]
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(folder, transform=lambda _: 1 / 0, **options))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(DataLoader(folder, transform=lambda _: next(iter(())), **options))


@pytest.mark.parametrize(("kit", "last"), [(transforms, transforms.PILToTensor), (v2, v2.ToImage)])
def test_torchvisions_transforms_get_what_image_folder_gives_them(folder, stock, kit, last):
    steps = kit.Compose([kit.CenterCrop(40), last()])
    assert same(DataLoader(folder, 8, False, transform=steps, device="cpu"), stock)
    assert same(torch.utils.data.DataLoader(forebay.Dataset(folder, transform=steps), 8), stock)
    with pytest.raises(forebay.OptionError, match="leave this to the transform"):
        DataLoader(folder, transform=steps, mean=0.5)


@pytest.mark.parametrize("transform", [None, tuple])
def test_a_rank_that_skips_a_whole_batch_gets_padding(folder, transform):
    (folder / "0/03.png").write_bytes(b"no image")
    options = {"image_size": 8, "on_error": "skip", "world_size": 2, "transform": transform}
    steps = []
    for rank in range(2):
        loader = DataLoader(folder, 1, rank=rank, **options)
        steps += [(images.shape, loader.padding) for images, _ in loader]
    assert sorted(steps) == 29 * [((1, 3, 8, 8), 0)] + [((1, 3, 8, 8), 1)]


def test_tensors_of_any_shape_may_be_kept_and_written_to(folder):
    loader = DataLoader(folder, batch_size=4, decode=True, fields=["data"], dram="2M", device="cpu")
    kept = [(loader.ids, images) for _ in range(20) for (images,) in loader]
    loader.close()
    files = datasets.ImageFolder(folder, transforms.PILToTensor())
    for ids, images in kept:
        for number, image in zip(ids, images, strict=True):
            assert torch.equal(image, files[number][0])
            image.zero_()


def test_random_crops_resume_exactly_on_other_ranks(folder):
    options = {"image_size": 16, "crop": "random", "flip": True, "device": "cpu"}
    loader = DataLoader(folder, batch_size=6, lanes=2, seed=1, **options)
    first = list(loader)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), list(batches)
    ranks = [
        DataLoader(folder, rank=r, world_size=2, state=state, threads=1 + r, **options)
        for r in [0, 1]
    ]
    assert same(
        ([*map(torch.cat, zip(*step, strict=True))] for step in zip(*ranks, strict=True)), rest
    )
    assert len({image.numpy().tobytes() for images, _ in first + rest for image in images}) == 54


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_dataset_feeds_pytorchs_own_workers(run, folder, stock, method):
    dataset = forebay.Dataset(folder, cache=run.cache, transform=crop_by_pillow)
    loader = torch.utils.data.DataLoader(dataset, 8, num_workers=1, multiprocessing_context=method)
    assert same(loader, stock)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_datasets_crops_differ_until_its_epoch_is_set(folder, method):
    dataset = forebay.Dataset(folder, image_size=16, crop="random")
    fresh = torch.utils.data.DataLoader(dataset, 30, num_workers=1, multiprocessing_context=method)
    assert not same(list(fresh), list(fresh))
    dataset.set_epoch(0)
    workers = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": method}
    loader = torch.utils.data.DataLoader(dataset, 30, **workers)
    first = list(loader)
    assert same(loader, first)
    dataset.set_epoch(1)
    assert not same(loader, first)
    assert same(loader, torch.utils.data.DataLoader(pickle.loads(pickle.dumps(dataset)), 30))
