import sys

import common
import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self, run):
        super().__init__()
        self.net, self.run = common.make_net(), run
        self.trained, self.evaluated = [], []

    def training_step(self, batch, _):
        images, labels, ids = batch
        self.trained.append(ids.tolist())
        return torch.nn.functional.cross_entropy(self.net(images), labels)

    def on_validation_start(self):
        self.evaluated = []

    def validation_step(self, batch, _):
        self.evaluated += batch[2].tolist()
        self.log("ids", batch[2].float().sum(), sync_dist=True, reduce_fx="sum")

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

    def on_train_end(self):
        common.report(
            self.run,
            self.global_rank,
            trained=self.trained,
            evaluated=self.evaluated,
            sum_of_ids=float(self.trainer.callback_metrics["ids"]),
            weights=common.digest(self),
        )


def fit(run, **resuming):
    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        ".", run, every_n_train_steps=common.STEPS_TO_CHECKPOINT, save_top_k=-1
    )
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy=sys.argv[1],
        max_epochs=common.EPOCHS,
        callbacks=[saving],
        logger=False,
    )
    trainer.fit(Model(run), common.training_loader(), common.evaluation_loader(), **resuming)


if __name__ == "__main__":
    fit("unbroken")
    fit("resumed", ckpt_path="unbroken.ckpt")
