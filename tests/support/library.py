"""Reads a dataset through the C API, to compare its fields with another reader's."""

import ctypes as c
import os
from pathlib import Path

import numpy as np

TYPES = "u1 i8 f4 ? i1 i2 i4 u2 u4 u8 f2 f8 c8 c16"


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("size_bytes", c.c_size_t),
        ("type", c.c_int),
        ("dimensions", c.c_size_t),
        ("shape", c.POINTER(c.c_int64)),
        ("offsets", c.c_void_p),
    )

    def to_numpy(self):
        values = np.frombuffer(c.string_at(self.data, self.size_bytes), TYPES.split()[self.type])
        return values.reshape([self.shape[axis] for axis in range(self.dimensions)])


class ForebayError(Exception):
    pass


def open_library():
    prefix = Path(os.environ["FOREBAY_TEST_COMMAND"]).parent.parent
    library = c.CDLL(str(next(prefix.glob("lib*/libforebay.so"))))
    library.forebay_error_message.restype = c.c_char_p
    library.forebay_batch_field_name.restype = c.c_char_p
    library.forebay_batch_size.restype = c.c_size_t
    library.forebay_batch_ids.restype = c.POINTER(c.c_uint64)
    return library


def records_of(dataset, state=None, **options):
    """What is left of epoch 0, in the order of the ids: a dict of arrays for each record."""
    library = open_library()

    def call(function, *arguments):
        if getattr(library, f"forebay_{function}")(*arguments) != 0:
            raise ForebayError(library.forebay_error_message().decode(errors="replace"))

    settings, loader, batch = c.c_void_p(), c.c_void_p(), c.c_void_p()
    call("options_create", c.byref(settings))
    records = {}
    try:
        for name, value in options.items():
            call("options_set", settings, name.encode(), os.fsencode(str(value)))
        start, saved = ("loader_resume", [state.encode()]) if state else ("loader_create", [])
        call(start, os.fsencode(dataset), settings, *saved, c.byref(loader))
        call("loader_start_epoch", loader, c.c_uint64(0), None)
        while call("loader_next", loader, c.byref(batch)) or batch:
            ids = library.forebay_batch_ids(batch)
            for index in range(library.forebay_batch_size(batch)):
                record = records[ids[index]] = {}
                while name := library.forebay_batch_field_name(batch, c.c_size_t(len(record))):
                    tensor = Tensor()
                    call("batch_record", batch, name, c.c_size_t(index), c.byref(tensor))
                    record[name.decode()] = tensor.to_numpy()
            library.forebay_batch_destroy(batch)
    finally:
        library.forebay_loader_destroy(loader)
        library.forebay_options_destroy(settings)
    return [records[number] for number in sorted(records)]


def payloads_of(dataset, **options):
    return [record["data"].tobytes() for record in records_of(dataset, raw="true", **options)]
