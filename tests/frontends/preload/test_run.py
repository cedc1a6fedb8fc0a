"""`forebay run`, and the shim without it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import file_programs as programs


def test_the_shim_needs_libc_alone(run):
    dynamic = run.plain("readelf", "-d", run.forebay.library("preload")).out
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6"]


def test_the_engine_comes_at_the_first_use_and_brings_no_library_that_could_clash(run, tree):
    before, added = run.shim(tree, *run.call(programs.libraries_after_reading, tree / "a/03")).value
    assert (before, added) == (["libforebay_preload"], ["libforebay_host", "liburing"])


def test_variables_alone_will_do(run, tree, work):
    preloaded = {"LD_PRELOAD": run.forebay.library("preload"), "FOREBAY_CACHE": run.cache}
    data = "::" + str(tree).replace(":", "\\:") + "/"
    command = run.call(programs.read_shuffled, tree)
    expected = run.plain(*command).out
    result = run.plain(*command, FOREBAY_DATA=data, **preloaded)
    assert (result.out, result.err) == (expected, "")
    assert run.same(tree, *command).report["disk_bytes"] == 0

    result = run.plain(*command, FOREBAY_DATA=data, FOREBAY_DRAM="lots", **preloaded)
    assert (result.out, len(result.warnings)) == (expected, 1)
    assert "FOREBAY_DRAM" in result.err

    assert "cannot open /absent" in run.plain("true", FOREBAY_DATA="/absent", **preloaded).err

    alone = shutil.copy(preloaded["LD_PRELOAD"], work.parent / f"{work.name.replace(' ', '')}.so")
    result = run.plain(*command, FOREBAY_DATA=data, LD_PRELOAD=alone)
    os.unlink(alone)
    assert (result.out, len(result.warnings)) == (expected, 1)
    assert "cannot load the engine" in result.err


def test_it_works_from_a_directory_with_spaces(run, tree, work):
    build = run.forebay.command.parent.parent
    library = run.forebay.library("preload").parent.name
    for part in [
        "bin/forebay",
        f"{library}/libforebay_preload.so",
        f"{library}/forebay/libforebay_host.so",
    ]:
        (work / "my tools" / part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / part, work / "my tools" / part)
    result = run.plain(
        work / "my tools/bin/forebay", *run.launcher(tree)[1:], "sha256sum", tree / "a/03"
    )
    assert result.report["cache_read_bytes"] == 4096


def test_a_command_without_its_shim_runs_nothing(run, tree, work):
    (work / "bin").mkdir()
    alone = shutil.copy(run.forebay.command, work / "bin")
    result = run.plain(alone, *run.launcher(tree)[1:], "echo", "ran", status=1)
    assert result.out == ""
    assert "cannot find libforebay_preload.so; install Forebay again" in result.err


def test_data_in_the_page_cache_is_left_there(run, tree):
    def is_left():
        return (
            run.same(tree, "sha256sum", *programs.files_under(tree), cache=None).report[
                "disk_bytes"
            ]
            == 0
        )

    assert any(is_left() for _ in range(10))  # The kernel may evict a page at any time.
    assert list(run.work.rglob("*.blocks")) == []


def test_an_unusable_cache_costs_one_warning_among_all_processes(run, tree):
    command = run.call(programs.read_in_workers, tree, 3)
    result = run.shim(tree, *command, cache="/dev/null/cache")
    assert (result.out, len(result.warnings)) == (run.plain(*command).out, 1)


def test_the_report_is_loud_when_nothing_was_intercepted(run, tree):
    result = run.shim(tree, "echo", "--help", "--", "x")
    assert result.out == "--help -- x\n"
    assert "NOTHING WAS INTERCEPTED" in result.warnings[0]
    assert result.report["bytes"] == 0


def test_the_exit_status_is_the_commands(run, tree):
    run.shim(tree, "sh", "-c", "exit 42", status=42)
    assert run.shim(tree, "sh", "-c", "kill -SEGV $$", status=-signal.SIGSEGV).report
    assert "cannot run no-such-program" in run.shim(tree, "no-such-program", status=127).err
    run.shim(tree, tree, status=126)


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_signals_are_passed_on(run, tree, name):
    code = (
        f"import signal, sys, time; signal.signal(signal.SIG{name}, lambda *_: sys.exit(7))\n"
        "print(flush=True); time.sleep(100)"
    )
    with subprocess.Popen(
        [*run.launcher(tree), "python3", "-c", code], stdout=subprocess.PIPE
    ) as job:
        job.stdout.readline()
        job.send_signal(signal.Signals["SIG" + name])
    assert job.returncode == 7


def test_a_signal_to_the_whole_group_arrives_once(run, tree):
    """Real-time signals queue, so none is lost by merging with another."""
    code = (
        "from signal import *; first, last = SIGRTMIN, SIGRTMIN + 1\n"
        "pthread_sigmask(SIG_BLOCK, [first, last]); print(flush=True)\n"
        "sigwait([last]); print(sum(sigtimedwait([first], 0) is not None for _ in range(3)))"
    )
    with subprocess.Popen(
        [*run.launcher(tree), "python3", "-c", code], stdout=subprocess.PIPE, start_new_session=True
    ) as job:
        job.stdout.readline()
        os.killpg(job.pid, signal.SIGRTMIN)
        job.send_signal(signal.SIGRTMIN + 1)
        assert job.stdout.read() == b"1\n"


def test_killing_it_kills_the_command(run, tree):
    with subprocess.Popen(
        [*run.launcher(tree), "sh", "-c", "echo; exec sleep 1000"], stdout=subprocess.PIPE
    ) as job:
        job.stdout.readline()
        job.kill()
        assert job.communicate(timeout=100)[0] == b""


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", "true"], 2, "--data is missing"),
        (["--data", "."], 2, "a command after -- is missing"),
        (["--data", ".", "true"], 2, "a command after -- is missing"),
        (["--data", "absent", "--", "true"], 1, "absent: cannot open it"),
        (["--data", ".", "--dram", "lots", "--", "true"], 2, "dram: "),
        (["--data", ".", "--report", "precious", "--", "true"], 2, "is in the dataset"),
        (["--data", "precious", "--repeat", "2", "--", "true"], 1, "this file is text"),
    ],
)
def test_bad_usage_is_refused_before_the_command_starts(run, words, status, message):
    Path(run.work / "precious").write_text("data")
    assert message in run.plain(run.forebay.command, "run", *words, status=status).err
    assert (run.work / "precious").read_text() == "data"
