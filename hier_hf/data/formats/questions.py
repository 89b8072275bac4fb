"""Questions in a table or in JSON: our records, and the forms of HotpotQA and SQuAD."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...models.common.errors import InputError
from ...models.common.questions import first_answer
from ...models.common.records import Record, as_list, list_field
from ..io.columns import Columns, missing_column
from ..io.json_text import has_keys, read_listed_json
from ..io.reading import DROPPED, Format, LocatedRecord, ReadContext, converted
from ..io.source import Source
from ..io.tables import parse_list
from .column_names import table_format


def _questions_of_rows(
    rows: Iterator[LocatedRecord], columns: Columns, reading: ReadContext
) -> Iterator[LocatedRecord]:
    return converted(rows, lambda row: _question_of_row(row, columns, reading), Mapping)


def _question_of_row(row: Mapping[str, Any], columns: Columns, reading: ReadContext) -> Record:
    cells = columns.pick(row)
    for name in ("question", "context"):
        if name not in cells:
            raise missing_column(name, row)
    if not reading.with_labels:
        cells |= {"answer": None, "supporting_facts": None}
    columns.note_unread(row, cells, "answer")
    if isinstance(cells.get("answer"), str) and columns.names_in(row).get("answer", "").casefold() == "answers":
        cells["answer"] = parse_list(cells["answer"]) if cells["answer"][0] in "[{" else cells["answer"]
    for name, second in [("context", "sentences"), ("supporting_facts", "sent_id")]:
        if isinstance(cells.get(name), str) and cells[name].lstrip()[:2] in ("[[", "[{", '["', "['", "[]", '{"', "{'"):
            cells[name] = parse_list(cells[name])
        if isinstance(cells.get(name), Mapping):
            cells[name] = _pairs(cells[name], second)
    if isinstance(cells["context"], str) and cells.get("title") is not None:
        cells["context"] = [{"title": cells["title"], "text": cells["context"]}]
    if "level" in row and reading.with_labels:
        # In HotpotQA's fullwiki setting, a search found the contexts. It may have missed the right ones, or found none.
        if not cells["context"]:
            reading.counts["questions for which no context was found, dropped"] += 1
            return DROPPED
        cells["supporting_facts"] = _facts_in_contexts(cells.get("supporting_facts"), cells["context"], reading)
    cells["supporting_facts"] = _facts_in_range(cells.get("supporting_facts"), cells["context"], reading)
    if reading.with_labels and _is_marked_unanswerable(row, columns):
        cells["answer"] = []
    return with_one_answer({**cells, "question": cells["question"] or "", "context": cells["context"] or ""}, reading)


def _is_marked_unanswerable(row: Mapping[str, Any], columns: Columns) -> bool:
    """A sheet's blank cell is None, and means that nobody has labelled the row. Only JSON and Parquet can hold ""."""
    return str(row.get("answerable")).casefold() == "false" or row.get(columns.names_in(row).get("answer", "")) == ""


def with_one_answer(question: Record, reading: ReadContext) -> Record:
    """SQuAD lists what each annotator answered, and nothing where the text holds no answer."""
    listed = as_list(question.get("answer")) if reading.with_labels else None
    if listed == []:
        return {**question, "answer": ""}
    if isinstance(listed, list) and len(set(map(first_answer, listed))) > 1:
        reading.counts["questions with several answers, read with the first"] += 1
    return {**question, "answer": first_answer(listed) or None}


def _facts_in_contexts(facts: Any, contexts: Any, reading: ReadContext) -> Any:
    if (
        not isinstance(facts, list)
        or not isinstance(contexts, list)
        or not all(_is_pair(one, list) for one in contexts)
    ):
        return facts
    titles = [str(title) for title, _ in contexts]
    kept = [fact for fact in facts if not _is_pair(fact, int) or titles.count(str(fact[0])) == 1]
    if len(kept) < len(facts):
        reading.counts["supporting facts in an article that is not among the contexts, dropped"] += len(facts) - len(
            kept
        )
    return kept or None


def _pairs(columns: Mapping[str, Any], second: str) -> list[list[Any]]:
    titles, others = list_field(columns, "title"), list_field(columns, second)
    if len(titles) != len(others):
        raise InputError(f"it has {len(titles)} titles and {len(others)} of {second}. Give one for each.")
    return [list(pair) for pair in zip(titles, others, strict=True)]


def _facts_in_range(facts: Any, contexts: Any, reading: ReadContext) -> Any:
    """HotpotQA itself has a few facts that point past the end of their paragraph."""
    if not isinstance(facts, list) or not isinstance(contexts, list):
        return facts
    sizes = {str(pair[0]): len(pair[1]) for pair in contexts if _is_pair(pair, list)}
    kept = [fact for fact in facts if not _is_pair(fact, int) or fact[1] < sizes.get(str(fact[0]), fact[1] + 1)]
    if len(kept) < len(facts):
        reading.counts["supporting facts past the end of their context, dropped"] += len(facts) - len(kept)
    return kept


def _is_pair(value: object, second: type) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[1], second)


TABLE = table_format("questions", _questions_of_rows)


def _questions(item: Any) -> Iterator[Record]:
    """From a whole file, an article, or as MRQA's lines have it, one paragraph. Those start with a header."""
    for article in item.get("data", [] if "header" in item else [item]):
        for paragraph in article.get("paragraphs", [article]):
            context = [{"title": article.get("title"), "text": paragraph["context"]}]
            for asked in paragraph["qas"]:
                named = {"id": asked.get("id", asked.get("qid")), "question": asked["question"], "context": context}
                yield {**named, "answer": [] if asked.get("is_impossible") else asked.get("answers")}


def _read_squad(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    questions = enumerate(read_listed_json(source, "SQuAD", _questions))
    placed = ((f"question {index}" if isinstance(one, dict) else place, one) for index, (place, one) in questions)
    return converted(placed, lambda question: with_one_answer(question, reading), dict)


SQUAD = Format("squad", has_keys("qas"), _read_squad)
