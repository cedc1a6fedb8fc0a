"""Programs that open and close things over and over, and watch their own footprint.

SOAK_SECONDS makes each go on for at least that long.
"""

import ctypes as c
import gc
import mmap
import os
import time
from array import array
from contextlib import suppress
from pathlib import Path

SECONDS = float(os.environ.get("SOAK_SECONDS", "0"))
ROUNDS = 120
WARM_UP = 40
# A leak in each round is well past these. The C library keeps some stacks and arenas for reuse.
ALLOWED = {"descriptors": 0, "threads": 0, "mappings": 12, "heap": 64 << 10, "resident": 4 << 20}


class Mallinfo(c.Structure):
    _fields_ = (("words", c.c_size_t * 10),)


mallinfo2 = c.CDLL(None).mallinfo2
mallinfo2.restype = Mallinfo


def footprint():
    gc.collect()
    tables = []
    # The shim's threads have descriptors of their own.
    for task in os.listdir("/proc/self/task"):
        with suppress(OSError):
            tables.append(len(os.listdir(f"/proc/self/task/{task}/fd")))
    heap = mallinfo2().words
    return {
        "descriptors": sum(tables),
        "threads": len(tables),
        "mappings": Path("/proc/self/maps").read_text().count("\n"),
        "heap": heap[4] + heap[7],
        "resident": int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE,
    }


def least_footprint(one_round, rounds):
    """Over some rounds, since threads that are ending come and go."""
    least = None
    for number in range(rounds):
        one_round(number)
        now = footprint()
        least = {key: min(now[key], (least or now)[key]) for key in now}
    return least


def soak(one_round):
    """The footprint once warm, and at the end."""
    end = time.monotonic() + SECONDS
    for number in range(WARM_UP):
        one_round(number)
    first = least_footprint(one_round, 8)
    rounds = 0
    while rounds < ROUNDS or time.monotonic() < end:
        one_round(rounds)
        rounds += 1
    return {"rounds": rounds, "first": first, "last": least_footprint(one_round, 8)}


def check_flat(result):
    print(result)
    growth = {key: result["last"][key] - result["first"][key] for key in ALLOWED}
    assert {key: more for key, more in growth.items() if more > ALLOWED[key]} == {}


def options_for(number, cache):
    """Sixteen kinds of job."""
    return {
        "cache": cache,
        "cache_size": "600K",
        "dram": "2M",
        "block_size": "32K",
        "sub_dataset_size": "128K",
        "strategy": ["auto", "fixed", "sliding", "none"][number % 4],
        "io": ["auto", "pread"][number // 4 % 2],
        "order": ["rolling", "full"][number // 8 % 2],
        "raw": "true",
    }


def c_loaders(dataset, cache, records):
    import library

    api = library.open_library()

    def one_round(number):
        settings, loader, batch = c.c_void_p(), c.c_void_p(), c.c_void_p()
        api.forebay_options_create(c.byref(settings))
        for name, value in options_for(number, cache).items():
            assert api.forebay_options_set(settings, name.encode(), value.encode()) == 0
        assert api.forebay_loader_create(os.fsencode(__file__), settings, c.byref(loader)) != 0
        assert api.forebay_loader_create(os.fsencode(dataset), settings, c.byref(loader)) == 0
        for epoch in range(2):
            api.forebay_loader_start_epoch(loader, c.c_uint64(epoch), None)
            ids = array("Q")
            while api.forebay_loader_next(loader, c.byref(batch)) == 0 and batch:
                ids.extend(api.forebay_batch_ids(batch)[: api.forebay_batch_size(batch)])
                api.forebay_batch_destroy(batch)
            assert sorted(ids) == [*range(records)]
        # An epoch left early, and a batch that outlives its loader.
        api.forebay_loader_start_epoch(loader, c.c_uint64(7), None)
        assert api.forebay_loader_next(loader, c.byref(batch)) == 0
        api.forebay_loader_destroy(loader)
        api.forebay_batch_destroy(batch)
        api.forebay_options_destroy(settings)

    return soak(one_round)


def one_long_c_loader(dataset, cache, records):
    import library

    api = library.open_library()
    settings, loader, batch = c.c_void_p(), c.c_void_p(), c.c_void_p()
    api.forebay_options_create(c.byref(settings))
    for name, value in options_for(1, cache).items():
        assert api.forebay_options_set(settings, name.encode(), value.encode()) == 0
    assert api.forebay_loader_create(os.fsencode(dataset), settings, c.byref(loader)) == 0

    def one_round(_):
        api.forebay_loader_start_epoch(
            loader, c.c_uint64(api.forebay_loader_next_epoch(loader)), None
        )
        seen = 0
        while api.forebay_loader_next(loader, c.byref(batch)) == 0 and batch:
            seen += api.forebay_batch_size(batch)
            api.forebay_batch_destroy(batch)
        assert seen == records

    return soak(one_round)


def python_loaders(dataset, cache, records):
    import forebay

    def one_round(number):
        loader = forebay.Loader(dataset, **options_for(number, cache) | {"raw": True})
        for _ in range(2):
            assert sum(len(batch["data"]) for batch in loader) == records
        kept = next(iter(loader))
        del loader
        assert len(kept["data"]) > 0
        assert len(forebay.Dataset(dataset, cache=cache, raw=True)[number % records]) > 0

    return soak(one_round)


def plain_readers(database, tree, records):
    """For the shim."""
    import lmdb

    files = sorted(path for path in Path(tree).rglob("*") if path.is_file())

    def one_round(number):
        with lmdb.open(database, readonly=True, lock=False) as environment:
            for _ in range(2):
                with environment.begin() as transaction:
                    assert sum(1 for _ in transaction.cursor()) == records
        for path in files[number % 4 :: 4]:
            content = path.read_bytes()
            if content:
                with (
                    path.open("rb") as file,
                    mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view,
                ):
                    assert view[:] == content

    return soak(one_round)
