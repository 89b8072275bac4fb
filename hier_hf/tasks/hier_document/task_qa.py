"""Multi-hop question answering with the hierarchical document transformer."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ...data.io.reading import ReadContext
from ...evaluation.answer_metrics import (
    AnswerExactMatch,
    AnswerF1,
    JointExactMatch,
    JointF1,
    SupportExactMatch,
    SupportF1,
    answer_words,
)
from ...evaluation.intervals import Score
from ...evaluation.items import Item, origin_of
from ...evaluation.results import Evaluation
from ...hub.card import Description
from ...models.common.questions import ANSWER_TYPES, answer_type, check_question, context_of_parts
from ...models.common.records import Record, check_size, identity
from ...models.common.sentences import collapse
from ...models.hier_document.configuration_hier_document import HierDocumentConfig
from ...models.hier_document.modeling_hier_document_pretraining import HierDocumentForPreTraining
from ...models.hier_document.modeling_hier_document_qa import HierDocumentForQuestionAnswering
from ...reports.page import TextPage
from ..base import FewLabels, Predict, Schedule, Task
from .augmentation import QuestionAugmentation
from .views import TAB, source_of

_NO_ANSWER = "no_answer_recall"
_METRICS = {
    ("answer",): (AnswerF1, AnswerExactMatch),
    ("supporting_facts",): (SupportF1, SupportExactMatch),
    ("answer", "supporting_facts"): (JointF1, JointExactMatch),
}


class QuestionAnsweringTask(Task[HierDocumentConfig]):
    name = "hier-document-qa"
    model_class = HierDocumentForQuestionAnswering
    tab = TAB
    augmentation_class = QuestionAugmentation
    pretraining_class = HierDocumentForPreTraining
    record_kind = "questions"
    page_class = TextPage
    main_metric = AnswerF1.key
    has_classes = False
    label_help = "Give each question an answer, supporting_facts, or both."
    few_labels = FewLabels(
        below=500,
        from_backbone=Schedule(150, (3, 8), 4, 5e-5, {"hierarchy": 2e-4, "head": 1e-3}),
        from_model=Schedule(40, (2, 4), 4, 2e-5, {"hierarchy": 1e-4, "head": 2e-4}, frozen_share=0.5),
        folds=None,
    )
    description = Description(
        title="a hierarchical document transformer for questions",
        summary=(
            "Answers a question from any number of texts with a span, yes or no, and quotes the sentences that support "
            "the answer. Retrieval picks a few passages in two hops, and the encoder reads them with the question."
        ),
        diagram="""
            texts -> best passages + question -> encoder -> sentences -> paragraphs -> all passages
                                                    |            |                        |
                                                   span       evidence             span, yes or no
        """,
        limits=(
            "An answer is yes, no, or words from one sentence. It cannot add up, list or explain.",
            "It reads only the passages that retrieval ranks best, `passages_read` of them, so it can miss an answer.",
            "Only a model that was trained on questions without an answer can say that the texts hold none.",
        ),
        example={
            "question": "Which river runs through the town where the glass museum stands?",
            "context": [
                {"title": "Glass museum", "sentences": ["The glass museum stands in Alderby.", "It opened in 1962."]},
                {"title": "Alderby", "sentences": ["Alderby is a market town on the river Wend."]},
            ],
        },
        hub_task="question-answering",
        packages=("sentencex",),
    )

    def check(self, raw: Any, reading: ReadContext, config: HierDocumentConfig) -> Record:
        question = check_question(raw, config.language, config.max_characters)
        if "answer" in question and answer_type(question["answer"]) == "span":
            texts = (text for context in question["context"] for text in [context["title"], *context["sentences"]])
            if not any(question["answer"].casefold() in text.casefold() for text in texts):
                reading.counts["answers that no sentence holds, so that no span is learnt from them"] += 1
        return dict(question)

    def labels_of(self, record: Record) -> list[str]:
        if "answer" in record:
            return [answer_type(record["answer"]) if record["answer"] else "(no answer)"]
        return ["(facts alone)"] if "supporting_facts" in record else []

    def group_of(self, record: Record) -> Hashable:
        return record["question"]

    def text_key(self, record: Record) -> str:
        """The same question on other texts is another record."""
        texts = [sentence for context in record["context"] for sentence in context["sentences"]]
        return super().text_key({"question": " ".join([record["question"], *texts])})

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        """The types of answer, `supporting_contexts`, and whether there is any "no answer" to learn.

        Where every answer rests on the same number of contexts, the model keeps to that number.
        """
        counts = {len({title for title, _ in r["supporting_facts"]}) for r in records if r.get("supporting_facts")}
        settings = {"labels": list(ANSWER_TYPES), "supporting_contexts": counts.pop() if len(counts) == 1 else None}
        can_abstain = given.get("reader") != "apart" and any(record.get("answer") == "" for record in records)
        return settings | ({"can_abstain": True} if can_abstain else {})

    def kept_settings(
        self, start: HierDocumentConfig, records: Sequence[Record], given: dict[str, Any]
    ) -> dict[str, Any]:
        return {"can_abstain": False} if start.reader == "apart" else {}

    def pretraining_records(self, records: Sequence[Record]) -> list[Record]:
        texts = ([c["sentences"] for c in record["context"] if "".join(c["sentences"]).strip()] for record in records)
        return [{"sections": [{"paragraphs": [sentences]} for sentences in contexts]} for contexts in texts]

    def metric_names(self, records: Sequence[Record], config: HierDocumentConfig) -> list[str]:
        names = [metric.key for keys, metrics in _METRICS.items() if _having(keys, records) for metric in metrics]
        return [*names, _NO_ANSWER] if any(record.get("answer") == "" for record in records) else names

    def items(self, record: Record, result: Record) -> list[Item]:
        place = {"question": record["question"]}
        return [Item(record, "answer", place, result["answer"], result["score"], record.get("answer"), result)]

    def table_columns(self, config: HierDocumentConfig) -> dict[str, type]:
        return {"answer": str, "score": float, "evidence": str, "nearest": str}

    def cells(self, item: Item) -> Record:
        """The evidence has a line for each supporting sentence, or without an answer for the nearest passage."""
        quotes = item.entry.get("evidence") or [
            {"title": title, "text": context["sentences"][index]}
            for title, index in item.entry["supporting_facts"]
            for context in item.record["context"]
            if context["title"] == title and index < len(context["sentences"])
        ]
        lines = [": ".join(filter(None, [source_of(quote), collapse(quote["text"])])) for quote in quotes]
        found = {"evidence": "\n".join(lines)} if item.label else {"nearest": "".join(lines[:1])}
        return {"answer": item.label, "score": item.score, **found}

    def sheet_rows(self, record: Record, result: Record, config: HierDocumentConfig) -> list[Record]:
        asked = {**identity(record), "question": record["question"], "answer": result["answer"]}
        return [{**asked, "context": json.dumps(record["context"], ensure_ascii=False), "score": result["score"]}]

    def combine(self, items: Sequence[Item], config: HierDocumentConfig) -> Record:
        """The answer with the highest mean score, and the facts that half of the members or more give."""

        def mean_score(item: Item) -> float:
            alike = [other for other in items if answer_words(other.label) == answer_words(item.label)]
            return sum(other.entry["score"] for other in alike) / len(items)

        best = max(items, key=mean_score)
        votes = Counter(tuple(fact) for item in items for fact in item.entry["supporting_facts"])
        facts = [list(fact) for fact, count in votes.items() if 2 * count >= len(items)]
        facts = facts or best.entry["supporting_facts"]
        quotes = {(one["title"], one["sentence"]): one for item in items for one in item.entry.get("evidence", [])}
        evidence = {"evidence": [quote for fact, quote in quotes.items() if list(fact) in facts]} if quotes else {}
        return {"answer": best.label, "score": mean_score(best), "supporting_facts": facts, **evidence}

    def remarks(self, result: Record) -> list[str]:
        remarks = super().remarks(result)
        if result["answer"] == "":
            remarks.append("questions to which the texts hold no answer, or only a doubtful one")
        return remarks

    def asking(self, question: str, documents: Mapping[str, Record], config: HierDocumentConfig) -> Record:
        check_size(sum(len(one["text"]) for one in documents.values()), config.max_characters, "characters")
        contexts = [
            context_of_parts(title, one["parts"], config.language)
            if "parts" in one
            else {"title": title, "text": one["text"]}
            for title, one in documents.items()
        ]
        return {"question": question, "context": contexts}

    def evaluate(self, predict: Predict, records: Sequence[Record], config: HierDocumentConfig) -> Evaluation:
        questions = [record for record in records if self.labels_of(record)]
        results = predict(questions)
        items, evaluation = self.all_items(questions, results), Evaluation(len(questions), {}, predictions=results)
        evaluation.predicted = questions
        for keys, metrics in _METRICS.items():
            if members := _having(keys, questions):
                found = [_part(items[index].entry, keys) for index in members]
                wanted = [_part(items[index].record, keys) for index in members]
                evaluation.scores |= {m.key: Score.of(m, found, wanted, range(len(members))) for m in metrics}
        if silent := [item.label == "" for item in items if item.gold == ""]:
            evaluation.scores[_NO_ANSWER] = Score.share(silent)
        if annotated := [question for question in questions if "supporting_facts" in question]:
            wanted = [question["supporting_facts"] for question in annotated]
            baseline = Score.of(SupportF1, list(map(overlap_baseline, annotated)), wanted, range(len(annotated)))
            evaluation.baselines["word overlap"] = {SupportF1.key: baseline}
        evaluation.mistakes = [
            {**origin_of(item.record), **item.place, "answer": item.gold, "predicted": item.entry}
            for item in items
            if item.gold is not None and not AnswerExactMatch.of_item(item.label, item.gold)
        ]
        return evaluation


def overlap_baseline(question: Record) -> list[list[Any]]:
    """The two sentences that share most words with the question."""
    asked = set(answer_words(question["question"]))
    scored = [
        (len(asked.intersection(answer_words(sentence))), [context["title"], index])
        for context in question["context"]
        for index, sentence in enumerate(context["sentences"])
    ]
    return [fact for _, fact in sorted(scored, key=lambda pair: -pair[0])[:2]]


def _having(keys: Sequence[str], records: Sequence[Record]) -> list[int]:
    return [index for index, record in enumerate(records) if all(key in record for key in keys)]


def _part(record: Record, keys: Sequence[str]) -> Any:
    return record[keys[0]] if len(keys) == 1 else record
