"""The shim's file calls."""

import os
import random
import shutil

import pytest

import file_programs as programs

STRATEGIES = ["auto", "sliding", "fixed", "none"]
SMALL = {"block_size": "64K", "dram": "2M", "cache_size": "4M"}


def size_of(tree):
    return sum(path.stat().st_size for path in programs.files_under(tree))


@pytest.mark.parametrize("calls", [programs.descriptor_calls, programs.stream_calls])
@pytest.mark.parametrize("seed", range(len(STRATEGIES)))
def test_random_calls_give_the_same_results_positions_and_errno(run, tree, calls, seed):
    result = run.same(tree, *run.call(calls, tree, seed), strategy=STRATEGIES[seed], **SMALL)
    assert result.report["bytes"] > 1_000_000


def test_every_descriptor_call_is_served(run, tree):
    report = run.same(tree, *run.call(programs.descriptor_calls, tree, 9)).report
    asked = sum(
        seen[1][0]
        for seen in run.plain(*run.call(programs.descriptor_calls, tree, 9)).value
        if isinstance(seen, list) and isinstance(seen[0], str) and seen[1][0] > 0
    )
    assert report["cache_read_bytes"] == asked


def test_a_served_stream_is_oriented_as_by_a_real_read(run, tree):
    assert run.same(tree, *run.call(programs.seek_after_ungetc, tree / "a/06")).report["bytes"] > 0


def test_streams_do_not_read_the_source_behind_the_hooks(run, tree):
    stock = run.plain(*run.call(programs.read_streams, tree)).value
    ours = run.shim(tree, *run.call(programs.read_streams, tree)).value
    for way in ["fread", "fgets", "getline", "fseek"]:
        assert ours[way] < stock[way] / 20, way  # A seek past the end reads a little.


@pytest.mark.parametrize("cache_size", ["1M", "1G"])
def test_mappings_behave_as_the_programs_own(run, tree, cache_size):
    command = run.call(programs.mapping_calls, tree / "a/b c/05")
    run.same(tree, *command, block_size="64K", cache_size=cache_size)
    warm = run.same(tree, *command, block_size="64K", cache_size=cache_size).report
    assert warm["disk_bytes"] == 0 < warm["hit_bytes"]
    assert (warm["passed_bytes"] == 0) == (cache_size == "1G")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_sequential_reader_gets_the_window(run, tree, evict, strategy):
    paths = programs.files_under(tree)
    expected = run.plain("sha256sum", *paths).out
    for _ in range(2):
        evict(tree)
        result = run.shim(tree, "sha256sum", *paths, strategy=strategy, **SMALL)
        assert result.out == expected
    report = result.report
    assert report["bytes"] == size_of(tree)
    assert report["passed_bytes"] < 0.1 * report["bytes"]
    assert report["disk_bytes"] < (0.6 if strategy in ("auto", "fixed") else 1.1) * report["bytes"]


def test_random_reads_fetch_only_what_will_stay(run, tree, evict):
    evict(tree)
    code = (
        "import os, random, sys; fd = os.open(sys.argv[1], 0); random.seed(0)\n"
        "for _ in range(300): os.pread(fd, 900, random.randrange(3_000_000))"
    )
    report = run.shim(
        tree, "python3", "-c", code, tree / "a/b c/05", strategy="fixed", **SMALL
    ).report
    assert 0 < report["disk_bytes"] == report["cache_written_bytes"]
    assert report["passed_bytes"] > 0


def test_tar_reads_a_tree_and_an_archive_from_the_cache(run, tree, work):
    run.plain("tar", "cf", "./all.tar", tree.name)
    for data, script in [
        (tree, 'tar cf - "$0" | sha256sum'),
        (work / "all.tar", "tar xOf ./all.tar | sha256sum"),
    ]:
        run.same(data, "sh", "-c", script, tree.name)
        warm = run.same(data, "sh", "-c", script, tree.name).report
        assert warm["hit_bytes"] == warm["bytes"] >= size_of(tree)


def test_forked_workers_fill_one_resident_set_even_if_its_disk_is_slow_to_flush(run, tree):
    command = run.call(programs.read_in_workers, tree, 4)
    flushes = "msync,fsync,fdatasync,sync_file_range"
    slow = ["strace", "-f", "--seccomp-bpf", "-o", "trace", f"--trace={flushes}"]
    slow.append(f"--inject={flushes}:delay_enter=3s:when=5")
    cold = run.plain(*slow, *run.launcher(tree, block_size="256K"), *command).report
    assert cold["passed_bytes"] == 0, cold["notes"]
    assert cold["disk_bytes"] < 1.1 * size_of(tree), cold["notes"]
    warm = run.same(tree, *command, block_size="256K").report
    assert (warm["disk_bytes"], warm["hit_bytes"]) == (0, 4 * size_of(tree))


