"""The `multihop-question-answering` pipeline."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, cast

import torch
from torch import Tensor
from typing_extensions import NotRequired, TypedDict

from ..common.base_pipeline import HierPipeline
from ..common.classification import IMPOSSIBLE, probabilities
from ..common.errors import InputError, quoted
from ..common.questions import ANSWER_TYPES, Context, Question, place_of
from ..common.records import Record
from ..common.sentence_encoder import CrossEncoder, SentenceEncoder, load_sentence_encoder
from .confidence import UNCALIBRATED, Signals, as_statement, asks_yes_or_no, probability, with_boxes_in_words
from .processing_hier_document_qa import TITLE, QuestionExample, Sentence
from .retrieval import (
    PASSAGE_TOKENS,
    PassageIndex,
    Retrieval,
    excerpt,
    missing_names,
    passages_of,
    subject_at,
    title_to_read,
)

_CANDIDATE_STARTS, _NEAREST, _PREMISES = 20, 3, 3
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
        relevance: Where a reranker saw them, its score of the best.
    """

    whole: Question
    origins: list[tuple[int, dict[int, float | None]]]
    passages: NotRequired[dict[str, int]]
    relevance: NotRequired[float | None]


class Evidence(TypedDict):
    title: str
    sentence: int
    text: str
    score: float
    heading: NotRequired[str]
    page: NotRequired[int]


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
    signals: dict[str, Any]


