"""Seeded tables of any schema, and a check of Forebay's fields against pyarrow's values."""

import random

import pyarrow as pa

from loaded import flattened, nested, same

NUMBERS = [pa.bool_(), pa.float32(), pa.float64()] + [
    getattr(pa, f"{sign}int{bits}")() for sign in ["", "u"] for bits in [8, 16, 32, 64]
]
STRINGS = [pa.string(), pa.binary(), pa.large_string(), pa.large_binary()]
OF_JSON = [pa.bool_(), pa.int64(), pa.float64(), pa.string()]


def random_type(draw, leaves, depth=0):
    kind = draw.random() if depth < 3 else 1
    if kind < 0.25:
        make = pa.list_ if leaves is OF_JSON else draw.choice([pa.list_, pa.large_list])
        return make(random_type(draw, leaves, depth + 1))
    if kind < 0.4:
        return pa.struct([(key, random_type(draw, leaves, depth + 1)) for key in "ab"])
    return draw.choice(leaves)


def has_integers(type):
    if type.num_fields > 0:
        return any(has_integers(type.field(child).type) for child in range(type.num_fields))
    return pa.types.is_integer(type) or pa.types.is_boolean(type)


def random_value(draw, type, nulls, in_list=False):
    is_list = pa.types.is_list(type) or pa.types.is_large_list(type)
    if draw.random() < nulls and not (in_list and not is_list and has_integers(type)):
        return None
    if is_list:
        count = draw.randrange(4)
        return [random_value(draw, type.value_type, nulls, True) for _ in range(count)]
    if pa.types.is_struct(type):
        return {field.name: random_value(draw, field.type, nulls, in_list) for field in type}
    if pa.types.is_boolean(type):
        return draw.random() < 0.5
    if pa.types.is_floating(type):
        return draw.randrange(-999, 999) / 8 + 1 / 16
    if pa.types.is_integer(type):
        low = -(2 ** (type.bit_width - 1)) if pa.types.is_signed_integer(type) else 0
        return low + draw.getrandbits(type.bit_width)
    text = "".join(draw.choices('aé"\\\n😀 ', k=draw.randrange(12)))
    return text if type in (pa.string(), pa.large_string()) else text.encode()


def random_table(seed, rows, leaves=NUMBERS + STRINGS):
    draw = random.Random(seed)
    columns = {}
    for number in range(draw.randrange(1, 6)):
        type, nulls = random_type(draw, leaves), draw.choice([0, 0.1])
        values = [random_value(draw, type, nulls) for _ in range(rows)]
        columns[f"c{number}"] = pa.array(values, type)
    return pa.table(columns)


def leaves_of(type, name, path):
    if pa.types.is_struct(type):
        for field in type:
            yield from leaves_of(field.type, f"{name}.{field.name}", [*path, field.name])
    elif type.num_fields > 0:
        yield from leaves_of(type.field(0).type, name, [*path, None])
    else:
        yield name, path, type


def check_against(table, records):
    assert len(records) == table.num_rows
    rows = table.to_pylist()
    for column in table.schema:
        for name, path, type in leaves_of(column.type, column.name, [column.name]):
            is_text, is_real = type in STRINGS, pa.types.is_floating(type)
            for row, record in zip(rows, records, strict=True):
                theirs = flattened(row, path, path.count(None), is_text, is_real)
                assert same(nested(record, name, is_text), theirs), (name, row[column.name])
