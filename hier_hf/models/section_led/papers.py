"""The paper record, its checks, and keeping the abstract out of the input."""

import re
from bisect import bisect_left
from itertools import accumulate
from typing import Any

from typing_extensions import NotRequired, TypedDict

from ..common.errors import EmptyRecord, InputError, located
from ..common.records import Record, Span, check_size, identity, list_field, present_fields, refuse_keys, text_field
from .plain_papers import paper_of_text
from .roles import plain_heading

_WORD = re.compile(r"[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|\n")
_SHORT_FORM = re.compile(r"(?:\b(?:al|vs|cf|e\.g|i\.e|Figs?|Eq|No|Dr|St|approx)|(?<![^\s.])[A-Z])\.$")
_TELLING_WORDS = 8
_REMOVED_WORDS = 4


class Section(TypedDict):
    heading: str
    text: str


class Paper(TypedDict):
    id: NotRequired[Any]
    title: NotRequired[str]
    sections: list[Section]
    summary: NotRequired[str]


def check_paper(value: object, max_characters: int) -> Record:
    """A string is plain text with headings. The abstract may still stand in the sections: see `without_abstract`."""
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
    sections: list[dict[str, str]] = []
    for index, item in enumerate(list_field(fields, "sections")):
        with located(f"section {index}"):
            section = {
                "heading": "",
                "text": "",
                **({"text": item} if isinstance(item, str) else _section_fields(item)),
            }
            sections.append({key: text_field(section, key).strip() for key in ("heading", "text")})
    named: dict[str, str] = {
        key: text for key in ("title", "summary") if key in fields and (text := text_field(fields, key).strip())
    }
    size = sum(len(text) for part in [named, *sections] for text in part.values())
    check_size(size, max_characters, "characters")
    _require_text(sections, bool(named))
    return {**identity(fields), **named, "sections": sections}


def without_abstract(paper: Record) -> Record:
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
    return {**paper, "sections": sections, **({"summary": summary} if summary else {})}


def text_of(paper: Record) -> str:
    """All that a checked paper says, but for its abstract."""
    return "\n".join([paper.get("title", ""), *(f"{part['heading']}\n{part['text']}" for part in paper["sections"])])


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


def _require_text(sections: list[Any], has_front: bool) -> None:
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
