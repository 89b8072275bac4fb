"""From the opinion head's scores for tokens to the opinions of a result."""

from typing import Any

import torch
from torch import Tensor

from ..common.decisions import likeliest, probabilities
from ..common.records import Record
from .configuration_hag_moe import HAGMoEConfig
from .processing_hag_moe import HAGMoEProcessor
from .review_example import ReviewExample
from .reviews import POLARITIES
from .tagging import likely_spans

_LINK_THRESHOLD = 0.4
_SHARE_OF_BEST_LINK = 0.9  # An opinion is about a second aspect too only if that is nearly as likely as the first.
_IMPLICIT_THRESHOLD = 0.5


def opinion_entries(
    example: ReviewExample, outputs: Any, row: int, processor: HAGMoEProcessor, config: HAGMoEConfig
) -> tuple[list[list[Record]], list[Record]]:
    """The opinions about each aspect of the example in `row` of the batch, and those that name no aspect.

    An opinion about something that the text names, but that is not among the example's aspects, is in neither.
    """

    def by_token(scores: Tensor) -> list[Any]:
        return processor.in_text_order(example, scores.float().tolist())

    tags = example.for_unspaced_scripts(by_token(probabilities(outputs.opinion_tag_logits[row])))
    implicit_logits = torch.tensor(by_token(outputs.implicit_logits[row]))
    polarity_logits = torch.tensor(by_token(outputs.polarity_logits[row]))
    link_logits = outputs.link_logits[row].float().cpu()
    slots_by_window: dict[int, list[int]] = {}
    for slot, index in enumerate(example.aspect_windows):
        slots_by_window.setdefault(index, []).append(slot)

    by_aspect: list[list[Record]] = [[] for _ in example.spans]
    implicit = []
    for first, last in likely_spans(example.words, tags, config.opinion_threshold, example.is_phrase):
        start, end = example.character_span((first, last))
        opinion = {"text": example.record["text"][start:end], "start": start, "end": end}
        names_nothing = probabilities(implicit_logits[first:last].mean(), independent=True).item()

        links: dict[int, float] = {}
        for index, slots in slots_by_window.items():
            window = example.windows[index]
            if window.start <= first and last <= window.end:
                shift = processor.column_shift(window)
                logits = link_logits[slots, first + shift : last + shift].mean(-1)
                links.update(zip(slots, probabilities(logits, independent=True).tolist(), strict=True))
        least = max(_LINK_THRESHOLD, names_nothing, _SHARE_OF_BEST_LINK * max(links.values(), default=0.0))
        owners = [slot for slot, link in links.items() if link > least]
        for slot in (slot for slot in owners if example.spans[slot] != (first, last)):  # No term is its own opinion.
            by_aspect[slot].append(dict(opinion))
        if not owners and names_nothing >= _IMPLICIT_THRESHOLD:
            polarity = likeliest(POLARITIES, probabilities(polarity_logits[first:last].mean(0)).tolist())
            implicit.append({**opinion, "label": polarity["label"], "score": polarity["score"]})
    return by_aspect, implicit
