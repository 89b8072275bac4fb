"""Which columns of a table hold the texts, where their names do not tell, or where there are several."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from ...models.common.errors import InputError, quoted
from ..io.columns import Columns, is_prose
from ..io.reading import LocatedRecord, ReadContext, Row, distinct_names, place_with, rows_at

_SAMPLED_ROWS = 100


def sampled(rows: Iterator[LocatedRecord]) -> tuple[list[Mapping[str, Any]], Iterator[LocatedRecord]]:
    """The first few rows, and all of them again."""
    top = list(islice(rows, _SAMPLED_ROWS))
    return [row for _, row in top if isinstance(row, Mapping)], chain(top, rows)


def one_text_a_row(
    rows: Iterator[LocatedRecord], sample: Sequence[Mapping[str, Any]], columns: Columns, reading: ReadContext
) -> Iterator[LocatedRecord]:
    """The rows, each with its text under "text". With several columns of text, a row comes once for each."""
    if not sample:
        return rows
    known = columns.names_in(sample[0])
    prose = [name for name in columns.unread(sample[0]) if is_prose([row.get(name) for row in sample])]
    if chosen := columns.several_texts(sample[0]):
        return _by_column(rows, chosen)
    if known.keys() & {"text", "tokens", "paragraphs"} or columns.is_asked("text"):
        if prose and "text" in known and not (reading.with_labels and known.keys() & {"label", "aspects"}):
            setting = f"data.columns.text=[{', '.join(map(quoted, [known['text'], *prose]))}]"
            reading.counts[f"further columns of prose, not read (--set '{setting}' reads them all)"] += len(prose)
        return rows
    if len(prose) > 1 and known.keys() & {"aspect", "aspects", "label"} and reading.with_labels:
        raise InputError(
            f"the text may be in {' or '.join(map(quoted, prose))}. Choose with --set data.columns.text=NAME."
        )
    if prose:
        names = " and ".join(map(quoted, prose))
        reading.counts[f"tables whose text was taken to be in {names} (data.columns.text chooses)"] += 1
    return _by_column(rows, prose) if prose else rows


def _by_column(rows: Iterator[LocatedRecord], names: Sequence[str]) -> Iterator[LocatedRecord]:
    """Of several, a result says its `column`. A row that has text in none comes once."""
    for place, row in rows:
        if not isinstance(row, Mapping):
            yield place, row
            continue
        rest = {name: cell for name, cell in row.items() if name not in names}
        for name in [name for name in names if row.get(name) not in (None, "")] or names[:1]:
            own = [
                Row(one.number, one.cells | {distinct_names([*one.cells, "column"])[-1]: name})
                for one in rows_at(place)
            ]
            yield (
                place_with(f"{place}, column {quoted(name)}", own) if names[1:] else place,
                rest | {"text": row.get(name)},
            )
