"""The `aspect-sentiment` pipeline."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..common.base_pipeline import HierPipeline
from ..common.errors import InputError, quoted
from ..common.records import Record, classification
from .processing_hag_moe import ReviewExample
from .reviews import POLARITIES
from .tagging import tags_to_spans

_OPINION_WORDS = 5


class AspectSentimentPipeline(HierPipeline):
    """Gives `{"aspects": [{"term", "start", "end", "label", "score", "scores"}]}` for each review.

    Where a review names no aspects, the tagging head finds them, on the same encoder pass. `explain=True` adds to each
    aspect its `opinion_words`, and the probabilities of the `groups` and of the `experts` within each.
    """

    task_name = "aspect-sentiment"

    def _forward(self, batch: dict[str, Any], **options: Any) -> dict[str, Any]:
        examples, inputs = batch["examples"], batch["inputs"]
        if self.model.tagger is None:
            for example in examples:
                if "aspects" not in example.record:
                    raise InputError(
                        f"review {quoted(example.record['text'])} names no aspects, and this model cannot find them. "
                        'Give "aspects", or train with find_aspects=true.'
                    )
        elif not all(example.spans for example in examples):
            states = self.model.encode(inputs["input_ids"], inputs["attention_mask"])
            self._find_aspects(examples, self.model.tagger(states).argmax(-1).cpu())
            spans = self.processor.collate_spans(examples).to(self.device)
            inputs = {**inputs, "aspect_spans": spans, "encoder_states": states}
        return {"examples": examples, "outputs": self.model(**inputs, output_tags=False)}

    def _find_aspects(self, examples: Sequence[ReviewExample], tags: Tensor) -> None:
        """Give spans to the examples that have none, from `tags` (batch, windows, tokens)."""
        for example, rows in zip(examples, tags.tolist(), strict=True):
            if example.spans:
                continue
            windows = zip(rows, example.windows, strict=False)
            text_tags = [tag for row, window in windows for tag in row[self.processor.own_columns(window)]]
            for start, end in tags_to_spans(example.words, text_tags):
                home = example.home_of((start, end))
                span = (max(start, example.windows[home].start), min(end, example.windows[home].end))
                if len(set(example.character_span(span))) == 2:
                    example.spans.append(span)
                    example.homes.append(home)

    def postprocess(self, batch: dict[str, Any], explain: bool = False) -> list[Record]:
        outputs, labels = batch["outputs"], self.model.config.labels
        probabilities = outputs.logits.float().softmax(-1).tolist()
        names = ("opinion_weights", "group_probs", "expert_probs") if explain else ()
        evidence = {name: outputs[name].tolist() for name in names if name in outputs}

        results = []
        for row, example in enumerate(batch["examples"]):
            text, given = example.record["text"], example.record.get("aspects")
            offsets = [(a["start"], a["end"]) for a in given] if given else map(example.character_span, example.spans)
            aspects = []
            for slot, (start, end) in enumerate(offsets):
                aspect = {"term": text[start:end], "start": start, "end": end}
                aspect |= classification(labels, probabilities[row][slot])
                if explain:
                    aspect |= self._explain(example, slot, **{name: rows[row][slot] for name, rows in evidence.items()})
                aspects.append(aspect)
            results.append({"aspects": aspects})
        return results

    def _explain(
        self,
        example: ReviewExample,
        slot: int,
        opinion_weights: list[float],
        group_probs: list[float] | None = None,
        expert_probs: list[list[float]] | None = None,
    ) -> Record:
        window = example.windows[example.homes[slot]]
        shift = self.processor.column_shift(window)
        weights = {
            (first, last): sum(opinion_weights[max(first, window.start) + shift : min(last, window.end) + shift])
            for first, last in example.words
            if first < window.end and last > window.start
        }
        words = []
        for span in sorted(weights, key=weights.__getitem__, reverse=True)[:_OPINION_WORDS]:
            start, end = example.character_span(span)
            if weights[span] > 0 and start < end:
                word = example.record["text"][start:end]
                words.append({"word": word, "start": start, "end": end, "weight": weights[span]})
        if group_probs is None or expert_probs is None:
            return {"opinion_words": words}
        return {
            "opinion_words": words,
            "groups": dict(zip(POLARITIES, group_probs, strict=True)),
            "experts": dict(zip(POLARITIES, expert_probs, strict=True)),
        }
