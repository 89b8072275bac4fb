"""Document classification and regression with the hierarchical document transformer."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...data.formats.class_labels import map_label
from ...data.io.reading import ReadContext
from ...evaluation.intervals import Score
from ...evaluation.items import Item
from ...evaluation.metrics import CLASS_METRICS, MeanReciprocalRank, Pearson, RecallAtOne, RSquared, ranks_of_own
from ...evaluation.results import Evaluation, length_bands
from ...hub.card import Description
from ...models.common.documents import check_document
from ...models.common.errors import InputError, quoted
from ...models.common.records import MULTI_LABEL, REGRESSION, Record, identity
from ...models.common.sentences import collapse
from ...models.hier_document.configuration_hier_document import HierDocumentConfig
from ...models.hier_document.modeling_hier_document import HierDocumentModel
from ...models.hier_document.modeling_hier_document_pretraining import HierDocumentForPreTraining
from ...reports.tables import beginning
from ..base import NO_LABEL, FewLabels, Predict, Schedule, Task, label_cell
from .augmentation import ClassNameExamples
from .views import TAB, ClassPage

_FEW_RATES = {"hierarchy": 1e-5, "head": 1e-3}
_FEW_AUGMENT = {"name_examples": 8}
_RETRIEVAL_METRICS = (MeanReciprocalRank, RecallAtOne)


class DocumentClassificationTask(Task[HierDocumentConfig]):
    name = "hier-document"
    model_class = HierDocumentModel
    tab = TAB
    augmentation_class = ClassNameExamples
    pretraining_class = HierDocumentForPreTraining
    record_kind = "documents"
    page_class = ClassPage
    label_help = "Give a label column (data.columns.label names it), or put the files of each class in a folder."
    few_labels = FewLabels(
        below=300,
        from_backbone=Schedule(
            150, (5, 30), 8, 1e-4, _FEW_RATES, frozen_share=1.0, model={"centred": True}, augment=_FEW_AUGMENT
        ),
        from_model=Schedule(150, (5, 30), 8, 1e-4, _FEW_RATES, frozen_share=1.0, augment=_FEW_AUGMENT),
    )
    description = Description(
        title="a hierarchical document transformer",
        summary=(
            "Labels a document of any length, and reads it to its end. An encoder reads windows of whole sentences, "
            "and light levels above it pool them into sentences, paragraphs and the document."
        ),
        diagram="""
            windows of whole sentences -> encoder -> sentences, attending to each other
                                       -> paragraphs, attending to each other -> document -> label
        """,
        limits=(
            "Words meet only within a window. Beyond it, the model compares whole sentences and paragraphs.",
            "Sentences are found by the rules of one language, `language` in the configuration.",
            "`explain=True` leaves out one sentence at a time, so two that agree may each seem to matter little.",
        ),
        example={"text": "The first hour drags.\n\nThen the story finds its feet, and the ending is a delight."},
        packages=("sentencex",),
    )

    def check(self, raw: Any, reading: ReadContext, config: HierDocumentConfig) -> Record:
        if isinstance(raw, Mapping):
            raw = {**raw, "label": map_label(raw.get("label"), reading, config.problem_type)}
        document = dict(check_document(raw, config.problem_type, config.max_characters))
        return document | (
            {"parts": raw["parts"]} if isinstance(raw, dict) and reading.finds_parts and raw.get("parts") else {}
        )

    def labels_of(self, record: Record) -> list[str]:
        label = record.get("label")
        if isinstance(label, list):
            return label or [NO_LABEL]
        if label is None:
            return ["(a query)"] if "query" in record else []
        return ["(a number)" if isinstance(label, float) else label]

    def targets_of(self, record: Record, config: HierDocumentConfig) -> list[str]:
        return self.labels_of(record) if ("query" if config.contrastive else "label") in record else []

    def require_targets(self, records: Sequence[Record], config: HierDocumentConfig) -> None:
        if not any("label" in record or (config.contrastive and "query" in record) for record in records):
            raise InputError(f"nothing in it is labelled. {self.label_help}")

    def count_targets(self, records: Sequence[Record]) -> int:
        return sum("label" in record or "query" in record for record in records)

    def group_of(self, record: Record) -> Hashable:
        return collapse(record["text"])

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        """Lists as labels make the problem one of several labels. Regression has to be asked for. Queries without any
        label make the model contrastive.
        """
        labels = [record["label"] for record in records if "label" in record]
        if given.get("contrastive", not labels and any("query" in record for record in records)):
            return {"contrastive": True, "problem_type": None}
        return {"contrastive": False, **self._settings_of_labels(labels, given)}

    def _settings_of_labels(self, labels: Sequence[Any], given: dict[str, Any]) -> dict[str, Any]:
        if given.get("problem_type") == REGRESSION:
            return {"target_mean": float(np.mean(labels)), "target_scale": float(np.std(labels)) or 1.0}
        if any(isinstance(label, list) for label in labels):
            names = {name for label in labels for name in (label if isinstance(label, list) else [label])}
            return {"problem_type": MULTI_LABEL, "labels": sorted(names)}
        numbers = all(re.fullmatch(r"-?\d*[.,]?\d+", label) for label in labels)
        fraction = next((label for label in labels if re.search("[.,]", label)), None)
        if numbers and fraction and "problem_type" not in given:
            raise InputError(
                f"labels such as {quoted(fraction)} may be amounts or classes. "
                "Set model.problem_type to regression or to single_label_classification."
            )
        return {"problem_type": None, "labels": sorted(set(labels))}

    def class_names(self, config: HierDocumentConfig) -> list[str]:
        return [] if config.problem_type == REGRESSION or config.contrastive else config.labels

    def metric_names(self, records: Sequence[Record], config: HierDocumentConfig) -> list[str]:
        if config.contrastive:
            by_key = {"query": _RETRIEVAL_METRICS, "label": CLASS_METRICS}
            return [metric.key for key, own in by_key.items() if any(key in r for r in records) for metric in own]
        if config.problem_type == REGRESSION:
            return [RSquared.key, Pearson.key]
        return super().metric_names(records, config)

    def items(self, record: Record, result: Record) -> list[Item]:
        place = {"text": record["text"]}
        return [Item(record, "document", place, result.get("label"), result.get("score"), record.get("label"), result)]

    def input_cells(self, record: Record) -> Record:
        return {**super().input_cells(record), "beginning": beginning(record["text"])}

    def table_columns(self, config: HierDocumentConfig) -> dict[str, type]:
        return {"label": float} if config.problem_type == REGRESSION else super().table_columns(config)

    def require_items(self, config: HierDocumentConfig, options: Record) -> None:
        if config.contrastive and not options.get("candidate_labels"):
            raise InputError(
                "this model has no classes of its own. Name yours with --labels A,B. Without --out, "
                "`hier-hf predict` prints each document's vector."
            )

    def sheet_rows(self, record: Record, result: Record, config: HierDocumentConfig) -> list[Record]:
        answer = {"label": label_cell(result["label"]), "score": result.get("score")}
        return [{**identity(record), "text": record["text"], **answer}]

    def combine(self, items: Sequence[Item], config: HierDocumentConfig) -> Record:
        if config.problem_type == REGRESSION:
            return {"label": float(np.mean([item.label for item in items]))}
        return super().combine(items, config)

    def evaluate(self, predict: Predict, records: Sequence[Record], config: HierDocumentConfig) -> Evaluation:
        """A contrastive model is scored on finding each query's document, and on the labels by their names alone."""
        documents = [r | check_document(r, config.problem_type, config.max_characters) for r in records if "label" in r]
        if not config.contrastive:
            return self._evaluate_labels(documents, predict(documents), config.labels, config)
        evaluation = Evaluation(0, {})
        if documents:
            names = sorted(self.count_labels(documents))
            results = predict(documents, candidate_labels=names)
            evaluation = self._evaluate_labels(documents, results, sorted(results[0]["scores"]), config)
        if asked := [record for record in records if "query" in record]:
            results = predict([*({"text": record["query"]} for record in asked), *asked])
            ranks = ranks_of_own(*np.split(np.array([result["embedding"] for result in results]), 2))
            evaluation.n = max(evaluation.n, len(asked))
            evaluation.scores |= {
                m.key: Score.of(m, ranks, [1] * len(ranks), range(len(ranks))) for m in _RETRIEVAL_METRICS
            }
        return evaluation

    def _evaluate_labels(
        self, documents: list[Record], results: list[Record], names: list[str], config: HierDocumentConfig
    ) -> Evaluation:
        items = self.all_items(documents, results)
        if config.problem_type == REGRESSION:
            evaluation = _evaluate_numbers(items)
        elif config.problem_type == MULTI_LABEL:
            evaluation = Evaluation.of_label_sets(items, range(len(items)), names)
        elif any(isinstance(item.gold, list) for item in items):
            raise InputError("some labels are lists, and this model gives one label. Give one for each document.")
        else:
            evaluation = Evaluation.of_classes(items, range(len(items)), names)

        name, score = next(iter(evaluation.scores.items()))
        bands = length_bands([len(item.record["text"].split()) for item in items], "words")
        evaluation.slices[f"{name} by length"] = {band: score.of_units(members) for band, members in bands.items()}
        evaluation.predicted, evaluation.predictions = documents, results
        if cut := sum("truncated" in result for result in results):
            evaluation.warnings.append(f"Documents cut at {config.first_tokens} tokens: {cut:,}.")
        return evaluation


def _evaluate_numbers(items: list[Item]) -> Evaluation:
    predicted, true = [item.label for item in items], [item.gold for item in items]
    scores = {metric.key: Score.of(metric, predicted, true, range(len(items))) for metric in (RSquared, Pearson)}
    errors = np.abs(np.subtract(predicted, true))
    row = {"mean absolute": f"{errors.mean():.4g}", "root mean square": f"{np.sqrt(np.square(errors).mean()):.4g}"}
    worst = [items[index].as_mistake() for index in np.argsort(-errors)[: max(1, len(items) // 10)]]
    evaluation = Evaluation(len(items), scores, tables={"errors, in the labels' units": [row]}, mistakes=worst)
    means = [float(np.mean(true))] * len(true)
    evaluation.baselines["the mean"] = {RSquared.key: Score.of(RSquared, means, true, range(len(items)))}
    return evaluation
