"""A source that changes, fails or stalls."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import threading
import time

import pytest

import consumers
import rig
from slow_disk import slow_disk

TICK = 0.02  # Of the files' clock.
NOTICE = 2  # A loader looks at its source once a second.


def test_one_rewritten_between_runs_with_its_size_and_time_is_noticed(consumer):
    consumer.run()
    before = {path: path.stat() for path in consumer.path.iterdir()}
    consumer.write(1)
    for path, status in before.items():
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert (path.stat().st_size, path.stat().st_ino) == (status.st_size, status.st_ino)
    time.sleep(TICK)
    assert consumer.run().warnings == []
    consumer.run_warm()


def test_a_file_added_to_a_folder_is_noticed(run, work):
    for number, name in enumerate(["a/0.bin", "b/1.bin", "a/2.bin", "c/3.bin"]):
        (work / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (work / "set" / name).write_bytes(b"%d" % number)
        if number > 0:
            run.plain(*run.forebay.read_command(work / "set", cache=run.cache, dump="got"))
            assert sorted((work / "got").read_text()) == [*map(str, range(number + 1))]


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def zero(path):
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


def zero_with_old_time(path):
    before = path.stat()
    zero(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [cut, zero, zero_with_old_time])
@pytest.mark.parametrize("is_cached", [False, True])
def test_a_change_during_a_run_stops_a_loader_before_any_new_byte(run, change, is_cached):
    loader = consumers.Loader(run)
    loader.run()
    job = loader.start_and_pause(strategy="auto" if is_cached else "none")
    change(loader.last_file)
    time.sleep(NOTICE if is_cached else 0)
    outcome = loader.outcome_of(job)
    assert outcome.status == 1
    assert f"{loader.last_file}: the file" in outcome.err
    assert "changed while it was being read" in outcome.err
    is_right = loader.expected.startswith(outcome.out)
    assert is_right


@pytest.mark.parametrize("change", [cut, zero, zero_with_old_time, os.unlink])
def test_a_loader_notices_a_change_to_one_of_many_cached_files(run, work, change):
    for name in ["a/0.bin", "b/1.bin"]:
        (work / "set" / name).parent.mkdir(parents=True)
        (work / "set" / name).write_bytes(b"x" * 100_000)
    loader = consumers.Loader(run)
    loader.path = work / "set"
    job = loader.start_and_pause(epochs=1000, batch_size=1)
    change(work / "set/b/1.bin")
    time.sleep(NOTICE)
    cause = "been moved or removed" if change is os.unlink else "changed"
    assert f"set/b/1.bin: the file has {cause}" in loader.outcome_of(job).err


def flip_one_byte_with_old_time(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size * 5 // 7)
        file.write(b"y")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def chmod_to_the_same_mode(path):
    path.chmod(path.stat().st_mode)


def link(path):
    os.link(path, path.parents[2] / path.name)


def replace_with_a_copy(path):
    shutil.copy2(path, path.parents[2] / "copy").replace(path)


@pytest.mark.parametrize("strategy", ["fixed", "none"])
def test_a_change_of_metadata_does_not_stop_a_loader_and_hides_no_later_one(run, work, strategy):
    touches = [chmod_to_the_same_mode, link, replace_with_a_copy]
    files = [work / f"set/{number}/{number}.bin" for number in range(len(touches))]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_bytes(b"x" * 100_000)
    loader = consumers.Loader(run)
    loader.path = work / "set"
    job = loader.start_and_pause(epochs=1000, batch_size=1, strategy=strategy)
    for touch, file in zip(touches, files, strict=True):
        touch(file)
    time.sleep(NOTICE)
    for _ in range(2500):
        assert set(job.stdout.read(4000)) == set(b"x")
    # Only a cached copy can show so small a change; without one, no byte is stale.
    (flip_one_byte_with_old_time if strategy == "fixed" else zero_with_old_time)(files[1])
    time.sleep(NOTICE)
    assert "set/1/1.bin: the file has changed" in loader.outcome_of(job).err


@pytest.mark.parametrize("change", [cut, zero])
def test_a_program_under_the_shim_sees_a_change_as_it_would_without(run, change):
    shim = consumers.ShimOnFiles(run)
    shim.run()
    job = shim.start_and_pause()
    change(shim.last_file)
    shim.expected = b"".join(path.read_bytes() for path in sorted(shim.path.iterdir()))
    assert "changed during the run" in shim.finish(job).err


def with_errors(consumer, when):
    """A prefix, under which some of each thread's preads of the last file fail."""
    injection = ["-e", "trace=pread64", "-e", f"inject=pread64:error=EIO:when={when}"]
    return ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-P", consumer.last_file, *injection]


