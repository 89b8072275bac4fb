"""The layouts that hold a document with markup or in a container. Several kinds of record are made from those."""

from collections.abc import Callable, Iterator

from ...models.common.records import Record
from ...models.common.sentences import collapse
from ..io.articles import is_article, read_articles
from ..io.blocks import Block
from ..io.captions import caption_messages, is_captions
from ..io.mail import Mail, is_mail, read_mail
from ..io.pdf import pdf_blocks
from ..io.reading import Format, LocatedRecord, ReadContext, converted
from ..io.source import Source
from ..io.web import html_blocks, is_html, is_markdown, markdown_blocks
from ..io.word import word_blocks


def _whole(blocks_of: Callable[[Source], list[Block]]) -> Callable[[Source], Iterator[LocatedRecord]]:
    return lambda source: iter([("", blocks_of(source))])


def _caption_blocks(source: Source) -> list[Block]:
    """A paragraph for each turn, since a cue ends where the screen is full."""
    pieces, speaker = list[str](), None
    for message in caption_messages(source):
        starts_turn = message["speaker"] not in (None, speaker)
        speaker = message["speaker"] or speaker
        pieces += [f"\n\n{speaker}: " if starts_turn else " ", collapse(message["text"])]
    return list(map(Block, "".join(pieces).strip().split("\n\n")))


def _mail_blocks(mail: Mail) -> list[Block]:
    return [Block(text) for text in (mail.subject, mail.body) if text]


_LAYOUTS: dict[str, tuple[Callable[[Source], bool], Callable[[Source], Iterator[LocatedRecord]]]] = {
    "pdf": (lambda source: source.container == "pdf", _whole(pdf_blocks)),
    "word": (lambda source: source.container == "word", _whole(word_blocks)),
    "email": (is_mail, lambda source: converted(read_mail(source), _mail_blocks, Mail)),
    "captions": (is_captions, _whole(_caption_blocks)),
    "html": (is_html, _whole(html_blocks)),
    "markdown": (is_markdown, _whole(markdown_blocks)),
    "xml": (is_article, read_articles),
}


def text_format(name: str, record_of: Callable[[list[Block], Source, ReadContext], Record], order: int = 0) -> Format:
    """The layout `name` for one kind of record, which `record_of` makes from blocks. Its `id` is the file's path."""
    recognises, documents_of = _LAYOUTS[name]

    def read(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
        for place, record in converted(documents_of(source), lambda blocks: record_of(blocks, source, reading)):
            named = {"id": f"{source.file_name}, {place}".removesuffix(", ")}
            yield place, named | record if isinstance(record, dict) else record

    return Format(name, lambda source, reading: recognises(source), read, order)
