"""kill -9 at random moments, with two jobs on one cache. KILLS is the number for each consumer."""

import json
import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from consumers import ALL, BLOCK, ShrinkingLoader

KILLS = int(os.environ.get("KILLS", "20"))


def filled_blocks(run):
    """Of those that the cache could hold. It fails if one is marked as filled and is not."""
    if not any(run.cache.glob("*/*.blocks")):
        return 0, 0
    listing = run.plain(run.forebay.command, "cache", "verify", f"--cache={run.cache}", "--json")
    (file,) = [file for file in json.loads(listing.out)["files"] if file["kind"] == "blocks"]
    return file["filled_blocks"], file["blocks"]


@pytest.mark.parametrize("kind", [*ALL, ShrinkingLoader])
def test_the_next_run_is_right_and_keeps_what_was_written(run, kind):
    consumer = kind(run)
    generator = random.Random(0)
    started = time.monotonic()
    consumer.run()
    seconds = time.monotonic() - started
    kills = partly_filled = 0
    while kills < KILLS or (partly_filled == 0 and kills < 200):
        shutil.rmtree(run.cache)
        jobs = [consumer.start(), consumer.start()]
        with ThreadPoolExecutor(2) as pool:
            outcomes = pool.map(consumer.outcome_of, jobs)
            time.sleep(generator.uniform(0, seconds))
            for job in generator.sample(jobs, generator.choice([1, 2, 2])):
                with suppress(ProcessLookupError):
                    os.killpg(job.pid, signal.SIGKILL)
                time.sleep(generator.uniform(0, seconds / 8))
        for outcome in outcomes:
            is_killed = outcome.status == -signal.SIGKILL
            kills += is_killed
            is_right = outcome.out == consumer.expected[: len(outcome.out) if is_killed else None]
            assert is_right, outcome.err
            assert outcome.warnings == []
            assert is_killed or outcome.status == 0

        filled, blocks = filled_blocks(run)
        partly_filled += 0 < filled < blocks
        outcome = consumer.run()
        assert outcome.warnings == []
        assert filled == 0 or outcome.disk_bytes <= (blocks - filled) * 2 * BLOCK
        assert not any(run.cache.glob("*/*.tmp"))
    print(f"{kills} kills; {partly_filled} times the cache was left partly filled")
    assert partly_filled > 0
