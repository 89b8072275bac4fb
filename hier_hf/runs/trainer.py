"""The public trainer, which adds pushing with a card and figures to the one of `training`."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo

from ..hub.card import CardSettings
from ..hub.pushing import Repository
from ..models.common.errors import InputError, check_settings
from ..training.base_trainer import BaseHierTrainer
from ..training.lora import without_wrapper
from .evaluate import evaluate_model
from .publish import document_run, push_folder
from .splits import Split

logger = logging.getLogger("hier_hf")


class HierTrainer(BaseHierTrainer):
    """`Trainer` for data sets of records. It logs each loss term, and acts on the fields of `HierTrainingArguments`.

    With `push_to_hub=True`, it pushes the model at each checkpoint, and at the end with its figures and plots.
    Where such a push fails, it warns and goes on.

    Args:
        processing_class: The model's processor, which is also the collator unless one is given.
        extra_losses: Terms of your own to add to the loss and the logs, by name: `term(model, inputs, outputs)`.
        record_metrics: Adds to each evaluation the figures of `record_metrics(model, processor, records)`.
            `hier_hf.record_metrics` gives those of `hier-hf evaluate`.
    """

    _card = CardSettings()

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if self.args.hub_strategy not in ("end", "every_save"):
            raise InputError('checkpoints are never pushed. Set hub_strategy to "every_save" or "end".')
        if self.is_world_process_zero():
            name = self.args.hub_model_id or Path(self.args.output_dir).resolve().name
            private = self.args.hub_private_repo if private is None else private
            self._repository = Repository(name, private, token or self._hub_token)
            self.hub_model_id = self._repository.id

    def train(self, *args: Any, **kwargs: Any) -> Any:
        output = super().train(*args, **kwargs)
        if self.args.push_to_hub:
            self._save_and_try_push("End of training")
        return output

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
        if self.args.push_to_hub and not _internal_call:
            self._save_and_try_push("Model save")

    def _save_and_try_push(self, message: str) -> None:
        out = Path(self.args.output_dir)
        self._save_whole(str(out))
        with _only_warning(f"The model is saved in {out}, from where `hier-hf push` can send it, but was not pushed"):
            self._push(out, message, None, self._evaluation_sets())

    def _evaluation_sets(self) -> dict[str, Any]:
        held = self.eval_dataset if isinstance(self.eval_dataset, dict) else {"validation": self.eval_dataset}
        return {name: records for name, records in held.items() if records is not None}

    def push_to_hub(
        self,
        commit_message: str | None = None,
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **card: Any,
    ) -> CommitInfo | None:
        """Save into `output_dir`, score `eval_dataset`, write the card, and push. It returns when that is done.

        `card` takes the settings of a recipe's `card` part, such as `license` and `data_credit`.
        """
        if card:
            check_settings(card, CardSettings)
            self._card = CardSettings(**card)
        out = Path(self.args.output_dir)
        self._save_whole(str(out))
        if self.hub_model_id is None or token or private:
            self.init_hf_repo(token, private)
        return self._push(out, commit_message or "End of training", revision, self._evaluation_sets())

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        if self.args.hub_strategy == "end":
            return
        with _only_warning("The checkpoint was not pushed"), tempfile.TemporaryDirectory() as folder:
            self._save_whole(folder)
            self._push(Path(folder), f"Training, step {self.state.global_step}", None, {})

    def _push(self, out: Path, message: str, revision: str | None, held: dict[str, Any]) -> CommitInfo | None:
        """Every process scores its share of `held`, and the main one writes and sends."""
        model = without_wrapper(self.model)
        has_task = hasattr(model, "pipeline_class")
        evaluations = {name: evaluate_model(model, self.processing_class, held[name]) for name in held if has_task}
        if not self.is_world_process_zero():
            return None
        if has_task:
            parts = {"train": self.train_dataset, **held}
            data = {
                name: Split("the author's own records", records).describe()
                for name, records in parts.items()
                if hasattr(records, "__len__")
            }
            facts = {"steps": self.state.global_step, "parameters": model.parameter_counts(), "data": data}
            origin = getattr(model.config, "base_name", None) or model.config.text_config.name_or_path
            name = self._repository.id.rpartition("/")[2]
            document_run(
                out,
                self._card,
                origin or "a saved model",
                facts,
                evaluations,
                model.device,
                name,
            )
        return push_folder(out, self._repository, message, revision or self.args.hub_revision)


@contextmanager
def _only_warning(outcome: str) -> Iterator[None]:
    """No failure of a push is worth a run, whichever library it comes from."""
    try:
        yield
    except Exception as error:
        logger.warning("%s: %s", outcome, error)
