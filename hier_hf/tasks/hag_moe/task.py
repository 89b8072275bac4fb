"""Aspect sentiment with HAG-MoE."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice, zip_longest
from operator import itemgetter
from typing import Any

import numpy as np
import torch

from ...data.formats.reviews.labels import merge_categories, merge_repeats, prepare_aspects, prepare_categories
from ...data.io.reading import ReadContext
from ...evaluation.items import ORIGIN, Item
from ...evaluation.results import Evaluation
from ...hub.card import Description
from ...models.common.base_processor import UNKNOWN_TEXT
from ...models.common.errors import EmptyRecord
from ...models.common.named_categories import load_theme_space
from ...models.common.records import Record
from ...models.common.reviews import (
    POLARITIES,
    check_review,
    findings_in,
    locate_aspect,
    marks_all_aspects,
    marks_all_opinions,
)
from ...models.hag_moe.categories import CategoryMatcher
from ...models.hag_moe.configuration_hag_moe import HAGMoEConfig
from ...models.hag_moe.modeling_hag_moe import HAGMoEModel
from ...reports.topics import Grouping, Remark, find_topics, topics_by_spelling
from ..base import FewLabels, Predict, Schedule, Task
from .augmentation import ReviewAugmentation
from .report import ReviewPage
from .scoring import CATEGORY_METRICS, add_category_scores, finding_metrics, finding_score
from .views import TAB

# What people type into a box that they would rather have left empty.
_FILLER = re.compile(
    r"(?i)[\s.,!?_*/-]*(n/?a|n\.a|nil|null|nope|x+|not applicable|not really|same|(see|as) above"
    r"|no(ne|thing)?( (really|else|further|more|to add|comments?|thanks|at (all|this time)|so far))*)?[\s.,!?_*/-]*"
)


class AspectSentimentTask(Task[HAGMoEConfig]):
    name = "hag-moe"
    model_class = HAGMoEModel
    tab = TAB
    augmentation_class = ReviewAugmentation
    record_kind = "reviews"
    page_class = ReviewPage
    has_summary = True
    label_help = "Each aspect needs a polarity: a table needs the columns text, aspect and label (see data.columns)."
    few_labels = FewLabels(
        below=1000,
        from_backbone=Schedule(70, (4, 15), 8, 1e-4, {"head": 1e-3}, frozen_share=0.5),
        from_model=Schedule(42, (3, 8), 8, 1e-4, {"head": 5e-4}),
    )
    description = Description(
        title="HAG-MoE",
        summary=(
            "Says whether a review is positive, negative or neutral towards each of its aspects. The encoder reads "
            "the review once for all of them, and a mixture of experts, grouped by polarity, classifies each."
        ),
        diagram="""
            review -> encoder, once -> aspect vector + opinion vector -> fusion
                   -> polarity group -> experts within each group -> label
        """,
        limits=(
            "An aspect must be a span of the text, and has one label: mixed (`conflict`) sentiment is not modelled.",
            "The opinion words of `explain=True` are attention weights, learned without labels: hints, not causes.",
        ),
        example={"text": "Great screen, awful battery.", "aspects": ["screen", "battery"]},
    )

    def check(self, raw: Any, reading: ReadContext, config: HAGMoEConfig) -> Record:
        prepared = prepare_categories(prepare_aspects(raw, reading), reading)
        review: Record = dict(check_review(prepared, config.max_characters))
        if reading.keeps_rows and not review.get("aspects") and _FILLER.fullmatch(review["text"]):
            reading.counts['answers such as "No" or "N/A", which give no opinion'] += 1
            raise EmptyRecord("the text gives no opinion.")
        if "categories" in review:
            review["categories"] = merge_categories(review["categories"])
        if "aspects" in review:
            review["aspects"] = merge_repeats(review["aspects"], reading)
            if reading.with_labels and (unlabelled := sum("label" not in aspect for aspect in review["aspects"])):
                reading.counts["aspects without a label"] += unlabelled
        return review

    def labels_of(self, record: Record) -> list[str]:
        marked = [*record.get("aspects", []), *record.get("categories", [])]
        marked += [one for one in record.get("implicit", []) if "category" in one]
        return [one["label"] for one in marked if "label" in one]

    def group_of(self, record: Record) -> Hashable:
        return record["text"]

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        has_opinions = any(map(marks_all_opinions, records)) and not given.get("sentence_pair")
        settings = super().settings_from(records, given) | ({"find_opinions": True} if has_opinions else {})
        settings["problem_threshold"] = 0.0  # A starting model's was chosen for scores that training changes.
        if has_opinions and given.get("find_opinions", True) and any(map(_has_quotes, records)):
            settings["find_quotes"] = True
        if names := sorted({one["category"] for record in records for one in record.get("categories", [])}):
            settings["category_names"] = names
            if not any("aspects" in record for record in records):  # Nothing would teach the finders, or keep them so.
                settings |= {"find_aspects": False, "find_opinions": False, "find_quotes": False}
        return settings

    def kept_settings(self, start: HAGMoEConfig, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        finders = ("find_aspects", "find_opinions", "find_quotes")
        is_turned_off = given.get("sentence_pair") or any(given.get(name) is False for name in finders)
        return {} if is_turned_off else {name: True for name in finders if getattr(start, name)}

    def merged(self, records: Sequence[Record], config: HAGMoEConfig) -> list[Record]:
        """Rows that each mark one aspect of a text would each teach that its other aspects are none."""
        whole, seen, merged = {one["text"]: one for one in _one_for_each_text(records, ReadContext())}, set(), []
        for record in records:
            if not record.keys() & {"aspects", "implicit", "categories"}:
                merged.append(record)
            elif record["text"] not in seen:
                seen.add(record["text"])
                merged.append(record | whole[record["text"]])
        return merged

    def rehearsed(self, records: Sequence[Record], config: HAGMoEConfig, start: Callable[[], Any]) -> list[Record]:
        """Categories alone would move the encoder away from what the finders need, and a sheet has no opinion words."""
        marks_nothing = not any("aspects" in record for record in records)
        from_sheet = config.find_opinions and any("category" in one for r in records for one in findings_in(r))
        if not config.find_aspects or not (marks_nothing or from_sheet):
            return list(records)
        pairs = zip(records, start()([{"text": record["text"]} for record in records]), strict=True)
        if marks_nothing:
            return [record | _as_annotation(result, config.labels) for record, result in pairs]
        return [_with_opinion_words(record, result) for record, result in pairs]

    def learn_directly(self, records: Sequence[Record], processor: Any, config: HAGMoEConfig) -> None:
        findings = [(record["text"], one) for record in records for one in findings_in(record) if "category" in one]
        if any(one["category"] for _, one in findings):
            CategoryMatcher(load_theme_space(config, torch.device("cpu")), config).learn(findings)

    def keep_names(self, trained: HAGMoEConfig, start: HAGMoEConfig) -> None:
        if trained.own_categories and not start.own_categories:
            start.category_weights = {name: [] for name in trained.own_categories}

    def training_records(self, records: Sequence[Record], reading: ReadContext, config: HAGMoEConfig) -> list[Record]:
        """One record for each text: it is encoded once, and the tagger sees all of its aspects together."""
        reviews = _one_for_each_text(records, reading)
        labelled = [review for review in reviews if self.labels_of(review)]
        others = [review for review in reviews if config.find_aspects and _teaches_finding_only(review)]
        others += [review for review in reviews if "aspects" not in review and not self.labels_of(review)]
        others += [review for review in records if config.language and "other_language" in review]
        return labelled + others

    def remarks(self, result: Record) -> list[str]:
        if "notice" in result:  # Text that the tokenizer does not know is counted for every model alike.
            return [] if result["notice"] == UNKNOWN_TEXT else ["reviews in a language that this model does not read"]
        found = any(map(result.get, ("aspects", "implicit", "categories")))
        return [] if found else ["reviews in which no aspect was found"]

    def metric_names(self, records: Sequence[Record], config: HAGMoEConfig) -> list[str]:
        further = [*finding_metrics(records, config), *(CATEGORY_METRICS if _categorised(records) else ())]
        return super().metric_names(records, config) + [metric.key for metric in further]

    def items(self, record: Record, result: Record) -> list[Item]:
        """Each aspect, each implicit opinion, and each category. `result` may also be an annotated record."""
        golds = [aspect.get("label") for aspect in record.get("aspects", [])]

        def item(kind: str, entry: Record, gold: str | None) -> Item:
            keys = ["category"] if kind == "category" else [key for key in ("term", "start", "end") if key in entry]
            place = {"text": record["text"], **{key: entry[key] for key in keys}}
            return Item(record, kind, place, entry.get("label"), entry.get("score"), gold, entry)

        aspects = [item("aspect", aspect, gold) for aspect, gold in zip_longest(result["aspects"], golds)]
        implicit = [item("implicit", opinion, None) for opinion in result.get("implicit", [])]
        given = {one["category"]: one.get("label") for one in record.get("categories", [])}
        categories = [item("category", one, given.get(one["category"])) for one in result.get("categories", [])]
        return aspects + implicit + categories

    def input_cells(self, record: Record) -> Record:
        return {**super().input_cells(record), "text": record["text"]}

    def table_columns(self, config: HAGMoEConfig) -> dict[str, type]:
        found = {"aspect": str, "start": int, "end": int, "opinion": str, "category": str, "issue": str}
        return found | {"label": str, "score": float, "kind": str, "quote": str}

    def cells(self, item: Item) -> Record:
        entry = item.entry
        cells = {**super().cells(item), "category": entry.get("category"), "kind": entry.get("kind")}
        cells["quote"] = entry.get("quote", {}).get("text")
        if item.kind != "aspect":
            return {**cells, "opinion": entry.get("text")}
        opinion = "; ".join(one["text"] for one in entry.get("opinions", [])) or None
        return {**cells, "aspect": entry["term"], "start": entry["start"], "end": entry["end"], "opinion": opinion}

    def cell_maker(
        self, pipe: Any, results: Callable[[], Iterable[Record]], options: Record
    ) -> Callable[[Item], Record]:
        """The function from an item to its cells, with its `issue`, and its topic where the user has no categories."""
        config, counts = pipe.model.config, Counter(_remark(one) for result in results() for one in findings_in(result))
        has_names = "categories" in options or bool(config.own_categories)
        if not config.topic_encoder:
            groups = topics_by_spelling(counts)
        else:  # A topic is what several reviews share, so one review needs no second encoder.
            groups = find_topics(counts, pipe.theme_space) if len(list(islice(results(), 2))) > 1 else {}

        def cells(item: Item) -> Record:
            if item.kind == "category":
                return self.cells(item)
            group = groups.get(_remark(item.entry), Grouping())
            found = {"issue": group.issue, "typicality": group.typicality}
            return self.cells(item) | found | ({} if has_names else {"category": group.topic})

        return cells

    def sheet_rows(self, record: Record, result: Record, config: HAGMoEConfig) -> list[Record]:
        """A review in which nothing was found has one row, to be filled in or confirmed as it is."""
        shared = self.input_cells(record)
        if config.category_names:
            found = [{key: one[key] for key in ("category", "label", "score")} for one in result["categories"]]
            return [shared | cells for cells in found or [{"category": None, "label": None}]]
        blank = shared | dict.fromkeys(["quote", "aspect", "category", "kind", "label"])
        return [
            blank
            | {key: one.get(key) for key in ("category", "kind", "label", "score")}
            | {"quote": one["quote"]["text"], "aspect": one.get("term"), **_ordinal(record["text"], one)}
            for one in findings_in(result)
        ] or [blank]

    def combine(self, items: Sequence[Item], config: HAGMoEConfig) -> Record:
        """An implicit opinion has one score, so the surest member decides."""
        if items[0].kind == "implicit":
            return max((item.entry for item in items), key=itemgetter("score"))
        return super().combine(items, config)

    def evaluate(self, predict: Predict, records: Sequence[Record], config: HAGMoEConfig) -> Evaluation:
        evaluation = self._evaluate_aspects(predict, records, config)
        if categorised := _categorised(records):
            evaluation = add_category_scores(evaluation, predict, self.items, categorised, config)
        assert evaluation is not None  # `require_targets` has seen labels of one kind or the other.
        return evaluation

    def _evaluate_aspects(self, predict: Predict, records: Sequence[Record], config: HAGMoEConfig) -> Evaluation | None:
        if not (reviews := [one for one in records if any("label" in aspect for aspect in one.get("aspects", []))]):
            return None
        results = predict(reviews, explain=True)
        decided = self.all_items(reviews, results)
        items = [item for item in decided if item.kind == "aspect" and item.gold]
        evaluation = Evaluation.of_classes(items, (item.record["text"] for item in items), config.labels)
        evaluation.predicted, evaluation.predictions = reviews, results
        if routed := [item.entry for item in decided if "experts" in item.entry]:
            evaluation.tables["expert use"] = _expert_use(routed)
        if metrics := finding_metrics(records, config):
            true = list(filter(marks_all_aspects, _one_for_each_text(records, ReadContext())))
            texts = [{"text": review["text"]} for review in true]
            sides = [list(map(self.items, texts, side)) for side in (predict(texts), true)]
            evaluation.scores |= {metric.key: finding_score(metric, *sides) for metric in metrics}
        return evaluation


def _one_for_each_text(records: Sequence[Record], reading: ReadContext) -> list[Record]:
    """The annotated texts. Formats with one aspect a row spread a text's aspects over several records."""
    rows: dict[str, list[Record]] = {}
    for record in records:
        if record.keys() & {"aspects", "implicit", "categories"}:
            rows.setdefault(record["text"], []).append(record)
    reviews = []
    for text, repeats in rows.items():
        aspects = [aspect for record in repeats for aspect in record.get("aspects", [])]
        others: Record = {"partial": True} if any("partial" in record for record in repeats) else {}
        if any("implicit" in record for record in repeats):
            opinions = {(one["start"], one["end"]): one for record in repeats for one in record.get("implicit", [])}
            others["implicit"] = list(opinions.values())
        others |= {ORIGIN: repeats[0][ORIGIN]} if ORIGIN in repeats[0] else {}
        if any("categories" in record for record in repeats):
            others["categories"] = merge_categories(one for record in repeats for one in record.get("categories", []))
        if any(record.keys() & {"aspects", "implicit"} for record in repeats):
            others = {"aspects": merge_repeats(aspects, reading), **others}
        reviews.append({"text": text, **others})
    return reviews