@pytest.mark.parametrize("kind", [consumers.Loader, consumers.ShimOnFiles])
def test_a_passing_error_is_retried(run, kind):
    consumer = kind(run)
    (warning,) = consumer.run(*with_errors(consumer, "1"), io="pread").warnings
    assert "trying again after an error (Input/output error)" in warning
    consumer.run_warm()


def test_only_one_round_of_opens_waits_out_its_retries(run, work):
    for number in range(400):
        (work / f"set/{number % 2}").mkdir(parents=True, exist_ok=True)
        (work / f"set/{number % 2}/{number}.bin").write_bytes(b"data")
    loader = run.forebay.read_command(work / "set", cache=run.cache, strategy="none")
    run.plain(*loader)
    files = [f"--trace-path={path}" for path in work.glob("set/*/*") if path.stem != "0"]
    injection = ["-e", "trace=openat", "-e", "inject=openat:error=EIO"]
    failing = ["strace", "-f", "-ttt", "-o", "trace", *files, *injection]
    assert "cannot open it: Input/output error" in run.plain(*failing, *loader, status=1).err
    tries = {}
    for time_of_try, path in re.findall(r'(\S+) openat.*?"(.*?)"', (work / "trace").read_text()):
        tries.setdefault(path, []).append(float(time_of_try))
    paused = [path for path, times in tries.items() if times[-1] - times[0] > 2.5]
    assert 1 <= len(paused) <= 32


def test_a_lasting_error_names_file_and_offset(run):
    jobs = [kind(run, kind.__name__) for kind in [consumers.Loader, consumers.ShimOnFiles]]
    running = [each.start(*with_errors(each, "1+"), io="pread") for each in jobs]
    outcomes = [each.outcome_of(job) for each, job in zip(jobs, running, strict=True)]
    for each, outcome in zip(jobs, outcomes, strict=True):
        assert f"{each.last_file}: cannot read at offset " in outcome.err
        is_right = each.expected.startswith(outcome.out)
        assert is_right
    assert outcomes[0].status == 1


def test_a_stall_is_reported_and_ctrl_c_still_works(run, work, monkeypatch):
    # With more files, or with liblmdb, the program's own open or page fault would stall.
    monkeypatch.setattr(consumers.ShimOnFiles, "records_per_file", consumers.RECORDS)
    (work / "source").mkdir()
    jobs = [consumers.Loader(run, "source/loader")]
    jobs += [consumers.ShimOnFiles(run, f"source/shim-{call}") for call in ["read", "fstat"]]
    with slow_disk(run, work / "source", rate="1GB") as disk:
        for each in jobs:
            each.path = disk / each.path.name
        running = [jobs[0].start_and_pause(strategy="none", save_state="state")]
        running += [each.start_and_pause(strategy="none") for each in jobs[1:]]
        # The emulated disk evicts the page that this reads, which also expires the file's cached
        # attributes. So the last job stalls in the shim's fstat, before any read.
        with (jobs[-1].path / "000").open("rb") as file:
            os.pread(file.fileno(), 1, len(jobs[-1].expected) - 1)
        # The kernel lets nobody leave a request that FUSE has begun, so wait for those to end.
        counters = None
        while counters != (counters := rig.disk_counters(disk)):
            time.sleep(0.5)
        daemon = int(
            subprocess.check_output(["pgrep", "-P", str(os.getpid()), "-f", "emulate-disk"])
        )
        os.kill(daemon, signal.SIGSTOP)
        try:
            for job in running:
                threading.Thread(target=job.stdout.read, daemon=True).start()
            for each, job in zip(jobs, running, strict=True):
                assert select.select([job.stderr], [], [], 100)[0], each
                warning = job.stderr.readline().decode()
                assert str(each.path) in warning and "had not answered for 10 s" in warning
                os.killpg(job.pid, signal.SIGINT)
                assert job.wait(100) in (-signal.SIGINT, 128 + signal.SIGINT)
        finally:
            os.kill(daemon, signal.SIGCONT)
            for job in running:
                job.kill()
    assert json.loads((work / "state").read_text())["batches"] > 0
