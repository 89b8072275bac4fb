"""Lines that read speaker|text|label, as in Switchboard."""

from collections.abc import Iterator

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import is_json
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from ..column_names import columns_of
from .whole_file import of_one_file


def _is_piped(source: Source, reading: Reading) -> bool:
    """A file with a header is a table."""
    piped = [line for line in source.head_lines if "|" in line]
    if is_json(source) or len(piped) <= len(source.head_lines) / 2:
        return False
    return columns_of("conversations", reading).count_known(map(_unquoted, piped[0].split("|"))) < 2


def _read_piped(source: Source, reading: Reading) -> Iterator[WithPlace]:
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


FORMAT = Format("piped", _is_piped, _read_piped, order=2)
