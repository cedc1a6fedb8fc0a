"""Against each format's own writer and reader. The Python in build/hosts/readers runs this."""

import io
import json
import random
import struct
import subprocess

import numpy as np
import pytest
import scipy.sparse
import tfrecord
import webdataset
from sagemaker.amazon import common as sagemaker

import rig
from library import payloads_of, records_of
from rig import real_caffe

np.bool = bool  # MXNet needs it.
from mxnet import recordio  # noqa: E402

MAGIC = struct.pack("<I", 0xCED7230A)


def blobs(count):
    """With RecordIO's magic word here and there, aligned or not."""
    draw = random.Random(0)
    pieces = [MAGIC, b"", b"x", draw.randbytes(400), draw.randbytes(5000)]
    return [b"".join(draw.choices(pieces, k=draw.randrange(1, 7))) + b"." for _ in range(count)]


def convert(run, *arguments):
    run.plain(run.forebay.command, "convert", *arguments)


def test_recordio_from_mxnet(work):
    labels = [float(n) if n % 3 else np.arange(1 + n % 4, dtype=np.float32) for n in range(200)]
    writer = recordio.MXIndexedRecordIO(str(work / "a.idx"), str(work / "a.rec"), "w")
    packed = []
    for number, (label, blob) in enumerate(zip(labels, blobs(200), strict=True)):
        packed.append(recordio.pack(recordio.IRHeader(0, label, number, 0), blob))
        writer.write_idx(1000 - number, packed[-1])
    writer.close()
    assert payloads_of(work / "a.rec") == packed
    for record, stored in zip(records_of(work / "a.rec"), packed, strict=True):
        header, image = recordio.unpack(stored)
        assert (record["data"].tobytes(), record["id"]) == (image, header.id)
        assert np.array_equal(record["label"], header.label)


def test_mxnet_reads_converted_class_folders(run, work):
    images = blobs(100)
    for number, image in enumerate(images):
        (work / f"images/{number // 25}").mkdir(parents=True, exist_ok=True)
        (work / f"images/{number // 25}/{number:03}.jpg").write_bytes(image)
    convert(run, "images", "a.rec", "--to=recordio", "--shuffle")
    reader = recordio.MXIndexedRecordIO(str(work / "a.idx"), str(work / "a.rec"), "r")
    read = [recordio.unpack(reader.read_idx(key)) for key in reader.keys]
    assert sorted((header.id, header.label, image) for header, image in read) == [
        (number, number // 25, image) for number, image in enumerate(images)
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_dense_and_sparse_records_from_sagemaker(work, dtype):
    draw = np.random.default_rng(0)
    matrix = (draw.integers(-99, 99, (60, 8)) * (draw.random((60, 8)) < 0.2)).astype(dtype)
    labels = np.arange(60, dtype=dtype)
    with (work / "dense").open("wb") as dense, (work / "sparse").open("wb") as sparse:
        sagemaker.write_numpy_to_dense_tensor(dense, matrix, labels)
        sagemaker.write_spmatrix_to_sparse_tensor(sparse, scipy.sparse.csr_matrix(matrix), labels)
    both = zip(records_of(work / "dense"), records_of(work / "sparse"), strict=True)
    for row, label, (dense, sparse) in zip(matrix, labels, both, strict=True):
        assert dense["data"].dtype == (np.int32 if dtype == np.int64 else dtype)
        assert dense["data"].tolist() == row.tolist()
        assert sparse["data.keys"].tolist() == row.nonzero()[0].tolist()
        assert sparse["data"].tolist() == row[row != 0].tolist()
        assert sparse["data.shape"].tolist() == [8]
        assert dense["label"].tolist() == sparse["label"].tolist() == [label]


def test_sagemaker_reads_converted_arrays_and_tables(run, work):
    features = np.random.default_rng(0).random((500, 6), np.float32)
    features[7, 2] = struct.unpack("<f", MAGIC)[0]
    labels = np.arange(500) % 3
    np.save(work / "x.npy", features)
    np.save(work / "y.npy", labels)
    np.savetxt(work / "a.csv", np.column_stack([labels, features]), "%.9g", ",")
    for source in ["{x,y}.npy", "a.csv"]:
        convert(run, source, "out", "--to=recordio-protobuf", "--overwrite")
        records = sagemaker.read_records(io.BytesIO((work / "out").read_bytes()))
        assert {key for record in records for key in record.features} == {"values"}
        assert [
            list(r.features["values"].float32_tensor.values) for r in records
        ] == features.tolist()
        assert [r.label["values"].float32_tensor.values[0] for r in records] == labels.tolist()


def test_examples_from_tfrecord(work):
    writer = tfrecord.TFRecordWriter(str(work / "a"))
    written = []
    for number, blob in enumerate(blobs(100)):
        written.append((blob, [-number, 2**62], [0.5] * (1 + number % 3)))
        kinds = zip(written[-1], ["byte", "int", "float"], strict=True)
        writer.write({kind: (value, kind) for value, kind in kinds})
    writer.close()
    assert written == [
        (record["byte"].tobytes(), record["int"].tolist(), record["float"].tolist())
        for record in records_of(work / "a")
    ]


def test_shards_from_webdataset(work, monkeypatch):
    monkeypatch.chdir(work)
    with webdataset.ShardWriter("part-%03d.tar", maxcount=30, verbose=0) as writer:
        for number, blob in enumerate(blobs(100)):
            writer.write({"__key__": f"a.b/{number}", "seg.png": blob, "cls": number % 7})
    shards = "part-{000..003}.tar"
    assert [(record["seg.png"].tobytes(), int(record["cls"])) for record in records_of(shards)] == [
        (sample["seg.png"], int(sample["cls"]))
        for sample in webdataset.WebDataset(shards, shardshuffle=False)
    ]


def test_class_folders_as_torchvision_numbers_and_orders_them(work):
    for name in ["10/b.jpg", "10/a/z.PNG", "10/B.jpg", "2/a.jpeg", "a b/1.jpg", "a/10.jpg",
                 "a/9.jpg", "a/c-d/1.jpg", "a/c/d/1.jpg", "Z/é.bmp", "Z/notes.txt"]:  # fmt: skip
        (work / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (work / "images" / name).write_text(str(work / "images" / name))
    code = """
import json, sys, torchvision
print(json.dumps(torchvision.datasets.ImageFolder(sys.argv[1]).samples))
"""
    theirs = subprocess.check_output(
        [rig.HOSTS / "pytorch/bin/python", "-c", code, work / "images"]
    )
    assert json.loads(theirs) == [
        [record["data"].tobytes().decode(), int(record["label"])]
        for record in records_of(work / "images")
    ]


def test_a_list_and_the_leveldb_that_caffe_makes_of_it(run, work):
    code = """
import numpy as np; from PIL import Image
for i in range(300):
    Image.fromarray(np.random.randint(0, 256, (90, 90, 3), 'u1')).save('a %d.png' % i)
"""
    run.plain(real_caffe.PREFIX / "bin/python", "-c", code)
    (work / "list").write_text("".join(f"a {n}.png {n % 9}\n" for n in reversed(range(300))))
    tool = real_caffe.PREFIX / "bin/convert_imageset"
    run.plain(tool, "-logtostderr", "-encoded", "-backend=leveldb", "./", "list", "level")
    listed, stored = records_of(work / "list"), records_of(work / "level")
    assert len(listed) == 300
    for ours, theirs in zip(listed, stored, strict=True):
        assert (ours["data"].tobytes(), ours["label"]) == (
            theirs["data"].tobytes(),
            theirs["label"],
        )
