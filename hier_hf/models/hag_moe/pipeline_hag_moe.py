"""The `aspect-sentiment` pipeline."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

from ..common.classification import classify, probabilities
from ..common.errors import InputError, quoted
from ..common.named_categories import Categories, CategorisingPipeline
from ..common.records import Record, Span
from ..common.reviews import POLARITIES, findings_in
from ..common.tensors import mask_of_lengths
from .categories import CategoryMatcher
from .heads import likely_spans, tags_to_spans
from .results import AspectResult, OpinionReader, ReviewResult, join_results, split_review
from .words import ReviewExample

_OPINION_WORDS = 5
_OTHER_LANGUAGE_THRESHOLD = 0.9


class AspectSentimentPipeline(CategorisingPipeline):
    """Gives `{"aspects": [{"term", "start", "end", "label", "score", "scores", "kind", "quote"}]}` for each review.

    Where a review names no aspects, the tagging head finds them, on the same encoder pass, and each has a
    `span_score`. A model with `find_opinions` gives each aspect's `opinions`, and the review's `implicit` ones.
    A model of one `language` finds nothing in a review of another, and gives a `notice` that says so.

    `categories=[names]` gives each aspect and implicit opinion the `category` that fits it, if one does. A name may be
    followed by example words, as in "price: cheap costly". A model that has learnt categories from a sheet gives those
    unasked, and one that was trained on the categories of whole reviews gives the review's `categories`.

    `explain=True` adds to each aspect its `opinion_words`, and the probabilities of the `groups` and of the `experts`
    within each.
    """

    task_name = "aspect-sentiment"

    def empty_result(self) -> Record:
        return {"aspects": []}

    @cached_property
    def matcher(self) -> CategoryMatcher:
        return CategoryMatcher(self.theme_space, self.model.config)

    def parts_of(self, record: Record) -> list[Record]:
        return [part.review for part in split_review(record)]

    def joined(self, record: Record, results: Iterable[Record]) -> Record:
        return join_results(record, results)

    def _forward(self, batch: dict[str, Any], **options: Any) -> dict[str, Any]:
        examples, inputs = batch["examples"], batch["inputs"]
        if self.model.tagger is None:
            for example in examples:
                if "aspects" not in example.record and self.model.category_head is None:
                    raise InputError(
                        f"review {quoted(example.record['text'])} names no aspects, and this model cannot find them. "
                        'Give "aspects", or train with find_aspects=true.'
                    )
        elif not all(example.spans for example in examples):
            states = self.model.encode(inputs["input_ids"], inputs["attention_mask"])
            self._find_aspects(examples, probabilities(self.model.tagger(states)).cpu())
            spans = self.processor.collate_spans(examples).to(self.device)
            inputs = {**inputs, "aspect_spans": spans, "encoder_states": states}
        return {"examples": examples, "outputs": self.model(**inputs, output_tags=False)}

    def _find_aspects(self, examples: Sequence[ReviewExample], tag_probabilities: Tensor) -> None:
        """Give spans to the examples that have none, from `tag_probabilities` (batch, windows, tokens, 3)."""
        threshold = self.model.config.span_threshold
        for example, rows in zip(examples, tag_probabilities.tolist(), strict=True):
            if example.spans:
                continue
            by_token = self.processor.in_text_order(example, rows)
            found: Mapping[Span, float | None]
            if threshold is None:
                found = dict.fromkeys(tags_to_spans(example.words, [tags.index(max(tags)) for tags in by_token]))
            else:
                found = likely_spans(
                    example.words, example.for_unspaced_scripts(by_token), threshold, example.is_phrase
                )
            for (start, end), score in found.items():
                index = example.window_of((start, end))
                span = (max(start, example.windows[index].start), min(end, example.windows[index].end))
                if len(set(example.character_span(span))) == 2:
                    example.spans.append(span)
                    example.aspect_windows.append(index)
                    example.span_scores += [] if score is None else [score]

    def postprocess(
        self, batch: dict[str, Any], explain: bool = False, categories: Categories | None = None
    ) -> list[ReviewResult]:
        outputs, config = batch["outputs"], self.model.config
        counts = torch.tensor([len(example.spans) for example in batch["examples"]], device="cpu")
        decisions = iter(classify(outputs.logits.cpu()[mask_of_lengths(counts, outputs.logits.shape[1])], config))
        names = ("opinion_weights", "group_probs", "expert_probs") if explain else ()
        evidence = {name: outputs[name].tolist() for name in names if name in outputs}

        results, has_categories = [], bool(config.category_names)
        for row, example in enumerate(batch["examples"]):
            text, given = example.record["text"], example.record.get("aspects")
            offsets = [(a["start"], a["end"]) for a in given] if given else map(example.character_span, example.spans)
            aspects = []
            for slot, (start, end) in enumerate(offsets):
                aspect: AspectResult = {"term": text[start:end], "start": start, "end": end, **next(decisions)}
                if example.span_scores:
                    aspect["span_score"] = example.span_scores[slot]
                if explain:
                    self._explain(aspect, example, slot, **{name: rows[row][slot] for name, rows in evidence.items()})
                aspects.append(aspect)
            result = OpinionReader(example, outputs, row, self.processor, config).result(aspects)
            if has_categories:
                result["categories"] = self._present_categories(outputs, row)
            if self._is_other_language(outputs, row):
                if not given:
                    result["aspects"] = []
                result.get("implicit", []).clear()
                result.get("categories", []).clear()
                result["notice"] = f"This model reads {config.language} only. For this text, use hag-moe-multilingual."
            results.append(result)
        if categories := categories or dict.fromkeys(config.own_categories, ()):
            texts = (example.record["text"] for example in batch["examples"])
            findings = [(text, one) for text, result in zip(texts, results, strict=True) for one in findings_in(result)]
            self.matcher.assign(findings, categories)
        return results

    def _is_other_language(self, outputs: Any, row: int) -> bool:
        logits = outputs.other_language_logits
        return logits is not None and probabilities(logits[row], independent=True).item() > _OTHER_LANGUAGE_THRESHOLD

    def _present_categories(self, outputs: Any, row: int) -> list[Record]:
        config = self.model.config
        presence = probabilities(outputs.presence_logits[row], independent=True).tolist()
        found = zip(config.category_names, presence, classify(outputs.category_logits[row], config), strict=True)
        return [{"category": name, **decided, "presence_score": score} for name, score, decided in found if score > 0.5]

    def _explain(
        self,
        aspect: AspectResult,
        example: ReviewExample,
        slot: int,
        opinion_weights: list[float],
        group_probs: list[float] | None = None,
        expert_probs: list[list[float]] | None = None,
    ) -> None:
        window = example.windows[example.aspect_windows[slot]]
        shift = self.processor.column_shift(window)
        first_word = bisect_right(example.words, window.start, key=itemgetter(1))
        weights = {
            (first, last): sum(opinion_weights[max(first, window.start) + shift : min(last, window.end) + shift])
            for first, last in example.words[first_word : bisect_left(example.words, window.end, key=itemgetter(0))]
        }
        words = []
        for span in sorted(weights, key=weights.__getitem__, reverse=True)[:_OPINION_WORDS]:
            start, end = example.character_span(span)
            if weights[span] > 0 and start < end:
                word = example.record["text"][start:end]
                words.append({"word": word, "start": start, "end": end, "weight": weights[span]})
        aspect["opinion_words"] = words
        if group_probs is not None and expert_probs is not None:
            aspect["groups"] = dict(zip(POLARITIES, group_probs, strict=True))
            aspect["experts"] = dict(zip(POLARITIES, expert_probs, strict=True))
