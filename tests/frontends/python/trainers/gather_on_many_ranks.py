"""accelerate cuts only the end of a gather, and on three ranks the second may have padding too."""

import accelerate
import common
import torch

from forebay.torch import DataLoader

accelerator = accelerate.Accelerator(cpu=True)
gathered = {}
for name, options in {
    "plain": {"batch_size": 8},
    "of one": {"batch_size": 1},
    "lanes": {"batch_size": 8, "lanes": 12},
    "transformed": {"batch_size": 8, "transform": tuple, "num_workers": 1},
}.items():
    loader = accelerator.prepare(DataLoader("data/id.npy", **options))
    gathered[name] = torch.cat([accelerator.gather_for_metrics(ids) for (ids,) in loader]).tolist()

group = [torch.distributed.new_group(ranks) for ranks in [[0, 2], [1]]][
    accelerator.process_index % 2
]
share = [n for (ids,) in DataLoader("data/id.npy", process_group=group) for n in ids.tolist()]
common.report("gathered", accelerator.process_index, gathered=gathered, share=share)
accelerator.wait_for_everyone()
