"""FFCV in its QUASI_RANDOM order, which draws from twice as many pages as a batch has records."""

import math
from importlib.metadata import version
from typing import Any

import numpy as np
from ffcv import fields, loader, transforms, writer
from ffcv.fields import decoders

from race.adapters.datums import Datums
from race.trainer import Job, main


def convert(job: Job) -> None:
    pixels = fields.NDArrayField(np.dtype(np.uint8), (job.record_size,))
    page_size = max(writer.MIN_PAGE_SIZE, 1 << round(math.log2(job.size / job.tuning["pages"])))
    columns = {"pixels": pixels, "label": fields.IntField()}
    output = writer.DatasetWriter(f"{job.data}/data.beton", columns, page_size, num_workers=2)
    output.from_indexed_dataset(Datums(job, job.source))


def open_loader(job: Job) -> Any:
    return loader.Loader(
        f"{job.data}/data.beton",
        job.batch_size,
        num_workers=job.tuning["workers"],
        os_cache=job.tuning["os_cache"],
        order=loader.OrderOption.QUASI_RANDOM,
        seed=job.seed,
        drop_last=False,
        batches_ahead=job.tuning["batches_ahead"],
        pipelines={
            "pixels": [decoders.NDArrayDecoder(), transforms.ToTensor()],
            "label": [decoders.IntDecoder(), transforms.ToTensor()],
        },
    )


if __name__ == "__main__":
    main(version("ffcv"), open_loader, convert)
