"""`forebay convert`. The SageMaker SDK and MXNet read its output in tests/formats."""

import gzip
import resource
import signal
import subprocess
import tarfile

import lmdb
import numpy as np
import pytest

from library import payloads_of, records_of
from rig import datasets

FORMATS = ["recordio-protobuf", "recordio", "lmdb"]


def convert(run, *arguments, status=0):
    return run.plain(run.forebay.command, "convert", *arguments, status=status)


def values_in(path):
    with lmdb.open(str(path), readonly=True, lock=False) as environment:
        return list(environment.begin().cursor().iternext(keys=False))


@pytest.fixture
def images(work):
    pixels = np.random.default_rng(0).integers(0, 256, (3000, 1, 28, 28), np.uint8)
    np.save(work / "x.npy", pixels)
    np.save(work / "y.npy", np.arange(3000) // 300)
    return [datasets.datum(1, 28, image.tobytes(), n // 300) for n, image in enumerate(pixels)]


def test_liblmdb_reads_the_datums_that_caffe_would_write(run, work, images):
    report = convert(run, "{x,y}.npy", "db", "--to=lmdb", "--json").value
    assert report["records"] == 3000
    assert values_in(work / "db") == images


def test_a_shuffle_depends_on_the_seed_and_not_on_the_memory(run, work, make_lmdb):
    source = make_lmdb("db", 3000, 20_000)
    for name, flags in [("a", []), ("b", ["--dram=16M"]), ("c", ["--seed=1"])]:
        convert(run, source, name, "--to=lmdb", "--shuffle", *flags)
    stored, a, b, c = (values_in(work / name) for name in ["db", "a", "b", "c"])
    assert a == b
    assert sorted(a) == sorted(c) == sorted(stored)
    place = {value: number for number, value in enumerate(stored)}
    for shuffled in (a, c):
        assert abs(np.corrcoef(range(3000), [place[value] for value in shuffled])[0, 1]) < 0.1
    assert a != c


def test_a_table_keeps_its_ids_exactly(run, work):
    (work / "a.csv").write_text("label,price,city\n1,2.5,Oslo\n0,,Lima\n1,4,\n")
    convert(run, "a.csv", "out", "--to=recordio-protobuf")
    for row, record in zip(records_of(work / "a.csv"), records_of(work / "out"), strict=True):
        assert record["data"].tobytes() == row["continuous"].tobytes()
        assert record["categorical"].astype(np.int64).tolist() == row["categorical"].tolist()
    assert "or recordio-protobuf" in convert(run, "a.csv", "db", "--to=lmdb", status=1).err


def test_what_cannot_be_unpacked_in_the_cache_is_converted_but_never_advised_to_be(
    run, work, images
):
    (work / "x.gz").write_bytes(gzip.compress((work / "x.npy").read_bytes(), 1))
    message = run.plain(run.forebay.command, "read", "x.gz", "--cache-size=1M", status=1).err
    assert "unpack it" in message
    assert "convert" not in message
    convert(run, "x.gz", "out", "--to=recordio-protobuf", "--cache-size=1M")
    converted = np.stack([record["data"] for record in records_of(work / "out")])
    assert np.array_equal(converted, np.load(work / "x.npy"))


@pytest.mark.parametrize("channels", ["rgb", "bgr"])
def test_pixels_keep_their_places_and_their_colours(run, work, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 8, 6, 3), np.uint8)
    np.save(work / "x.npy", pixels)
    np.save(work / "y.npy", np.arange(2))
    convert(run, "{x,y}.npy", "db", "--to=lmdb", f"--channels={channels}")
    assert np.array_equal(records_of(work / "db")[1]["data"], pixels[1].transpose(2, 0, 1))
    assert np.array_equal(
        records_of(work / "db", layout="hwc", channels=channels)[1]["data"], pixels[1]
    )


@pytest.mark.parametrize(("shape", "words"), [((3, 8, 3), "`layout`"), ((2, 3, 8, 8), "any shape")])
def test_no_shape_is_invented(run, work, shape, words):
    np.save(work / "x.npy", np.zeros((2, *shape), np.uint8))
    np.save(work / "y.npy", np.arange(2))
    assert words in convert(run, "{x,y}.npy", "db", "--to=lmdb", status=1).err


@pytest.mark.parametrize("to", ["recordio", "lmdb"])
def test_no_label_is_invented(run, images, to):
    assert "it has no label" in convert(run, "x.npy", "out", f"--to={to}", status=1).err
    convert(run, "x.npy", "out", f"--to={to}", "--label=none")


@pytest.mark.parametrize("to", FORMATS)
def test_nothing_is_overwritten_unasked_and_never_the_input(run, work, images, to):
    convert(run, "y.npy", "out", f"--to={to}", "--label=none")
    before = payloads_of(work / "out")
    assert "--overwrite" in convert(run, "{x,y}.npy", "out", f"--to={to}", status=1).err
    assert "dataset itself" in convert(run, "out", "out", f"--to={to}", "--overwrite", status=2).err
    assert payloads_of(work / "out") == before
    convert(run, "{x,y}.npy", "out", f"--to={to}", "--overwrite")
    assert len(payloads_of(work / "out")[0]) > 784


@pytest.mark.parametrize("handling", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("to", FORMATS)
def test_a_run_that_dies_or_runs_out_of_room_leaves_nothing(run, work, images, to, handling):
    def limit():
        signal.signal(signal.SIGXFSZ, handling)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    (work / "target").mkdir()
    command = [run.forebay.command, "convert", "{x,y}.npy", "target/out", f"--to={to}"]
    done = subprocess.run(command, cwd=work, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == -signal.SIGXFSZ or "target/out: cannot write it" in done.stderr
    assert list((work / "target").iterdir()) == []


def test_a_tar_of_class_folders_keeps_its_labels_as_numbers(run, work):
    for number, name in enumerate(["cat", "dog"]):
        (work / "set" / name).mkdir(parents=True)
        for file in range(2):
            (work / f"set/{name}/{file}.jpg").write_bytes(b"\xff\xd8\xff" + bytes([number]))
    with tarfile.open(work / "in.tar", "w") as tar:
        tar.add(work / "set", ".")
    convert(run, "in.tar", "out.tar", "--to=tar")
    with tarfile.open(work / "out.tar") as tar:
        labels = [tar.extractfile(each).read() for each in tar if each.name.endswith(".cls")]
    assert labels == [b"0", b"0", b"1", b"1"]


def test_a_bad_record_stops_it_or_is_counted(run, work):
    (work / "a.csv").write_text("label,x\n" + "1,2\n" * 20 + "1,2,3\n0,4\n")
    assert "line 22" in convert(run, "a.csv", "out", "--to=recordio", status=1).err
    assert not (work / "out").exists()
    report = convert(run, "a.csv", "out", "--to=recordio", "--on-error=skip", "--json").value
    assert (report["records"], report["skipped"]) == (21, 1)


def test_rows_that_start_like_a_header_come_back_whole(run, work):
    rows = np.zeros((5, 40), np.uint8)
    np.save(work / "x.npy", rows)
    convert(run, "x.npy", "a.rec", "--to=recordio", "--label=none")
    assert np.array_equal([record["data"] for record in records_of(work / "a.rec")], rows)
    refusal = convert(run, "a.rec", "a", "--to=recordio", "--overwrite", status=2).err
    assert "index of the input" in refusal


@pytest.mark.parametrize("flag", ["--order=full", "--repeat=2", "--drop-last", "--world-size=2"])
def test_an_order_that_it_would_not_keep_is_refused(run, make_lmdb, flag):
    command = [run.forebay.command, "convert", make_lmdb("db", 3, 100), "copy", "--to=lmdb", flag]
    assert "or with --shuffle" in run.plain(*command, status=2).err