@pytest.mark.parametrize("strategy", ["fixed", "none"])
def test_forks_among_threads_that_share_a_descriptor(run, tree, strategy):
    result = run.same(
        tree, *run.call(programs.fork_among_threads, tree), strategy=strategy, **SMALL
    )
    assert result.report["passed_bytes"] < result.report["bytes"] / 2


def test_a_descriptor_that_came_through_exec_is_served(run, tree):
    path = tree / "a/b c/05"
    script = '{ head -c 1000 >/dev/null; sha256sum; } <"$0"'
    assert (
        run.same(tree, "sh", "-c", script, path).report["cache_read_bytes"] == path.stat().st_size
    )


def test_links_into_and_out_of_the_named_path_are_followed(run, tree, work):
    (work / "shortcut").symlink_to(tree)
    (work / "subset").mkdir()
    (work / "subset/one").symlink_to(tree / "a/03")
    (work / "subset/loop").symlink_to(".")
    for data, path in [
        (tree, "shortcut/a/03"),
        ("shortcut", tree / "a/03"),
        ("subset", "subset/one"),
    ]:
        assert run.same(data, "sha256sum", path).report["cache_read_bytes"] == 4096


def test_the_program_owns_every_descriptor_and_signal(run, tree, work):
    (work / "other").write_text("untouched")
    result = run.same(
        tree, *run.call(programs.take_over_descriptors, tree, work / "other"), block_size="64K"
    )
    assert result.report["passed_bytes"] == 0
    run.same(tree, *run.call(programs.replace_unseen, tree / "a/03", work / "other"))
    run.same(tree, *run.call(programs.await_signal, tree))


def test_writes_pass_through_and_are_seen_at_once(run, tree):
    result = run.shim(tree, *run.call(programs.write_while_reading, tree / "a/b c/05"))
    assert result.value == ["two ", "one two ", "one two "]
    assert result.report["cache_read_bytes"] > 0


def test_a_file_that_is_already_open_for_writing_is_mapped_as_it_is(run, tree):
    assert run.shim(tree, *run.call(programs.map_while_writing, tree / "a/b c/05")).value == "new"


def rewrite_keeping_size_and_mtime(tree):
    path = tree / "a/06"
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        rewrite_keeping_size_and_mtime,
        lambda tree: shutil.copy(tree / "a/06", tree / "a/new"),
        lambda tree: (tree / "a").rename(tree / "z"),
    ],
)
def test_a_tree_changed_between_runs_is_cached_afresh(run, tree, change):
    command = run.call(programs.read_shuffled, tree)
    run.same(tree, *command)
    change(tree)
    for _ in range(3):  # The first notices it only on opening that file.
        run.same(tree, *command)
    assert run.last_report()["hit_bytes"] == size_of(tree)


def test_a_deleted_neighbour_costs_one_warning_and_one_run(run, tree):
    run.same(tree, "cat", tree / "a/03")
    for path in (tree / "a.b").glob("?[05]"):
        path.unlink()
    command = run.call(programs.read_shuffled, tree)
    result = run.shim(tree, *command)
    assert (result.out, len(result.warnings)) == (run.plain(*command).out, 1)
    assert run.same(tree, *command).report["passed_bytes"] == 0


@pytest.mark.parametrize("suffix", [".files", ".index", ".blocks"])
def test_damage_to_the_cache_costs_one_warning(run, tree, suffix):
    command = run.call(programs.read_in_workers, tree, 3)
    expected = run.same(tree, *command).out
    (path,) = run.cache.rglob("*" + suffix)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    result = run.shim(tree, *command)
    assert result.out == expected
    assert len(result.warnings) == 1
    assert "damaged" in result.warnings[0]


def test_runs_killed_at_random_leave_a_cache_that_is_right(run, tree):
    command = run.call(programs.read_in_workers, tree, 2)
    generator = random.Random(0)
    for _ in range(8):
        shutil.rmtree(run.cache, ignore_errors=True)
        killer = ["timeout", "--signal=KILL", f"{generator.uniform(0.06, 0.2):.3f}"]
        run.plain(
            "sh", "-c", '"$@"; true', "sh", *killer, *run.launcher(tree, block_size="64K"), *command
        )
        assert run.same(tree, *command, block_size="64K").report["passed_bytes"] == 0
