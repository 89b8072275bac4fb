"""Summarising papers with the section-routed LED."""

import json
import statistics
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from ...data.io.reading import ReadContext
from ...evaluation.intervals import Score
from ...evaluation.items import Item
from ...evaluation.results import Evaluation, Sample
from ...evaluation.summary_metrics import ROUGE_METRICS, BertScore, Factuality, ModelMetric, Rouge1, lexrank
from ...hub.card import Description
from ...models.common.papers import check_paper, text_of, without_abstract
from ...models.common.records import Record
from ...models.common.sentences import split_sentences
from ...models.section_led.configuration_section_led import BOILERPLATE_PATTERN, SectionLEDConfig
from ...models.section_led.modeling_section_led import SectionLEDModel
from ...models.section_led.selection import find_back_matter
from ...models.section_led.unsupported import unsupported, unsupported_numbers
from ..base import FewLabels, Predict, Schedule, Task
from .fitting import fit_choice
from .views import TAB, SummaryPage


class SummarizationTask(Task[SectionLEDConfig]):
    name = "section-led"
    model_class = SectionLEDModel
    tab = TAB
    record_kind = "papers"
    page_class = SummaryPage
    main_metric = Rouge1.key
    model_metrics = (BertScore, Factuality)
    has_classes = False
    label_help = "Each paper needs its abstract: a section of that name, or a column that data.columns.summary names."
    few_labels = FewLabels(
        below=800,
        from_backbone=Schedule(200, (1, 5), 1, 5e-4, frozen_share=None),
        from_model=Schedule(100, (1, 3), 1, 2e-4, frozen_share=None),
        folds=None,
    )
    description = Description(
        title="a section-routed LED",
        summary=(
            "Summarises a scientific paper, and gives with each sentence the paper's own words that support it. A "
            "model either chooses the paper's key sentences, or writes from them and checks what it wrote."
        ),
        diagram="""
            headings -> roles -> key sentences -> aim, method, result and conclusion, each with its sources
                              -> or a frozen encoder + a LoRA expert for each role -> decoder -> the check
        """,
        limits=(
            "A sentence can be the paper's own and still mislead without those around it. Read its sources.",
            "A writer reads a paper beyond `input_tokens` in part, and `tokens_read` says how much of each section.",
            "Roles and cues are English. Figures and displayed formulas are not read.",
        ),
        example={
            "title": "Shade and the growth of basil",
            "sections": [
                {"heading": "1 Introduction", "text": "We ask whether shade slows the growth of basil in pots."},
                {"heading": "2 Methods", "text": "Forty plants grew for six weeks, half of them under a net."},
                {"heading": "3 Results", "text": "Shaded plants were a fifth lighter at harvest."},
            ],
        },
        hub_task="summarization",
    )

    def check(self, raw: Any, reading: ReadContext, config: SectionLEDConfig) -> Record:
        given = check_paper(raw, config.max_characters)
        if (paper := without_abstract(given)) is not given:
            reading.counts["papers whose abstract stood in the body, and was taken out"] += 1
        return dict(paper)

    def labels_of(self, record: Record) -> list[str]:
        return ["summary"] if "summary" in record else []

    def group_of(self, record: Record) -> Hashable:
        return record.get("summary") or record["sections"][0]["text"]

    def learn_directly(self, records: Sequence[Record], processor: Any, config: SectionLEDConfig) -> None:
        if not config.writes:
            fit_choice([processor.sentences_of(record) for record in records if "summary" in record], config)

    def remarks(self, result: Record) -> list[str]:
        sections = result["sections"]
        headings, roles = ([section[key] for section in sections] for key in ("heading", "role"))
        is_back = find_back_matter(headings, roles, BOILERPLATE_PATTERN)
        is_cut = any(
            one["tokens_read"] < one["tokens"] for one, back in zip(sections, is_back, strict=True) if not back
        )
        holds = {
            'papers that were read in part (see "tokens_read")': is_cut,
            'summaries with a number or name that the paper lacks (see "unsupported")': result.get("unsupported"),
        }
        return [remark for remark, is_so in holds.items() if is_so]

    def metric_names(self, records: Sequence[Record], config: SectionLEDConfig) -> list[str]:
        return [metric.key for metric in ROUGE_METRICS]

    def items(self, record: Record, result: Record) -> list[Item]:
        place = {"title": record["title"]} if "title" in record else {}
        return [Item(record, "summary", place, result["summary_text"], None, record.get("summary"), result)]

    def input_cells(self, record: Record) -> Record:
        return {key: record[key] for key in ("id", "title") if key in record}

    def table_columns(self, config: SectionLEDConfig) -> dict[str, type]:
        return {"summary": str, "sources": str, "unsupported": str}

    def cells(self, item: Item) -> Record:
        return {
            "summary": item.label,
            "sources": "\n".join(map(_sources_line, item.entry["sentences"])),
            "unsupported": "; ".join(item.entry["unsupported"]),
        }

    def sheet_rows(self, record: Record, result: Record, config: SectionLEDConfig) -> list[Record]:
        sections = json.dumps(record["sections"], ensure_ascii=False)
        return [{**self.input_cells(record), "summary": result["summary_text"], "sections": sections}]

    def combine(self, items: Sequence[Item], config: SectionLEDConfig) -> Record:
        """Texts have no mean, so it is the summary that agrees most with the other members'."""
        return max(items, key=lambda item: sum(Rouge1.of_item(item.label, other.label) for other in items)).entry

    def evaluate(self, predict: Predict, records: Sequence[Record], config: SectionLEDConfig) -> Evaluation:
        papers = [record for record in records if "summary" in record]
        results = predict(papers, explain=True)
        items = self.all_items(papers, results)
        written, wanted = [item.label for item in items], [item.gold for item in items]
        evaluation = Evaluation(len(papers), _rouge(written, wanted), predictions=results, predicted=papers)
        main = evaluation.scores[self.main_metric]

        count = statistics.median_low(len(split_sentences(summary)) for summary in wanted)
        bodies = [split_sentences(_body(paper)) for paper in papers]
        evaluation.baselines = {
            f"first {count} sentences": _rouge([" ".join(body[:count]) for body in bodies], wanted),
            f"LexRank, {count} sentences": _rouge([" ".join(lexrank(body, count)) for body in bodies], wanted),
        }
        kinds = ["with sections" if len(paper["sections"]) > 1 else "without sections" for paper in papers]
        evaluation.slices["rouge1 by structure"] = {
            f"{kind} (n = {size:,})": main.of_units([index for index, its in enumerate(kinds) if its == kind])
            for kind, size in sorted(Counter(kinds).items())
        }
        if config.writes:
            evaluation.tables = _role_tables([one for result in results for one in result["sections"]], config)
        evaluation.tables["summaries with what the paper lacks"] = _support_table(papers, written, wanted)
        evaluation.samples = [
            Sample(
                str(paper.get("title") or paper.get("id", index)), paper["summary"], text, main.of_units([index]).value
            )
            for index, (paper, text) in enumerate(zip(papers, written, strict=True))
        ]
        worst = sorted(evaluation.samples, key=lambda sample: sample.value)[: max(1, len(papers) // 10)]
        evaluation.mistakes = [sample._asdict() for sample in worst]
        if empty := sum(not text for text in written):
            evaluation.warnings.append(
                f"Empty summaries: {empty:,} of {len(written):,}. They score 0. Train for longer."
            )
        elif len(set(written)) == 1 and len(written) > 1:
            evaluation.warnings.append("Every summary is the same. Train for longer, or on more papers.")
        return evaluation

    def score_with(self, metric: ModelMetric, records: Sequence[Record], evaluation: Evaluation) -> Score:
        papers = [record for record in records if "summary" in record]
        references = [_body(paper) if isinstance(metric, Factuality) else paper["summary"] for paper in papers]
        return metric.score([sample.output for sample in evaluation.samples], references)


def _sources_line(sentence: Record) -> str:
    """Such as "[Results] We found…", for one sentence of a summary."""
    return " ".join(f"[{one['section'] or 'Text'}] {one['text']}" for one in sentence["sources"]) or "[No source]"


def _body(paper: Record) -> str:
    return "\n\n".join(section["text"] for section in paper["sections"])


def _rouge(written: Sequence[str], wanted: Sequence[str]) -> dict[str, Score]:
    return {metric.key: Score.of(metric, written, wanted, range(len(wanted))) for metric in ROUGE_METRICS}


def _support_table(papers: Sequence[Record], written: Sequence[str], wanted: Sequence[str]) -> list[Record]:
    """The authors stand beside the model, since their numbers may come from tables, which are not read."""
    sources = list(map(text_of, papers))
    return [
        {
            "written by": writer,
            "summaries": len(texts),
            "with a number": sum(map(bool, map(unsupported_numbers, texts, sources))),
            "with a number or a name": sum(map(bool, map(unsupported, texts, sources))),
        }
        for writer, texts in [("the model", written), ("the authors", wanted)]
    ]


def _role_tables(sections: Sequence[Record], config: SectionLEDConfig) -> dict[str, list[Record]]:
    """Shares are of what falls to sections. The title and the first and last token are in none."""

    def total(key: str, role: str | None = None) -> Any:
        return sum(section[key] for section in sections if role in (None, section["role"]))

    roles = [
        {
            "role": role,
            "expert": index if config.routing else 0,
            "sections": sum(section["role"] == role for section in sections),
            "tokens": total("tokens", role),
            "tokens read": total("tokens_read", role),
            "share of tokens read": total("tokens_read", role) / (total("tokens_read") or 1),
            "share of attention": total("attention", role) / (total("attention") or 1),
        }
        for index, role in enumerate(config.roles)
    ]
    guesses = [section["predicted_role"] == section["role"] for section in sections if "predicted_role" in section]
    head = {"role head": [{"markers": len(guesses), "accuracy": sum(guesses) / len(guesses)}]} if guesses else {}
    return {"roles and experts": roles, **head}
