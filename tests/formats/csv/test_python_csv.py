"""Tables that Python's csv module writes are read as it reads them."""

import csv
import random

import numpy as np
import pytest

from library import records_of

WORDS = ["Zürich", "a,b", "x;y", 'a "b"', '"', "two\nlines", "tab\there", "5 €", "plain", ""]


@pytest.mark.parametrize(
    ("encoding", "style"),
    [
        ("utf-8", {}),
        ("utf-8-sig", {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}),
        ("cp1252", {"delimiter": ";", "quoting": csv.QUOTE_NONNUMERIC}),
        ("utf-16", {"dialect": "excel-tab"}),
    ],
)
def test_the_fields_agree(tmp_path, encoding, style):
    draw = random.Random(0)
    path = tmp_path / "table.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, **style)
        writer.writerow(["word", "size", "rating", "count"])
        for _ in range(3000):
            size = draw.gauss(0, 1) * 10 ** draw.randint(-30, 30)
            count = draw.choice([None, draw.randrange(10**6)])
            writer.writerow([draw.choice(WORDS), size, draw.randrange(11) / 2, count])
    with path.open(encoding=encoding, newline="") as file:
        rows = list(csv.DictReader(file, **{**style, "quoting": csv.QUOTE_MINIMAL}))

    stated = {"encoding": encoding} if encoding == "cp1252" else {}
    records = records_of(path, cache=tmp_path / "cache", **stated)

    assert [record["label"] for record in records] == [float(row["rating"]) for row in rows]
    np.testing.assert_array_equal(
        [record["continuous"] for record in records],
        np.float32([[float(row["size"]), float(row["count"] or "nan")] for row in rows]),
    )
    pairs = {(row["word"], int(r["categorical"][0])) for row, r in zip(rows, records, strict=True)}
    ids = dict(pairs)
    assert len(pairs) == len(set(ids.values())) == len(WORDS)
    assert ids[""] == 0
    assert ids["Zürich"] == 1213637814167374


def test_info_names_its_guess_when_that_makes_a_row_bad(run):
    rows = "".join(f"{n},{n % 40 + 18 if n % 9 else ''},{n * 1.5},{n % 2}\n" for n in range(200))
    (run.work / "a.csv").write_text(",age,income,churn\n" + rows)
    assert (
        "may or may not be the label"
        in run.plain(run.forebay.command, "info", "a.csv", status=1).err
    )
