"""examples/stages under the real mpirun, with TCP on loopback between its ranks."""

import json
import random
import shutil

import numpy
import pytest

import count_words
import rig
from benchmarks.perplexity import held_out_perplexity, is_held_out
from rig.launchers import mpirun

TCP = ["--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo", "--mca", "osc", "pt2pt"]
RANKS = 4


def start(run, program, *arguments, ranks=RANKS, transport=TCP, status=0):
    path = run.forebay.command.with_name(program)
    return run.plain(*mpirun(ranks), *transport, path, *arguments, status=status)


@pytest.fixture
def skewed(work):
    """The last quarter of the records, one rank's share, is 300 times as long as the rest."""
    generator = random.Random(0)
    lengths = [3] * 751 + [900] * 250
    documents = [dict.fromkeys(sorted(generator.sample(range(5000), n)), 1) for n in lengths]
    count_words.write(work / "skewed.rec", 5000, documents)
    return documents


@pytest.fixture(scope="module")
def fortunes():
    return count_words.count(count_words.fortunes())


@pytest.mark.parametrize(("staleness", "transport"), [(0, TCP), (3, TCP), (1, [])])
def test_the_layer_keeps_its_promises(run, work, skewed, staleness, transport):
    start(run, "stages_probe", "skewed.rec", staleness, transport=transport)
    logs = [
        [json.loads(line) for line in (work / f"rank-{rank}.log").read_text().splitlines()]
        for rank in range(RANKS)
    ]
    steps = 16
    assert [len(log) for log in logs] == [2 * steps] * RANKS

    lags = set()
    for log in logs:
        for step, batch in enumerate(log):
            lags.add(step - next(s for s, ranks in enumerate(batch["seen"]) if ranks != RANKS))
            assert staleness > 0 or not any(batch["seen"][step:])
        assert log[steps]["seen"][:steps] == [RANKS] * steps
    assert max(lags) == staleness, "the others run as far ahead of the slow rank as they may"

    for first, visited in [(0, lambda _: 0), (steps, lambda number: 1 + number)]:
        shares = [[r for batch in log[first:][:steps] for r in batch["records"]] for log in logs]
        expected = [[n, visited(n), list(document)] for n, document in enumerate(skewed)]
        assert sorted(record for share in shares for record in share) == expected
        loads = [sum(len(keys) for _, _, keys in share) for share in shares]
        assert max(loads) < 1.05 * min(loads)


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("throw", 1, ": no good"),
        ("undeclared", 1, "uses row 1999 of 'visits' without saying so"),
        ("kill", 137, "signal 9"),
    ],
)
def test_a_fault_on_one_rank_ends_the_job(run, skewed, fault, status, message):
    result = start(run, "stages_probe", "skewed.rec", 2, fault, status=status)
    assert result.err.count(message) == 1


def test_lda_on_four_ranks_learns_what_one_does_and_repeats(run, work, fortunes):
    words, documents = fortunes
    count_words.write(work / "fortunes.rec", len(words), documents)
    (work / "fortunes.vocab").write_text(" \r\n".join(words) + "\r\n \r\n", "utf-8-sig")

    def lda(ranks, staleness):
        flags = ["--epochs=3", "--topics", 5, "--json", "--counts=counts", "--staleness", staleness]
        batch = ["--batch-size", 1024 // ranks]
        report = start(run, "forebay-lda", "fortunes.rec", *flags, *batch, ranks=ranks).value
        return report, numpy.loadtxt(work / "counts")

    alone, _ = lda(1, 2)
    report, counts = lda(RANKS, 2)
    assert report["perplexity"] == pytest.approx(alone["perplexity"], rel=0.03)
    assert report["perplexity"] == pytest.approx(held_out_perplexity(counts, documents), rel=1e-4)
    assert report["topics"] == [
        [words[word] for word in numpy.argsort(-topic, kind="stable")[:10]] for topic in counts.T
    ]
    for rank in report["ranks"]:
        assert min(rank.values()) > 0
        assert sum(rank.values()) <= report["seconds"]

    # No update is lost or made twice: each epoch adds the corpus to a fifth of what was there.
    occurrences = numpy.zeros(len(words))
    for number, document in enumerate(documents):
        if not is_held_out(number):
            occurrences[list(document)] += list(document.values())
    assert counts.sum(axis=1) == pytest.approx(1.24 * occurrences, rel=1e-4)

    assert (lda(RANKS, 0)[1] == lda(RANKS, 0)[1]).all()


def test_lda_finds_planted_topics_in_what_the_sagemaker_sdk_wrote(run):
    script = """
import numpy, scipy.sparse, sagemaker.amazon.common as common
random = numpy.random.default_rng(0)
counts = numpy.zeros((3000, 30), int)
for row in counts:
    first = 10 * random.integers(3)
    row[first : first + 10] = random.poisson(2, 10)
counts[5] = 0
with open("planted.rec", "wb") as file:
    common.write_spmatrix_to_sparse_tensor(file, scipy.sparse.csr_matrix(counts))
"""
    run.plain(rig.READERS_PYTHON, "-c", script)
    flags = ["--topics=3", "--epochs=10", "--batch-size=64", "--staleness=0"]
    lines = start(run, "forebay-lda", "planted.rec", *flags, ranks=2).out.splitlines()
    topics = sorted(sorted(map(int, line.split(":")[1].split())) for line in lines[:3])
    assert topics == [list(range(first, first + 10)) for first in (0, 10, 20)]
    assert lines[4].startswith("held-out perplexity 10.")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["bad.rec"], 1, "bad.rec: record 900 needs row 50 of 'words', which has only 50"),
        (["absent.rec"], 1, "absent.rec"),
        (["db"], 1, "db: record 0 is not a sparse vector"),
        (["bad.rec", "--vocabulary=two"], 1, "two: it has 2 lines, but the corpus has 50 words"),
        (["bad.rec", "--topics=0"], 2, "topics: '0' will not do"),
        (["bad.rec", "--cache-size", "lots"], 2, "cache-size"),
    ],
)
def test_lda_says_once_what_is_wrong(run, work, make_lmdb, arguments, status, message):
    count_words.write(work / "bad.rec", 50, [{50 if n == 900 else 7: 1} for n in range(1000)])
    make_lmdb("db", 1, 100)
    (work / "two").write_text("a\nb\n")
    result = start(run, "forebay-lda", *arguments, ranks=2, status=status)
    [line] = [line for line in result.err.splitlines() if line.startswith("forebay-lda")]
    assert message in line


def test_ranks_with_different_data_do_not_wait_for_ever(run, work, skewed):
    shutil.copy(work / "skewed.rec", work / "0.rec")
    count_words.write(work / "1.rec", 5000, skewed[:500])
    lda = run.forebay.command.with_name("forebay-lda")
    script = '"$0" "$OMPI_COMM_WORLD_RANK.rec" --batch-size=16'
    result = run.plain(*mpirun(2), "sh", "-c", script, lda, status=1)
    assert "rank 1: 1.rec: it has 500 records in 16 batches here, but 1001 in 32" in result.err
