"""The shim's LMDB calls, under Debian's py-lmdb and liblmdb."""

import os
import random
import shutil

import lmdb
import pytest

import lmdb_programs as programs
from rig import datasets

STRATEGIES = ["auto", "sliding", "fixed", "none"]
SMALL = {"block_size": "128K", "dram": "3M", "cache_size": "5M", "batch_size": 1}
SHUFFLED = SMALL | {"order": "sub-dataset", "sub_dataset_size": "1M"}
COUNTS = {20_000: 600, 700: 14_000}  # By size: values on pages of their own, and in the tree.


@pytest.fixture(params=COUNTS, ids=["large", "small"])
def count(request):
    return COUNTS[request.param]


@pytest.fixture
def database(make_lmdb, count):
    return make_lmdb("db", count, next(size for size in COUNTS if COUNTS[size] == count))


def size_of(database):
    return (database / "data.mdb").stat().st_size


def loaders_order(run, database, epochs, **options):
    ids = run.work / "ids"
    run.plain(
        *run.forebay.read_command(database, cache=run.cache, epochs=epochs, ids=ids, **options)
    )
    return [int(word) for word in ids.read_text().split()]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_sweeps_and_gets_in_order_are_served_in_blocks(run, database, count, evict, strategy):
    for command in [
        run.call(programs.sweep, database),
        run.call(programs.get, database, count, False),
    ]:
        expected = run.plain(*command).out
        for _ in range(2):
            evict(database)
            result = run.shim(database, *command, strategy=strategy, **SMALL)
            assert (result.out, result.warnings) == (expected, [])
        report = result.report
        # The kernel reads ahead of liblmdb's own first steps, and `auto` leaves those pages there.
        assert strategy == "auto" or report["passed_bytes"] < 0.05 * report["bytes"]
        assert (report["hit_bytes"] > 0.2 * report["bytes"]) == (strategy in ("auto", "fixed"))


def test_the_bytes_really_come_from_the_cache(run, database):
    """A file whose pages are all overlaid is not paged in."""
    code = (
        "import lmdb, sys; t = lmdb.open(sys.argv[1], readonly=True).begin()\n"
        "[v for _, v in t.cursor()]\n"
        "parts = open('/proc/self/smaps').read().split('data.mdb\\n')[1:]\n"
        "print(sum(int(part.split('Rss:')[1].split()[0]) for part in parts) * 1024)"
    )
    command = [run.call(programs.sweep)[0], "-c", code, database]
    assert run.shim(database, *command).value < run.plain(*command).value / 3


def test_random_gets_fill_the_resident_set(run, database, count):
    command = run.call(programs.get, database, count, True)
    run.same(database, *command)
    warm = run.same(database, *command).report
    assert warm["hit_bytes"] == warm["bytes"] > 0


@pytest.mark.parametrize("strategy", ["sliding", "fixed"])
def test_pointers_outlast_the_window_and_cursors_may_go_anywhere(run, database, count, strategy):
    run.same(
        database,
        *run.call(programs.keep_pointers, database),
        strategy=strategy,
        **SMALL | {"cache_size": "1M"},
    )
    assert run.last_report()["disk_bytes"] > 1.5 * size_of(database)
    run.same(database, *run.call(programs.wander, database, count), strategy=strategy, **SMALL)


@pytest.mark.parametrize("options", [SMALL, SHUFFLED], ids=["stored", "shuffled"])
def test_environments_that_move_together_read_each_block_once(run, database, work, options):
    # py-lmdb refuses to open one path twice.
    paths = [work / f"link {number}" for number in range(3)]
    for path in paths:
        path.mkdir()
        (path / "data.mdb").symlink_to(database / "data.mdb")
    result = run.shim(
        database, *run.call(programs.sweep_together, paths, 4), strategy="none", **options
    )
    assert len(set(result.value)) == 1
    assert result.report["passed_bytes"] < 0.02 * result.report["bytes"]
    # The next epoch is read ahead, as far as the window goes.
    assert result.report["disk_bytes"] < size_of(database) + (3 << 20)


