"""The part of the benchmark that runs examples/stages: LDA on one rank and on two."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import rig
from benchmarks.programs import program
from rig.bench import Bench
from rig.launchers import mpirun

sys.path.append(str(rig.EXPERIMENTS.parent / "examples/stages"))
import count_words

TOPICS = 20
SEEDS = range(3)


def run_lda(bench: Bench, corpus: Path, ranks: int, seed: int) -> rig.Report:
    """With `wall`, the seconds that mpirun takes."""
    options = {"topics": TOPICS, "epochs": 30, "seed": seed, "cache": bench.cache, "json": True}
    command = [*mpirun(ranks), str(bench.programs / "forebay-lda"), str(corpus)]
    start = time.monotonic()
    report: rig.Report = json.loads(subprocess.check_output([*command, *rig.as_flags(options)]))
    return report | {"wall": time.monotonic() - start}


def median(reports: list[rig.Report], key: str) -> float:
    return float(statistics.median(report[key] for report in reports))


def scaling(bench: Bench, title: str, corpus: Path) -> float:
    """In turns; the medians. Returns one rank's perplexity."""
    turns = [[run_lda(bench, corpus, ranks, seed) for ranks in (1, 2)] for seed in SEEDS]
    one, two = ([turn[index] for turn in turns] for index in (0, 1))
    slow, fast = median(one, "wall"), median(two, "wall")
    bench.row(f"{title}: two ranks / one", f"{fast:.1f} s, {slow:.1f} s", slow / fast, ">= 1.5")

    def share(key: str) -> float:
        means = (statistics.mean(rank[key] for rank in r["ranks"]) / r["seconds"] for r in two)
        return 100 * float(statistics.median(means))

    waits = f"data {share('data_wait_seconds'):.1f}%, "
    waits += f"parameters {share('parameter_wait_seconds'):.1f}%"
    bench.row(f"{title}: at barriers, in %", waits, share("barrier_seconds"), "<= 10")
    alone, together = median(one, "perplexity"), median(two, "perplexity")
    both = f"{together:.0f} and {alone:.0f}"
    bench.row(f"{title}: perplexities apart, in %", both, 100 * abs(together / alone - 1), "<= 3")
    return alone


def on_ranks(bench: Bench) -> None:
    words, documents = count_words.count(count_words.dictionary_entries())
    corpus = bench.work / "gcide.rec"
    count_words.write(corpus, len(words), documents)
    ours = scaling(bench, "LDA", corpus)

    arguments = [str(TOPICS), str(len(words)), "1"]
    command = program("gibbs_lda", rig.HOSTS / "lda/bin/python") + arguments
    pairs = json.dumps([list(document.items()) for document in documents])
    theirs = float(subprocess.check_output(command, input=pairs, text=True))
    both = f"{ours:.0f} and {theirs:.0f}"
    bench.row("LDA: perplexity above tomotopy's, in %", both, 100 * (ours / theirs - 1), "<= 5")

    count_words.write(corpus, len(words), sorted(documents, key=len))
    scaling(bench, "LDA, sorted by length", corpus)
