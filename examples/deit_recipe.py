"""Trains a small vision transformer on class folders, with DeiT's recipe.

    python deit_recipe.py imagenet/train --epochs 300 --model deit_tiny_patch16_224

Forebay crops, applies RandAugment, normalises and erases. Mixup and CutMix join whole images, so
they run here, on the trainer's device.
"""

import argparse

import timm
import torch
from torchvision.transforms import v2

from forebay.torch import DataLoader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("--model", default="deit_tiny_patch16_224")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=300)
    arguments = parser.parse_args()

    loader = DataLoader(
        arguments.train,
        arguments.batch_size,
        drop_last=True,
        image_size=arguments.image_size,
        crop="random",
        flip=True,
        interpolation="bicubic",
        augment="rand-m9-mstd0.5-inc1",
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
        erase=(0.25, "noise"),
    )
    classes = len(loader.classes)
    mix = v2.RandomChoice(
        [v2.MixUp(alpha=0.8, num_classes=classes), v2.CutMix(num_classes=classes)]
    )

    torch.manual_seed(0)
    net = timm.create_model(arguments.model, num_classes=classes, img_size=arguments.image_size)
    net.to(loader.device)
    optimizer = torch.optim.AdamW(net.parameters(), 5e-4, weight_decay=0.05)
    for epoch in range(arguments.epochs):
        total = torch.zeros((), device=loader.device)
        for images, labels in loader:
            images, targets = mix(images, labels)
            loss = torch.nn.functional.cross_entropy(net(images), targets, label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        print(f"epoch {epoch}: loss {total / len(loader):.3f}; {loader.stats()}")


if __name__ == "__main__":
    main()
