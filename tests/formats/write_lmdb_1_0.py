"""Fills an empty LMDB 1.0 with random edits, and dumps what LMDB 1.0 itself then reads.

usage: write_lmdb_1_0.py DIRECTORY DUMP SEED [DATABASE]
"""

import random
import struct
import sys

import lmdb

directory, dump, seed, *name = sys.argv[1:]
generator = random.Random(int(seed))
with lmdb.open(directory, map_size=1 << 30, max_dbs=2, sync=False, lib_version=1) as environment:
    database = environment.open_db(name[0].encode()) if name else None
    for _ in range(8):
        with environment.begin(database, write=True) as transaction:
            for _ in range(200):
                # Keys of odd and even lengths, which LMDB 1.0 pads differently.
                key = b"%d" % generator.randrange(2000)
                if generator.random() < 0.2:
                    transaction.delete(key)
                else:
                    size = generator.randrange(1 << generator.randrange(17))
                    transaction.put(key, generator.randbytes(size))
    with environment.begin(database) as transaction, open(dump, "wb") as out:
        for _, value in transaction.cursor():
            out.write(struct.pack("<I", len(value)) + value)
