"""`forebay warm`, and `forebay cache ls`, `verify` and `clear`."""

import gzip
import os
import subprocess
import time

import pytest

from slow_disk import slow_disk


@pytest.fixture
def forebay(run):
    def call(*words, status=0):
        return run.plain(
            run.forebay.command, *words, "--cache", run.cache, "--json", status=status
        ).value

    return call


@pytest.fixture
def table(work):
    rows = "".join(f"{row % 7 // 6},{row}\n" for row in range(20_000))
    (work / "a.csv.gz").write_bytes(gzip.compress(f"label,x\n{rows}".encode()))
    return work / "a.csv.gz"


def kinds(report):
    return sorted((file["dataset"] or "", file["kind"]) for file in report["files"])


@pytest.mark.parametrize("flags", [[], ["--rank=1", "--world-size=2"]])
def test_a_job_finds_what_was_warmed(forebay, make_lmdb, flags):
    database = make_lmdb("db", 2000, 9000)
    options = [database, "--dram=4M", "--strategy=fixed", *flags]
    warmed = forebay("warm", *options)
    assert warmed["disk_bytes"] + warmed["index_disk_bytes"] >= warmed["cached_bytes"]
    assert warmed["cached_bytes"] >= warmed["plan"]["file_bytes"]
    assert forebay("warm", *options)["disk_bytes"] == 0
    assert forebay("read", *options, "--seed=4")["epochs"][0]["disk_bytes"] == 0
    assert "keeps no blocks" in str(forebay("warm", database, "--strategy=none")["notes"])


def test_the_default_cache_leaves_a_home_that_is_on_a_share(run, work, make_lmdb):
    database = make_lmdb("db", 200, 9000)
    (scratch := work / "scratch").mkdir()
    with slow_disk(run, database) as share:
        home = {"XDG_CACHE_HOME": share / "absent", "TMPDIR": scratch}
        report = run.plain(
            run.forebay.command, "read", share, "--dram=1500K", "--json", **home
        ).value
        listed = run.plain(run.forebay.command, "cache", "ls", "--json", **home).value
    assert f"the cache is under {scratch}," in str(report["notes"])
    assert [file["kind"] for file in listed["files"]].count("blocks") == 1
    assert len(list(scratch.glob("forebay-*/*.blocks"))) == 1


def test_ls_names_each_files_dataset_and_makes_nothing(run, forebay, make_lmdb, table):
    assert forebay("cache", "ls")["files"] == []
    assert not run.cache.exists()
    database = make_lmdb("db", 200, 9000)
    forebay("warm", "db/")
    forebay("read", table.name, "--order=balanced")
    assert kinds(forebay("cache", "ls", table)) == [
        (str(table), kind) for kind in ["classes", "index", "unpacked"]
    ]
    blocks = next(
        file for file in forebay("cache", "ls", database)["files"] if file["kind"] == "blocks"
    )
    assert blocks["filled_blocks"] == blocks["blocks"] > 1
    assert forebay("cache", "ls") == forebay("cache", "ls")


def test_verify_finds_a_flipped_bit_in_any_file_and_jobs_mend_it(run, forebay, make_lmdb, table):
    def use():
        forebay("read", "db")
        forebay("read", table, "--order=balanced")

    make_lmdb("db", 200, 9000)
    use()
    for file in list(run.cache.glob("*/*")):
        forebay("cache", "verify")
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
        report = forebay("cache", "verify", status=1)
        assert [entry["name"] for entry in report["files"] if entry["damage"]] == [file.name]
        use()


def test_clear_leaves_what_is_in_use_and_what_is_not_ours(run, work, forebay, make_lmdb, table):
    busy, idle = make_lmdb("busy", 200, 9000), make_lmdb("idle", 200, 9000)
    forebay("warm", idle)
    forebay("read", table)
    folder = run.cache / f"forebay-{os.geteuid()}"
    theirs = [run.cache / "model.index", folder / "notes.tmp", work / "target"]
    for file in theirs:
        file.write_text("precious")
    (folder / f"{'0' * 16}.index").symlink_to(work / "target")

    assert forebay("cache", "clear", idle)["removed_bytes"] > 1e6
    assert {dataset for dataset, _ in kinds(forebay("cache", "ls"))} == {str(table)}
    with subprocess.Popen(run.forebay.read_command(busy, cache=run.cache, step_ms=100_000)) as job:
        try:
            while "blocks" not in str(kinds(forebay("cache", "ls"))) and job.poll() is None:
                time.sleep(0.02)
            assert kinds(forebay("cache", "clear")) == [(str(busy), "blocks"), (str(busy), "index")]
        finally:
            job.kill()
    assert forebay("cache", "clear")["files"] == []
    assert [file.read_text() for file in theirs] == ["precious"] * 3


def test_the_dataset_that_was_used_longest_ago_makes_way(run, forebay, make_lmdb):
    for name in "abc":
        make_lmdb(name, 500, 9000)
    for name in "abac":
        forebay("read", name, "--cache-size=10M")
        time.sleep(0.02)
    report = forebay("cache", "ls")
    sets = [file for file in report["files"] if file["kind"] == "blocks"]
    cut = [file["dataset"] for file in sets if file["filled_blocks"] < file["blocks"]]
    assert len(sets) == 3
    assert [name.split("/")[-1] for name in cut] == ["b"]
    assert report["bytes"] <= 10 << 20
    assert all(file.stat().st_mode & 0o077 == 0 for file in run.cache.rglob("*"))


def test_verify_does_not_pass_a_mistyped_name(run, forebay, table):
    forebay("warm", table)
    for names in [["--cache", "absent"], ["absent", "--cache", run.cache]]:
        result = run.plain(run.forebay.command, "cache", "verify", *names, status=1)
        assert "absent" in result.err
