"""Datasets whose files come and go between runs."""

import json
import random

import numpy
import pytest

from shards import Shards, disk_bytes, payloads, read_all


def cache_files(run, suffix):
    return list(run.cache.glob(f"*/*{suffix}"))


@pytest.mark.parametrize("kind", ["tar", "rec", "csv", "npy"])
def test_only_added_and_changed_shards_are_read(run, work, kind):
    data = Shards(work / "data", kind, count=200, size=2001).write(*range(0, 80, 2))
    assert disk_bytes(read_all(run, data.path, data.content)) >= data.bytes
    changes = [
        lambda: data.write(99),
        lambda: data.write(7),
        lambda: data.write(20, version=1),
        lambda: data.remove(4),
    ]
    for change in changes:
        change()
        # The first 2 MiB of a table are read again, for its dialect.
        assert disk_bytes(read_all(run, data.path, data.content)) < data.bytes / 7
        assert len(cache_files(run, ".blocks")) == len(cache_files(run, ".index")) == 1


def test_longer_braces_find_the_cache_and_leave_it_to_the_shorter(run, work):
    data = Shards(work / "data").write(*range(40))
    before = data.content
    read_all(run, data.path / "part-{0000..0039}.tar", before)
    data.write(40)
    report = read_all(run, data.path / "part-{0000..0040}.tar", data.content)
    assert disk_bytes(report) < data.bytes / 8
    assert disk_bytes(read_all(run, data.path / "part-{0000..0039}.tar", before)) == 0


def test_a_dataset_that_shares_one_shard_does_not_take_the_whole_cache(run, work):
    data = Shards(work / "data").write(*range(50))
    for shards in ["{0000..0039}", "{0039..0049}"]:
        run.forebay.report(
            "read", data.path / f"part-{shards}.tar", cache=run.cache, cache_size="20M"
        )
    assert sum(file.stat().st_size for file in cache_files(run, ".blocks")) > 18 << 20


def test_a_look_at_the_grown_dataset_does_not_cost_its_blocks(run, work):
    data = Shards(work / "data").write(*range(40))
    read_all(run, data.path, data.content)
    for number in [40, 41]:
        run.forebay.report("info", data.write(number).path, cache=run.cache)
    assert disk_bytes(read_all(run, data.path, data.content)) < data.bytes / 8


@pytest.mark.parametrize("size", [300, 20_000])
def test_files_added_to_every_class_leave_the_others_cached(run, work, size):
    files = {}

    def add(numbers):
        for number in numbers:
            path = work / f"data/{number % 4}/{number:04}.bin"
            path.parent.mkdir(parents=True, exist_ok=True)
            files[path] = payloads(number, 1, size + number)[0]
            path.write_bytes(files[path])
        content = b"".join(files[path] for path in sorted(files))
        return disk_bytes(read_all(run, work / "data", content, block_size="256K"))

    first = add(number for number in range(2000) if number % 97 != 0)
    assert add(range(0, 2000, 97)) < first / 12


def test_arrays_side_by_side_keep_their_cache(run, work):
    (work / "data").mkdir()
    rows = []

    def add(numbers):
        for number in numbers:
            x, y = numpy.random.default_rng(number).integers(0, 255, (2, 300, 500), "u1")
            numpy.save(work / f"data/x_{number:02}.npy", x)
            numpy.save(work / f"data/y_{number:02}.npy", y)
            rows.append(numpy.hstack([x, y]).tobytes())
        return disk_bytes(read_all(run, work / "data", b"".join(rows)))

    assert add(range(30)) > 8 * add([30])


@pytest.mark.parametrize("seed", range(6))
def test_any_changes_and_budgets_give_the_files_bytes_within_the_limit(run, work, seed):
    generator = random.Random(seed)
    kind = generator.choice(["tar", "rec", "npy"])
    data = Shards(work / "data", kind, count=generator.randrange(1, 40)).write(*range(0, 30, 2))
    for version in range(1, 7):
        limit = generator.choice([1, 2, 16]) << 20
        options = {"cache_size": limit, "block_size": generator.choice(["64K", "256K"])}
        read_all(run, data.path, data.content, strategy="fixed", **options)
        assert sum(file.stat().st_size for file in cache_files(run, "")) <= limit
        data.remove(generator.choice(list(data.records)))
        data.write(*generator.sample(range(30), 2), version=version)


