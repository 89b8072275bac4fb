"""The one table of column names, and the layout that every kind of record has: a table."""

from collections.abc import Callable, Iterator

from ..io.columns import Columns
from ..io.reading import TABLE, Format, LocatedRecord, ReadContext
from ..io.source import Source
from ..io.tables import is_table, read_table
from .labelling_tools import annotated_rows
from .sheets import confirmed_rows, result_rows

# Help desks name a chat's id in every way, from "Ticket #" to "Interaction ID".
_CHAT_IDS = " ".join(
    f"{chat}_{word}"
    for chat in ("conversation", "dialogue", "chat", "case", "ticket", "call", "session", "interaction", "incident")
    for word in ("id", "#", "number", "no", "nr", "num", "ref", "reference", "key", "uuid")
)

# Each of our columns, the kinds of record that have it, and its other names in each. A name can mean different things:
# "target" is a review's aspect, and a document's label. Two names in one table are refused as ambiguous, but those
# after a bar count only in their order, where no earlier one is there.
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
        "conversations": "emotion act acts dialogue_act intent | labels dialog_act dialog_acts emotions intents",
        "documents": "labels class category sentiment target tags | cats classes categories",
    },
    "aspect": {"reviews": "term span target aspect_term"},
    "aspects": {"reviews": "aspect_terms"},
    "category": {"reviews": "aspect_category"},
    "start": {"reviews": "from | start_offset begin start_char"},
    "end": {"reviews": "to | end_offset end_char"},
    "tokens": {"reviews": "token"},
    **{
        name: {"reviews": ""}
        for name in ("ordinal", "opinions", "implicit", "categories", "partial", "other_language", "quote", "kind")
    },
    "conversation_id": {
        "conversations": f"dialogue_id dialog_id chat_id case_id case ticket_id call_id | conv_id {_CHAT_IDS} ticket"
    },
    "turn": {"conversations": "utterance_id turn_id turn_index"},
    "speaker": {
        "conversations": "author sender | speakers sender_name speaker_name author_name from user_name user nick"
    },
    "time": {"conversations": "timestamp | times timestamps"},
    "date": {"conversations": "| created_at sent_at date_time create_time created created_utc timestamp_ms"},
    "messages": {
        "conversations": "| conversations conversation utterances dialog dialogue turns chat chat_messages transcript"
    },
    "role": {"conversations": "| roles"},
    "reply_to": {"conversations": "reply_to_id in_reply_to parent_id | reply_to_message_id"},
    **{name: {"conversations": ""} for name in ("split", "conversation_label", "outcome")},
    **{name: {"documents": ""} for name in ("paragraphs", "query")},
    "question": {"questions": "query"},
    "context": {"questions": "contexts passages passage | text document article story"},
    "answer": {"questions": "| answers answer_text"},
    "supporting_facts": {"questions": ""},
    "headings": {"papers": "section_names"},
    "summary": {"papers": "abstract abstract_text | highlights"},
    "title": {"papers": "", "questions": ""},
    "sections": {"papers": ""},
}
# What stores, help desks and survey tools call a text. They count where a table has none of the names above.
_EXPORTED_TEXT = (
    "review_body review_content review_description review_comment review_comment_message reviews_text customer_review "
    "comment comments comment_text comment_body feedback feedback_text verbatim complaint consumer_complaint_narrative "
    "message_text message_body text_content contents full_text tweet tweet_text text_original report"
)


def columns_of(kind: str, reading: ReadContext) -> Columns:
    """A text column is known by every kind's names for it, and by this kind's first."""
    names = {ours: _ranks(theirs[kind]) for ours, theirs in COLUMN_NAMES.items() if kind in theirs}
    if "text" in names:
        names["text"] += [sorted(set(" ".join(COLUMN_NAMES["text"].values()).split())), _EXPORTED_TEXT.split()]
    return Columns(names, reading)


def _ranks(names: str) -> list[list[str]]:
    equal, _, in_order = names.partition("|")
    return [equal.split(), *([name] for name in in_order.split())]


def table_format(
    kind: str,
    records_of_rows: Callable[[Iterator[LocatedRecord], Columns, ReadContext], Iterator[LocatedRecord]],
    recognises: Callable[[Source, Columns], bool] = is_table,
) -> Format:
    def read_rows(rows: Iterator[LocatedRecord], reading: ReadContext) -> Iterator[LocatedRecord]:
        rows = annotated_rows(result_rows(confirmed_rows(rows, reading), reading), kind, reading)
        return records_of_rows(rows, columns_of(kind, reading), reading)

    return Format(
        "table",
        lambda source, reading: recognises(source, columns_of(kind, reading)),
        lambda source, reading: read_rows(read_table(source, columns_of(kind, reading), reading), reading),
        order=TABLE,
        read_rows=read_rows,
    )
