"""Scores topics as forebay-lda does, with code of its own, so that any LDA's can be compared."""

import math
from typing import Any

import numpy

ALPHA = 0.1
BETA = 0.01
SWEEPS = 20

Document = dict[int, int]  # How often it has each word.


def is_held_out(number: int) -> bool:
    return number % 10 == 9


def tokens_of(document: Document) -> list[int]:
    return [word for word, times in document.items() for _ in range(times)]


def held_out_perplexity(counts: Any, documents: list[Document]) -> float:
    """`counts` is by word and topic. Every other token gives a document's topics for the rest."""
    chances = (counts + BETA) / (counts + BETA).sum(axis=0)
    topics = counts.shape[1]
    likelihood, scored = 0.0, 0
    for number, document in enumerate(documents):
        if not is_held_out(number):
            continue
        tokens = tokens_of(document)
        seen, unseen = chances[tokens[0::2]], chances[tokens[1::2]]
        mixture = numpy.ones(topics)
        for _ in range(SWEEPS):
            shares = mixture * (seen / (seen @ mixture)[:, None]).sum(axis=0)
            mixture = (ALPHA + shares) / (len(seen) + ALPHA * topics)
        likelihood += numpy.log(unseen @ mixture).sum()
        scored += len(unseen)
    return math.exp(-likelihood / scored)