def test_a_damaged_block_of_the_earlier_cache_is_not_passed_on(run, work):
    data = Shards(work / "data").write(*range(20))
    read_all(run, data.path, data.content)
    (blocks,) = cache_files(run, ".blocks")
    with blocks.open("r+b") as file:
        file.seek(blocks.stat().st_size // 2)
        file.write(bytes(10_000))
    read_all(run, data.write(20).path, data.content)


def test_the_shim_keeps_a_grown_tree_cached(run, work):
    data = Shards(work / "data").write(*range(20))

    def read():
        result = run.same(data.path, "sha256sum", *sorted(data.path.iterdir(), reverse=True))
        return result.report["disk_bytes"]

    assert read() > data.bytes / 2
    data.write(20)
    assert read() < data.bytes / 4


def resume(run, dataset, status=0, **options):
    command = run.forebay.read_command(dataset, cache=run.cache, resume="state", **options)
    return run.plain(*command, status=status)


def save(run, dataset, **options):
    run.plain(*run.forebay.read_command(dataset, cache=run.cache, save_state="state", **options))


@pytest.mark.parametrize("kind", ["tar", "csv", "npy"])
def test_a_state_from_the_end_of_an_epoch_resumes_on_a_grown_dataset(run, work, kind):
    data = Shards(work / "data", kind, size=100).write(0, 2, 4, 6)
    save(run, data.path, epochs=2)
    data.write(1, 7)
    result = resume(run, data.path, epochs=3, ids="ids", save_state="state")
    assert "has grown" in result.warnings[0]
    assert sorted(map(int, (work / "ids").read_text().split())) == list(range(300))
    state = json.loads((work / "state").read_text())
    assert (state["epoch"], state["records"]) == (3, 300)
    assert resume(run, data.path, epochs=4).warnings == []


def test_a_table_that_was_appended_to_has_grown_too(run, work):
    rows = [f"{number},{number % 3}\n" for number in range(500)]
    (work / "a.csv").write_text("".join(["x,label\n", *rows[:400]]))
    save(run, work / "a.csv")
    (work / "a.csv").write_text("".join(["x,label\n", *rows]))
    assert "all 500 records" in resume(run, work / "a.csv").warnings[0]


def test_a_lone_shard_may_gain_others_before_it_and_the_sizes_grow_too(run, work):
    data = Shards(work / "data").write(50)
    save(run, data.path)
    resume(run, data.write(*range(50)).path, epochs=2, save_state="state")
    resumed = json.loads((work / "state").read_text())
    save(run, data.path, epochs=2)
    assert resumed == json.loads((work / "state").read_text())


def test_a_row_more_by_another_option_is_no_growth(run, work):
    (work / "a.csv").write_text("".join(f"{number},{number % 3}\n" for number in range(500)))
    save(run, work / "a.csv", skip_lines=1, header=False, label=1)
    assert "of another dataset" in resume(run, work / "a.csv", status=1, header=False, label=1).err


def test_a_larger_dataset_or_the_middle_of_an_epoch_is_refused(run, work):
    data = Shards(work / "data", size=100).write(0, 1, 2)
    save(run, data.path)
    other = Shards(work / "other", size=100).write(0, 1, 2, 3, version=1)
    assert "of another dataset" in resume(run, other.path, status=1).err
    save(run, data.path, batches=1)
    assert "middle of an epoch" in resume(run, data.write(3).path, status=1).err


def test_a_new_class_may_not_take_the_number_of_an_old_one(run, work):
    def add(name):
        (work / "data" / name).mkdir(parents=True)
        for number in range(5):
            (work / "data" / name / f"{number}.bin").write_text(f"{name} {number}")

    add("ant")
    add("cat")
    save(run, work / "data")
    add("bee")
    assert "would get other numbers" in resume(run, work / "data", status=1).err
    assert "has grown" in resume(run, work / "data", classes="ant,cat,bee").warnings[0]
