"""The `conversation-classification` pipeline."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from ..common.base_pipeline import ClassifyingPipeline
from ..common.decisions import check_narrowing, classify
from ..common.records import Record
from .streaming import ConversationStream


class ConversationClassificationPipeline(ClassifyingPipeline):
    """Gives, by the model's layout, `label`, `score` and `scores`; `messages`, with those for each utterance; or
    `windows`, with those and `start` and `end` for each window. `truncated` lists the utterances that were cut.

    `explain=True` adds `pooling_weights`, one for each utterance that was pooled, and `attention`: for each utterance,
    its `weights` over the turns from `start` on. In the window layout, each window has its own.
    """

    task_name = "conversation-classification"

    def stream(self, threshold: float | None = None, top_k: int | None = None) -> ConversationStream:
        """Start a live conversation. Its `add` takes one utterance and gives the label."""
        check_narrowing(threshold, top_k)
        return ConversationStream(self.model, self.processor, threshold, top_k)

    def postprocess(self, batch: dict[str, Any], explain: bool = False) -> list[Record]:
        config, outputs = self.model.config, batch["outputs"]
        logits = outputs.logits.cpu()
        weights = outputs.pooling_weights.cpu() if explain and "pooling_weights" in outputs else None
        attentions = outputs.attentions.cpu() if explain and "attentions" in outputs else None

        results = []
        for row, example in enumerate(batch["examples"]):
            turns = len(example.utterances)
            windows = config.windows(turns)
            decisions = classify(logits[row].view(-1, config.num_labels), config)
            result: Record
            if config.layout == "window":
                result = {"windows": []}
                for slot, (start, end, _, _) in enumerate(windows):
                    entry = {"start": start, "end": end, **decisions[slot]}
                    if weights is not None:
                        entry["pooling_weights"] = weights[row, slot, : end - start].tolist()
                    if attentions is not None:
                        entry["attention"] = _attention_rows(attentions[row, slot], start, end, range(start, end))
                    result["windows"].append(entry)
            else:
                result = decisions[0] if config.layout == "conversation" else {"messages": decisions[:turns]}
                if weights is not None:
                    result["pooling_weights"] = weights[row, :turns].tolist()
                if attentions is not None:
                    result["attention"] = [
                        entry
                        for matrix, (start, end, first, last) in zip(attentions[row], windows, strict=False)
                        for entry in _attention_rows(matrix, start, end, range(first, last))
                    ]
            results.append(result)
        return results


def _attention_rows(matrix: Tensor, start: int, end: int, turns: Iterable[int]) -> list[Record]:
    """The attention of `turns` within the window from `start` to `end`."""
    return [{"start": start, "weights": matrix[turn - start, : end - start].tolist()} for turn in turns]
