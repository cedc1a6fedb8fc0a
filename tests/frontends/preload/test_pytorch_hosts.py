"""The shim under conda-forge's PyTorch, NumPy and py-lmdb, which has a copy of LMDB inside it."""

import pytest

import lmdb_programs
import rig
from benchmarks import unmodified

PYTHON = rig.HOSTS / "pytorch/bin/python"


def assert_second_pass_hits(run, data, *command):
    run.same(data, *command)
    report = run.same(data, *command).report
    assert report["hit_bytes"] == report["bytes"] > 1_000_000


def test_image_folder_with_workers(run, work):
    run.plain(*unmodified.PYTORCH, "write", "images", 100)
    size = sum(path.stat().st_size for path in (work / "images").rglob("*.jpg"))
    report = run.same("images", *unmodified.PYTORCH, "read", "images", 2).report
    assert report["passed_bytes"] == 0
    assert report["disk_bytes"] < 1.1 * size < 1.1 * report["bytes"] / 1.9


def test_decode_image_and_torch_load_which_map_privately(run):
    run.plain(*unmodified.PYTORCH, "write", "data", 20)
    run.plain(PYTHON, "-c", "import torch; torch.save(torch.rand(500_000), 'data/rows.pt')")
    code = """
import glob, torch, torchvision
print([torchvision.io.decode_image(path).sum() for path in sorted(glob.glob("data/*/*.jpg"))])
print(torch.load("data/rows.pt", mmap=True).mul_(2).sum())
"""
    assert_second_pass_hits(run, "data", PYTHON, "-c", code)
    assert run.last_report()["bytes"] > 4_000_000


@pytest.mark.parametrize("mode", ["'r'", "'c'", "None"])
def test_numpy_load(run, mode):
    run.plain(
        PYTHON,
        "-c",
        "import numpy as np; np.save('rows.npy', np.random.rand(100_000, 11))",
    )
    code = f"import numpy; a = numpy.load('rows.npy', mmap_mode={mode}); print(a.sum(), a[::977])"
    assert_second_pass_hits(run, "rows.npy", PYTHON, "-c", code)


def test_py_lmdb(run, make_lmdb):
    path = make_lmdb("db", 500, 20_000)
    assert_second_pass_hits(run, path, *run.call(lmdb_programs.get, path, 500, True, python=PYTHON))
    result = run.shim(
        path, *run.call(lmdb_programs.epochs, [path], 2, True, python=PYTHON), order="sub-dataset"
    )
    first, second = result.value
    assert sorted(first) == sorted(second) == list(range(500))
    assert first != second


def test_libraries_imported_after_the_engine_still_load(run, tree):
    code = (
        "import sys; open(sys.argv[1]).read(); import ssl, lzma, torch; print(torch.ones(3).sum())"
    )
    assert run.same(tree, PYTHON, "-c", code, tree / "a/03").report["bytes"] > 0


def test_two_copies_of_lmdb_in_one_process(run, make_lmdb):
    """The module keeps to its own, though an older one joins the process and is called too."""
    path = make_lmdb("db", 500, 20_000)
    code = f"""
import ctypes, lmdb, sys, zlib
other = ctypes.CDLL("{rig.HOSTS}/caffe/lib/liblmdb.so", ctypes.RTLD_GLOBAL)
environment = ctypes.c_void_p()
other.mdb_env_create(ctypes.byref(environment))
print(other.mdb_env_open(environment, sys.argv[1].encode(), 0x420000, 0))
print(sum(zlib.crc32(value) for _, value in lmdb.open(sys.argv[1], readonly=True).begin().cursor()))
"""
    assert_second_pass_hits(run, path, PYTHON, "-c", code, path)
