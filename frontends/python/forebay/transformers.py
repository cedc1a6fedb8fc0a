"""Hugging Face's Trainer, for a forebay.torch.DataLoader or a forebay.Dataset as its datasets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy
import torch
import transformers
from accelerate.utils import recursively_apply

from forebay._dataset import Dataset
from forebay._errors import OptionError
from forebay.torch import DataLoader

__all__ = ["Trainer"]


def _is_ours(dataset: Any) -> bool:
    return isinstance(dataset, DataLoader | Dataset)


def _is_theirs(collator: Any) -> bool:
    """Hugging Face's own collators take only dicts. A user's gets the samples as they are."""
    return getattr(collator, "__module__", "").startswith("transformers.")


def _is_array(value: Any) -> bool:
    return isinstance(value, numpy.ndarray)


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Any other kind of dataset is treated as transformers.Trainer treats it.

    What a loader does not state comes from the TrainingArguments: the batch size, the seed,
    `drop_last` and the workers.
    """

    compute_metrics: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._loaders: dict[tuple[int, bool], tuple[Any, DataLoader]] = {}
        self._evaluated: DataLoader | None = None
        self._evaluated_ids: list[torch.Tensor] = []
        if isinstance(self.train_dataset, DataLoader):
            self._adopt_batch_size(self.train_dataset)

    def _adopt_batch_size(self, loader: DataLoader) -> None:
        size, own = loader._options.get("batch_size"), self.args.per_device_train_batch_size
        if size is None or size == own:
            return
        if own != transformers.TrainingArguments.per_device_train_batch_size:
            raise OptionError(
                f"batch_size: the loader's is {size}, and per_device_train_batch_size is {own}; "
                "leave one of them out"
            )
        self.args.per_device_train_batch_size = size
        self._train_batch_size = self.args.train_batch_size

    def get_train_dataloader(self) -> Any:
        if not _is_ours(self.train_dataset):
            return super().get_train_dataloader()
        loader = self._loader_for(self.train_dataset, is_training=True)
        # auto_find_batch_size lowers it, and asks again.
        parts = loader.world_size if self.accelerator.split_batches else 1
        loader._restate(batch_size=self._train_batch_size // parts)
        return loader

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        dataset = self.eval_dataset[dataset] if isinstance(dataset, str) else dataset
        if not _is_ours(dataset):
            return super().get_eval_dataloader(eval_dataset)
        return self._loader_for(dataset, is_training=False)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not _is_ours(test_dataset):
            return super().get_test_dataloader(test_dataset)
        return self._loader_for(test_dataset, is_training=False)

    def _loader_for(self, dataset: DataLoader | Dataset, is_training: bool) -> DataLoader:
        key = (id(dataset), is_training)
        if key not in self._loaders:
            loader = (
                dataset
                if isinstance(dataset, DataLoader)
                else DataLoader(dataset, None, is_training)
            )
            self._apply_arguments(loader, is_training)
            self._loaders[key] = dataset, self.accelerator.prepare(loader)
        return self._loaders[key][1]

    def _apply_arguments(self, loader: DataLoader, is_training: bool) -> None:
        args = self.args
        options = {"batch_size": self._train_batch_size if is_training else args.eval_batch_size}
        if is_training and loader._state is None:
            seed = args.seed if args.data_seed is None else args.data_seed
            options |= {"seed": seed, "drop_last": args.dataloader_drop_last}
        options |= loader._options
        if loader._worker_settings["num_workers"] == 0:
            loader._worker_settings |= {
                "num_workers": args.dataloader_num_workers,
                "persistent_workers": args.dataloader_persistent_workers,
                "prefetch_factor": args.dataloader_prefetch_factor,
            }
        if loader._collate is None:
            makes_own_samples = loader._finish.transform is not None
            if not makes_own_samples and _is_theirs(self.data_collator):
                options["fields"] = self._named_as_inputs(options.get("fields"), loader.fields)
            # The engine's own batches are what the default collator would make.
            if makes_own_samples or self.data_collator is not transformers.default_data_collator:
                loader._collate = self.data_collator
        loader._restate(**options)

    @staticmethod
    def _named_as_inputs(fields: Any, delivered: list[str]) -> dict[str, str]:
        """Models take their inputs by name, and call a label "labels"."""
        named = fields if isinstance(fields, Mapping) else {name: name for name in delivered}
        return {"labels" if name == "label" else name: field for name, field in named.items()}

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Counts each record once, in the loss too, and sorts predictions as the dataset is."""
        if not isinstance(dataloader, DataLoader):
            return super().evaluation_loop(dataloader, *args, **kwargs)
        compute_metrics, even_batches = self.compute_metrics, dataloader._even_batches
        if compute_metrics is not None and not self.args.batch_eval_metrics:
            self.compute_metrics = lambda results: compute_metrics(self._sorted_results(results))
        self._evaluated, self._evaluated_ids = dataloader, []
        self.gather_function, dataloader._even_batches = self._gather_unevenly, False
        try:
            output = super().evaluation_loop(dataloader, *args, **kwargs)
        finally:
            self.compute_metrics, dataloader._even_batches = compute_metrics, even_batches
            self.gather_function, self._evaluated = self.accelerator.gather_for_metrics, None
        return output._replace(
            predictions=self._sorted(output.predictions), label_ids=self._sorted(output.label_ids)
        )

    def prediction_step(self, *args: Any, **kwargs: Any) -> Any:
        loss, logits, labels = super().prediction_step(*args, **kwargs)
        if self._evaluated is not None:
            ids = torch.from_numpy(self._evaluated.ids).to(self.args.device)
            self._evaluated_ids.append(self._gather_unevenly(ids).cpu())
            # The loop repeats it by a batch size of its own, which may be below the loader's.
            loss = None if loss is None else loss.repeat(len(ids))
        return loss, logits, labels

    def _gather_unevenly(self, values: Any) -> Any:
        """Each rank's rows, of as many records as its batch has."""
        assert self._evaluated is not None
        own = len(self._evaluated.ids) - self._evaluated.padding
        counts = self.accelerator.gather(torch.tensor([own], device=self.args.device)).tolist()

        def gather(tensor: torch.Tensor) -> torch.Tensor:
            padded = self.accelerator.pad_across_processes(tensor[:own].contiguous())
            parts = self.accelerator.gather(padded).tensor_split(len(counts))
            return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])

        return recursively_apply(gather, values)

    def _sorted(self, arrays: Any) -> Any:
        if not self._evaluated_ids or not self.args.eval_do_concat_batches:
            return arrays
        _, places = numpy.unique(torch.cat(self._evaluated_ids).numpy(), return_index=True)
        return recursively_apply(lambda array: array[places], arrays, test_type=_is_array)

    def _sorted_results(self, results: Any) -> Any:
        names = ["predictions", "label_ids", "inputs", "losses"]
        return type(results)(**{name: self._sorted(getattr(results, name, None)) for name in names})
