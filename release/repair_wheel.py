"""Makes a manylinux wheel of one that was built with cmake/Manylinux.cmake.

repair_wheel.py WHEEL FOLDER
"""

import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from bundle import TAG, TOOLS, Bundle, is_binary

LOADED_AT_FIRST_USE = [
    "libarchive.so.13",
    "libcurl.so.4",
    "libhwloc.so.15",
    "libisal.so.2",
    "libjpeg.so.8",
    "liblzma.so.5",
    "libnettle.so.8",
    "libpng16.so.16",
    "libsnappy.so.1",
    "libwebp.so.7",
    "libzstd.so.1",
]


def wheel_tool(*arguments: str | Path) -> None:
    subprocess.check_output([sys.executable, "-m", "wheel", *arguments])


def add_libraries(tree: Path, spare: Path) -> None:
    [data], [info] = tree.glob("*.data"), tree.glob("*.dist-info")
    plugins = data / "data/libexec/forebay"
    for library in [*plugins.glob("libarrow.so*"), *plugins.glob("libparquet.so*")]:
        shutil.move(library, spare)
    bundle = Bundle(plugins, (spare,))
    for plugin in [*filter(is_binary, plugins.iterdir())]:
        bundle.adopt(plugin, ["."])
    bundle.adopt(data / "data/libexec/libforebay_preload.so", ["forebay"])
    # The same ways as in find_installed().
    [module] = tree.glob("forebay/_native*.so")
    bundle.adopt(module, ["../libexec/forebay", "../../../../libexec/forebay"])
    for soname in LOADED_AT_FIRST_USE:
        bundle.add_library(soname)
    bundle.adopt(data / "scripts/forebay", ["../libexec/forebay"], is_for_a_program=True)
    bundle.add_file(TOOLS / "ssl/cacert.pem", plugins / "cacert.pem")

    bundle.write_licences(licences := info / "licenses")
    shutil.move(plugins / "arrow-licences", licences / "arrow")
    nanobind = metadata.distribution("nanobind")
    (licences / "nanobind").mkdir()
    for file in nanobind.files or []:
        if file.name.startswith("LICENSE"):
            shutil.copy(str(nanobind.locate_file(file)), licences / "nanobind")
    with (licences / "LIBRARIES.txt").open("a") as listing:
        listing.write("Apache Arrow, from pyarrow: Apache-2.0, and see arrow/LICENSE.txt\n")
        listing.write(f"nanobind {nanobind.version}: BSD-3-Clause\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        wheel_tool("unpack", "--dest", work, sys.argv[1])
        [tree] = work.iterdir()
        add_libraries(tree, work)
        [facts] = tree.glob("*.dist-info/WHEEL")
        facts.write_text(facts.read_text().replace("linux_x86_64", TAG))
        wheel_tool("pack", "--dest-dir", sys.argv[2], tree)


if __name__ == "__main__":
    main()
