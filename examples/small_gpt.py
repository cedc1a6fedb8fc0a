"""Trains a small GPT on sets of tokens that are mixed by weights. It survives being killed, and
resumes on another number of ranks with the very same batches.

torchrun --nproc-per-node 2 examples/small_gpt.py web.bin code.parquet --weights 3,1
"""

import argparse
import os
from pathlib import Path

import torch
from torch import distributed, nn

from forebay.torch import DataLoader

CONTEXT, WIDTH = 32, 64
GLOBAL_BATCH_SIZE = 16
LANES = 4  # So it can run on 1, 2 or 4 ranks.
STEPS_BETWEEN_CHECKPOINTS = 10


class Gpt(nn.Module):  # type: ignore[misc]
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, WIDTH)
        self.places = nn.Parameter(torch.zeros(CONTEXT, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, dropout=0, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(WIDTH, vocabulary)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(CONTEXT, tokens.device)
        return self.head(self.layers(self.words(tokens) + self.places, future, is_causal=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--weights")
    parser.add_argument("--vocabulary", type=int, default=50257)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--checkpoint", type=Path, default=Path("gpt.pt"))
    arguments = parser.parse_args()
    ranks = int(os.environ.get("WORLD_SIZE", "1"))
    if ranks > 1:
        distributed.init_process_group("gloo")

    # One token more than the context, since each token's target is the next.
    loader = DataLoader(
        arguments.datasets,
        weights=arguments.weights,
        sequence_length=CONTEXT + 1,
        batch_size=GLOBAL_BATCH_SIZE // ranks,
        lanes=LANES,
        drop_last=True,
    )
    torch.manual_seed(0)
    net = Gpt(arguments.vocabulary).to(loader.device)
    optimizer = torch.optim.AdamW(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=arguments.steps)
    parts = {"net": net, "optimizer": optimizer, "schedule": schedule, "loader": loader}
    if arguments.checkpoint.exists():
        for name, state in torch.load(arguments.checkpoint).items():
            parts[name].load_state_dict(state)

    model = nn.parallel.DistributedDataParallel(net) if ranks > 1 else net
    while schedule.last_epoch < arguments.steps:
        for (tokens,) in loader:
            loss = nn.functional.cross_entropy(model(tokens[:, :-1]).mT, tokens[:, 1:])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            step = schedule.last_epoch
            # The sum over all ranks tells the global batch from any other.
            totals = torch.stack([loss.detach().double() / ranks, tokens.sum().double()])
            if ranks > 1:
                distributed.all_reduce(totals)
            if loader.rank == 0:
                print(f"step {step}: loss {totals[0]:.3f}, sum of tokens {totals[1]:.0f}")
            if loader.rank == 0 and step % STEPS_BETWEEN_CHECKPOINTS == 0:
                unfinished = arguments.checkpoint.with_suffix(".new")
                torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
                unfinished.replace(arguments.checkpoint)
            if step == arguments.steps:
                break
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
