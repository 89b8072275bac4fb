"""The layouts that hold running text with markup or in a container. Several kinds of record are made from them."""

from collections.abc import Callable, Iterator

from ...models.common.records import Record
from ...models.common.sentences import Block, collapse
from ..io.mail import Mail, is_mail, read_mail
from ..io.pdf import pdf_blocks, pdf_pages, without_broken_words, without_running_heads
from ..io.prose import caption_messages, html_blocks, is_captions, is_html, is_markdown, markdown_blocks
from ..io.reading import Format, LocatedRecord, ReadContext, converted
from ..io.source import Source
from ..io.word import word_paragraphs


def _whole(text_of: Callable[[Source], str]) -> Callable[[Source], Iterator[LocatedRecord]]:
    return lambda source: iter([("", text_of(source))])


def _paragraphs(blocks_of: Callable[[Source], list[Block]]) -> Callable[[Source], str]:
    return lambda source: "\n\n".join(text for _, text in blocks_of(source))


def _pdf_text(source: Source) -> str:
    blocks = pdf_blocks(list(without_running_heads(pdf_pages(source))))
    return "\n\n".join(collapse(without_broken_words(text)) for _, text in blocks)


def _word_text(source: Source) -> str:
    return "\n\n".join(paragraph.text for paragraph in word_paragraphs(source))


def _captions_text(source: Source) -> str:
    """A paragraph for each turn, since a cue ends where the screen is full."""
    pieces, speaker = list[str](), None
    for message in caption_messages(source):
        starts_turn = message["speaker"] not in (None, speaker)
        speaker = message["speaker"] or speaker
        pieces += [f"\n\n{speaker}: " if starts_turn else " ", collapse(message["text"])]
    return "".join(pieces).strip()


def _mail_texts(source: Source) -> Iterator[LocatedRecord]:
    return converted(read_mail(source), lambda mail: f"{mail.subject}\n\n{mail.body}".strip(), Mail)


_LAYOUTS: dict[str, tuple[Callable[[Source], bool], Callable[[Source], Iterator[LocatedRecord]]]] = {
    "pdf": (lambda source: source.container == "pdf", _whole(_pdf_text)),
    "word": (lambda source: source.container == "word", _whole(_word_text)),
    "email": (is_mail, _mail_texts),
    "captions": (is_captions, _whole(_captions_text)),
    "html": (is_html, _whole(_paragraphs(html_blocks))),
    "markdown": (is_markdown, _whole(_paragraphs(markdown_blocks))),
}


def text_format(name: str, record_of: Callable[[str, Source, ReadContext], Record], order: int = 0) -> Format:
    """The layout `name` for one kind of record, which `record_of` makes from a text. Its `id` is the file's path."""
    recognises, texts_of = _LAYOUTS[name]

    def read(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
        for place, record in converted(texts_of(source), lambda text: record_of(text, source, reading)):
            named = {"id": f"{source.file_name}, {place}".removesuffix(", ")}
            yield place, named | record if isinstance(record, dict) else record

    return Format(name, lambda source, reading: recognises(source), read, order)
