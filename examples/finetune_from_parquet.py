"""Fine-tunes an image classifier with Hugging Face's Trainer, straight from Parquet.

python examples/finetune_from_parquet.py 'hf://datasets/ethz/food101/data/train-*'
"""

import argparse
from typing import Any

from transformers import AutoModelForImageClassification, TrainingArguments

from forebay.torch import DataLoader
from forebay.transformers import Trainer


def accuracy_of(evaluation: Any) -> dict[str, float]:
    return {"accuracy": (evaluation.predictions.argmax(1) == evaluation.label_ids).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="with the columns `image` and `label`")
    parser.add_argument("--model", default="microsoft/resnet-50")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=2e-4)
    arguments = parser.parse_args()

    both: dict[str, Any] = {
        "fields": {"pixel_values": "image", "labels": "label"},
        "image_size": arguments.image_size,
        "mean": (0.485, 0.456, 0.406),
        "std": (0.229, 0.224, 0.225),
        "upright": True,
    }
    train = DataLoader(arguments.dataset, subset="0:90%", flip=True, **both)
    held_out = DataLoader(arguments.dataset, subset="90%:", shuffle=False, **both)
    model = AutoModelForImageClassification.from_pretrained(
        arguments.model, id2label=dict(enumerate(train.classes)), ignore_mismatched_sizes=True
    )
    settings = TrainingArguments(
        "output",
        per_device_train_batch_size=32,
        num_train_epochs=arguments.epochs,
        learning_rate=arguments.rate,
        save_strategy="no",
    )
    trainer = Trainer(
        model, settings, train_dataset=train, eval_dataset=held_out, compute_metrics=accuracy_of
    )
    trainer.train()
    print(f"accuracy {trainer.evaluate()['eval_accuracy']:.2%} on {held_out.records} images")


if __name__ == "__main__":
    main()
