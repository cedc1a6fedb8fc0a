"""How good an order is: the accuracy that it would give if the records were sorted by class."""

import random
import statistics

from rig import datasets
from rig.bench import BATCH_SIZE, Bench
from rig.perceptron import Batches, accuracies

TRAININGS = 4  # From different weights.


def accuracy(bench: Bench, batches: Batches, records: int, converts: bool) -> dict[str, float]:
    """Record N stands for the Nth of as many images of Fashion-MNIST, sorted by class.

    A conversion can also shuffle them once, which is the same order on permuted images.
    """
    everything = sorted(datasets.labelled_images("train"), key=lambda pair: pair[0])
    images = [everything[n * len(everything) // records] for n in range(records)]
    runs = [batches] * TRAININGS
    for seed in range(TRAININGS if converts else 0):
        places = random.Random(seed).sample(range(records), records)
        runs.append([[places[number] for number in batch] for batch in batches])
    each = accuracies(bench, images, runs)
    result = {"accuracy": statistics.mean(each[:TRAININGS])}
    return result | (
        {"accuracy_preshuffled": statistics.mean(each[TRAININGS:])} if converts else {}
    )


def full_shuffle_accuracy(bench: Bench, records: int, epochs: int) -> float:
    generator = random.Random(0)
    orders = [generator.sample(range(records), records) for _ in range(epochs)]
    starts = range(0, records, BATCH_SIZE)
    batches = [order[start : start + BATCH_SIZE] for order in orders for start in starts]
    return accuracy(bench, batches, records, converts=False)["accuracy"]
