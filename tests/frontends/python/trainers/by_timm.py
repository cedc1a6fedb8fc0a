"""timm's task, prefetcher and checkpoints, joined as its train.py joins them.

by_timm.py prefetcher|plain

No package has train.py itself. Under the prefetcher, the run resumes as timm's does, at an epoch's
start; without it, within the epoch. The label is the record's id.
"""

import argparse
import sys

import common
import timm
import timm.data
import timm.data.loader
import timm.loss
import timm.optim
import timm.task
import timm.utils
import torch

PREFETCHES = sys.argv[1] == "prefetcher"
arguments = argparse.Namespace(device="cpu", dist_backend="gloo", model="test_vit")
device = timm.utils.init_distributed_device(arguments)


def make_loader(is_training, batch_size):
    options = {"is_training": is_training, "auto_augment": "rand-m9", "use_prefetcher": PREFETCHES}
    loader = common.training_loader(
        batch_size,
        fields=["x", "id"],
        transform=timm.data.create_transform(32, **options),
        collate_fn=timm.data.loader.fast_collate if PREFETCHES else None,
        shuffle=is_training,
    )
    return timm.data.loader.PrefetchLoader(loader, device=device) if PREFETCHES else loader


def train(run):
    torch.manual_seed(0)
    net = timm.create_model(arguments.model, img_size=32, num_classes=256)
    task = timm.task.ClassificationTask(net, timm.loss.LabelSmoothingCrossEntropy(), device=device)
    optimizer = timm.optim.create_optimizer_v2(net, "adamw", 0.001)
    saver = timm.utils.CheckpointSaver(net, optimizer, arguments, task=task)
    saves = run == "unbroken" and arguments.rank == 0
    loader = make_loader(True, common.BATCH_SIZE)
    first_epoch = 0
    if run == "resumed" and PREFETCHES:
        first_epoch = timm.task.resume_task_checkpoint(task, "checkpoint-0.pth.tar", optimizer)
    elif run == "resumed":
        timm.task.resume_task_checkpoint(task, "recovery-1-0.pth.tar", optimizer)
        loader.load_state_dict(torch.load("loader.pt"))
        first_epoch = loader.next_epoch
    task.prepare_distributed()

    trained = []
    for epoch in range(first_epoch, common.EPOCHS):
        loader.dataset.set_epoch(epoch)
        loader.batch_sampler.set_epoch(epoch)
        assert not loader.mixup_enabled
        for images, ids in loader:
            optimizer.zero_grad()
            task(images, ids)["loss"].backward()
            optimizer.step()
            trained.append(ids.tolist())
            if saves and not PREFETCHES and len(trained) == common.STEPS_TO_CHECKPOINT:
                saver.save_recovery(epoch)
                torch.save(loader.state_dict(), "loader.pt")
        if saves:
            saver.save_checkpoint(epoch, metric=epoch)

    evaluated = []
    with torch.inference_mode():
        for images, ids in make_loader(False, 101):
            timm.utils.reduce_tensor(net(images).mean(), arguments.world_size)
            evaluated += ids.tolist()
    facts = {"trained": trained, "evaluated": evaluated, "weights": common.digest(net)}
    common.report(run, arguments.rank, **facts)


train("unbroken")
train("resumed")
torch.distributed.destroy_process_group()