def _ordinal(text: str, aspect: Record) -> Record:
    """Which occurrence of its term an aspect is, where the term alone would mean another."""
    if "term" not in aspect or locate_aspect(text, {"term": aspect["term"]}) == (aspect["start"], aspect["end"]):
        return {}
    return {"ordinal": len(re.findall(re.escape(aspect["term"]), text[: aspect["start"]]))}


def _has_quotes(review: Record) -> bool:
    return any("quote" in entry for entry in findings_in(review))


def _categorised(records: Sequence[Record]) -> list[Record]:
    """The reviews whose categories are known: as a whole, or from those of all their quotes."""
    reviews = _one_for_each_text(records, ReadContext())
    if whole := [review for review in reviews if "categories" in review]:
        return whole
    named = [(review, [one for one in findings_in(review) if one.get("category")]) for review in reviews]
    return [review | {"categories": merge_categories(found)} for review, found in named if found]


def _as_annotation(result: Record, labels: Sequence[str]) -> Record:
    """What a pipeline found in a review, as the marks of a record. An aspect that is only mentioned has no quote."""

    def marks(entry: Record) -> Record:
        is_mention = entry["label"] == "neutral" and "term" in entry and not entry.get("opinions")
        keys = ["term", "text", "start", "end", "opinions"]
        keys += ["label", "kind"] if entry["label"] in labels else []
        keys += [] if is_mention else ["quote"]
        return {key: entry[key] for key in keys if key in entry}

    return {key: list(map(marks, result[key])) for key in ("aspects", "implicit") if key in result}


