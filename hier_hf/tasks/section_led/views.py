"""A summary on a page, in the report and in the Papers tab: each sentence with its sources."""

from pathlib import Path
from typing import Any

from ...models.common.records import Record
from ...reports.page import Entry, Page, ReportSource, under_headings
from ..tab import Request, Tab, TypedInput, example_text, one_job

_LISTED_PAPERS = 300


class SummaryPage(Page):
    template = Path(__file__).with_name("report.html")

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._listed: list[tuple[tuple[str, ...], Record]] = []
        self._count = 0

    def add(self, entry: Entry) -> None:
        self._count += 1
        if self._count <= _LISTED_PAPERS:
            title = entry.record.get("title") or entry.record.get("id", entry.place)
            self._listed.append((entry.groups[0], {"title": title, "place": entry.place, **entry.items[0].entry}))

    def content(self, about: ReportSource) -> Record:
        return {"count": self._count, "listed": len(self._listed), "groups": under_headings(self._listed, about.by)}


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
    plan=one_job("papers"),
    typed=lambda request: TypedInput("your paper", request.text, "text"),
    view=_view,
    most_records=5,
)
