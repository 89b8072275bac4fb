"""The `multihop-question-answering` pipeline."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

import torch
from torch import Tensor
from typing_extensions import NotRequired, TypedDict

from ..common.base_pipeline import HierPipeline
from ..common.classification import Decision, classify, probabilities
from ..common.errors import InputError, quoted
from ..common.questions import Context, Question
from ..common.records import Record
from ..common.sentence_encoder import SentenceEncoder, load_sentence_encoder
from .processing_hier_document_qa import TITLE, QuestionExample, Sentence
from .retrieval import PassageIndex, Retrieval, excerpt, missing_names, passages_of

_CANDIDATE_STARTS = 20
# Scripts without spaces, from Thai to Chinese, show no ends of words.
_LETTER = r"[^\W_\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]"
_WORD = re.compile(rf"(?:(?<![\w%)-])[-+\u2212][$£€]?(?=\d))?(?:{_LETTER}|(?<=\d)[.,:](?=\d))+")
# How far retrieval's view of a passage counts beside the reader's, for the answer and for its support. On validation
# questions, 0 and 1 each found worse support.
_SPAN_TRUST, _SUPPORT_TRUST = 0.5, 0.5


class Excerpt(Question):
    """The part of a question's contexts that is read.

    Args:
        whole: The question as it came.
        origins: For each context that is read, its number in `whole`; and for each of its sentences, the index there
            and any probability by retrieval.
        passages: Where retrieval chose, how many passages were found and read.
    """

    whole: Question
    origins: list[tuple[int, dict[int, float | None]]]
    passages: NotRequired[dict[str, int]]


class Evidence(TypedDict):
    title: str
    sentence: int
    text: str
    score: float


class AnswerResult(TypedDict, total=False):
    answer: str
    score: float
    missing_names: list[str]
    source: dict[str, int]
    supporting_facts: list[list[str | int]]
    evidence: list[Evidence]
    passages: dict[str, int]
    answer_types: dict[str, float]
    support: list[list[float]]


class MultihopQuestionAnsweringPipeline(HierPipeline):
    """Gives the `answer`, which is "" where the texts hold none; its probability `score`; `supporting_facts`, as pairs
    of a title and a sentence's index; and from a joined reader `evidence`, which quotes those, the likeliest first.

    Where there is no answer, `missing_names` lists any of the question's names that the texts which were read lack.
    Where retrieval chose what to read, `passages` says how many were `found` and `read`. Called as in transformers,
    with `question=` and one text as `context=`, it also gives a span's `start` and `end` in that text.

    `max_answer_len` is the most tokens in a span, in place of the model's `answer_tokens`.

    `explain=True` adds `answer_types`, the probabilities of a span, yes and no; `support`, the probability of each
    sentence of each context; and for a span, `source`: its `context`, and its `sentence` or -1 for the title.
    """

    task_name = "multihop-question-answering"
    options = ("explain", "max_answer_len")

    def __call__(self, inputs: Any = None, batch_size: int | None = None, **options: Any) -> Any:
        if inputs is not None or not isinstance(text := options.get("context"), str) or "question" not in options:
            return super().__call__(inputs, batch_size, **options)
        asked, _ = options.pop("question"), options.pop("context")
        is_one = not isinstance(asked, list | tuple)
        records = [{"question": question, "context": text} for question in ([asked] if is_one else asked)]
        results = [self.with_offsets(result, text) for result in super().__call__(records, batch_size, **options)]
        return results[0] if is_one else results

    @cached_property
    def passage_index(self) -> PassageIndex:
        """The index of recent passages. It is made when a question first has more passages than are read."""
        if (name := self.model.config.passage_encoder) is None:
            return PassageIndex()
        encoder = load_sentence_encoder(name, self.device, self.model.config.auxiliary_revisions)
        return PassageIndex(SentenceEncoder(*encoder))

    def forget(self) -> None:
        if "passage_index" in vars(self):
            self.passage_index = PassageIndex(self.passage_index.encoder)

    def with_offsets(self, result: Record, text: str) -> Record:
        """`result` with the place of its span in `text`, and the span as it is spaced there."""

        def find(words: str, start: int = 0) -> re.Match[str] | None:
            return re.compile(r"\s+".join(map(re.escape, words.split()))).search(text, start)

        for quote in result.get("evidence", []) if result["answer"] not in ("yes", "no") else []:
            if result["answer"] in quote["text"] and (sentence := find(quote["text"])):
                span = find(result["answer"], sentence.start())
                return result | ({"answer": span[0], "start": span.start(), "end": span.end()} if span else {})
        return result

    def _predict(self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        return super()._predict(list(map(self._to_read, records)), batch_size, options)

    def _to_read(self, question: Record) -> Record:
        """The `Excerpt` to read."""
        most, contexts = self.model.config.passages_read, question["context"]
        counts = accumulate(len(passages_of(context)) for context in contexts)
        if most is None or not any(count > most for count in counts):
            origins = [(n, dict.fromkeys(range(len(context["sentences"])))) for n, context in enumerate(contexts)]
            return {**question, "whole": question, "origins": origins}
        found = Retrieval(question, self.passage_index, self.on_status)
        passage_probabilities = found.passage_probabilities()
        best = passage_probabilities.argsort(descending=True, stable=True)[:most].tolist()
        chance = {
            (found.owners[at], index): float(passage_probabilities[at])
            for at in best
            for index in found.passages[at].sentences
        }
        kept = found.sentences_of(best)
        origins = [(number, {index: chance[number, index] for index in indices}) for number, indices in kept.items()]
        passages = {"found": len(passage_probabilities), "read": most}
        return {**excerpt(question, kept), "whole": question, "origins": origins, "passages": passages}

    def postprocess(
        self, batch: dict[str, Any], explain: bool = False, max_answer_len: int | None = None
    ) -> list[AnswerResult]:
        if max_answer_len is not None and not (isinstance(max_answer_len, int) and max_answer_len > 0):
            raise InputError(f"max_answer_len is {quoted(max_answer_len)}. Give a number of tokens, 1 or more.")
        longest = max_answer_len or self.model.config.answer_tokens
        outputs = self._ensure_tensor_on_device(batch["outputs"], torch.device("cpu"))
        types = classify(outputs["logits"], self.model.config)
        return [
            self._result(example, types[row], outputs, row, explain, longest)
            for row, example in enumerate(batch["examples"])
        ]

    def _result(
        self, example: QuestionExample, kind: Decision, outputs: Any, row: int, explain: bool, longest: int
    ) -> AnswerResult:
        config, record = self.model.config, cast(Excerpt, example.record)
        places, passage_probabilities = _origins(example)
        start_logits = outputs["start_logits"][row]
        support_logits = outputs["support_logits"][row, : len(places)].float()
        if passage_probabilities is not None:
            owners = example.layout.sentence_ids
            start_logits = start_logits[: len(owners)] + _SPAN_TRUST * passage_probabilities.log()[owners]
            support_logits = support_logits + _SUPPORT_TRUST * passage_probabilities.logit()
        support = [[0.0] * len(context["sentences"]) for context in record["whole"]["context"]]
        for (number, index), score in zip(places, support_logits.sigmoid().tolist(), strict=True):
            if index != TITLE:
                support[number][index] = score

        result: AnswerResult = {"answer": kind["label"], "score": kind["score"]}
        facts = _supporting_facts(support, config.supporting_contexts)
        answerable, missing = self._answerable(record, outputs, row)
        if answerable < config.answer_threshold:
            result, facts = {"answer": "", "score": 1 - answerable}, []
            if missing:
                result["missing_names"] = missing
        elif kind["label"] == "span":
            starts, ends = probabilities(start_logits), probabilities(outputs["end_logits"][row])
            sentence, answer, score = _best_span(example, starts, ends, longest)
            result = {"answer": answer, "score": kind["score"] * score}
            source = places[example.sentences.index(sentence)]
            if config.reader == "joined" and source[1] != TITLE:
                likely = [fact for fact in facts if config.supporting_contexts or support[fact[0]][fact[1]] > 0.5]
                facts = sorted({*likely, source})
            if explain:
                result["source"] = dict(zip(("context", "sentence"), source, strict=True))

        contexts = record["whole"]["context"]
        result["supporting_facts"] = [[contexts[number]["title"], index] for number, index in facts]
        if config.reader == "joined":
            result["evidence"] = _evidence(contexts, facts, support)
        if "passages" in record:
            result["passages"] = record["passages"]
        if explain:
            result["answer_types"], result["support"] = kind["scores"], support
        return result

    def _answerable(self, record: Excerpt, outputs: Any, row: int) -> tuple[float, list[str]]:
        """The chance that the texts hold an answer, and the question's names that speak against it."""
        if not (config := self.model.config).can_abstain:
            return 1.0, []
        logit, missing = outputs["answerable_logits"][row].float(), []
        if "passages" in record:
            read = [record["whole"]["context"][number] for number, _ in record["origins"]]
            missing = missing_names(record["question"], read) if config.missing_name_penalty else []
            logit = logit - config.retrieval_penalty - config.missing_name_penalty * bool(missing)
        return float(logit.sigmoid()), missing


