"""A question's contexts as passages, and as a shorter record that holds some of those."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..common.base_pipeline import FILE_NAME
from ..common.records import Record
from ..common.wording import text_stems

_MOST_CHARACTERS = 800
_HEADING = re.compile(r".{1,80}(?<![.!?;,\"')\u201d\u3002])")
_FEWEST_BEFORE_HEADING = 100
_NAME = re.compile(r"(?<=\w )[A-Z]\w+|\b\d{3,}")
_NAME_OR_YEAR = re.compile(r"(?<=\w )[A-Z]\w+|\b(?:1\d|20)\d\d\b")


class Passage(NamedTuple):
    """Some sentences of a context, in a row.

    Args:
        text: Those sentences, after the title if that is one to read.
        stems, title, names: The stems of all its words, of its title's, and of its names and numbers.
    """

    sentences: range
    text: str
    stems: frozenset[str]
    title: frozenset[str]
    names: frozenset[str]


def title_to_read(title: str) -> str:
    """A number or a file's name tells where a text is from, and is no part of it."""
    return "" if title.isdigit() or FILE_NAME.search(title) else title


def passages_of(context: Record) -> list[Passage]:
    title, sentences, passages = title_to_read(context["title"]), context["sentences"], []
    of_title = text_stems(re.sub(r"\(.*\)$", "", title))
    for run in _runs(sentences):
        if body := " ".join(sentences[index].strip() for index in run).strip():
            stems, names = text_stems(f"{context['title']} {body}"), text_stems(" ".join(_NAME.findall(body)))
            passages.append(Passage(run, f"{title}: {body}" if title else body, stems, of_title, names))
    return passages


def missing_names(question: str, contexts: Sequence[Record]) -> list[str]:
    """The question's names and years that none of `contexts` has. In Title Case, no word tells as a name."""
    names = _NAME_OR_YEAR.findall(question) if any(word[0].islower() for word in question.split()) else []
    texts = [" ".join([one["title"], *one["sentences"]]).casefold() for one in contexts] if names else []
    return [name for name in dict.fromkeys(names) if not any(min(text_stems(name)) in text for text in texts)]


def _runs(sentences: Sequence[str]) -> Iterator[range]:
    """A passage ends where it is full, and before a heading."""
    start = size = 0
    for index, sentence in enumerate(sentences):
        opens_part = size >= _FEWEST_BEFORE_HEADING and index + 1 < len(sentences) and _HEADING.fullmatch(sentence)
        if opens_part or (size >= _FEWEST_BEFORE_HEADING and size + len(sentence) > _MOST_CHARACTERS):
            yield range(start, index)
            start, size = index, 0
        size += len(sentence)
    yield range(start, len(sentences))


def excerpt(question: Record, kept: Mapping[int, Sequence[int]]) -> Record:
    """The record with the `kept` sentences of those contexts only, and its supporting facts counted anew."""
    contexts = [(question["context"][number], indices) for number, indices in kept.items()]
    shorter = [{"title": one["title"], "sentences": [one["sentences"][at] for at in own]} for one, own in contexts]
    if "supporting_facts" not in question:
        return {**question, "context": shorter}
    facts = [
        [one["title"], place]
        for one, indices in contexts
        for place, index in enumerate(indices)
        if [one["title"], index] in question["supporting_facts"]
    ]
    return {**question, "context": shorter, "supporting_facts": facts}
