"""The shim on tiers other than an ordinary file."""

import tempfile

import pytest

import file_programs
import lmdb_programs

SMALL = {"block_size": "64K", "dram": "2M", "cache_size": "4M"}


def require_node_0(run, data):
    """A container may forbid binding, and the page cache may have taken all that was free."""
    report = run.forebay.read(data, run.cache, tier="numa:0")
    if report["plan"]["streamed_bytes"] > 0 or report["plan"]["tier"] != "numa":
        pytest.skip(str(report["notes"]))


def test_the_datasets_of_a_process_share_out_a_private_tier(run, make_lmdb):
    paths = [make_lmdb(name, 400, 20_000) for name in "ab"]
    require_node_0(run, paths[0])
    command = run.call(lmdb_programs.sweep_together, paths, 8)
    report = run.same(paths, *command, tier="numa:0", strategy="fixed", **SMALL).report
    assert 3 << 20 < report["cache_written_bytes"] <= 4 << 20


@pytest.mark.parametrize("tier", ["emulated", "numa:0"])
@pytest.mark.parametrize("strategy", ["fixed", "sliding"])
@pytest.mark.parametrize("parent", ["/var/tmp", "/dev/shm"])
def test_cursors_and_forks_get_the_same_bytes(run, make_lmdb, tier, strategy, parent):
    data = make_lmdb("db", 600, 20_000)
    if tier == "numa:0":
        require_node_0(run, data)
    with tempfile.TemporaryDirectory(dir=parent) as cache:
        command = run.call(lmdb_programs.fork_with_pointers, data, 300)
        result = run.shim(data, *command, tier=tier, strategy=strategy, cache=cache, **SMALL)
    assert result.out == run.plain(*command).out
    # The parent's sliding window leaves its child none.
    assert all(strategy == "sliding" and "has room for only" in text for text in result.warnings)
    assert result.report["cache_read_bytes"] > 1_000_000


def test_emulated_nvram_times_read_calls_and_says_what_it_cannot(run, tree):
    command = run.call(file_programs.read_shuffled, tree)
    report = run.same(tree, *command, tier="emulated:read=20MB").report
    # Each block is read once more, for its checksum.
    assert report["seconds"] > 1.9 * report["cache_read_bytes"] / 20e6 > 0.6
    assert any("not its own loads from a mapping" in note for note in report["notes"])
