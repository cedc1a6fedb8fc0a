"""Puts the libraries that binaries need beside them, so that they run on any Linux with glibc 2.28.

auditwheel does neither of the two things that matter here: libraries that are loaded at first use,
and binaries that are installed outside the Python package.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1] / "build/hosts/manylinux"
TAG = "manylinux_2_28_x86_64"
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
"""The newest symbols that the tag allows."""

_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so.*")
_RUNTIME = ["libstdc++.so.6", "libgcc_s.so.1"]
# Debian's packages of headers that are compiled in, and conda-forge's.
_DEBIANS = ["libfast-float", "libpmem2", "libprotozero", "libstb", "libutfcpp", "libxxhash"]
_COMPILED_IN = ["cuda-cudart-static_linux-64", "libboost-headers", "nlohmann_json"]


def _tool(name: str, *arguments: str | Path) -> str:
    return subprocess.check_output([TOOLS / "bin" / name, *arguments], text=True)


def is_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _require_old_symbols(binary: Path, families: list[str]) -> None:
    needs = _tool("x86_64-conda-linux-gnu-objdump", "-p", binary).partition("Version References")[2]
    for family, version in re.findall(r" (\w+)_([\d.]+)$", needs, re.MULTILINE):
        if family in families and tuple(map(int, version.split("."))) > NEWEST[family]:
            raise SystemExit(f"{binary.name} needs {family}_{version}, which {TAG} lacks")


class Bundle:
    """A folder of libraries. Each gets a name of its own, so that it displaces no other copy."""

    def __init__(self, folder: Path, other_libraries: tuple[Path, ...] = ()) -> None:
        self.folder = folder
        self._sources = [TOOLS / "lib", *other_libraries]
        self._taken: set[Path] = set()
        self._for_programs: set[str] = set()
        folder.mkdir(parents=True, exist_ok=True)

    def add_library(self, soname: str, is_for_a_program: bool = False) -> str:
        """With those that it needs. Returns its new name."""
        copy = self.folder / f"forebay-{soname}"
        if not copy.exists():
            found = [each / soname for each in self._sources if (each / soname).exists()]
            if not found:
                raise SystemExit(f"{soname} is needed; add its package to scripts/hosts")
            self.add_file(found[0], copy)
            self.adopt(copy, ["."], is_for_a_program)
            _tool("patchelf", "--set-soname", copy.name, copy)
            if is_for_a_program:
                self._for_programs.add(soname)
        elif soname in self._for_programs and not is_for_a_program:
            raise SystemExit(f"{soname}: adopt the programs last")
        return copy.name

    def add_file(self, source: Path, copy: Path) -> None:
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, copy)
        self._taken.add(source.resolve())

    def adopt(self, binary: Path, ways_here: list[str], is_for_a_program: bool = False) -> None:
        """`ways_here` lead from where it will be installed to where this folder will be.

        A program of ours gets a recent C++ runtime. Anything else may be loaded into a program that
        has the oldest one.
        """
        _tool("x86_64-conda-linux-gnu-strip", "--strip-unneeded", binary)
        _require_old_symbols(binary, ["GLIBC"] if is_for_a_program else [*NEWEST])
        # OpenSSL and others would read settings from where they were installed, whoever owns that.
        place = os.fsencode(TOOLS)
        binary.write_bytes(binary.read_bytes().replace(place, b"/dev/null".ljust(len(place), b"/")))
        for soname in _tool("patchelf", "--print-needed", binary).split():
            if soname not in _RUNTIME and not _GLIBC.fullmatch(soname):
                name = self.add_library(soname, is_for_a_program)
                _tool("patchelf", "--replace-needed", soname, name, binary)
        if is_for_a_program:
            ways_here = [*ways_here, *(f"{way}/runtime" for way in ways_here)]
            for soname in _RUNTIME:
                self._add_runtime(soname)
        # Unlike a RUNPATH, it comes before LD_LIBRARY_PATH.
        search = ":".join(f"$ORIGIN/{way}" for way in ways_here)
        _tool("patchelf", "--force-rpath", "--set-rpath", search, binary)

    def _add_runtime(self, soname: str) -> None:
        if not (copy := self.folder / "runtime" / soname).exists():
            self.add_file(TOOLS / "lib" / soname, copy)
            _tool("x86_64-conda-linux-gnu-strip", "--strip-unneeded", copy)
            _tool("patchelf", "--remove-rpath", copy)
            _require_old_symbols(copy, ["GLIBC"])

    def write_licences(self, folder: Path) -> None:
        """A list, and a folder of each package's own texts."""
        lines = []
        for record in sorted(TOOLS.glob("conda-meta/*.json")):
            package = json.loads(record.read_text())
            files = {TOOLS / name for name in package["files"]}
            if package["name"] in _COMPILED_IN or files & self._taken:
                lines.append(f"{package['name']} {package['version']}: {package['license']}")
                texts = Path(package["extracted_package_dir"]) / "info/licenses"
                # GCC's libraries install theirs.
                own = [file.parent for file in files if "share/licenses/" in str(file)]
                shutil.copytree(texts if texts.exists() else own[0], folder / package["name"])
        for name in _DEBIANS:
            lines.append(f"{name}, its headers: see {name}/copyright")
            (folder / name).mkdir()
            shutil.copy(f"/usr/share/doc/{name}-dev/copyright", folder / name)
        (folder / "LIBRARIES.txt").write_text("\n".join(sorted(lines)) + "\n")
