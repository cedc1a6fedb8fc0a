"""What `cmake --install` and the .deb put on a machine, used from outside the checkout."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from rig import datasets

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["FOREBAY_TEST_COMMAND"]).resolve().parents[1]
COUNTS = "".join(f"label {label}: 1000 records\n" for label in range(10))


def output(*command, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.check_output([*map(str, command)], text=True, env=environment)


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    return next(directory.glob("forebay_*.deb"))


@pytest.fixture(scope="module", params=["installed", "packaged"])
def prefix(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    if request.param == "installed":
        output("cmake", "--install", BUILD, "--prefix", root / "usr")
    else:
        output("dpkg-deb", "--extract", request.getfixturevalue("deb"), root)
    return root / "usr"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "test_lmdb"
    datasets.write_lmdb(path, datasets.fashion_mnist(part="t10k"))
    return path


def test_the_command_runs_the_main_job(run, prefix, database):
    options = ["--cache-size=4M", "--dram=4M", "--epochs=2", "--disk-rate=150MB", "--json"]
    command = [prefix / "bin/forebay", "read", database, "--cache=cache"]
    epochs = run.plain(*command, *options).value["epochs"]
    assert [epoch["records"] for epoch in epochs] == [10_000, 10_000]
    assert epochs[1]["hit_bytes"] > 0


def test_the_command_finds_the_shim_and_the_shim_its_engine(run, prefix, database):
    launcher = [prefix / "bin/forebay", "run", "--data", database, "--cache", run.cache, "--"]
    assert " 0 B left to the source\n" in run.plain(*launcher, "cksum", database / "data.mdb").err


def test_a_cmake_project_finds_it(run, prefix, database):
    source = Path(__file__).with_name("consumer")
    run.plain("cmake", "-S", source, "-B", "build", "-G", "Ninja", CMAKE_PREFIX_PATH=prefix)
    run.plain("cmake", "--build", "build")
    assert run.plain("build/count_labels", database).out == COUNTS

    has_cuda = any(BUILD.glob("lib*/forebay/libforebay_cuda.so"))
    for command in [["build/count_labels"], [prefix / "bin/forebay", "read"]]:
        said = run.plain(*command, database, status=1, FOREBAY_DEVICE="cuda:999").err
        assert "cuda:999" in said and ("without CUDA" not in said) == has_cuda


def test_a_c_program_finds_it_with_pkg_config(run, prefix, database):
    library = next(prefix.rglob("libforebay.so")).parent
    search = {"PKG_CONFIG_PATH": library / "pkgconfig"}
    version = output("pkg-config", "--modversion", "forebay", **search)
    assert output(prefix / "bin/forebay", "--version") == f"forebay {version}"

    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "forebay", **search))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run.plain("cc", *strict, ROOT / "examples/count_labels.c", *flags)
    assert run.plain("./a.out", database, LD_LIBRARY_PATH=library).out == COUNTS


def test_the_deb_names_each_library_that_is_loaded_at_first_use(deb):
    folders = ["cache", "device", "formats", "io", "runtime"]
    code = "".join(path.read_text() for name in folders for path in (ROOT / name).rglob("*.[ch]pp"))
    needed = set(re.findall(r'"lib[\w.]+\.so\.\d+", "([\w.-]+)"', code))
    declared = output("dpkg-deb", "--field", deb, "Depends", "Suggests")
    assert len(needed) > 5
    assert needed <= set(re.findall(r"[\w.-]+", declared))


def test_the_deb_depends_on_packages_that_exist(run, deb):
    """Whatever built it has them all."""
    depends = output("dpkg-deb", "--field", deb, "Depends").strip()
    run.plain("dpkg-checkbuilddeps", "-d", depends, os.devnull)
