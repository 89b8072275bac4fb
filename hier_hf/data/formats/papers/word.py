"""Papers in Word. Its styles tell the title and the headings, or where the author used none, their words do."""

import re
from collections.abc import Iterator

from ....models.common.sentences import collapse
from ....models.section_led.plain_papers import paper_of_blocks, paper_of_text
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source
from ...io.word import word_paragraphs

_NOT_PROSE = re.compile(r"title|author|date|(image |table )?caption|toc .*|source code|abstract title")


def _read_word(source: Source, reading: Reading) -> Iterator[WithPlace]:
    paragraphs = word_paragraphs(source)
    title, summary = (
        " ".join(collapse(one.text) for one in paragraphs if one.style == name) for name in ("title", "abstract")
    )
    prose = [
        one for one in paragraphs if not (one.in_table or one.style == "abstract" or _NOT_PROSE.fullmatch(one.style))
    ]
    if any(one.level for one in prose):
        paper = paper_of_blocks([(one.level, collapse(one.text)) for one in prose], title or None)
    else:
        paper = paper_of_text("\n\n".join(one.text for one in prose))
    yield (
        "",
        {"id": source.file_name, **paper, "title": title or paper["title"], "summary": summary or paper["summary"]},
    )


FORMAT = Format("word", lambda source, reading: source.container == "word", _read_word, order=-1)
