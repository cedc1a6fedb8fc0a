"""The Python in build/hosts/readers runs this."""

import io
import re
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import forebay
from rig import datasets

np.bool = bool  # MXNet needs it.
from mxnet import gluon, recordio  # noqa: E402


def test_jax_takes_a_field_without_a_copy(run, work):
    """In a process of its own, since its threads would not survive the fork below."""
    np.save(work / "a.npy", np.arange(3000, dtype=np.float32).reshape(1000, 3))
    code = """
import forebay, jax.numpy as jnp
kept = []
for batch in forebay.Loader("a.npy", batch_size=10, order="stored"):
    kept.append(jnp.from_dlpack(batch["data"]))
    assert kept[-1].unsafe_buffer_pointer() == batch["data"].numpy().ctypes.data
print(jnp.concatenate(kept).ravel().tolist())
"""
    result = run.plain(sys.executable, "-c", code, JAX_PLATFORMS="cpu")
    assert result.value == list(range(3000))


def test_gluon_learns_from_recordio_and_takes_a_dataset(run, work):
    images = datasets.labelled_images("train")[:4000]
    writer = recordio.MXRecordIO(str(work / "train.rec"), "w")
    for number, (label, pixels) in enumerate(images):
        Image.frombytes("L", (28, 28), pixels).save(file := io.BytesIO(), "PNG")
        writer.write(recordio.pack(recordio.IRHeader(0, label, number, 0), file.getvalue()))
    writer.close()

    example = Path(__file__).parents[3] / "examples/gluon_recordio.py"
    result = run.plain(
        sys.executable, example, "train.rec", "--classes=10", "--side=28", OMP_NUM_THREADS=1
    )
    assert float(re.findall(r"accuracy (\S+)%", result.out)[-1]) > 75

    dataset = forebay.Dataset(work / "train.rec", channels="gray")
    batches = list(gluon.data.DataLoader(dataset, 1000, num_workers=2))
    assert b"".join(data.asnumpy().tobytes() for data, _ in batches) == b"".join(
        x for _, x in images
    )
    assert [int(y) for _, labels in batches for y in labels.asnumpy()] == [y for y, _ in images]
