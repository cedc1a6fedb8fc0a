"""timm's parts, in a loop that uses a loader as its train.py does. That is not in its package."""

import argparse

import common
import timm
import timm.data
import timm.loss
import timm.optim
import timm.utils
import torch

arguments = argparse.Namespace(device="cpu", dist_backend="gloo")
timm.utils.init_distributed_device(arguments)
augment = timm.data.create_transform(32, is_training=True, auto_augment="rand-m9", re_prob=0.25)


def train(run):
    torch.manual_seed(0)
    net = timm.create_model("test_vit", img_size=32, num_classes=4)
    optimizer = timm.optim.create_optimizer_v2(net, "adamw", 0.001)
    loader = common.training_loader(transform=augment)
    parts = {"net": net, "optimizer": optimizer, "loader": loader}
    if run == "resumed":
        for name, state in torch.load("recovery.pt").items():
            parts[name].load_state_dict(state)
    model = torch.nn.parallel.DistributedDataParallel(net)
    trained = []
    for epoch in range(loader.next_epoch, common.EPOCHS):
        loader.dataset.set_epoch(epoch)
        loader.batch_sampler.set_epoch(epoch)
        assert not loader.mixup_enabled
        for images, labels, ids in loader:
            optimizer.zero_grad()
            loss = timm.loss.LabelSmoothingCrossEntropy()(model(images), labels)
            loss.backward()
            optimizer.step()
            trained.append(ids.tolist())
            if (
                run == "unbroken"
                and len(trained) == common.STEPS_TO_CHECKPOINT
                and arguments.rank == 0
            ):
                torch.save({name: part.state_dict() for name, part in parts.items()}, "recovery.pt")

    evaluated = []
    with torch.inference_mode():
        for _, labels, ids in common.evaluation_loader(101):
            timm.utils.reduce_tensor(labels.float().mean(), arguments.world_size)
            evaluated += ids.tolist()
    facts = {"trained": trained, "evaluated": evaluated, "weights": common.digest(net)}
    common.report(run, arguments.rank, **facts)


train("unbroken")
train("resumed")
torch.distributed.destroy_process_group()
