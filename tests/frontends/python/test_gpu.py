"""Batches on a real GPU. Without one these skip, and so does a test whose framework is missing."""

import os
import sys

import numpy as np
import pytest
import torch

import forebay
from forebay.torch import DataLoader
from rig.photos import write_thumbnails

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

ROWS, WIDTH = 600, 2000
FLOATS = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture
def folder(work):
    return write_thumbnails(work / "images", 90, ".jpg")


@pytest.fixture
def rows(work):
    """What rows.npy holds."""
    values = np.random.default_rng(0).integers(0, 1000, (ROWS, WIDTH), np.int32)
    np.save(work / "rows.npy", values)
    return values


def few_buffers(work):
    return forebay.Loader(work / "rows.npy", batch_size=10, dram="1M", device="cuda")


def keep_the_stream_busy(milliseconds=3):
    torch.cuda._sleep(milliseconds * 2_000_000)


def on_host(value):
    if isinstance(value, list | tuple):
        return [on_host(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.cpu().numpy().tobytes()
    return value


def pixels_of(image):
    return torch.from_numpy(np.array(image))


@pytest.mark.parametrize(
    "options",
    [
        {"image_size": 32},
        {"image_size": 32, "crop": "random", "flip": True, **FLOATS},
        {"image_size": 32, "layout": "hwc", **FLOATS},
        {"image_size": 32, "channels": "gray", "mean": 0.4},
        {"image_size": 32, "erase": 0.5, **FLOATS},
        {"fields": ["data", "name", "label"], "decode": True, **FLOATS},
        {"image_size": 32, "transform": pixels_of},
        {"image_size": 32, "transform": pixels_of, "num_workers": 2},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_busy_stream_gets_what_the_cpu_gets(folder, options):
    loader = DataLoader(folder, 4, **options)
    batches = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            keep_the_stream_busy()
            for batch in loader:
                keep_the_stream_busy()
                batches.append(batch)
    torch.cuda.synchronize()
    assert all(batch[0][0].is_cuda and batch[-1].is_cuda for batch in batches)
    on_cpu = DataLoader(folder, 4, device="cpu", **options)
    assert on_host(batches) == on_host([*on_cpu, *on_cpu])


def test_a_dataset_of_ones_own_is_cached_by_workers_forked_after_cuda_began(rows):
    torch.zeros(1, device="cuda")
    loader = DataLoader(torch.utils.data.TensorDataset(torch.from_numpy(rows)), 10, num_workers=2)
    for _ in range(2):
        for (values,) in loader:
            assert values.is_cuda and np.array_equal(values.cpu(), rows[loader.ids])


def test_pytorch_reads_a_field_in_place_before_its_buffer_is_used_again(work, rows):
    copies, ids, places = [], [], set()
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in few_buffers(work):
            view = torch.from_dlpack(batch["data"])
            keep_the_stream_busy()
            copies.append(view.clone())
            ids += batch.ids.tolist()
            places.add(view.data_ptr())
    torch.cuda.synchronize()
    assert len(places) < len(copies) / 2
    assert np.array_equal(torch.cat(copies).cpu(), rows[ids])


def test_cupy_does_likewise(work, rows):
    cupy = pytest.importorskip("cupy")
    copies, ids, stream = [], [], cupy.cuda.Stream(non_blocking=True)
    with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        for batch in few_buffers(work):
            view = cupy.from_dlpack(batch["data"])
            keep_the_stream_busy()
            copies.append(view.copy())
            ids += batch.ids.tolist()
        assert np.array_equal(cupy.concatenate(copies).get(), rows[ids])


def test_jax_reads_a_field_before_its_buffer_is_used_again(run, rows):
    """In a process of its own, since its threads would not survive a fork."""
    pytest.importorskip("jax")
    code = """
import forebay, jax, json, jax.numpy as jnp
def slow_sum(values, load):
    load = jax.lax.fori_loop(0, 20, lambda _, x: jnp.tanh(x @ x), load)
    return (values + (load[0, 0] > 2)).sum(1)
step, load, sums, ids = jax.jit(slow_sum), jnp.ones((2048, 2048)), [], []
for batch in forebay.Loader("rows.npy", batch_size=10, dram="1M", device="cuda"):
    sums.append(step(jnp.from_dlpack(batch["data"]), load))
    ids += batch.ids.tolist()
print(json.dumps([ids, jnp.concatenate(sums).tolist()]))
"""
    ids, sums = run.plain(sys.executable, "-c", code).value
    assert sums == rows[ids].sum(1).tolist()


def test_kept_batches_outlive_their_loader(work, rows):
    with few_buffers(work) as loader:
        kept = [(batch.ids, torch.from_dlpack(batch["data"])) for batch in loader]
    assert all(np.array_equal(values.cpu(), rows[ids]) for ids, values in kept)


def test_the_loop_does_not_wait_for_the_gpu(folder):
    loader = DataLoader(folder, 4, image_size=32, fields=["data", "label"], **FLOATS)
    assert sum(1 for _ in loader) == len(loader)
    batches = iter(loader)
    next(batches)
    keep_the_stream_busy(2000)
    for _ in range(3):
        next(batches)
    assert not torch.cuda.current_stream().query()


def test_a_graph_is_captured_while_batches_are_on_their_way(work, rows):
    loader = DataLoader(work / "rows.npy", 10, dram="1M")
    given = torch.zeros((10, WIDTH), dtype=torch.int32, device="cuda")
    for (values,) in loader:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            total = given.sum()
        given.copy_(values)
        graph.replay()
        assert int(total) == rows[loader.ids].sum()


def test_a_program_may_fork_after_it_has_made_a_loader(run, rows):
    """As notebooks start their ranks. A child cannot use CUDA if its parent has begun to."""
    code = """
import os, forebay.torch
loader = forebay.torch.DataLoader("rows.npy", 10)
assert len(loader) == 60
if os.fork() == 0:
    print(sum(int(values.sum()) for (values,) in loader if values.is_cuda), flush=True)
    os._exit(0)
os.wait()
"""
    result = run.plain(sys.executable, "-c", code)
    assert result.out == f"{rows.sum()}\n", result.err


@pytest.mark.parametrize("module", ["forebay.Loader", "forebay.torch.DataLoader"])
def test_a_program_may_end_in_the_middle_of_an_epoch(run, rows, module):
    code = f"""
import torch, forebay.torch
batches = iter({module}("rows.npy", batch_size=10, device="cuda"))
kept = next(batches)
torch.cuda._sleep(100_000_000)
"""
    assert run.plain(sys.executable, "-c", code).err == ""


def test_a_gpu_that_is_not_there_is_named(work, rows):
    absent = f"cuda:{torch.cuda.device_count()}"
    with pytest.raises(forebay.DeviceError, match=f"{absent}: .*visible"):
        next(iter(DataLoader(work / "rows.npy", 10, device=absent)))


@pytest.mark.parametrize("uses_cpu", [False, True])
def test_accelerate_decides_the_device(run, rows, uses_cpu):
    code = f"""
import accelerate, forebay.torch
accelerator = accelerate.Accelerator(cpu={uses_cpu})
loader = accelerator.prepare(forebay.torch.DataLoader("rows.npy", 16))
batches = [accelerator.gather_for_metrics(values) for (values,) in loader]
print(batches[0].device, sum(int(values.sum()) for values in batches))
"""
    device = "cpu" if uses_cpu else "cuda:0"
    assert run.plain(sys.executable, "-c", code).out == f"{device} {rows.sum()}\n"
