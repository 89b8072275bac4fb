"""SQuAD's own JSON, in which articles hold paragraphs, and those hold the questions."""

from collections.abc import Iterator
from typing import Any

from ....models.common.records import Record
from ...io.json_text import has_keys, read_listed_json
from ...io.reading import Format, Reading, WithPlace, converted
from ...io.source import Source
from .table import with_one_answer


def _questions(item: Any) -> Iterator[Record]:
    """From a whole file, an article, or as MRQA's lines have it, one paragraph. Those start with a header."""
    for article in item.get("data", [] if "header" in item else [item]):
        for paragraph in article.get("paragraphs", [article]):
            context = [{"title": article.get("title"), "text": paragraph["context"]}]
            for asked in paragraph["qas"]:
                named = {"id": asked.get("id", asked.get("qid")), "question": asked["question"], "context": context}
                yield {**named, "answer": [] if asked.get("is_impossible") else asked.get("answers")}


def _read_squad(source: Source, reading: Reading) -> Iterator[WithPlace]:
    questions = enumerate(read_listed_json(source, "SQuAD", _questions))
    placed = ((f"question {index}" if isinstance(one, dict) else place, one) for index, (place, one) in questions)
    return converted(placed, lambda question: with_one_answer(question, reading), dict)


FORMAT = Format("squad", has_keys("qas"), _read_squad)
