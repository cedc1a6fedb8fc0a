"""Runs the GPU tests, and then the host-to-GPU benchmark. It needs only a driver, and Python 3.8.

run.py [FOLDER]     where to put 4 GB of data and cache for a minute; by default, $TMPDIR
"""

import os
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "bin"
RECORDS, RECORD_BYTES = 10_240, 3 * 256 * 256
ROUNDS, TARGET = 5, 0.95


def write_records(path: Path) -> None:
    header = repr({"descr": "|u1", "fortran_order": False, "shape": (RECORDS, RECORD_BYTES)})
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\1\0" + struct.pack("<H", 118) + f"{header:117}\n".encode())
        record = os.urandom(RECORD_BYTES)
        for _ in range(RECORDS):
            file.write(record)


def benchmark(work: Path) -> float:
    """The median share of a bare pinned copy's rate."""
    write_records(work / "data.npy")
    command = [PROGRAMS / "gpu_feed", work / "data.npy", work / "cache"]
    ratios = []
    for _ in range(ROUNDS):
        ours, bare = map(float, subprocess.check_output(command, timeout=60).split())
        print(
            f"Forebay {ours / 1e9:.1f} GB/s, a bare pinned copy {bare / 1e9:.1f} GB/s", flush=True
        )
        ratios.append(ours / bare)
    return statistics.median(ratios)


def main() -> None:
    # The tests would skip, and seem to pass.
    if subprocess.call([PROGRAMS / "gpu_feed"], timeout=60) != 0:
        sys.exit("run.py: CUDA finds no GPU; check nvidia-smi, and that the driver is 525 or later")
    tests_pass = subprocess.call([PROGRAMS / "forebay_device_tests"], timeout=200) == 0
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as work:
        ratio = benchmark(Path(work))
    print(f"The tests {'pass' if tests_pass else 'FAIL'}.")
    print(f"Forebay reaches {ratio:.2f} of a bare pinned copy; the target is {TARGET}.")
    sys.exit(0 if tests_pass and ratio >= TARGET else 1)


if __name__ == "__main__":
    main()
