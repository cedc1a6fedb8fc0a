"""What the real trainers offer beyond a plain run, in one process."""

import lightning
import numpy as np
import pytest
import timm.data.loader
import torch
import transformers
from lightning.pytorch.callbacks import ModelCheckpoint

import forebay
from forebay.torch import DataLoader
from forebay.transformers import Trainer

RECORDS = 21


@pytest.fixture
def data(work, monkeypatch):
    monkeypatch.chdir(work)
    np.save("x.npy", np.zeros((RECORDS, 8, 8, 3), "uint8"))
    np.save("id.npy", np.arange(RECORDS))
    return "*.npy"


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.batches = torch.nn.Parameter(torch.zeros(())), []

    def training_step(self, batch):
        self.batches.append(batch[0].tolist())
        return self.weight * 1

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def fit(data, epochs, checkpoint=None, shuffle=True, **settings):
    model, saver = Recorder(), ModelCheckpoint(f"after-{epochs}")
    trainer = lightning.Trainer(max_epochs=epochs, callbacks=[saver], logger=False, **settings)
    trainer.fit(model, DataLoader(data, 4, shuffle, fields=["id"]), ckpt_path=checkpoint)
    return model.batches, saver.best_model_path


@pytest.mark.parametrize("limit", [None, 3])
def test_lightning_resumes_between_epochs_even_if_it_cuts_them_short(data, limit):
    whole, _ = fit(data, 4, limit_train_batches=limit)
    first, checkpoint = fit(data, 2, limit_train_batches=limit)
    rest, _ = fit(data, 4, checkpoint, limit_train_batches=limit)
    assert first + rest == whole
    assert first != rest


def test_lightning_overfits_the_first_batches(data):
    assert fit(data, 2, shuffle=False, overfit_batches=1)[0] == [[0, 1, 2, 3]] * 2


class Echo(torch.nn.Linear):
    def forward(self, labels, **_):
        return {"loss": self.weight.sum(), "logits": labels}


def collate_tuples(samples):
    return {"labels": torch.tensor([int(number) for _, number in samples])}


def collate_dicts(samples):
    return {"labels": torch.tensor([int(sample["label"]) for sample in samples])}


@pytest.mark.parametrize("kind", [DataLoader, forebay.Dataset])
@pytest.mark.parametrize(
    ("collator", "options"),
    [
        (transformers.DefaultDataCollator(), {"fields": {"label": "id"}}),
        (collate_dicts, {"fields": {"label": "id"}}),
        (collate_tuples, {"fields": ["x", "id"]}),
        (collate_tuples, {"fields": ["x", "id"], "image": "x", "transform": np.array}),
    ],
)
def test_a_data_collator_gets_the_samples_as_they_were_asked_for(data, kind, collator, options):
    arguments = transformers.TrainingArguments("output", use_cpu=True, report_to="none")
    trainer = Trainer(Echo(1, 1), arguments, data_collator=collator)
    assert trainer.predict(kind(data, **options)).predictions.tolist() == list(range(RECORDS))


def test_timms_prefetcher_switches_mixup_off(work):
    np.save(work / "x.npy", np.zeros((8, 8, 8, 3), "uint8"))
    np.save(work / "y.npy", np.arange(8))
    own = DataLoader(
        work / "*.npy",
        8,
        transform=timm.data.create_transform(8, is_training=True, use_prefetcher=True),
        collate_fn=timm.data.FastCollateMixup(label_smoothing=0, num_classes=8),
        image="x",
        num_workers=1,
    )
    loader = timm.data.loader.PrefetchLoader(own, device=own.device)
    for is_mixed in [True, False]:
        assert loader.mixup_enabled == is_mixed
        [(images, targets)] = loader
        assert (images.shape, images.dtype) == ((8, 3, 8, 8), torch.float32)
        assert targets.count_nonzero() == (16 if is_mixed else 8)
        loader.mixup_enabled = False
