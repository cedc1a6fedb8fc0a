"""Packs the GPU tests and benchmark of a build that was made with cmake/Manylinux.cmake.

pack_for_gpu.py BUILD ARCHIVE
"""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from bundle import Bundle


def main() -> None:
    build = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as name:
        top = Path(name) / "forebay-gpu"
        bundle = Bundle(top / "lib/forebay", (build / "lib",))
        plugin = shutil.copy(build / "lib/forebay/libforebay_cuda.so", bundle.folder)
        bundle.adopt(Path(plugin), ["."])
        for soname in ["libhwloc.so.15", "libisal.so.2", "libsnappy.so.1"]:  # Loaded at first use.
            bundle.add_library(soname)
        (top / "bin").mkdir()
        for program in ["forebay_device_tests", "gpu_feed"]:
            copy = shutil.copy(build / "bin" / program, top / "bin")
            bundle.adopt(Path(copy), ["../lib/forebay"], is_for_a_program=True)
        bundle.write_licences(top / "licenses")
        shutil.copy(Path(__file__).with_name("on_a_gpu.py"), top / "run.py")
        with tarfile.open(sys.argv[2], "w:gz") as archive:
            archive.add(top, top.name)


if __name__ == "__main__":
    main()
