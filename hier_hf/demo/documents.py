"""The Documents tab: a class with the sentences behind it, and an answer with its evidence."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..models.common.errors import InputError
from ..models.common.records import Record
from ..reports.page import pieces
from ..runs.pool import PooledModel
from .tab import SAMPLES, Control, Job, Plan, Request, Tab, Typed, example_text

_CLASSIFYING, _ANSWERING = "document-classification", "multihop-question-answering"


def _plan(models: Sequence[PooledModel], request: Request) -> Plan:
    """A question goes to the first model that answers questions, and class names to the first that takes them."""
    question, names, jobs, notices = request.typed("question"), request.typed("names"), [], []
    readers = [model for model in models if model.pipeline_task == _ANSWERING]
    namers = [model for model in models if model.pipeline_task == _CLASSIFYING and model.config.contrastive]
    classifiers = [model for model in models if model.pipeline_task == _CLASSIFYING and model not in namers]
    if question and readers:
        jobs.append(Job("answers", readers[0], question=question))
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
        wanted = ["a question"] * bool(readers) + ["the names of some classes"] * bool(namers)
        raise InputError(f"there is nothing to ask of the text. Type {' or '.join(wanted)}.")
    return Plan(jobs, notices)


def _view(pipe: Any, record: Record, result: Record, request: Request) -> Record:
    if "answer" in result:
        return {"quotes": list(_quotes(record, result))}
    strongest = max(abs(sentence["effect"]) for sentence in result["sentences"]) or 1
    return {"pieces": list(pieces(record["text"], result["sentences"])), "strongest": strongest}


def _quotes(question: Record, result: Record) -> Iterator[Record]:
    """For each text that holds evidence: its supporting sentences and those beside them, by their indices."""
    for context in question["context"]:
        if marked := {index for title, index in result["supporting_facts"] if title == context["title"]}:
            near = {at: text for at, text in enumerate(context["sentences"]) if marked & {at - 1, at, at + 1}}
            yield {"title": context["title"], "sentences": near, "marked": marked}


TAB = Tab(
    title="Documents",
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
    },
    plan=_plan,
    typed=lambda request: Typed("your text", request.text, "text"),
    view=_view,
    controls=[
        Control("question", "Question", "It is put to all the documents together."),
        Control("names", "Class names", "With commas between them. Each document gets the one that fits it best."),
    ],
    columns=["text"],
)
