"""The Papers tab: the summary with its unsupported terms marked, and what was read of each section."""

from pathlib import Path
from typing import Any

from ...models.common.papers import text_of
from ...models.common.records import Record
from ...models.section_led.unsupported import unsupported_matches
from ...reports.page import pieces
from ..tab import Request, Tab, TypedInput, example_text, one_job


def _view(pipe: Any, paper: Record, result: Record, request: Request) -> Record:
    [example], summary = pipe.processor.encode([paper]), result["summary_text"]
    lacking = [{"start": one.start(), "end": one.end()} for one in unsupported_matches(summary, text_of(paper))]
    read = [example.input_ids[start:end] for start, end in example.spans]
    return {
        "pieces": list(pieces(summary, lacking)),
        "roles": pipe.model.config.roles,
        "read": [pipe.processor.tokenizer.decode(ids, skip_special_tokens=True).strip() for ids in read],
        "attention": sum(section["attention"] for section in result["sections"]),
    }


TAB = Tab(
    title="Papers",
    position=4,
    folder=Path(__file__).parent,
    pipeline_tasks=("paper-summarization",),
    hint="Paste a paper, with each heading on its own line.",
    file_hint="Or upload a PDF, Word or LaTeX file",
    examples={"An invented trial": Request(example_text("paper.txt"))},
    plan=one_job("papers"),
    typed=lambda request: TypedInput("paper.txt", request.text, "text"),
    view=_view,
    most_records=5,
)
