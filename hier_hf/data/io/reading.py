"""What a reader is given and what it gives. A table's rows travel with the records, for results to go beside."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...models.common.errors import InputError
from ...models.common.records import Identity, is_absent, name_text, plain_text
from .source import MAX_DEPTH, MAX_FILE_BYTES, Source

# Layouts with marks of their own are tried first, then tables, and last those that take any text.
TABLE, FALLBACK = 10, 20
SKIPPED, WITHOUT_TEXT = "invalid records, skipped", "records without text, given an empty result"
_LISTED_INVALID = 100
# What R, pandas, databases and Excel write for a missing value. The case counts: "na" and "Nan" are names.
MISSING = frozenset(
    {"NA", "nan", "NaN", "<NA>", "NaT", "NULL", "\\N", "#N/A", "#NV", "#VALUE!", "#REF!", "#NAME?", "#DIV/0!"}
)


class Row(NamedTuple):
    """A row of the user's table.

    Args:
        number: Its place in the whole input, from 0. A header is not counted.
        cells: The user's own values, by column.
        turn: Where the row is one message of a conversation, that message's index.
    """

    number: int
    cells: dict[str, Any]
    turn: int | None = None


@dataclass(frozen=True)
class SourceRows:
    """The rows that a record was made from, with the words for their place, such as "row 14"."""

    words: str
    rows: Sequence[Row]

    def __str__(self) -> str:
        return self.words


Place = str | SourceRows


def place_with(place: Place, rows: Sequence[Row]) -> Place:
    return SourceRows(str(place), rows) if rows else place


def rows_at(place: Place) -> Sequence[Row]:
    return place.rows if isinstance(place, SourceRows) else ()


def within(file_name: str, place: Place) -> Place:
    """The place with its file's name in front."""
    return place_with(f"{file_name}, {place}" if str(place) else file_name, rows_at(place))


def distinct_names(header: Sequence[object]) -> list[str]:
    """A header's names, where a repeated one gets a number: "note", "note.1"."""
    names: dict[str, None] = {}
    for name in map(str, header):
        numbered = (f"{name}.{number}" for number in range(1, len(header) + 1))
        names[next(one for one in numbered if one not in names) if name in names else name] = None
    return list(names)


# The words for a place in a file, such as "row 14", and the record that stands there, not yet checked. A bad record is
# given as its `InputError`: raising that would end the reading, and the user may want to go on.
LocatedRecord = tuple[Place, Any]


class Blank(NamedTuple):
    """Stands for a record without text. `identity` is its `id` entry, if it has one."""

    identity: Identity


@dataclass
class ReadOptions:
    """The settings under `data` that say how a file is read.

    Args:
        columns: The user's name for each column of ours. The text of reviews may have a list of names.
        find_conflicts: Keep a review's terms of mixed sentiment as aspects without a label. Off, they are dropped.
        labels_from_end: Labels for conversations that have none, as the share of a conversation, from its end, that
            each reaches to: `{"critical": 0.05, "normal": 1.0}`.
        marks: Where turns have lists of labels, those that this data looks for. It says nothing of the others.
    """

    format: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    labels: dict[Any, Any] = field(default_factory=dict)
    encoding: str | None = None
    max_file_bytes: int = MAX_FILE_BYTES
    max_depth: int = MAX_DEPTH
    time_format: Literal["day-first", "month-first", "spreadsheet", "seconds"] | None = None
    skip_invalid: bool = False
    streaming: bool = False
    trust_guesses: bool = False
    find_conflicts: bool = True
    labels_from_end: dict[str, float] | None = None
    marks: list[str] | None = None

    def __post_init__(self) -> None:
        if self.labels_from_end and max(self.labels_from_end.values()) != 1:
            raise InputError("labels_from_end must reach the whole conversation. Give its last label the share 1.0.")


