"""The one table of column names, and the layout that every kind of record has: a table."""

from collections.abc import Callable, Iterator

from ..io.columns import Columns
from ..io.reading import TABLE, Format, Reading, WithPlace
from ..io.source import Source
from ..io.tables import is_table, read_table
from .sheets import confirmed_rows

# Each of our columns, the kinds of record that have it, and its other names in each. A name can mean different things:
# "target" is a review's aspect, and a document's label.
COLUMN_NAMES = {
    "id": {
        "reviews": "sentence_id review_id",
        "conversations": "message_id",
        "documents": "document_id doc_id",
        "questions": "question_id",
        "papers": "article_id paper_id",
    },
    "text": {
        "reviews": "sentence review raw_text review_text",
        "conversations": "utterance message content",
        "documents": "document content body article review sentence",
        "papers": "article article_text body document",
    },
    "label": {
        "reviews": "polarity sentiment",
        "conversations": "emotion act acts dialogue_act intent",
        "documents": "labels class category sentiment target tags",
    },
    "aspect": {"reviews": "term span target aspect_term"},
    "aspects": {"reviews": "aspect_terms"},
    "category": {"reviews": "aspect_category"},
    "start": {"reviews": "from"},
    "end": {"reviews": "to"},
    "tokens": {"reviews": "token"},
    **{name: {"reviews": ""} for name in ("ordinal", "opinions", "implicit", "categories", "partial")},
    "conversation_id": {"conversations": "dialogue_id dialog_id conv_id chat_id case_id case ticket_id call_id"},
    "turn": {"conversations": "utterance_id turn_id turn_index"},
    "speaker": {"conversations": "author sender"},
    "time": {"conversations": "timestamp"},
    "reply_to": {"conversations": "reply_to_id in_reply_to parent_id"},
    **{name: {"conversations": ""} for name in ("split", "role", "conversation_label", "messages")},
    "paragraphs": {"documents": ""},
    "question": {"questions": "query"},
    "context": {"questions": "contexts passages passage"},
    **{name: {"questions": ""} for name in ("answer", "supporting_facts")},
    "headings": {"papers": "section_names"},
    "summary": {"papers": "abstract abstract_text"},
    **{name: {"papers": ""} for name in ("title", "sections")},
}


def columns_of(kind: str, reading: Reading) -> Columns:
    """A text column is known by every kind's names for it, and by this kind's first."""
    names = {ours: [theirs[kind].split()] for ours, theirs in COLUMN_NAMES.items() if kind in theirs}
    if "text" in names:
        names["text"].append(sorted(set(" ".join(COLUMN_NAMES["text"].values()).split())))
    return Columns(names, reading)


def table_format(
    kind: str,
    records_of_rows: Callable[[Iterator[WithPlace], Columns, Reading], Iterator[WithPlace]],
    recognises: Callable[[Source, Columns], bool] = is_table,
) -> Format:
    def read_rows(rows: Iterator[WithPlace], reading: Reading) -> Iterator[WithPlace]:
        return records_of_rows(confirmed_rows(rows, reading), columns_of(kind, reading), reading)

    return Format(
        "table",
        lambda source, reading: recognises(source, columns_of(kind, reading)),
        lambda source, reading: read_rows(read_table(source, columns_of(kind, reading), reading), reading),
        order=TABLE,
        read_rows=read_rows,
    )
