"""The `document-classification` pipeline."""

from typing import Any

import torch
from torch import Tensor

from ..common.base_pipeline import HierPipeline
from ..common.records import Record, classification
from .configuration_hier_document import MULTI_LABEL, REGRESSION
from .hierarchy import mean_of_rows
from .processing_hier_document import DocumentExample


class DocumentClassificationPipeline(HierPipeline):
    """Gives `label`, `score` and `scores`. With several labels, `label` lists those that score over one half, and there
    is no `score`. In regression there is only `label`, the number.

    `explain=True` adds `sentences`: the `top_sentences` that moved the decision most, each with its `text`, `start`,
    `end` and `effect`. The effect is what the decision would lose, to first order, if the sentence were the document's
    average one. The decision is the log-odds of the best label, or the number.
    """

    task_name = "document-classification"
    options = ("explain", "top_sentences")

    def postprocess(self, batch: dict[str, Any], explain: bool = False, top_sentences: int = 5) -> list[Record]:
        results = self._decide(batch["outputs"].logits.float())
        effects = self._effects(batch).tolist() if explain else []
        for row, (example, result) in enumerate(zip(batch["examples"], results, strict=True)):
            if explain:
                result["sentences"] = _strongest(example, effects[row], top_sentences)
            if example.truncated:
                result["truncated"] = example.truncated
        return results

    def _decide(self, logits: Tensor) -> list[Record]:
        config = self.model.config
        if config.problem_type == REGRESSION:
            return [{"label": value} for value in logits[:, 0].tolist()]
        if config.problem_type == MULTI_LABEL:
            rows = [dict(zip(config.labels, row, strict=True)) for row in logits.sigmoid().tolist()]
            return [{"label": [name for name in scores if scores[name] > 0.5], "scores": scores} for scores in rows]
        return [dict(classification(config.labels, row)) for row in logits.softmax(-1).tolist()]

    def _effects(self, batch: dict[str, Any]) -> Tensor:
        """(batch, sentences). Only the levels run again, and not the encoder."""
        with torch.inference_mode(False), torch.enable_grad():
            means = batch["outputs"].sentence_means.clone().requires_grad_()
            paragraph_ids, document_ids = (batch["inputs"][name].clone() for name in ("paragraph_ids", "document_ids"))
            ranked = self.model.classify(means, paragraph_ids, document_ids).float().sort(descending=True).values
            is_exclusive = self.model.config.problem_type not in (MULTI_LABEL, REGRESSION)
            decision = ranked[:, 0] - ranked[:, 1:].logsumexp(1) if is_exclusive else ranked[:, 0]
            [slopes] = torch.autograd.grad(decision.sum(), means)
        return (slopes * (means - mean_of_rows(means, paragraph_ids >= 0)[:, None])).float().sum(-1)


def _strongest(example: DocumentExample, effects: list[float], count: int) -> list[Record]:
    sentences = [
        {"text": example.record["text"][start:end], "start": start, "end": end, "effect": effect}
        for (start, end), effect in zip(example.spans, effects, strict=False)
    ]
    # Rounding keeps the order of equal effects, as those of a document's only two sentences can be, free of noise.
    return sorted(sentences, key=lambda sentence: -float(f"{abs(sentence['effect']):.3g}"))[:count]
