"""What a tab of the demo consists of, and what a visitor gives it. Nothing here needs Gradio."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..models.common.records import Record

SAMPLES = Path(__file__).parents[1] / "samples"


MAX_RECORDS = 2000


class TabModel(Protocol):
    """What a tab may know of a model that is not loaded yet."""

    config: Any

    @property
    def pipeline_task(self) -> str: ...


@dataclass(frozen=True)
class Request:
    """`files` are read in place of `text`. `settings` holds the values of the tab's own controls, by their names, and
    `columns` the visitor's names for the columns of a table, by ours.
    """

    text: str = ""
    files: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)

    def typed(self, name: str) -> str:
        return (self.settings.get(name) or "").strip()


@dataclass(frozen=True)
class Job:
    """One model's share of a request.

    Args:
        name: That of its downloads, and of its template in the tab's `folder`.
        options: For the pipeline.
        questions: What is asked of all the texts together, if anything.
        per: As `--per`. With "conversation" or "thread", those lines are shown, and are a second table to download.
        further: Keys that the view adds to each item's entry, as further columns of the table.
    """

    name: str
    model: Any
    options: Record = field(default_factory=dict)
    questions: Sequence[str] = ()
    per: str | None = None
    further: Mapping[str, type] = field(default_factory=dict)


class Plan(NamedTuple):
    """`notices` tell the visitor how something that they gave was used, or why it was not."""

    jobs: Sequence[Job]
    notices: Sequence[str] = ()


class TypedInput(NamedTuple):
    """A typed text as a file, so that the usual readers take it. Without a `format`, its content tells that."""

    name: str
    content: str
    format: str | None = None


class Control(NamedTuple):
    """A line of text; or with `slider`, which is its least value, its greatest and its step, a number."""

    name: str
    label: str
    hint: str | None = None
    slider: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Tab:
    """A tab of the demo.

    Args:
        position: Its place among the tabs.
        folder: Where its templates lie. Each defines the macro `show`.
        pipeline_tasks: The models that it serves.
        hint, file_hint: What to type, and what a file may be.
        examples: By their titles. The tab opens on the first.
        plan: The jobs for a request, from the tab's models. The one that the visitor chose comes first.
        typed: The file that stands for a request's text.
        view: From the pipeline, a record, its result and the request, what the job's template needs besides.
        controls: The tab's route takes the first of them.
        columns: Those of ours for which a visitor can pick one of their table's.
        shown_records: How many records are shown one by one. More get the report that `hier-hf predict` writes.
    """

    title: str
    position: int
    folder: Path
    pipeline_tasks: tuple[str, ...]
    hint: str
    file_hint: str
    examples: Mapping[str, Request]
    plan: Callable[[Sequence[TabModel], Request], Plan]
    typed: Callable[[Request], TypedInput]
    view: Callable[[Any, Record, Record, Request], Record]
    controls: Sequence[Control] = ()
    columns: Sequence[str] = ()
    shown_records: int = 5
    most_records: int = MAX_RECORDS

    @property
    def name(self) -> str:
        return self.title.lower()


def example_text(name: str) -> str:
    return (SAMPLES / name).read_text(encoding="utf-8").strip()
