"""Questions in a table or in JSON: our records, HotpotQA's own JSON, and its column form on the Hub."""

from collections.abc import Iterator, Mapping
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, list_field
from ...io.columns import Columns, missing_column
from ...io.reading import Reading, WithPlace, converted
from ...io.tables import parse_list
from ..column_names import table_format


def _questions_of_rows(rows: Iterator[WithPlace], columns: Columns, reading: Reading) -> Iterator[WithPlace]:
    return converted(rows, lambda row: _question_of_row(row, columns, reading), Mapping)


def _question_of_row(row: Mapping[str, Any], columns: Columns, reading: Reading) -> Record:
    cells = columns.pick(row)
    for name in ("question", "context"):
        if name not in cells:
            raise missing_column(name, row)
    if not reading.with_labels:
        cells |= {"answer": None, "supporting_facts": None}
    for name, second in [("context", "sentences"), ("supporting_facts", "sent_id")]:
        if isinstance(cells.get(name), str) and cells[name].lstrip()[:2] in ("[[", "[{", '["', "['", "[]", '{"', "{'"):
            cells[name] = parse_list(cells[name])
        if isinstance(cells.get(name), Mapping):
            cells[name] = _pairs(cells[name], second)
    cells["supporting_facts"] = _facts_in_range(cells.get("supporting_facts"), cells["context"], reading)
    return {**cells, "question": cells["question"] or "", "context": cells["context"] or ""}


def _pairs(columns: Mapping[str, Any], second: str) -> list[list[Any]]:
    titles, others = list_field(columns, "title"), list_field(columns, second)
    if len(titles) != len(others):
        raise InputError(f"it has {len(titles)} titles and {len(others)} of {second}. Give one for each.")
    return [list(pair) for pair in zip(titles, others, strict=True)]


def _facts_in_range(facts: Any, contexts: Any, reading: Reading) -> Any:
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


FORMAT = table_format("questions", _questions_of_rows)