def _origins(example: QuestionExample) -> tuple[list[tuple[int, int]], Tensor | None]:
    """For each sentence that was read: its context and index in the whole question, and any chance by retrieval."""
    places, passage_probabilities = [], []
    for number, own in cast(Excerpt, example.record)["origins"]:
        places += [(number, index) for index in [TITLE, *own]]
        passage_probabilities += [next(iter(own.values()), None), *own.values()]
    return places, None if None in passage_probabilities else torch.tensor(passage_probabilities).clamp(1e-4, 0.99)


def _evidence(
    contexts: Sequence[Context], facts: Sequence[tuple[int, int]], support: list[list[float]]
) -> list[Evidence]:
    quotes: list[Evidence] = [
        {"title": one["title"], "sentence": index, "text": one["sentences"][index].strip(), "score": support[at][index]}
        for at, index in facts
        for one in [contexts[at]]
    ]
    return sorted(quotes, key=lambda quote: -round(quote["score"], 2))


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
            text = whole_words(sentence.text, sentence.offsets[first][0], sentence.offsets[first + int(length)][1])
            best = (sentence, text, float(score))
    return best


def whole_words(text: str, start: int, end: int) -> str:
    """The text of a span, widened so that it cuts no word or number in two, and parts no number from its sign."""
    start = end - len(text[start:end].lstrip())
    touched = [word for word in _WORD.finditer(text) if word.start() < end and start < word.end()]
    return text[
        min([start, *(word.start() for word in touched)]) : max([end, *(word.end() for word in touched)])
    ].strip()


def _supporting_facts(support: list[list[float]], contexts: int | None) -> list[tuple[int, int]]:
    """The sentences that score over one half, and always the best one; or that within each of the best `contexts`."""
    ranked = sorted((n for n, scores in enumerate(support) if scores), key=lambda number: -max(support[number]))
    return [
        (number, index)
        for number in sorted(ranked[:contexts])
        for index, score in enumerate(support[number])
        if score > 0.5 or (number in ranked[: contexts or 1] and index == support[number].index(max(support[number])))
    ]