def _with_opinion_words(record: Record, result: Record) -> Record:
    """A sheet's record, with the words that the starting model finds for the same aspects, and in the same quotes."""
    if not any("category" in one for one in findings_in(record)):
        return record
    opinions = {(one["start"], one["end"]): one.get("opinions", []) for one in result["aspects"]}
    words = {
        one["quote"]["text"]: {key: one[key] for key in ("text", "start", "end")} for one in result.get("implicit", [])
    }
    aspects = record.get("aspects", [])
    return record | {
        "aspects": [{"opinions": opinions.get((one["start"], one["end"]), []), **one} for one in aspects],
        "implicit": [one | words.get(one["text"], {}) for one in record.get("implicit", [])],
    }


def _remark(entry: Record) -> Remark:
    """The opinions of an issue are of one kind, and of one category where those are the user's."""
    return Remark(entry["quote"]["text"], entry.get("term", ""), f"{entry.get('kind')} {entry.get('category')}")


def _teaches_finding_only(review: Record) -> bool:
    return marks_all_aspects(review) and not review["aspects"]


def _expert_use(aspects: Sequence[Record]) -> list[dict[str, Any]]:
    """Each expert's share of the routing weight that its group gets."""
    rows = []
    for group in POLARITIES:
        weights = np.array([aspect["groups"][group] for aspect in aspects]) + 1e-30
        shares = np.average([aspect["experts"][group] for aspect in aspects], axis=0, weights=weights)
        rows.append({"group": group, **{f"expert {index}": float(share) for index, share in enumerate(shares)}})
    return rows
