"""The Hub's form of the Ubuntu IRC data: a row for each line, with its links in both directions."""

from collections.abc import Iterator, Mapping
from typing import Any

from ....models.common.errors import InputError
from ....models.common.irc_lines import log_messages
from ....models.common.records import Record, index_field, list_field, text_field
from ...io.reading import Reading, WithPlace
from ...io.rows import place_with, rows_at
from ...io.tables import parse_list


def is_irc_row(row: Any) -> bool:
    return isinstance(row, Mapping) and {"raw", "ascii", "connections"} <= row.keys()


def logs_of_rows(rows: Iterator[WithPlace], reading: Reading) -> Iterator[WithPlace]:
    """A log ends with an empty row, or where the date changes. Rows are numbered on through all the logs."""
    members: list[tuple[int, str, Any]] = []
    for number, (place, row) in enumerate(rows):
        if not is_irc_row(row):
            yield place, row if isinstance(row, InputError) else InputError("it is no line of an IRC log. Remove it.")
            continue
        if members and (not members[-1][2]["raw"] or row.get("date") != members[-1][2].get("date")):
            yield _placed_log(members, reading)
            members = []
        members.append((number, place, row))
    if members:
        yield _placed_log(members, reading)


def _placed_log(members: list[tuple[int, str, Any]], reading: Reading) -> WithPlace:
    rows = [row._replace(turn=turn) for turn, (_, place, _) in enumerate(members) for row in rows_at(place)]
    try:
        return place_with(members[0][1], rows), _log(members, reading)
    except InputError as error:
        return place_with(members[0][1], rows), error


def _log(members: list[tuple[int, str, Any]], reading: Reading) -> Record:
    messages, _ = log_messages([text_field({"ascii": row["ascii"] or ""}, "ascii") for _, _, row in members])
    first = index_field({"id": members[0][0], **members[0][2]}, "id")
    for index, (message, (_, _, row)) in enumerate(zip(messages, members, strict=False)):
        cell = parse_list(row["connections"]) if isinstance(row["connections"], str) else row["connections"]
        linked = [
            index_field({"a connection": one}, "a connection") - first
            for one in list_field({"connections": cell or []}, "connections")
        ]
        if any(link < 0 for link in linked):
            reading.counts["links to a line before the first that was read, dropped"] += 1
        if links := sorted(link for link in linked if 0 <= link <= index):
            message["links"] = links
    return {"id": members[0][2].get("date") and str(members[0][2]["date"]), "messages": messages}
