"""Programs that read LMDBs with py-lmdb, and return what they saw."""

import os
import random
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import lmdb


def begin(path, **options):
    return lmdb.open(path, readonly=True, **options).begin(buffers=True)


def digest_of(records):
    digest = 0
    for key, value in records:
        digest = zlib.crc32(value, zlib.crc32(key, digest))
    return digest


def sweep(path, epochs=1):
    """With one cursor, as Caffe does."""
    cursor = begin(path).cursor()
    return [cursor.first() and digest_of(cursor) for _ in range(epochs)]


def sweep_writable(path):
    return digest_of(lmdb.open(path).begin().cursor())


def sweep_sub_databases(path):
    environment = lmdb.open(path, readonly=True, max_dbs=2)
    databases = [environment.open_db(name, create=False) for name in [b"a", b"b"]]
    return [
        [int(bytes(key)) for key, _ in environment.begin().cursor(database)]
        for database in databases
    ]


def keep_pointers(path):
    """As Intel's Caffe does: each is used long after its block has left the window."""
    transaction = begin(path)
    records = list(transaction.cursor())
    random.Random(0).shuffle(records)
    mappings = Path("/proc/self/maps").read_text().count("data.mdb")
    return digest_of(records), digest_of(transaction.cursor()), mappings < 30


def get(path, count, shuffled):
    transaction = begin(path, readahead=False)
    keys = [b"%08d" % number for number in range(count)]
    if shuffled:
        random.Random(0).shuffle(keys)
    return digest_of((key, transaction.get(key)) for key in keys), transaction.get(b"absent")


def wander(path, count):
    generator = random.Random(0)
    cursor = begin(path).cursor()
    seen = []
    for _ in range(300):
        key = b"%08d" % generator.randrange(count + 9)
        move = generator.choice(
            [
                cursor.first,
                cursor.last,
                lambda k=key: cursor.set_key(k),
                lambda k=key: cursor.set_range(k + b"!"),
            ]
        )
        step = generator.choice([cursor.next, cursor.prev])
        for action in [move] + [step] * generator.choice([0, 3, 100]):
            seen.append((action(), digest_of([cursor.item()])))
    return zlib.crc32(repr(seen).encode())


def sweep_together(paths, batch):
    """A thread and an environment for each path, which stay within a batch of each other."""
    cursors = [begin(path, lock=False).cursor() for path in paths]
    barrier = threading.Barrier(len(paths))
    digests = [0] * len(paths)

    def work(number):
        for step, (_, value) in enumerate(cursors[number]):
            digests[number] = zlib.crc32(value, digests[number])
            if step % batch == 0:
                barrier.wait()

    threads = [threading.Thread(target=work, args=[number]) for number in range(len(paths))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return digests


def fork_with_pointers(path, count):
    """The child looks at its pointers only once the parent has been through the window again."""
    records = iter(begin(path, lock=False).cursor())
    held = [next(records) for _ in range(count)]
    to_child, to_parent = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.read(to_child[0], 1)
        os.write(to_parent[1], b"%d %d" % (digest_of(held), digest_of(records)))
        os._exit(0)
    parents = [digest_of(held), digest_of(records)]
    os.write(to_child[1], b"!")
    return parents, [int(word) for word in os.read(to_parent[0], 100).split()], os.wait()[1]


def rewrite(path, seed):
    generator = random.Random(seed)
    with lmdb.open(path, map_size=1 << 30) as environment:
        for _ in range(4):  # Later commits reuse the pages that earlier ones free.
            with environment.begin(write=True) as transaction:
                for key, value in list(transaction.cursor())[::2]:
                    transaction.put(key, generator.randbytes(len(value)))


def sweep_around_a_writer(path):
    environment = lmdb.open(path, readonly=True, map_size=1 << 30)
    digests = []
    for seed in range(3):
        with environment.begin() as transaction:
            digests.append(digest_of(transaction.cursor()))
        code = f"import lmdb_programs; lmdb_programs.rewrite({path!r}, {seed})"
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
    return digests


def reopen_and_resize(path):
    digests = []
    for _ in range(3):
        with lmdb.open(path, readonly=True) as environment:
            environment.set_mapsize(1 << 30)
            with environment.begin() as transaction:
                digests.append(digest_of(transaction.cursor()))
    return digests


def ids_of(cursor, transaction):
    """Each value must be its own key's."""
    records = list(cursor)
    assert all(transaction.get(key) == value for key, value in records)
    return [int(bytes(key)) for key, _ in records]


def epochs(paths, count, new_cursors):
    result = []
    for path in paths:
        transaction = begin(path)
        cursor = transaction.cursor()
        for _ in range(count):
            cursor = transaction.cursor() if new_cursors else cursor
            cursor.first()
            result.append(ids_of(cursor, transaction))
    return result


def moves(path, names):
    """The id after each move, or None. A number is a search for that key."""
    cursor = begin(path).cursor()
    return [
        int(bytes(cursor.key()))
        if (getattr(cursor, name)() if isinstance(name, str) else cursor.set_key(b"%08d" % name))
        else None
        for name in names
    ]
