"""The Documents tab: a class with the sentences behind it, or an answer with its supporting sentences."""

from typing import Any

from ..models.common.errors import InputError
from ..models.common.records import Record
from ..models.common.sentences import find_paragraphs
from ..reports.page import pieces
from ..runs.pool import PooledModel
from .tab import Tab

_ANSWERING = "multihop-question-answering"


def _record(model: PooledModel, text: str, question: str | None) -> Any:
    if model.pipeline_task != _ANSWERING:
        return text
    if not (question or "").strip():
        raise InputError("this model answers questions. Type one, or choose a model that classifies.")
    context = [
        {"title": str(number), "sentences": [text[start:end] for start, end in paragraph]}
        for number, paragraph in enumerate(find_paragraphs(text, model.config.language), 1)
    ]
    return {"question": question, "context": context}


def _view(pipe: Any, record: Record, result: Record, _: Any) -> Record:
    if "answer" in result:
        return {}
    strongest = max(abs(sentence["effect"]) for sentence in result["sentences"]) or 1
    return {"pieces": list(pieces(record["text"], result["sentences"])), "strongest": strongest}


TAB = Tab(
    title="Documents",
    pipeline_tasks=("document-classification", _ANSWERING),
    hint="A document, with blank lines between paragraphs. A file may be text, Markdown, HTML, a table or JSON.",
    examples=[
        [
            "We moved in last autumn, and have been happy here.\n\nSince Monday the kitchen tap has dripped all night. "
            "The radiator stays cold too.\n\nI am at home most mornings.",
            "",
        ],
        [
            "The glass museum stands in Alderby. It opened in 1962.\n\nAlderby is a market town. The river Wend runs "
            "through it.\n\nFenwick is a market town. The river Marl runs through it.",
            "Which river runs through the town where the glass museum stands?",
        ],
    ],
    typed_as=_record,
    view=_view,
    control=("Textbox", {"label": "Question", "info": "For a model that answers questions."}),
)
