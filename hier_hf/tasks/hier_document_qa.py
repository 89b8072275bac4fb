"""Multi-hop question answering with the hierarchical document transformer."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from ..data.io.reading import Reading
from ..evaluation.answer_metrics import (
    AnswerExactMatch,
    AnswerF1,
    JointExactMatch,
    JointF1,
    SupportExactMatch,
    SupportF1,
    answer_words,
)
from ..evaluation.intervals import Score
from ..evaluation.items import Item, origin_of
from ..evaluation.results import Evaluation
from ..hub.card import Description
from ..models.common.records import Record, identity
from ..models.hier_document.configuration_hier_document import HierDocumentConfig
from ..models.hier_document.modeling_hier_document_pretraining import HierDocumentForPreTraining
from ..models.hier_document.modeling_hier_document_qa import HierDocumentForQuestionAnswering
from ..models.hier_document.questions import ANSWER_TYPES, answer_type, check_question
from ..reports.document_pages import TextPage
from .base import Predict, Task
from .few_labels import FewLabels, Schedule

_METRICS = {
    ("answer",): (AnswerF1, AnswerExactMatch),
    ("supporting_facts",): (SupportF1, SupportExactMatch),
    ("answer", "supporting_facts"): (JointF1, JointExactMatch),
}


class QuestionAnsweringTask(Task[HierDocumentConfig]):
    name = "hier-document-qa"
    model_class = HierDocumentForQuestionAnswering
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
            "Answers a question from several texts with a span, yes or no, and names the sentences that support the "
            "answer. Every window of the encoder sees the question, and the levels above compare the texts."
        ),
        diagram="""
            question + each window -> encoder -> sentences -> paragraphs -> all contexts
                                         |            |                        |
                                        span   supporting facts       span, yes or no
        """,
        limits=(
            "It always answers, even where the texts do not hold the answer, and a span lies within one sentence.",
            "Words of different texts never meet: a second hop passes through sentence and paragraph vectors only.",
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

    def check(self, raw: Any, reading: Reading, config: HierDocumentConfig) -> Record:
        question = check_question(raw, config.language, config.max_characters)
        if "answer" in question and answer_type(question["answer"]) == "span":
            texts = (text for context in question["context"] for text in [context["title"], *context["sentences"]])
            if not any(question["answer"].casefold() in text.casefold() for text in texts):
                reading.counts["answers that no sentence holds, so that no span is learnt from them"] += 1
        return question

    def labels_of(self, record: Record) -> list[str]:
        if "answer" in record:
            return [answer_type(record["answer"])]
        return ["(facts alone)"] if "supporting_facts" in record else []

    def group_of(self, record: Record) -> Hashable:
        return record["question"]

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        """Where every answer rests on the same number of contexts, the model keeps to that number."""
        counts = {len({title for title, _ in r["supporting_facts"]}) for r in records if r.get("supporting_facts")}
        return {"labels": list(ANSWER_TYPES), "supporting_contexts": counts.pop() if len(counts) == 1 else None}

    def pretraining_records(self, records: Sequence[Record]) -> list[Record]:
        texts = ([c["sentences"] for c in record["context"] if "".join(c["sentences"]).strip()] for record in records)
        return [{"sections": [{"paragraphs": [sentences]} for sentences in contexts]} for contexts in texts]

    def metric_names(self, records: Sequence[Record], config: HierDocumentConfig) -> list[str]:
        return [metric.key for keys, metrics in _METRICS.items() if _having(keys, records) for metric in metrics]

    def items(self, record: Record, result: Record) -> list[Item]:
        place = {"question": record["question"]}
        return [Item(record, "answer", place, result["answer"], result["score"], record.get("answer"), result)]

    def table_columns(self, config: HierDocumentConfig) -> dict[str, type]:
        return {"answer": str, "score": float, "evidence": str}

    def cells(self, item: Item) -> Record:
        """The evidence has a line for each supporting sentence, after the title of its text."""
        evidence = [
            ": ".join(filter(None, [title, " ".join(context["sentences"][index].split())]))
            for title, index in item.entry["supporting_facts"]
            for context in item.record["context"]
            if context["title"] == title and index < len(context["sentences"])
        ]
        return {"answer": item.label, "score": item.score, "evidence": "\n".join(evidence)}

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
        return {
            "answer": best.label,
            "score": mean_score(best),
            "supporting_facts": facts or best.entry["supporting_facts"],
        }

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