class MultihopQuestionAnsweringPipeline(HierPipeline):
    """Gives the `answer`, which is "" where the texts hold none or it is in doubt; its probability `score`;
    `supporting_facts`, as pairs of a title and a sentence's index; and from a joined reader `evidence`, which quotes
    those, the likeliest first. Without an answer, `evidence` quotes the nearest passages.

    A model with a `missing_name_penalty` then lists under `missing_names` the question's names that those texts lack.
    Where retrieval chose what to read, `passages` says how many were `found` and `read`. Called as in transformers,
    with `question=` and one text as `context=`, it also gives a span's `start` and `end` in that text.

    `max_answer_len` is the most tokens in a span, in place of the model's `answer_tokens`.

    `explain=True` adds `answer_types`, the probabilities of a span, yes and no; `support`, the probability of each
    sentence of each context; `signals`, which the score is made of; and for a span,
    `source`: its `context`, and its `sentence` or -1 for the title.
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
        config = self.model.config
        where = self.device, config.auxiliary_revisions, self.on_load
        encoder = (
            SentenceEncoder(*load_sentence_encoder(config.passage_encoder, *where)) if config.passage_encoder else None
        )
        return PassageIndex(encoder, self.load_cross_encoder(config.reranker))

    @cached_property
    def judge(self) -> CrossEncoder | None:
        """Loaded for the first yes or no."""
        return self.load_cross_encoder(self.model.config.entailment_model)

    def forget(self) -> None:
        if "passage_index" in vars(self):
            self.passage_index = PassageIndex(self.passage_index.encoder, self.passage_index.reranker)

    def with_offsets(self, result: Record, text: str) -> Record:
        """`result` with the place of its span in `text`, and the span as it is spaced there."""

        def find(words: str, start: int = 0) -> re.Match[str] | None:
            return re.compile(r"\s+".join(map(re.escape, words.split()))).search(text, start)

        for quote in result.get("evidence", []) if result["answer"] not in ("", "yes", "no") else []:
            if result["answer"] in quote["text"] and (sentence := find(quote["text"])):
                span = find(result["answer"], sentence.start())
                return result | ({"answer": span[0], "start": span.start(), "end": span.end()} if span else {})
        return result

    def _predict(self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        return super()._predict(list(map(self._to_read, records)), batch_size, options)

    def _to_read(self, question: Record) -> Record:
        """The `Excerpt` to read."""
        most, contexts = self.model.config.passages_read, question["context"]
        if most is None or not any(islice(chain.from_iterable(map(passages_of, contexts)), most, None)):
            kept = [(number, list(range(len(context["sentences"])))) for number, context in enumerate(contexts)]
            if any("places" in context for context in contexts):
                found = Retrieval(question, PassageIndex())
                kept = found.sentences_of(range(found.found))
            origins = [(number, dict.fromkeys(indices)) for number, indices in kept]
            return {**excerpt(question, kept), "whole": question, "origins": origins}
        found = Retrieval(question, self.passage_index)
        best, relevance = found.best(most)
        chance = {(found.owners[at], index): best[at] for at in best for index in found.passages[at].sentences}
        kept = found.sentences_of(best)
        origins = [(number, {index: chance[number, index] for index in indices}) for number, indices in kept]
        chosen = {"passages": {"found": found.found, "read": most}, "relevance": relevance}
        return {**excerpt(question, kept), "whole": question, "origins": origins, **chosen}

    def postprocess(
        self, batch: dict[str, Any], explain: bool = False, max_answer_len: int | None = None
    ) -> list[AnswerResult]:
        if max_answer_len is not None and not (isinstance(max_answer_len, int) and max_answer_len > 0):
            raise InputError(f"max_answer_len is {quoted(max_answer_len)}. Give a number of tokens, 1 or more.")
        longest = max_answer_len or self.model.config.answer_tokens
        outputs = self._ensure_tensor_on_device(batch["outputs"], torch.device("cpu"))
        logits = {name: rows.float() for name, rows in outputs.items() if name.endswith("logits")}
        return [
            self._result(example, {name: rows[row] for name, rows in logits.items()}, explain, longest)
            for row, example in enumerate(batch["examples"])
        ]

    def _result(self, example: QuestionExample, logits: dict[str, Tensor], explain: bool, longest: int) -> AnswerResult:
        config, record = self.model.config, cast(Excerpt, example.record)
        contexts, (places, chances) = record["whole"]["context"], _origins(example)
        start_logits, support = _with_retrieval(example, logits, places, chances)
        types = self._answer_types(record["question"], logits["logits"])
        answer, source = max(types, key=types.__getitem__), None
        likelihood, facts = types[answer], _supporting_facts(support, config.supporting_contexts)
        if answer == "span":
            ends = probabilities(logits["end_logits"])
            sentence, answer, of_span = _best_span(example, probabilities(start_logits), ends, longest)
            likelihood, source = likelihood * of_span, places[example.sentences.index(sentence)]
            if config.reader == "joined" and source[1] != TITLE:
                likely = [fact for fact in facts if config.supporting_contexts or support[fact[0]][fact[1]] > 0.5]
                facts = sorted({*likely, source})

        reader, missing = self._reader_odds(record, logits)
        signals, weights = Signals(reader, record.get("relevance"), likelihood), config.answer_calibration
        if source is None:
            verdict = float(logits["logits"][ANSWER_TYPES.index("yes")] - logits["logits"][ANSWER_TYPES.index("no")])
            signals = signals._replace(span=None, verdict=verdict, entailment=self._entailment(record, facts, support))
        presence = probability(signals.of_presence(), weights or UNCALIBRATED) if config.can_abstain else 1.0
        score = likelihood
        if weights:
            likelihood = probability(signals.of_answer(), weights)
            if source is None:
                answer, likelihood = ("yes", likelihood) if likelihood > 0.5 else ("no", 1 - likelihood)
            score = presence * likelihood
        result: AnswerResult = {"answer": answer, "score": score}
        if config.can_abstain and (score if weights else presence) < config.answer_threshold:
            result, facts, source = {"answer": "", "score": 1 - presence}, [], None
            if missing:
                result["missing_names"] = missing

        result["supporting_facts"] = [[contexts[number]["title"], index] for number, index in facts]
        if config.reader == "joined":
            quotes = [_quote(contexts[at], [index], support[at]) for at, index in facts]
            if not facts and config.null_span:
                quotes = [
                    _quote(contexts[at], list(own), support[at]) for at, own in record["origins"][:_NEAREST] if own
                ]
            result["evidence"] = sorted(quotes, key=lambda quote: -round(quote["score"], 2))
        if "passages" in record:
            result["passages"] = record["passages"]
        if explain:
            result |= {"answer_types": types, "support": support, "signals": signals._asdict()}
            if source:
                result["source"] = dict(zip(("context", "sentence"), source, strict=True))
        return result

    def _answer_types(self, question: str, logits: Tensor) -> dict[str, float]:
        if self.model.has_null_span and asks_yes_or_no(question):
            logits = logits.masked_fill(torch.tensor([kind == "span" for kind in ANSWER_TYPES]), -torch.inf)
        return dict(zip(ANSWER_TYPES, probabilities(logits, self.model.config.score_temperature).tolist(), strict=True))

    def _entailment(self, record: Excerpt, facts: Sequence[tuple[int, int]], support: list[list[float]]) -> float:
        """The premise is the best few supporting sentences, after the subject of the first."""
        if self.judge is None:
            return 0.0
        contexts, best = (
            record["whole"]["context"],
            sorted(sorted(facts, key=lambda fact: -support[fact[0]][fact[1]])[:_PREMISES]),
        )
        sentences = " ".join(contexts[number]["sentences"][index].strip() for number, index in best)
        premise = ": ".join(filter(None, [title_to_read(subject_at(contexts[best[0][0]], best[0][1])), sentences]))
        return self.judge.entailment(with_boxes_in_words(premise), as_statement(record["question"]), PASSAGE_TOKENS)

    def _reader_odds(self, record: Excerpt, logits: dict[str, Tensor]) -> tuple[float, list[str]]:
        """The log-odds that the texts hold an answer, and the question's names that speak against it."""
        config, odds, missing = self.model.config, float(logits.get("answerable_logits", 0.0)), []
        if "passages" in record:
            read = [record["whole"]["context"][number] for number, _ in record["origins"]]
            missing = missing_names(record["question"], read) if config.missing_name_penalty else []
            odds -= config.retrieval_penalty + config.missing_name_penalty * bool(missing)
        return odds, missing


