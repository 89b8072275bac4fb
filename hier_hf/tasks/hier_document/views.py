"""The report on classes, and the Documents tab of the demo: a class with its sentences, an answer with its evidence."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...models.common.errors import InputError
from ...models.common.records import Record
from ...reports.page import Entry, Page, ReportSource, Tally, TopK, pieces
from ..tab import SAMPLES, Control, Job, Plan, Request, Tab, TabModel, TypedInput, example_text

_UNSURE_CASES = 20
_KEY_SENTENCES = 3

_CLASSIFYING, _ANSWERING = "document-classification", "multihop-question-answering"


class ClassPage(Page):
    """A model of amounts has no classes and no certainty. Its amounts are rounded, and the highest are shown."""

    template = Path(__file__).with_name("report.html")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._classes, self._cases, self._amounts = Tally(), TopK(_UNSURE_CASES), False

    def add(self, entry: Entry) -> None:
        [item] = entry.items
        if isinstance(item.label, float):
            self._amounts, labels, rank = True, [f"about {float(f'{item.label:.1g}'):g}"], item.label
        elif isinstance(item.label, list):
            labels, rank = item.label or ["(none)"], -min(abs(score - 0.5) for score in item.entry["scores"].values())
        else:
            labels, rank = [item.label], -item.entry["score"]
        self._classes.add(entry.groups[0], labels)
        self._cases.add(rank, (entry.place, item))

    def content(self, about: ReportSource) -> Record:
        cases = self._cases.values()
        explained = self._pipe([item.record for _, item in cases], **self._options | {"explain": True})
        return {
            "documents": self._classes.sizes.total(),
            "amounts": self._amounts,
            "labels": self._classes.overall(),
            "by_group": self._classes.comparisons(about.by),
            "cases": [
                {
                    "place": place,
                    "name": item.record.get("id"),
                    "label": item.label,
                    "scores": Counter(item.entry.get("scores", {})).most_common(3),
                    "sentences": result["sentences"][:_KEY_SENTENCES],
                }
                for (place, item), result in zip(cases, explained, strict=True)
            ],
        }


def _plan(models: Sequence[TabModel], request: Request) -> Plan:
    """A question goes to the first model that answers questions, and class names to the first that takes them."""
    question, names, jobs, notices = request.typed("question"), request.typed("names"), [], []
    readers = [model for model in models if model.pipeline_task == _ANSWERING]
    namers = [model for model in models if model.pipeline_task == _CLASSIFYING and model.config.contrastive]
    classifiers = [model for model in models if model.pipeline_task == _CLASSIFYING and model not in namers]
    if question and readers:
        questions = re.split(r"(?<=\?)\s+", question)
        per = "file" if len(questions) > 1 and len(request.files) > 1 else None
        jobs.append(Job("answers", readers[0], questions=questions, per=per))
    elif question:
        notices.append("The question was not used, since no model of this page answers questions.")
    if names and namers:
        jobs.append(Job("classes", namers[0], {"candidate_labels": names}))
    elif names:
        notices.append("The class names were not used, since no model of this page takes any.")
    if not jobs and classifiers:
        jobs.append(Job("classes", classifiers[0]))
    elif not jobs and request.files and not namers:  # The file may hold questions of its own.
        jobs.append(Job("answers", readers[0]))
    elif not jobs:
        wanted = [what for what, able in [("a question", readers), ("the names of some classes", namers)] if able]
        raise InputError(f"there is nothing to ask of the text. Type {' or '.join(wanted)}.")
    return Plan(jobs, notices)


def _view(pipe: Any, record: Record, result: Record, request: Request) -> Record:
    if "answer" in result:
        return {"quotes": list(_quotes(record, result))}
    strongest = max(abs(sentence["effect"]) for sentence in result["sentences"]) or 1
    return {"pieces": list(pieces(record["text"], result["sentences"])), "strongest": strongest}


def source_of(quote: Record) -> str:
    """Such as "leave.pdf, page 3, Carrying days over"."""
    return ", ".join(
        filter(None, [quote["title"], quote.get("page") and f"page {quote['page']}", quote.get("heading")])
    )


def _quotes(question: Record, result: Record) -> Iterator[Record]:
    """For each text that holds evidence: its supporting sentences and those beside them, by their indices.

    Without an answer, the nearest passages.
    """
    for quote in [] if result["answer"] else result.get("evidence", []):
        yield {"title": source_of(quote), "sentences": {quote["sentence"]: quote["text"]}, "marked": set()}
    for context in question["context"]:
        if marked := {index for title, index in result["supporting_facts"] if title == context["title"]}:
            near = {at: text for at, text in enumerate(context["sentences"]) if marked & {at - 1, at, at + 1}}
            first = next((one for one in result.get("evidence", []) if one["title"] == context["title"]), context)
            yield {"title": source_of(first), "sentences": near, "marked": marked}


TAB = Tab(
    title="Documents",
    position=3,
    folder=Path(__file__).parent,
    pipeline_tasks=(_CLASSIFYING, _ANSWERING),
    hint="Paste a document. Then type class names, a question, or both.",
    file_hint="Or upload documents, or a table",
    examples={
        "A tenant's letter": Request(
            example_text("letter.txt"),
            settings={
                "names": "plumbing and heating, late payment, noise complaint, parking",
                "question": "When did the boiler stop working?",
            },
        ),
        "A folder of policies": Request(
            files=sorted(map(str, SAMPLES.glob("policies/*.md"))), settings={"question": "How long is parental leave?"}
        ),
        "Two questions for each file": Request(
            files=sorted(map(str, SAMPLES.glob("policies/*.md"))),
            settings={"question": "How long is parental leave? How much may a hotel cost?"},
        ),
    },
    plan=_plan,
    typed=lambda request: TypedInput("your text", request.text, "text"),
    view=_view,
    controls=[
        Control(
            "question",
            "Question",
            "One is put to all the files together. Several, one after another, are put to each file.",
        ),
        Control(
            "names", "Class names", "With commas between them. Each document gets the one that fits it best, or other."
        ),
    ],
    columns=["text"],
)
