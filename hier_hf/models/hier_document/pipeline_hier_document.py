"""The `document-classification` pipeline."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..common.base_pipeline import ClassifyingPipeline, HierPipeline
from ..common.decisions import classify, likeliest, probabilities
from ..common.frames import is_pandas, pandas_records
from ..common.records import MULTI_LABEL, Record
from .class_names import NAME_SCALE, name_vectors, read_names
from .configuration_hier_document import REGRESSION
from .processing_hier_document import DocumentExample
from .sentence_importance import sentence_importance


class DocumentClassificationPipeline(ClassifyingPipeline):
    """Gives `label`, `score` and `scores`. With several labels, `label` lists those that pass their threshold, and
    there is no `score`. In regression there is only `label`, the number.

    `candidate_labels` names the classes to choose among, in place of the model's own. A contrastive model has none of
    its own, and without that option gives the document's `embedding`, which has no explanation.

    `explain=True` adds `sentences`: the `top_sentences` that moved the decision most, each with its `text`, `start`,
    `end` and `effect`. The effect is what the decision loses when that sentence is left out of the document.
    The decision is the log-odds of the best label, or the number.
    """

    task_name = "document-classification"
    options = (*ClassifyingPipeline.options, "top_sentences", "candidate_labels")

    def embed(self, texts: Any) -> NDArray[np.float32]:
        """A vector of unit length for each document or query, (texts, width). One text alone gives one row."""
        records = pandas_records(texts) if is_pandas(texts) else [texts] if self.processor.is_record(texts) else texts
        vectors = [result["embedding"] for result in HierPipeline._stream(self, records, None, {"embeds": True})]
        return np.array(vectors, dtype=np.float32).reshape(-1, self.model.width)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if options.get("candidate_labels") is not None:
            options["candidate_labels"] = read_names(options["candidate_labels"])
            if not self.model.config.contrastive:
                advice = "The ready-made hier-document is made for that."
                warnings.warn(f"This model was not trained to match documents with names. {advice}", stacklevel=3)
        return super()._sanitize_parameters(**options)

    def _predict(self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        options = dict(options)
        if names := options.pop("candidate_labels", None):
            vectors = name_vectors(names, lambda texts: torch.from_numpy(self.embed(texts))).to(self.device)
            options["classes"] = dict(zip(names, vectors, strict=True))
        return super()._predict(records, batch_size, options)

    def postprocess(
        self,
        batch: dict[str, Any],
        explain: bool = False,
        top_sentences: int = 5,
        classes: dict[str, Tensor] | None = None,
        embeds: bool = False,
    ) -> list[Record]:
        """`classes` are the candidates' vectors by name, and `embeds` asks for the documents' vectors alone."""
        outputs, config = batch["outputs"], self.model.config
        if embeds or (config.contrastive and not classes):
            return [{"embedding": vector} for vector in outputs.embeddings.tolist()]

        if classes:
            rows = probabilities(_name_logits(outputs.embeddings, classes.values())).tolist()
            results, logits_of = [likeliest(list(classes), row) for row in rows], partial(self._by_names, classes)
        else:
            results, logits_of = self._decide(outputs.logits.float()), self.model.classify
        compete = bool(classes) or config.problem_type not in (MULTI_LABEL, REGRESSION)
        for row, (example, result) in enumerate(zip(batch["examples"], results, strict=True)):
            if explain:
                inputs = {name: tensor[row] for name, tensor in batch["inputs"].items()}
                means = outputs.sentence_means[row]
                effects = sentence_importance(self.model, logits_of, compete, means, top_sentences, **inputs)
                result["sentences"] = _strongest(example, effects, top_sentences)
        return results

    def _by_names(self, classes: dict[str, Tensor], *layout: Tensor) -> Tensor:
        return _name_logits(torch.nn.functional.normalize(self.model.read_document(*layout).float()), classes.values())

    def _decide(self, logits: Tensor) -> list[Record]:
        config = self.model.config
        if config.problem_type == REGRESSION:
            return [{"label": value} for value in logits[:, 0].tolist()]
        return classify(logits, config)


def _name_logits(embeddings: Tensor, names: Iterable[Tensor]) -> Tensor:
    return NAME_SCALE * embeddings @ torch.stack(list(names)).T


def _strongest(example: DocumentExample, effects: dict[int, float], count: int) -> list[Record]:
    sentences = [
        {"text": example.record["text"][start:end], "start": start, "end": end, "effect": effect}
        for index, effect in sorted(effects.items())
        for start, end in example.spans[index : index + 1]
    ]
    # Rounding keeps the order of equal effects, as those of a document's only two sentences can be, free of noise.
    return sorted(sentences, key=lambda sentence: -float(f"{abs(sentence['effect']):.3g}"))[:count]