def _with_retrieval(
    example: QuestionExample, logits: dict[str, Tensor], places: Sequence[tuple[int, int]], chances: Tensor | None
) -> tuple[Tensor, list[list[float]]]:
    """The logits of a span's start, and the support of each sentence of the whole question, by reader and retrieval.

    The headings of a file are read, and give no answer.
    """
    contexts, owners = cast(Excerpt, example.record)["whole"]["context"], example.layout.sentence_ids
    shifts = torch.tensor([IMPOSSIBLE * (index == TITLE and "places" in contexts[number]) for number, index in places])
    support_logits = logits["support_logits"][: len(places)]
    if chances is not None:
        shifts, support_logits = shifts + _SPAN_TRUST * chances.log(), support_logits + _SUPPORT_TRUST * chances.logit()
    support = [[0.0] * len(context["sentences"]) for context in contexts]
    for (number, index), score in zip(places, support_logits.sigmoid().tolist(), strict=True):
        if index != TITLE:
            support[number][index] = score
    return logits["start_logits"][: len(owners)] + shifts[owners], support


def _origins(example: QuestionExample) -> tuple[list[tuple[int, int]], Tensor | None]:
    """For each sentence that was read: its context and index in the whole question, and any chance by retrieval."""
    places, passage_probabilities = [], []
    for number, own in cast(Excerpt, example.record)["origins"]:
        places += [(number, index) for index in [TITLE, *own]]
        passage_probabilities += [next(iter(own.values()), None), *own.values()]
    return places, None if None in passage_probabilities else torch.tensor(passage_probabilities).clamp(1e-4, 0.99)


def _quote(context: Context, indices: Sequence[int], support: Sequence[float]) -> Evidence:
    """Those of the sentences that stand in a row around the best one."""
    first = last = max(indices, key=support.__getitem__)
    score = support[first]
    while first - 1 in indices:
        first -= 1
    while last + 1 in indices:
        last += 1
    text = " ".join(sentence.strip() for sentence in context["sentences"][first : last + 1])
    quote: Evidence = {"title": context["title"], "sentence": first, "text": text, "score": score}
    if (place := place_of(context, first)) and place["heading"]:
        quote["heading"] = place["heading"]
    if place and place["page"]:
        quote["page"] = place["page"]
    return quote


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
