"""What a forebay.Loader delivers, as plain Python values."""

import math

import numpy

import forebay


def batches_of(dataset, epochs=1, **options):
    """Each batch as a list of (id, {field: array or None}), without its padding."""
    loader = forebay.Loader(dataset, **options)
    return [
        [
            (int(id), {name: copied(batch[name][row]) for name in batch})
            for row, id in enumerate(batch.ids[: batch.size - batch.padding])
        ]
        for _ in range(epochs)
        for batch in loader
    ]


def copied(value):
    return None if value is None else numpy.array(value.numpy())


def records_of(dataset, **options):
    """By id. Each must come once."""
    drawn = [record for batch in batches_of(dataset, **options) for record in batch]
    assert len({id for id, _ in drawn}) == len(drawn)
    return [record for _, record in sorted(drawn, key=lambda pair: pair[0])]


def ids_of(dataset, epochs=1, **options):
    loader = forebay.Loader(dataset, **options)
    return [int(id) for _ in range(epochs) for b in loader for id in b.ids[: b.size - b.padding]]


def nested(record, name, is_text=False):
    """A field, cut up again by its lengths."""
    value = record[name]
    if value is None:
        return None
    if value.ndim > 1:
        return value.tolist()
    items = value.tobytes() if is_text else value.tolist()
    while (name := f"{name}.lengths") in record:
        ends = numpy.cumsum(record[name])
        items = [items[end - size : end] for end, size in zip(ends, record[name], strict=True)]
    return items


def flattened(value, path, lists, is_text, is_real, depth=0):
    """What `nested` should give for a leaf of a Python value. In `path`, None stands for a list."""
    if value is None:
        if is_real and depth == lists:
            return math.nan
        return None if depth == 0 else b"" if is_text and depth == lists else []
    if not path:
        return value.encode() if isinstance(value, str) else value
    if path[0] is None:
        return [flattened(item, path[1:], lists, is_text, is_real, depth + 1) for item in value]
    return flattened(value.get(path[0]), path[1:], lists, is_text, is_real, depth)


def same(ours, theirs):
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    return ours == theirs or (ours != ours and theirs != theirs)
