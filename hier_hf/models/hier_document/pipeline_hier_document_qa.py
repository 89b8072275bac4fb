"""The `multihop-question-answering` pipeline."""

from typing import Any

import torch
from torch import Tensor

from ..common.base_pipeline import HierPipeline
from ..common.decisions import classify, probabilities
from ..common.records import Record
from .processing_hier_document_qa import TITLE, QuestionExample, Sentence

_CANDIDATE_STARTS = 20


class MultihopQuestionAnsweringPipeline(HierPipeline):
    """Gives the `answer`, its probability `score`, and `supporting_facts` as pairs of a title and a sentence's index.

    `explain=True` adds `answer_types`, the probabilities of a span, yes and no; `support`, the probability of each
    sentence of each context; and for a span, `source`: its `context`, and its `sentence` or -1 for the title.
    """

    task_name = "multihop-question-answering"

    def postprocess(self, batch: dict[str, Any], explain: bool = False) -> list[Record]:
        outputs, config = batch["outputs"], self.model.config
        types = classify(outputs.logits, config)
        supports = probabilities(outputs.support_logits, independent=True).tolist()
        starts, ends = probabilities(outputs.start_logits).cpu(), probabilities(outputs.end_logits).cpu()

        results = []
        for row, example in enumerate(batch["examples"]):
            kind = types[row]
            result: Record = {"answer": kind["label"], "score": kind["score"]}
            if kind["label"] == "span":
                sentence, answer, score = _best_span(example, starts[row], ends[row], config.answer_tokens)
                result = {"answer": answer, "score": kind["score"] * score}
                if explain:
                    result["source"] = {"context": sentence.context, "sentence": sentence.index}

            support: list[list[float]] = [[] for _ in example.record["context"]]
            for sentence, score in zip(example.sentences, supports[row], strict=False):
                support[sentence.context] += [] if sentence.index == TITLE else [score]
            titles = [context["title"] for context in example.record["context"]]
            facts = _supporting_facts(support, config.supporting_contexts)
            result["supporting_facts"] = [[titles[context], index] for context, index in facts]
            if explain:
                result |= {"answer_types": kind["scores"], "support": support}
            results.append(result)
        return results


def _best_span(example: QuestionExample, starts: Tensor, ends: Tensor, longest: int) -> tuple[Sentence, str, float]:
    """The most probable span that lies within one sentence: that sentence, the span's text, and its probability."""
    owners = example.layout.sentence_ids
    best = (example.sentences[0], "", 0.0)
    for start in starts[: len(owners)].topk(min(_CANDIDATE_STARTS, len(owners))).indices.tolist():
        if owners[start] < 0:
            continue
        sentence = example.sentences[owners[start]]
        first = sentence.places.index(start)
        score, length = (starts[start] * ends[torch.tensor(sentence.places[first : first + longest])]).max(0)
        if float(score) > best[2]:
            text = sentence.text[sentence.offsets[first][0] : sentence.offsets[first + int(length)][1]]
            best = (sentence, text.strip(), float(score))
    return best


def _supporting_facts(support: list[list[float]], contexts: int | None) -> list[tuple[int, int]]:
    """The sentences that score over one half, and always the best one; or that within each of the best `contexts`."""
    ranked = sorted((n for n, scores in enumerate(support) if scores), key=lambda number: -max(support[number]))
    return [
        (number, index)
        for number in sorted(ranked[:contexts])
        for index, score in enumerate(support[number])
        if score > 0.5 or (number in ranked[: contexts or 1] and index == support[number].index(max(support[number])))
    ]
