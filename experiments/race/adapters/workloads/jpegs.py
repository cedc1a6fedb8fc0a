"""DeiT's recipe on class folders. A loader uses its own operations, and timm's for any it lacks."""

import random
import tarfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from race.adapters.workloads import Epochs, forebays_options, main
from race.trainer import Job
from rig.recipes import DEIT, MEAN, STD, THREADS, timms_deit

SIDE = 224
# Four batches of floats. `dram` counts them, and nothing counts the other loaders' queues.
QUEUE_BYTES = 80_000_000


def checked(batches: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """The pixels are random, so an image is known by its label alone."""
    for images, labels in batches:
        pixels = np.asarray(images)
        if pixels.shape[1:] != (3, SIDE, SIDE) or pixels.dtype != np.float32:
            raise ValueError(f"it gave {pixels.dtype} of shape {pixels.shape}")
        yield np.zeros(len(pixels), np.uint64), labels


def files_of(folder: str) -> list[tuple[Path, int]]:
    classes = sorted(Path(folder).iterdir())
    return [(file, label) for label, each in enumerate(classes) for file in sorted(each.iterdir())]


def after_the_flip() -> Callable[[Any], Any]:
    """The rest of timm's transform, for an array."""
    import torch
    from PIL import Image
    from torchvision.transforms import Compose

    torch.set_num_threads(1)
    rest = Compose(timms_deit().transforms[2:])
    return lambda pixels: rest(Image.fromarray(pixels))


def as_stored(job: Job) -> Iterable[Any]:
    labels = [label for _, label in files_of(job.source)]
    return [(np.zeros(len(labels), np.uint64), labels)]


def by_forebay(job: Job) -> Iterable[Any]:
    from forebay.torch import DataLoader

    options = forebays_options(job) | DEIT | job.tuning.get("options", {})
    options["dram"] += QUEUE_BYTES
    loader = DataLoader(job.data, crop="random", flip=True, mean=MEAN, std=STD, **options)
    return Epochs(lambda _: checked(loader))


def by_timm(job: Job) -> Iterable[Any]:
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    from race.adapters.workers import workers_of

    images = ImageFolder(job.data, timms_deit())
    loader = DataLoader(images, job.batch_size, shuffle=True, **workers_of(job))
    return Epochs(lambda _: checked(loader))


def by_dali(job: Job) -> Iterable[Any]:
    from nvidia.dali import fn, pipeline_def

    from rig.dali_recipes import deit

    def outputs() -> tuple[Any, Any]:
        files, labels = fn.readers.file(
            file_root=job.data, shuffle_after_epoch=True, dont_use_mmap=True, prefetch_queue_depth=4
        )
        return deit(files), labels

    define = pipeline_def(enable_conditionals=True)(outputs)
    pipeline = define(batch_size=job.batch_size, num_threads=THREADS, device_id=None)
    pipeline.build()
    steps = range(job.records // job.batch_size)
    return Epochs(lambda _: checked([each.as_tensor() for each in pipeline.run()] for _ in steps))


def write_beton(job: Job) -> None:
    """With the sizes and quality of FFCV's own ImageNet example."""
    from ffcv import fields, writer
    from torchvision.datasets import ImageFolder

    image = fields.RGBImageField("jpg", max_resolution=500, jpeg_quality=90)
    columns = {"image": image, "label": fields.IntField()}
    output = writer.DatasetWriter(f"{job.data}/data.beton", columns, num_workers=THREADS)
    output.from_indexed_dataset(ImageFolder(job.source))


def by_ffcv(job: Job) -> Iterable[Any]:
    import torch
    from ffcv import loader, transforms
    from ffcv.fields import decoders
    from ffcv.pipeline.operation import Operation

    finish, pool = after_the_flip(), ThreadPoolExecutor(THREADS)

    class Finish(Operation):  # type: ignore[misc]
        def generate_code(self) -> Callable[[Any, Any], Any]:
            return lambda images, _: torch.stack(list(pool.map(finish, images)))

        def declare_state_and_memory(self, state: Any) -> tuple[Any, None]:
            return replace(state, jit_mode=False, shape=(3, SIDE, SIDE), dtype=torch.float32), None

    class LeaveNumba(Operation):  # type: ignore[misc]
        def generate_code(self) -> Callable[[Any, Any], Any]:
            return lambda images, _: images

        def declare_state_and_memory(self, state: Any) -> tuple[Any, None]:
            return replace(state, jit_mode=False), None

    crop = decoders.RandomResizedCropRGBImageDecoder((SIDE, SIDE))
    batches = loader.Loader(
        f"{job.data}/data.beton",
        job.batch_size,
        num_workers=THREADS,
        os_cache=job.tuning["os_cache"],
        order=loader.OrderOption.QUASI_RANDOM,
        seed=job.seed,
        drop_last=False,
        pipelines={
            "image": [crop, transforms.RandomHorizontalFlip(), LeaveNumba(), Finish()],
            "label": [decoders.IntDecoder(), transforms.ToTensor()],
        },
    )
    return Epochs(lambda _: checked(batches))


def by_spdl(job: Job) -> Iterable[Any]:
    """Threads that read, then threads that decode with its FFmpeg."""
    import spdl.io
    import torch
    from spdl.pipeline import PipelineBuilder
    from torchvision.transforms import RandomResizedCrop

    files, finish = files_of(job.data), after_the_flip()

    def decode(sample: tuple[bytes, int]) -> tuple[Any, int]:
        packets = spdl.io.demux_image(sample[0])
        whole = torch.empty(0, packets.height, packets.width)
        top, left, height, width = RandomResizedCrop.get_params(whole, (0.08, 1), (3 / 4, 4 / 3))
        steps = [f"crop={width}:{height}:{left}:{top}", f"scale={SIDE}:{SIDE}:flags=bicubic"]
        steps += ["format=pix_fmts=rgb24", *(["hflip"] if random.random() < 0.5 else [])]
        frames = spdl.io.decode_packets(packets, filter_desc=",".join(steps))
        return finish(spdl.io.to_numpy(spdl.io.convert_frames(frames))), sample[1]

    def epoch(_: int) -> Iterator[Any]:
        readers = job.tuning["readers"]
        pipeline = (
            PipelineBuilder()
            .add_source(random.sample(files, len(files)))
            .pipe(lambda sample: (sample[0].read_bytes(), sample[1]), concurrency=readers)
            .pipe(decode, concurrency=THREADS)
            .aggregate(job.batch_size)
            .pipe(torch.utils.data.default_collate)
            .add_sink(3)
            .build(num_threads=readers + THREADS + 1)
        )
        with pipeline.auto_stop():
            yield from checked(pipeline)

    return Epochs(epoch)


def write_tar(job: Job) -> None:
    files = files_of(job.source)
    with tarfile.open(f"{job.data}/data.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        for number, (file, _) in enumerate(files):
            tar.add(file, f"{number:08}.jpg")
    np.save(f"{job.data}/labels.npy", [label for _, label in files])


def by_turboloader(job: Job) -> Iterable[Any]:
    """Its fused crop and flip take no other operation, so its RandAugment and erasing follow."""
    import turboloader

    options = {"image_size": SIDE, "output_format": "numpy", "antialias": True, "train_aug": True}
    crops = turboloader.DataLoader(
        f"{job.data}/data.tar", job.batch_size, THREADS, shuffle=True, seed=job.seed, **options
    )
    labels = np.load(f"{job.data}/labels.npy")
    augment, erase = turboloader.RandAugment(1, 27), turboloader.RandomErasing(0.25)
    scale = np.float32(1 / (255 * np.reshape(STD, (3, 1, 1))))
    shift = np.float32(np.reshape(np.divide(MEAN, STD), (3, 1, 1)))
    pool = ThreadPoolExecutor(THREADS)

    def finish(crop: Any, out: Any) -> None:
        pixels = (crop * 255).astype(np.uint8)
        for _ in range(2):  # timm applies each of two operations half of the time.
            pixels = augment.apply(pixels) if random.random() < 0.5 else pixels
        np.multiply(np.ascontiguousarray(erase.apply(pixels).transpose(2, 0, 1)), scale, out=out)
        out -= shift

    def epoch(number: int) -> Iterator[Any]:
        crops.set_epoch(number)
        for images, about in crops:
            batch = np.empty((len(images), 3, SIDE, SIDE), np.float32)
            list(pool.map(finish, images, batch))
            yield batch, labels[about["indices"]]

    return Epochs(lambda number: checked(epoch(number)))


if __name__ == "__main__":
    if find_spec("timm"):  # DALI's host has none.
        import_module("timm.data")  # With PyTorch, before the timing begins.
    main(
        {
            "stored": as_stored,
            "forebay": by_forebay,
            "timm": by_timm,
            "nvidia.dali": by_dali,
            "ffcv": by_ffcv,
            "spdl": by_spdl,
            "turboloader": by_turboloader,
        },
        {"ffcv": write_beton, "turboloader": write_tar},
    )
