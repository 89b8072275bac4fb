"""The paper record: its checks, its structure in plain text, and keeping the abstract out of the input."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from typing_extensions import NotRequired, TypedDict

from .errors import EmptyRecord, InputError, located
from .records import Identity, Record, Span, check_size, identity, list_field, present_fields, refuse_keys, text_field
from .sentences import Block

_WORD = re.compile(r"[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|\n")
_SHORT_FORM = re.compile(r"(?:\b(?:al|vs|cf|e\.g|i\.e|Figs?|Eq|No|Dr|St|approx)|(?<![^\s.])[A-Z])\.$")
_TELLING_WORDS = 8
_REMOVED_WORDS = 4
BOILERPLATE_PATTERN = (
    r"\b(competing|conflicts? of) interest|\backnowledge?ment|^(sources? of )?funding|^author.{0,3} (contrib|inform)"
    r"|^(references|bibliography|contributors|disclosures?|endnotes|trial status|keywords)$|\babbreviations?\b"
    r"|^pre-publication|\b(supplementary|supporting|additional) (material|information|file)|\bchecklist$"
    r"|^(availability of data|data availability|consent for publication|ethics (approval|statement))"
)
_NUMBERING = re.compile(r"\s*(?:(?:\d+|[A-Z](?=\.\d))(?:\.\d+)*[.):]?\s*|[IVX]+[.)]?\s+|[A-Z][.)]\s+)")
_LONGEST_HEADING = 200

_SECTION_NUMBER = re.compile(
    r"(?:(?P<top>\d{1,2})|[A-Z](?=\.\d))(?P<rest>(?:\.\d{1,2})*)\.?\s+(?=\S)|(?P<roman>[IVX]+)\.\s+"
)
_USUAL_HEADING = re.compile(
    r"(?:(?:abstract|introduction|background|methods?|methodology|materials|patients|results?|findings|discussion"
    r"|conclusions?|summary|experiments?|evaluation|limitations|appendix|(?:related|future) work"
    r"|study design|participants|procedures?|statistical analys[ie]s|data collection)(?: and | & |/|$))+"
)
_RUN_IN_ABSTRACT = re.compile(r"(?:Abstract|ABSTRACT)\s*[:.\u2013\u2014-]\s*(?=\S)")
_APPENDIX_HEADING = re.compile(r"Appendi|[A-Z]\.? [A-Z]")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HEADING_WORDS = 12
_TITLE_WORDS = 30


class Section(TypedDict):
    heading: str
    text: str


class Paper(Identity):
    """Each of `tables` has its caption as its heading, and a line for each row as its text."""

    title: NotRequired[str]
    sections: list[Section]
    tables: NotRequired[list[Section]]
    summary: NotRequired[str]


def check_paper(value: object, max_characters: int) -> Paper:
    """A `Paper`, from a record or from plain text with headings. `without_abstract` takes the abstract out of it."""
    if isinstance(value, str):
        check_size(len(value), max_characters, "characters")
        value = paper_of_text(value)
    fields = present_fields(value, "a paper")
    refuse_keys(fields, "a paper", {"labels": 'Give "summary".', "text_pair": 'Give "sections" and "summary".'})
    if "summary" not in fields and isinstance(fields.get("abstract"), str):
        fields["summary"] = fields["abstract"]
    if "sections" not in fields and (key := next((key for key in ("text", "article") if key in fields), None)):
        check_size(len(text_field(fields, key)), max_characters, "characters")
        fields = present_fields(paper_of_text(fields[key]) | fields, "a paper")
    sections = _checked_sections(list_field(fields, "sections"), "section")
    tables = _checked_sections(list_field(fields, "tables"), "table") if "tables" in fields else []
    title, summary = (text_field(fields, key).strip() if key in fields else "" for key in ("title", "summary"))
    size = len(title) + len(summary) + sum(len(one["heading"]) + len(one["text"]) for one in sections + tables)
    check_size(size, max_characters, "characters")
    _require_text(sections, bool(title or summary))
    paper: Paper = {**identity(fields), "sections": sections}
    if title:
        paper["title"] = title
    if tables:
        paper["tables"] = tables
    if summary:
        paper["summary"] = summary
    return paper


def _checked_sections(items: list[Any], kind: str) -> list[Section]:
    sections: list[Section] = []
    for index, item in enumerate(items):
        with located(f"{kind} {index}"):
            fields = {"heading": "", "text": "", **({"text": item} if isinstance(item, str) else _section_fields(item))}
            heading, text = (text_field(fields, key).strip() for key in ("heading", "text"))
            sections.append({"heading": heading, "text": text})
    return sections


def without_abstract(paper: Paper) -> Paper:
    """`paper` itself if its sections do not hold its abstract, and else a copy in which they do not.

    A section headed "Abstract" becomes the summary, unless there is one. Where half or more of the summary's longer
    sentences recur word for word, they are cut out. Fewer are left: authors do repeat a sentence in their conclusion.
    """
    sections = [section for section in paper["sections"] if plain_heading(section["heading"]) != "abstract"]
    headed = [section["text"] for section in paper["sections"] if plain_heading(section["heading"]) == "abstract"]
    summary = paper.get("summary") or " ".join(headed)

    sentences = [_WORD.findall(sentence.lower()) for sentence in _SENTENCE_END.split(summary)]
    telling = ["".join(words) for words in sentences if len(words) >= _TELLING_WORDS]
    body = "".join(_WORD.findall(" ".join(section["text"] for section in sections).lower())) if telling else ""
    if telling and 2 * sum(sentence in body for sentence in telling) >= len(telling):
        removed = ["".join(words) for words in sentences if len(words) >= _REMOVED_WORDS]
        sections = [{**section, "text": _cut_out(section["text"], removed)} for section in sections]
    if sections == paper["sections"]:
        return paper
    _require_text(sections, has_front=True)
    return {**paper, "sections": sections, "summary": summary} if summary else {**paper, "sections": sections}


def text_of(paper: Mapping[str, Any]) -> str:
    """All that a checked paper says, but for its abstract."""
    parts = [*paper["sections"], *paper.get("tables", [])]
    return "\n".join([paper.get("title", ""), *(f"{part['heading']}\n{part['text']}" for part in parts)])


def sentence_spans(text: str) -> list[Span]:
    """Found by punctuation alone, so that a saved model needs no package for it."""
    gaps = [gap for gap in _SENTENCE_END.finditer(text) if not _SHORT_FORM.search(text, gap.start() - 8, gap.start())]
    edges = [0, *(edge for gap in gaps for edge in gap.span()), len(text)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def _section_fields(item: object) -> Record:
    fields = present_fields(item, "it")
    if fields.keys() - {"heading"}:
        text_field(fields, "text")
    return fields


def _require_text(sections: list[Section], has_front: bool) -> None:
    if any(section["text"] for section in sections):
        return
    if has_front:
        raise InputError("the paper has no text besides its title and abstract. Give its sections, or leave it out.")
    raise EmptyRecord("the paper has no text. Give its sections, or leave it out.")


def _cut_out(text: str, sentences: list[str]) -> str:
    """`text` without `sentences`, which are given by their letters and digits alone, in lower case."""
    words = list(_WORD.finditer(text))
    letters = "".join(word[0].lower() for word in words)
    ends = list(accumulate(len(word[0].lower()) for word in words))
    spans = sorted(match.span() for sentence in sentences for match in re.finditer(re.escape(sentence), letters))
    kept, done = [], 0
    for start, end in spans:
        first, following = bisect_left(ends, start + 1), bisect_left(ends, end) + 1
        kept.append(text[done : words[first].start()])
        done = max(done, words[following].start() if following < len(words) else len(text))
    return "".join([*kept, text[done:]]).strip()


def plain_heading(heading: str) -> str:
    """What patterns are matched against: lower case, without the number in front or the stop at the end."""
    heading = heading[:_LONGEST_HEADING]
    numbering = _NUMBERING.match(heading)
    return " ".join(heading[numbering.end() if numbering else 0 :].casefold().split()).rstrip(".:")


def paper_of_blocks(blocks: Iterable[Block], title: str | None = None, summary: str | None = None) -> Record:
    """Sections are the headings of the top level. A deeper heading becomes a line of its section's text.

    Where sections are numbered, as in much that was converted from PDF, the numbers tell the depth. Without a `title`,
    a heading that comes first and is no usual one is the title. What stands between it and an abstract is left out.
    """
    blocks = [(level, text) for level, text in _with_abstract_headed(blocks) if text]
    if (
        title is None
        and blocks
        and blocks[0][0]
        and not _is_usual(blocks[0][1])
        and not _SECTION_NUMBER.match(blocks[0][1])
    ):
        title = blocks.pop(0)[1]
    headings = [(index, plain_heading(text)) for index, (level, text) in enumerate(blocks) if level]
    first_usual = next(((index, plain) for index, plain in headings if _is_usual(plain)), (0, ""))
    if first_usual[1] == "abstract":
        del blocks[: first_usual[0]]

    sections: list[tuple[str, list[str]]] = []
    for opens_section, text in _top_headings(blocks):
        if opens_section:
            sections.append((text, []))
        elif sections:
            sections[-1][1].append(text)
        else:
            sections.append(("", [text]))
    body = []
    for heading, paragraphs in sections:
        if plain_heading(heading) == "abstract" and not summary:
            summary = " ".join(paragraphs)
        elif paragraphs:
            body.append({"heading": heading, "text": "\n\n".join(paragraphs)})
    return {"title": title, "sections": body, "summary": summary}


def paper_of_text(text: str) -> Record:
    """A heading is a short line that is a usual one, is numbered in turn, is underlined, or starts with "#"."""
    blocks = list(_blocks_of_lines(text.splitlines()))
    has_headings = any(level for level, _ in blocks)
    if has_headings and not blocks[0][0] and len(blocks[0][1].split()) <= _TITLE_WORDS and blocks[0][1][-1] != ".":
        return paper_of_blocks(blocks[1:], title=blocks[0][1])
    return paper_of_blocks(blocks)


def _is_usual(heading: str) -> bool:
    plain = plain_heading(heading)
    return bool(_USUAL_HEADING.fullmatch(plain) or (len(plain.split()) <= 4 and re.search(BOILERPLATE_PATTERN, plain)))


def _with_abstract_headed(blocks: Iterable[Block]) -> Iterator[Block]:
    for level, text in blocks:
        if match := _RUN_IN_ABSTRACT.match(text):
            yield from [(level or 1, "Abstract"), (0, text[match.end() :])]
        else:
            yield level, text


def _top_headings(blocks: list[Block]) -> Iterator[tuple[bool, str]]:
    """Each block's text, and whether it opens a section."""
    top = min((level for level, text in blocks if level and plain_heading(text) != "abstract"), default=1)
    numbers = [_SECTION_NUMBER.match(text) if level else None for level, text in blocks]
    is_flat = any(
        number and number["rest"] and level == top for number, (level, _) in zip(numbers, blocks, strict=True)
    )
    reached, in_back_matter = 0, False
    for number, (level, text) in zip(numbers, blocks, strict=True):
        opens = 0 < level <= top or (level > 0 and plain_heading(text) == "abstract")
        if opens and is_flat and number and number["top"]:
            # A section whose own heading was lost opens with that of its first part.
            opens = not in_back_matter and int(number["top"]) > reached
            reached = max(reached, int(number["top"]))
        elif opens and is_flat and reached:
            is_boilerplate = bool(re.search(BOILERPLATE_PATTERN, plain_heading(text)))
            opens = is_boilerplate or bool(_APPENDIX_HEADING.match(text) if in_back_matter else _is_usual(text))
            in_back_matter |= is_boilerplate
        yield opens, text


