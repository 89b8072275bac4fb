"""A summary on a page, in the report and in the Papers tab: each sentence with its sources."""

from pathlib import Path
from typing import Any

from ...models.common.records import Record
from ...reports.page import Entry, TextPage
from ..tab import Job, Plan, Request, Tab, TypedInput, example_text


class SummaryPage(TextPage):
    template = Path(__file__).with_name("report.html")

    def shown(self, entry: Entry) -> Record:
        return {"title": entry.record.get("title") or entry.record.get("id", entry.place), **entry.items[0].entry}


def _view(pipe: Any, paper: Record, result: Record, request: Request) -> Record:
    config = pipe.model.config
    if not config.writes:
        return {"roles": config.roles}
    [example] = pipe.processor.encode([paper])
    read = [example.input_ids[start:end] for start, end in example.spans]
    return {
        "roles": config.roles,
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
    plan=lambda models, request: Plan([Job("papers", models[0])]),
    typed=lambda request: TypedInput("your paper", request.text, "text"),
    view=_view,
    most_records=5,
)
