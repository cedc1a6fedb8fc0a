"""A Gluon training loop, fed from RecordIO of JPEGs or PNGs as im2rec writes it.

python examples/gluon_recordio.py train.rec --classes 10 --side 28
"""

import argparse

import numpy

import forebay

vars(numpy).setdefault("bool", bool)  # MXNet needs it, and NumPy 1.24 to 1.26 lack it.
from mxnet import autograd, gluon, nd  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--side", type=int, required=True, help="to resize the images to")
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    loader = forebay.Loader(arguments.records, image_size=arguments.side, mean=0.3, std=0.35)
    net = gluon.nn.Sequential()
    net.add(gluon.nn.Dense(128, activation="relu"), gluon.nn.Dense(arguments.classes))
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "adam")
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()

    for epoch in range(arguments.epochs):
        right = 0.0
        for batch in loader:
            images, labels = (nd.array(batch[name].numpy()) for name in ["data", "label"])
            with autograd.record():
                scores = net(images)
                loss = loss_of(scores, labels)
            loss.backward()
            trainer.step(batch.size)
            right += (scores.argmax(axis=1) == labels).sum().asscalar()
        print(f"epoch {epoch}: accuracy {right / loader.stats().records:.2%}")


if __name__ == "__main__":
    main()