@dataclass
class ReadContext:
    """The options of one pass over a user's data, and what it has counted.

    Args:
        with_labels: False for prediction, where labels are neither read nor checked.
        usual_columns: Columns to prefer where a table has them, without asking for them as `options.columns` does.
        spellings: Each label's first spelling, by its key. Another that differs in case only is the same label.
        counts: What was dropped, merged or guessed, and how often.
        invalid: The messages of the first few records that were skipped.
        keeps_rows: For prediction, where no row may go missing. Places then carry their rows, and a record without
            text is given as a `Blank`.
        numbers_rows: Places carry their rows, and nothing else changes.
        column_types: With `keeps_rows`, the types that typed files declare for each column.
        saved_stdin: A copy of standard input to read in its stead, where it has to be read more than once.
        reads_notes: A folder's README and licence are documents like the others, unless the folder holds tables.
        finds_parts: A document from a file gets its `parts`, which questions read.
        is_part: The input is one batch of many, so it is no fault if none of its records can be used.
        max_characters, max_messages: The model's limits, so that a file far past them is refused before it is parsed.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    with_labels: bool = True
    usual_columns: dict[str, Any] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    invalid: list[str] = field(default_factory=list)
    keeps_rows: bool = False
    numbers_rows: bool = False
    column_types: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    saved_stdin: Path | None = None
    reads_notes: bool = False
    finds_parts: bool = False
    is_part: bool = False
    max_characters: int = sys.maxsize
    max_messages: int = sys.maxsize

    def __post_init__(self) -> None:
        self._row_numbers = count()
        self._labels = {_label_key(theirs): ours for theirs, ours in self.options.labels.items()}

    def restarted(self, options: ReadOptions) -> "ReadContext":
        """A copy for another pass under `options`, which has counted nothing yet."""
        return replace(self, options=options, counts=Counter(), invalid=[], column_types=defaultdict(set))

    def with_row(self, place: Place, cells: Mapping[str, Any]) -> Place:
        """`place`, carrying the next row of the input, unless it has rows already or none are kept."""
        if not (self.keeps_rows or self.numbers_rows) or rows_at(place):
            return place
        return place_with(place, [Row(next(self._row_numbers), dict(cells))])

    def notes(self) -> Counter[str]:
        """The counts, without those of the records that have no result."""
        return Counter({what: number for what, number in self.counts.items() if what not in (SKIPPED, WITHOUT_TEXT)})

    def reject(self, error: InputError) -> None:
        """Raise the error of a bad record, or count it if those are skipped."""
        if not self.options.skip_invalid:
            raise InputError(f"{error} --skip-invalid goes on past such records.") if self.keeps_rows else error
        self.counts[SKIPPED] += 1
        if len(self.invalid) < _LISTED_INVALID:
            self.invalid.append(str(error))

    def label(self, value: object, default: str | None = None) -> str | None:
        """`value` under `data.labels`; else `default`, or itself. None where it is blank or mapped to null."""
        if not self.with_labels or value is None or not (name := name_text(value, "label")):
            return None
        if (name in MISSING or is_absent(value)) and _label_key(value) not in self._labels:
            self.counts[f"labels {name}, read as missing (data.labels={{'{name}': NAME}} makes a class of them)"] += 1
            return None
        ours = self._labels.get(_label_key(value), default or value)
        return None if ours is None else plain_text(ours)

    def one_spelling(self, label: str) -> str:
        if (first := self.spellings.setdefault(_label_key(label), label)) != label:
            self.counts["labels in another case, read as their first spelling"] += 1
        return first


@dataclass(frozen=True)
class Format:
    """A file layout.

    Args:
        name: What `data.format` calls it.
        recognises: Whether a file has this layout. It may look at the head of the source only.
        read: The file's records, each with its place.
        order: Where a file fits several layouts, the one with the lowest number reads it.
        join: For a record that spans the files of a folder. `read` then gives its parts, and this makes it from them.
            It gives None where they make no record.
        parts: Picks out those of a folder's files that other files include, and that are no records themselves.
        side_files: Picks out those of a folder's files that an export puts beside its records, such as its users.
        read_rows: For the table layout: the records of rows that come from a `Dataset`, not from a file.
    """

    name: str
    recognises: Callable[[Source, ReadContext], bool]
    read: Callable[[Source, ReadContext], Iterator[LocatedRecord]]
    order: int = 0
    join: Callable[[str, list[Any], ReadContext], Any] | None = None
    parts: Callable[[Sequence[Path]], set[Path]] | None = None
    side_files: Callable[[Sequence[Path]], set[Path]] | None = None
    read_rows: Callable[[Iterator[LocatedRecord], ReadContext], Iterator[LocatedRecord]] | None = None


DROPPED: Any = object()


def converted(
    items: Iterable[LocatedRecord], convert: Callable[[Any], Any], only: type = object
) -> Iterator[LocatedRecord]:
    """`convert` of each item of the type `only`, or the `InputError` that it raises. Other items stay as they are.

    An item for which it gives `DROPPED` is left out.
    """
    for place, item in items:
        try:
            result = convert(item) if isinstance(item, only) and not isinstance(item, InputError) else item
        except InputError as error:
            result = error
        if result is not DROPPED:
            yield place, result


def by_line(source: Source, reading: ReadContext | None = None) -> Iterator[LocatedRecord]:
    """Each line that is not blank. It can serve as a layout's `read`."""
    return ((f"line {number}", line) for number, line in source.filled_lines())


def note_plain_lines(source: Source, reading: ReadContext, each: str) -> None:
    """Reading line by line is the last resort. So it is said, unless the user asked for it."""
    if reading.options.format is None and len(source.head_lines) > 1:
        reading.counts[f"plain files, in which each line is read as {each} (data.format chooses)"] += 1


def _label_key(value: object) -> str:
    return plain_text(value).casefold()
