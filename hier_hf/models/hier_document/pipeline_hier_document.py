"""The `document-classification` pipeline."""

from typing import Any

from torch import Tensor

from ..common.base_pipeline import ClassifyingPipeline
from ..common.decisions import classify
from ..common.records import Record
from .configuration_hier_document import REGRESSION
from .processing_hier_document import DocumentExample
from .sentence_importance import sentence_importance


class DocumentClassificationPipeline(ClassifyingPipeline):
    """Gives `label`, `score` and `scores`. With several labels, `label` lists those that pass their threshold, and
    there is no `score`. In regression there is only `label`, the number.

    `explain=True` adds `sentences`: the `top_sentences` that moved the decision most, each with its `text`, `start`,
    `end` and `effect`. The effect is what the decision loses when that sentence is left out of the document.
    The decision is the log-odds of the best label, or the number.
    """

    task_name = "document-classification"
    options = (*ClassifyingPipeline.options, "top_sentences")

    def postprocess(self, batch: dict[str, Any], explain: bool = False, top_sentences: int = 5) -> list[Record]:
        results = self._decide(batch["outputs"].logits.float())
        for row, (example, result) in enumerate(zip(batch["examples"], results, strict=True)):
            if explain:
                inputs = {name: tensor[row] for name, tensor in batch["inputs"].items()}
                effects = sentence_importance(self.model, batch["outputs"].sentence_means[row], top_sentences, **inputs)
                result["sentences"] = _strongest(example, effects, top_sentences)
        return results

    def _decide(self, logits: Tensor) -> list[Record]:
        config = self.model.config
        if config.problem_type == REGRESSION:
            return [{"label": value} for value in logits[:, 0].tolist()]
        return classify(logits, config)


def _strongest(example: DocumentExample, effects: dict[int, float], count: int) -> list[Record]:
    sentences = [
        {"text": example.record["text"][start:end], "start": start, "end": end, "effect": effect}
        for index, effect in sorted(effects.items())
        for start, end in example.spans[index : index + 1]
    ]
    # Rounding keeps the order of equal effects, as those of a document's only two sentences can be, free of noise.
    return sorted(sentences, key=lambda sentence: -float(f"{abs(sentence['effect']):.3g}"))[:count]
