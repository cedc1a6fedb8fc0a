#!/usr/bin/python3
"""Shows that the simulation has teeth: without any one of these safeguards, it must fail.

tests/faults/mutants.py [BUILD]     a unity build, by default build/release; it is left as it is
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A file, some text in it, and what takes its place.
MUTANTS = {
    "the flush of a block": ("cache/resident_set.cpp", "region_->persist(place(slot));", ""),
    "the flush of a seal": (
        "cache/resident_set.cpp",
        "region_->persist(std::as_bytes(std::span(&entry(slot).seal, 1)));",
        "",
    ),
    "the test of a checksum": ("cache/resident_set.cpp", "seal == seal_for(slot)", "true"),
    "the wait for room in the window": (
        "runtime/pipeline/refill.cpp",
        "lease->first <= gathered && ",
        "",
    ),
    "the wait for a block's reads": (
        "runtime/pipeline/refill.cpp",
        "next.status == reading || ",
        "",
    ),
    "the wait for a staging buffer": (
        "device/staging_buffer.cpp",
        "gpu_->synchronize(buffers_->copied.get());\n  return buffers_->pinned",
        "return buffers_->pinned",
    ),
    "the copy's wait for the trainer": (
        "device/staging_buffer.cpp",
        "gpu_->wait(stream, released.get());",
        "(void)released;",
    ),
    "the trainer's wait for the copy": (
        "device/staging_buffer.cpp",
        "gpu_->wait(stream, buffers_->copied.get());",
        "",
    ),
}


def with_output(words, path):
    at = words.index("-o") + 1
    return [*words[:at], str(path), *words[at + 1 :]]


def build_mutant(build, work, file, text, replacement):
    """Its object comes before the engine's archive, whose own is then never pulled in."""
    source = (ROOT / file).read_text()
    assert source.count(text) == 1, f"{file} has changed; bring this mutant up to date"
    include = f'#include "{ROOT / file}"'
    entries = json.loads((build / "compile_commands.json").read_text())
    folder = next(entry for entry in entries if include in Path(entry["file"]).read_text())
    mutated = work / "mutant.cpp"
    unified = Path(folder["file"]).read_text()
    mutated.write_text(unified.replace(include, source.replace(text, replacement)))
    compiler = shlex.split(folder["command"])
    compiler = with_output([*compiler[:-1], "-w", "-O1", str(mutated)], work / "mutant.o")
    subprocess.run(compiler, cwd=build, check=True)

    steps = subprocess.check_output(
        ["ninja", "-t", "commands", "forebay_faults_tests"], cwd=build, text=True
    )
    linker = shlex.split(steps.splitlines()[-1].split(" && ")[1])
    linker = with_output([linker[0], str(work / "mutant.o"), *linker[1:]], work / "tests")
    subprocess.run(linker, cwd=build, check=True)
    return work / "tests"


def main():
    build = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build/release")
    survivors = []
    for name, mutation in MUTANTS.items():
        with tempfile.TemporaryDirectory() as work:
            command = [build_mutant(build, Path(work), *mutation), "--gtest_filter=*Simulated*"]
            result = subprocess.run(
                [*command, "--gtest_fail_fast"], capture_output=True, text=True, errors="replace"
            )
        seed = re.findall(r"SIMULATION_SEEDS=(\d+)", result.stderr)[-1]
        verdict = f"fails at seed {seed}" if result.returncode != 0 else "PASSES"
        print(f"Without {name}, it {verdict}", flush=True)
        survivors += [name] if result.returncode == 0 else []
    if survivors:
        sys.exit("the simulation did not miss " + ", or ".join(survivors))


if __name__ == "__main__":
    main()
