"""Runs one Python loader on two threads or workers, and prints its records a second once warm.

feed_python.py LOADER jpeg|datums DATASET EPOCHS OPTIONS     OPTIONS are Forebay's, as JSON

Each gives shuffled batches of uint8. JPEGs get a random resized crop to 224, and a random flip.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Epoch = Callable[[], Iterable[int]]  # It gives the size of each batch.
THREADS = 2


def by_forebay(_kind: str, path: str, options: dict[str, Any]) -> Epoch:
    from forebay.torch import DataLoader

    loader = DataLoader(path, **options)
    return lambda: (len(images) for images, _ in loader)


def by_pytorch(_kind: str, path: str, options: dict[str, Any]) -> Epoch:
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
    files = datasets.ImageFolder(path, transforms.Compose([*steps, transforms.PILToTensor()]))
    loader = DataLoader(
        files, options["batch_size"], shuffle=True, num_workers=THREADS, persistent_workers=True
    )
    return lambda: (len(images) for images, _ in loader)


def by_dali(kind: str, path: str, options: dict[str, Any]) -> Epoch:
    from nvidia.dali import Pipeline, fn

    pipeline = Pipeline(options["batch_size"], THREADS, device_id=None)
    with pipeline:
        if kind == "jpeg":
            files, labels = fn.readers.file(file_root=path, random_shuffle=True, name="reader")
            # Its quickest way, which also decodes only the crop.
            images = fn.decoders.image_random_crop(files, random_area=[0.08, 1.0])
            images = fn.resize(images, size=[224, 224])
            images = fn.flip(images, horizontal=fn.random.coin_flip())
        else:
            images, labels = fn.readers.caffe(path=path, random_shuffle=True, name="reader")
        pipeline.set_outputs(images, labels)
    pipeline.build()

    def epoch() -> Iterator[int]:
        for _ in range(pipeline.epoch_size("reader") // options["batch_size"]):
            yield len(pipeline.run()[0])

    return epoch


def main() -> None:
    loader, kind, path, epochs, options = sys.argv[1:]
    loaders = {"forebay": by_forebay, "pytorch": by_pytorch, "dali": by_dali}
    epoch = loaders[loader](kind, path, json.loads(options))
    sum(epoch())
    start = time.monotonic()
    records = sum(sum(epoch()) for _ in range(int(epochs) - 1))
    print(records / (time.monotonic() - start))


if __name__ == "__main__":
    main()
