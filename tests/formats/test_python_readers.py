"""Against NumPy and Python's tarfile."""

import gzip
import io
import tarfile

import numpy as np
import pytest

from library import ForebayError, payloads_of, records_of

PLAIN = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16"
NESTED = [("a", ">i2", (2, 3)), ("é中", "<f4"), ("b", [("c", ">c8"), ("d", "u1")], (2,))]


def noise(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = np.random.default_rng(0).integers(0, 2 if dtype[1:] == "?" else 256, size, np.uint8)
    return np.frombuffer(data.tobytes(), dtype).reshape(shape)


def save(path, array, version=None):
    with path.open("wb") as file:
        np.lib.format.write_array(file, array, version)
    return path


def assert_field(records, name, expected):
    got = np.stack([record[name] for record in records])
    assert (got.dtype, got.shape) == (expected.dtype.newbyteorder("="), expected.shape)
    assert got.tobytes() == expected.astype(got.dtype).tobytes()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", PLAIN.split())
def test_a_plain_dtype(work, order, code):
    array = noise((9, 2, 3), order + code)
    assert_field(records_of(save(work / "a.npy", array)), "data", array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(5,), (1, 1), (7, 4), (3, 2, 5, 4), (40_000, 3)])
def test_either_order_in_any_version(work, shape, version):
    array = noise(shape, "<i4")
    for name, stored in [("c.npy", array), ("f.npy", np.asfortranarray(array))]:
        path = save(work / name, stored, version)
        assert b"".join(payloads_of(path, dram="64M", batch_size=5000)) == array.tobytes()


@pytest.mark.parametrize("align", [False, True])
def test_a_structured_dtype(work, align):
    dtype = np.dtype(NESTED, align=align)
    array = np.frombuffer(noise((6 * dtype.itemsize,), "u1").tobytes(), dtype)
    records = records_of(save(work / "a.npy", array, (3, 0)))
    assert list(records[0]) == ["a", "é中", "b.c", "b.d"]
    for name in ["a", "é中"]:
        assert_field(records, name, array[name])
    for name in "cd":
        assert_field(records, f"b.{name}", array["b"][name])


def test_text_and_times_come_as_their_codes(work):
    array = np.array([("ab", "é", "1970-01-03")], [("s", "S3"), ("u", ">U2"), ("t", "M8[D]")])
    [record] = records_of(save(work / "a.npy", array))
    assert [field.tolist() for field in record.values()] == [[97, 98, 0], [233, 0], 2]


def test_features_and_labels_side_by_side(work):
    features, labels = noise((3000, 40), "<f4"), np.arange(3000)
    np.save(work / "x_train.npy", np.asfortranarray(features))
    (work / "y_train.npy.gz").write_bytes(gzip.compress(save(work / "y", labels).read_bytes()))
    records = records_of(work / "{x,y}_train.npy*")
    assert_field(records, "x_train", features)
    assert_field(records, "y_train", labels)


def test_a_pickled_array_is_refused(work):
    np.save(work / "a.npy", np.array([{}, None]))
    with pytest.raises(ForebayError, match=r"a\.npy: record 0 at offset 0: .* pickle"):
        records_of(work / "a.npy")


@pytest.mark.parametrize("mode", ["w", "w:gz"])
@pytest.mark.parametrize("dialect", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_in_each_dialect_of_tar(work, dialect, mode):
    """The keys differ only at their ends, or only at their starts."""
    keys = [f"{a}{'ø' * 40}/{'n' * 90}{b}" for a in "01" for b in "01"] + ["x" * 96]
    with tarfile.open(work / "a", mode, format=dialect) as archive:
        for number, key in enumerate(keys):
            for extension, data in [("cls", b"%d" % number), ("bin", key.encode() * number)]:
                member = tarfile.TarInfo(f"{key}.{extension}")
                member.size, member.mtime = len(data), 0.5
                archive.addfile(member, io.BytesIO(data))
    got = [(int(record["cls"]), record["bin"].tobytes()) for record in records_of(work / "a")]
    assert got == [(number, key.encode() * number) for number, key in enumerate(keys)]
