"""A paper in HTML, Markdown, an e-mail or plain text."""

from collections.abc import Callable, Iterator

from ....models.common.records import Record
from ....models.common.sentences import Block
from ....models.section_led.plain_papers import paper_of_blocks, paper_of_text
from ...io.prose import html_blocks, is_html, is_markdown, markdown_blocks
from ...io.reading import FALLBACK, Format, Reading, WithPlace
from ...io.source import Source
from ..running_text import text_format


def _whole_file(paper_of: Callable[[Source], Record]) -> Callable[[Source, Reading], Iterator[WithPlace]]:
    return lambda source, reading: iter([("", {"id": source.file_name, **paper_of(source)})])


def _prose(blocks_of: Callable[..., list[Block]]) -> Callable[[Source], Record]:
    return lambda source: paper_of_blocks(blocks_of(source, prose_only=True))


HTML = Format("html", lambda source, reading: is_html(source), _whole_file(_prose(html_blocks)))
MARKDOWN = Format("markdown", lambda source, reading: is_markdown(source), _whole_file(_prose(markdown_blocks)))
EMAIL = text_format("email", lambda text, *_: paper_of_text(text))
TEXT = Format("text", lambda *_: True, _whole_file(lambda source: paper_of_text(source.record_text())), order=FALLBACK)
