"""gibbs_lda TOPICS WORDS SEED: trains tomotopy on the JSON documents of standard input."""

import json
import sys

import numpy
import tomotopy

from benchmarks.perplexity import ALPHA, BETA, held_out_perplexity, is_held_out, tokens_of

ITERATIONS = 1000


def main() -> None:
    topics, words, seed = map(int, sys.argv[1:])
    documents = [dict(pairs) for pairs in json.load(sys.stdin)]
    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=BETA, seed=seed)
    model.optim_interval = 0  # Or it would come to differ from the scoring's alpha.
    for number, document in enumerate(documents):
        if not is_held_out(number):
            model.add_doc([str(word) for word in tokens_of(document)])
    model.train(ITERATIONS, workers=1)

    counts = numpy.zeros((words, topics))
    numbers = numpy.array([int(word) for word in model.vocabs])
    for trained in model.docs:
        numpy.add.at(counts, (numbers[trained.words], trained.topics), 1)
    print(held_out_perplexity(counts, documents))


if __name__ == "__main__":
    main()