def _blocks_of_lines(lines: list[str]) -> Iterator[Block]:
    paragraph: list[str] = []
    reached = 0
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        line = " ".join(line.split())
        level = _heading_level(line, following.strip(), reached)
        if level or not line or _UNDERLINE.fullmatch(line) or _RUN_IN_ABSTRACT.match(line):
            if paragraph:
                yield 0, " ".join(paragraph)
            paragraph = []
        if level:
            number = _SECTION_NUMBER.match(line := line.lstrip("# "))
            reached = int(number["top"]) if number and number["top"] else reached
            yield level, line
        elif line and not _UNDERLINE.fullmatch(line):
            paragraph.append(line)
    if paragraph:
        yield 0, " ".join(paragraph)


def _heading_level(line: str, following: str, reached: int) -> int:
    """`reached` is the number of the section so far, which tells a heading from a line that starts with a figure."""
    if marks := re.match(r"#{1,6}(?= \S)", line):
        return len(marks[0])
    if not line or len(line.split()) > _HEADING_WORDS:
        return 0
    number = _SECTION_NUMBER.match(line)
    words = line[number.end() if number else 0 :]
    if not words[:1].isupper():
        return 0
    if number and not line.endswith((".", ",")) and (not number["top"] or 0 <= int(number["top"]) - reached <= 1):
        is_part = bool(number["rest"])
        return 2 if is_part else int(not number["top"] or int(number["top"]) > reached)
    return int(_is_usual(line) or bool(_UNDERLINE.fullmatch(following)))
