import common
import torch
from transformers import TrainingArguments

from forebay.transformers import Trainer

FIELDS = {"pixel_values": "x", "label": "y", "ids": "id"}


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net, self.trained = common.make_net(), []

    def forward(self, pixel_values, labels, ids):
        if not self.training:
            return {"loss": ids.float().mean(), "logits": ids}
        self.trained.append(ids.tolist())
        return {"loss": torch.nn.functional.cross_entropy(self.net(pixel_values), labels)}


def train(run, **resuming):
    arguments = TrainingArguments(
        run,
        use_cpu=True,
        num_train_epochs=common.EPOCHS,
        per_device_train_batch_size=common.BATCH_SIZE,
        per_device_eval_batch_size=10,
        save_steps=common.STEPS_TO_CHECKPOINT,
        report_to="none",
    )
    model, evaluated = Model(), []
    trainer = Trainer(
        model,
        arguments,
        train_dataset=common.training_loader(None, FIELDS),
        eval_dataset=common.evaluation_loader(None, FIELDS),
        compute_metrics=lambda results: evaluated.extend(results.predictions.tolist()) or {},
    )
    trainer.train(**resuming)
    loss = trainer.evaluate()["eval_loss"]
    common.report(
        run,
        arguments.process_index,
        trained=model.trained,
        evaluated=list(evaluated) if arguments.process_index == 0 else [],
        mean_id=loss,
        weights=common.digest(model),
        predicted=trainer.predict(common.evaluation_loader(50, FIELDS)).predictions.tolist(),
    )


train("unbroken")
train("resumed", resume_from_checkpoint=f"unbroken/checkpoint-{common.STEPS_TO_CHECKPOINT}")