@pytest.mark.parametrize("options", [SMALL, SHUFFLED], ids=["stored", "shuffled"])
def test_a_child_never_sees_a_recycled_slot(run, database, count, options):
    command = run.call(programs.fork_with_pointers, database, count // 4)
    result = run.shim(database, *command, strategy="none", **options)
    parents, childs, status = result.value
    assert (childs, status) == (parents, 0)
    assert result.report["disk_bytes"] > 1.5 * size_of(database)  # The child has a window too.


def test_a_commit_by_another_process_is_seen(run, database, work):
    shutil.copytree(database, work / "copy")
    expected = run.plain(*run.call(programs.sweep_around_a_writer, work / "copy")).value
    result = run.shim(database, *run.call(programs.sweep_around_a_writer, database))
    assert result.value == expected
    assert len(result.warnings) == 1
    assert "written while it was open" in result.warnings[0]


def test_an_environment_may_be_reopened_and_resized(run, database):
    report = run.same(database, *run.call(programs.reopen_and_resize, database)).report
    assert report["passed_bytes"] == 0
    assert report["disk_bytes"] <= size_of(database)


def test_keys_out_of_file_order_and_empty_values(run, work):
    numbers = list(range(3000))
    random.Random(0).shuffle(numbers)
    with (
        lmdb.open(str(work / "db"), map_size=1 << 30) as environment,
        environment.begin(write=True) as transaction,
    ):
        for number in numbers:
            transaction.put(b"%08d" % number, os.urandom([0, 50, 9000][number % 3]))
    path = work / "db"
    expected = run.plain(*run.call(programs.sweep, path, 2)).out
    assert (
        run.shim(path, *run.call(programs.sweep, path, 2), strategy="fixed", **SMALL).out
        == expected
    )
    (ids,) = run.shim(path, *run.call(programs.epochs, [path], 1, True), **SHUFFLED).value
    assert ids == loaders_order(run, path, 1, **SHUFFLED)


def test_a_writable_environment_passes_through_and_says_so(run, database):
    result = run.shim(database, *run.call(programs.sweep_writable, database), order="sub-dataset")
    assert result.out == run.plain(*run.call(programs.sweep_writable, database)).out
    assert "readonly=True" in result.warnings[0]
    assert "NOTHING WAS INTERCEPTED" in result.warnings[1]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_reordered_sweeps_follow_the_loaders_order(run, database, count, evict, strategy):
    options = SHUFFLED | {"repeat": 2, "seed": 5, "strategy": strategy}
    expected = loaders_order(run, database, 2, **options)
    evict(database)
    result = run.shim(
        database, *run.call(programs.epochs, [database], 2, strategy == "auto"), **options
    )
    first, second = result.value
    assert first + second == expected
    assert sorted(first) == sorted([*range(count)] * 2)
    assert result.report["disk_bytes"] < 2 * size_of(database) + (5 << 20)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("lying", [sorted, list])
def test_balanced_sweeps_follow_the_loaders_order(run, work, evict, strategy, lying):
    generator = random.Random(0)
    labels = lying(generator.choices(range(6), [1, 2, 4, 20, 30, 40], k=1500))
    database = work / "db"
    datasets.write_lmdb(
        database, (datasets.datum(1, 80, generator.randbytes(6400), n) for n in labels)
    )
    options = SHUFFLED | {"order": "balanced", "strategy": strategy}
    expected = loaders_order(run, database, 3, **options)
    evict(database)
    result = run.shim(database, *run.call(programs.epochs, [database], 3, False), **options)
    assert [number for epoch in result.value for number in epoch] == expected
    evict(database)
    report = run.shim(database, *run.call(programs.sweep, database, 3), **options).report
    assert strategy == "auto" or report["passed_bytes"] < report["bytes"] / 20


def test_only_the_first_database_is_reordered(run, make_lmdb, work):
    train, test = make_lmdb("train", 300, 9000), make_lmdb("test", 300, 9000)
    result = run.shim(
        [train, test], *run.call(programs.epochs, [test, train], 1, True), order="full", repeat=2
    )
    tested, trained = result.value
    assert tested == list(range(300))
    assert len(trained) == 600
    assert trained[:300] != tested
    assert result.report["passed_bytes"] == 0
    refused = run.shim(work, "true", order="sub-dataset", report=None, status=2)
    assert "name the LMDB to reorder first" in refused.err


def test_a_reordered_cursor_can_look_about(run, make_lmdb):
    path = make_lmdb("db", 300, 9000)
    order = loaders_order(run, path, 1, order="full")
    moves = [
        "next",
        "next",
        "prev",
        "prev",
        "first",
        "first",
        "last",
        "prev",
        "first",
        7,
        "next",
        "first",
    ]
    seen = run.shim(path, *run.call(programs.moves, path, moves), order="full").value
    a, b, *_, y, z = order
    assert seen == [a, b, a, None, a, a, z, y, a, 7, 8, a]


def test_lookups_by_key_cannot_be_reordered_and_the_report_says_so(run, make_lmdb):
    path = make_lmdb("db", 300, 9000)
    result = run.shim(path, *run.call(programs.get, path, 300, False), order="sub-dataset")
    assert "NOTHING WAS REORDERED" in result.warnings[0]


def test_a_sub_database_is_reordered_alone(run, work):
    with lmdb.open(str(work / "db"), max_dbs=2) as environment:
        for name in [b"a", b"b"]:
            database = environment.open_db(name)
            with environment.begin(write=True, db=database) as transaction:
                for number in range(100):
                    transaction.put(b"%08d" % number, name * 500)
    a, b = run.shim(
        "db", *run.call(programs.sweep_sub_databases, "db"), order="full", database="b"
    ).value
    assert a == sorted(b) != b


def test_a_budget_that_cannot_work_costs_one_warning(run, database):
    command = run.call(programs.sweep, database)
    result = run.shim(database, *command, dram="1K")
    assert result.out == run.plain(*command).out
    assert len(result.warnings) == 1
    assert "set `dram` to at least" in result.warnings[0]
