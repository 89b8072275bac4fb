"""The layouts of research data sets: IRC logs, MuDoCo, STAC and Switchboard."""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from ....models.common.errors import InputError, located
from ....models.common.records import Record, index_field, list_field, text_field
from ....models.common.transcripts import irc_messages, is_irc_log
from ...io.json_text import has_keys, is_json, read_shaped_json
from ...io.reading import Format, LocatedRecord, Place, ReadContext, place_with, rows_at
from ...io.source import Source
from ...io.tables import parse_list
from ..column_names import columns_of
from .text import of_one_file

_ANNOTATIONS = ".annotation.txt"
_LINK = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})(\s+-)?\s*")
# An annotation file is read with its log, so on its own it gives nothing.
ANNOTATIONS = Format("irc-annotations", lambda source, _: source.name.endswith(_ANNOTATIONS), lambda *_: iter(()), -1)

_MUDOCO_ROLES = {"user": "user", "system": "assistant"}


def _read_log(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """Blank lines are messages only in a log with annotations, which count its lines."""
    path = Path(source.name)
    annotations = path.with_name(
        re.sub(r"(\.(ascii|raw|tok))?(\.(txt|log))?(\.gz)?$", "", path.name, count=1) + _ANNOTATIONS
    )
    has_annotations = annotations.is_file()
    messages, unknown = irc_messages([line for _, line in source.record_lines() if has_annotations or line.strip()])
    if unknown:
        reading.counts["lines of no known shape, read as system lines"] += unknown
    if reading.with_labels and has_annotations:
        with located(f"in {annotations.name}"), annotations.open("rb") as stream:
            _add_links(messages, Source(str(annotations), stream))
    return of_one_file(source, messages)


def _add_links(messages: list[Record], annotations: Source) -> None:
    for number, line in annotations.filled_lines():
        if not (link := _LINK.fullmatch(line)):
            raise InputError(f'line {number}: it must hold two line numbers of the log, as in "1002 1003 -".')
        earlier, later = sorted(map(int, link.groups()[:2]))
        if later >= len(messages):
            raise InputError(
                f"line {number}: it links message {later}, and the log has {len(messages)}, counted from 0."
            )
        messages[later].setdefault("links", []).append(earlier)


IRC = Format("irc", lambda source, reading: is_irc_log(source.head_lines), _read_log)


def is_irc_row(row: Any) -> bool:
    return isinstance(row, Mapping) and {"raw", "ascii", "connections"} <= row.keys()


def logs_of_rows(rows: Iterator[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
    """A log ends with an empty row, or where the date changes. Rows are numbered on through all the logs."""
    members: list[tuple[int, Place, Any]] = []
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


def _placed_log(members: list[tuple[int, Place, Any]], reading: ReadContext) -> LocatedRecord:
    rows = [row._replace(turn=turn) for turn, (_, place, _) in enumerate(members) for row in rows_at(place)]
    try:
        return place_with(members[0][1], rows), _log(members, reading)
    except InputError as error:
        return place_with(members[0][1], rows), error


def _log(members: list[tuple[int, Place, Any]], reading: ReadContext) -> Record:
    messages, _ = irc_messages([text_field({"ascii": row["ascii"] or ""}, "ascii") for _, _, row in members])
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


def _mudoco(dialogue: Any) -> Record:
    """Mentions count tokens across the dialogue, with the end included."""
    messages, tokens = [], []
    for index, (words, speakers) in enumerate(zip(dialogue["sentences"], dialogue["speakers"], strict=True)):
        speaker = speakers[0] if speakers else ""
        who = {"role": role} if (role := _MUDOCO_ROLES.get(speaker.strip().casefold())) else {"speaker": speaker}
        messages.append({"text": " ".join(words), **who})
        ends = accumulate(len(word) + 1 for word in words)
        tokens += [(index, end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]

    def mention(first: int, last: int) -> Record:
        if not first <= last < len(tokens) or tokens[first][0] != tokens[last][0]:
            raise InputError(f"the mention [{first}, {last}] does not lie within one turn. Its end is inclusive.")
        return {"message": tokens[first][0], "start": tokens[first][1], "end": tokens[last][2]}

    def spans(cluster: Any) -> list[tuple[int, ...]]:
        return sorted({tuple(index_field({"an offset": end}, "an offset") for end in span) for span in cluster})

    clusters = [[mention(*span) for span in spans(cluster)] for cluster in dialogue["clusters"]]
    return {"id": dialogue.get("doc_key"), "messages": messages, "coreference": clusters}


MUDOCO = Format(
    "mudoco", has_keys("sentences", "clusters"), lambda source, _: read_shaped_json(source, "MuDoCo", _mudoco)
)


def _stac(dialogue: Any) -> Record:
    """A unit that nothing links to starts a thread."""
    parents: list[list[int]] = [[] for _ in dialogue["edus"]]
    for relation in dialogue.get("relations", []):
        parent, child = index_field(relation, "x"), index_field(relation, "y")
        if max(parent, child) >= len(parents):
            raise InputError(
                f"the relation {relation} names a unit that is not among its {len(parents)}, counted from 0."
            )
        parents[child].append(parent)
    messages = [{"text": unit["text"], "speaker": unit.get("speaker")} for unit in dialogue["edus"]]
    if "relations" in dialogue:
        for index, message in enumerate(messages):
            message["links"] = sorted(set(parents[index])) or [index]
    return {"id": dialogue.get("id"), "messages": messages}


STAC = Format("stac", has_keys("edus"), lambda source, reading: read_shaped_json(source, "STAC", _stac))


def _is_piped(source: Source, reading: ReadContext) -> bool:
    """A file with a header is a table."""
    piped = [line for line in source.head_lines if "|" in line]
    if is_json(source) or len(piped) <= len(source.head_lines) / 2:
        return False
    return columns_of("conversations", reading).count_known(map(_unquoted, piped[0].split("|"))) < 2


def _read_piped(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    messages, widths = list[Record](), set[int]()
    for number, line in source.record_lines():
        cells = [cell.strip() for cell in line.split("|")]
        if not any(cells) or line.startswith("```"):
            continue
        if not messages and (len(cells) < 2 or not any(cells[1:])):
            reading.counts["lines before the first speaker, skipped"] += 1
            continue
        widths.add(len(cells))
        if len(widths) > 1:
            raise InputError(
                f"line {number}: it has {len(cells)} fields, unlike the first line. Every line must read "
                'speaker|text|label, with no "|" in the text.'
            )
        # Quotes round the text are the speaker's own, unless a spreadsheet quoted every cell.
        text = _unquoted(cells[1]) if cells[0].startswith('"') else cells[1]
        messages.append({"speaker": _unquoted(cells[0]), "text": text, "label": _unquoted("".join(cells[2:3]))})
    return of_one_file(source, messages)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


PIPED = Format("piped", _is_piped, _read_piped, order=2)
