"""Learns clicks from a CSV of any size, with an embedding for each value of a categorical column.

python examples/recommender.py clicks.csv --categorical user,item --dram 64M
"""

import argparse

import torch
from torch import nn

from forebay.torch import DataLoader

BUCKETS = 1 << 16  # Forebay hashes each value to 63 bits, so there is no vocabulary to build.
WIDTH = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="with a label of 0 or 1, numbers and categories")
    parser.add_argument("--categorical", default="", help="columns of ids that look like numbers")
    parser.add_argument("--dram", default="2G", help="the most memory that the loader may use")
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()

    loader = DataLoader(
        arguments.table, batch_size=1024, categorical=arguments.categorical, dram=arguments.dram
    )
    embeddings = nn.Embedding(BUCKETS, WIDTH, device=loader.device)
    nn.init.normal_(embeddings.weight, std=0.01)
    head = nn.Sequential(nn.LazyLinear(64), nn.ReLU(), nn.Linear(64, 1)).to(loader.device)
    optimizer = torch.optim.Adam([*embeddings.parameters(), *head.parameters()], 0.01)

    for epoch in range(arguments.epochs):
        right = 0
        for continuous, categorical, clicked in loader:
            features = [continuous.nan_to_num(), embeddings(categorical % BUCKETS).flatten(1)]
            scores = head(torch.cat(features, 1)).squeeze(1)
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(scores, clicked.float()).backward()
            optimizer.step()
            right += int(((scores > 0) == clicked).sum())
        print(f"epoch {epoch}: {loader.stats()}")
        print(f"accuracy {right / loader.stats().records:.2%}")


if __name__ == "__main__":
    main()
