"""Finding an abstract that a PDF sets without a heading, by where it stands and how it is set."""

import re

from ....models.common.sentences import collapse
from ....models.section_led.roles import plain_heading
from ...io.pdf import Line, pdf_blocks, without_broken_words

OPENING_HEADINGS = ("introduction", "background")
_HEADED = re.compile(r"\s*(Abstract|ABSTRACT)\s*($|[:.\u2013\u2014-])")
_OTHER_HEADING = re.compile(r"(summary|a ?b ?s ?t ?r ?a ?c ?t)[:.]?", re.IGNORECASE)
_OTHER_OPENING = re.compile(r"(Summary|SUMMARY)[:.]\s+|(Abstract|ABSTRACT)\s+(?=[A-Z])")
_NOTICE = re.compile(
    r"\u00a9|\bcopyright\b|creative commons|permission to (make|copy)|correspond(ence to|ing author)|\w@\w|^key ?words",
    re.IGNORECASE,
)
_FEWEST_WORDS, _MOST_WORDS = 25, 600
_LOWER_CASE_SHARE = 0.6


def unheaded_abstract(lines: list[Line], body: tuple[str, float]) -> tuple[str, int] | None:
    """Among the lines of the first pages, the abstract and the index of the line with which the body starts.

    Before a heading such as "Introduction", it is the prose that is set like the longest paragraph there. Where the
    body opens without a heading, it is the first prose, if that is set otherwise than the body.
    """
    opening = next((index for index, line in enumerate(lines) if plain_heading(line.text) in OPENING_HEADINGS), None)
    front = lines[:opening]
    if not front or any(_HEADED.match(line.text) for line in front):
        return None
    paragraphs, end = [], 0
    for is_heading, text in pdf_blocks(front, lambda line: bool(_OTHER_HEADING.fullmatch(line.text))):
        members = front[end : (end := end + 1 + text.count("\n"))]
        if opening is None:  # A bold abstract may lie close above the body, and have its size.
            count = next((index for index, line in enumerate(members) if line.style == body), len(members)) or None
            members, last = members[:count], end - len(members) + len(members[:count])
        else:
            last = opening
        words = collapse(without_broken_words("\n".join(line.text for line in members)))
        if not is_heading and _is_prose(words):
            paragraphs.append((words, members[len(members) // 2].style, last))
    if not paragraphs:
        return None
    if opening is None:
        kept = [paragraphs[0]] if paragraphs[0][1] != body else []
    else:
        _, style, _ = max(paragraphs, key=lambda paragraph: len(paragraph[0]))
        kept = [paragraph for paragraph in paragraphs if paragraph[1] == style]
    abstract = " ".join(words for words, _, _ in kept)
    label = _OTHER_OPENING.match(abstract)
    return (abstract[label.end() if label else 0 :], kept[0][2]) if 0 < len(abstract.split()) <= _MOST_WORDS else None


def _is_prose(text: str) -> bool:
    """Authors and addresses are mostly capitals. A notice may also close an abstract, so only its start counts."""
    words = text.split()
    is_running = sum(word[0].islower() for word in words) >= _LOWER_CASE_SHARE * len(words)
    return len(words) >= _FEWEST_WORDS and is_running and not _NOTICE.search(text[: len(text) // 2])
