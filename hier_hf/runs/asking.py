"""`predict --question`: the user's files as the contexts of each question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..data.io.reading import Reading, WithPlace
from ..models.common.errors import located
from ..models.common.records import Record
from ..tasks import get_task
from .notices import report_counts
from .prediction_input import PredictionInput


@dataclass
class QuestionsOnFiles(PredictionInput):
    """The files are read once, as documents. Each is known by its name or id, and otherwise by its place."""

    questions: Sequence[str] = ()

    def read(self, reading: Reading | None = None) -> Iterator[WithPlace]:
        reading = reading or self.fresh_reading()
        for number, record in enumerate(self._records, 1):
            yield reading.with_row(f"question {number}", {"question": record["question"]}), record

    @cached_property
    def _records(self) -> list[Record]:
        self.task.asking("", {})  # A model for another job says so before any file is read.
        reading, texts = self.fresh_reading(), dict[str, str]()
        for place, document in get_task("hier-document").read_with_places(self.location, reading, self.config, "test"):
            if isinstance(document, dict):
                title = str(document.get("id", place))
                texts[str(place) if title in texts else title] = document["text"]
        report_counts(self.name, reading)
        with located(self.name):
            first = self.task.check(self.task.asking(self.questions[0], texts), reading, self.config)
            return [
                self.task.check({**first, "question": question}, reading, self.config) for question in self.questions
            ]
