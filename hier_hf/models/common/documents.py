"""The document record, and its checks."""

import math

from typing_extensions import NotRequired, TypedDict

from .errors import EmptyRecord, InputError, quoted
from .records import (
    MULTI_LABEL,
    REGRESSION,
    Identity,
    Record,
    Span,
    check_size,
    chosen_classes,
    identity,
    list_field,
    name_text,
    present_fields,
    refuse_keys,
    text_field,
)
from .sentences import find_paragraphs, has_words


class Part(TypedDict):
    """The text under one `heading` and on one `page`, which is 0 where there are none.

    `subject` tells the reader what it is about: the headings above it, and the file's name.
    """

    text: str
    heading: str
    subject: str
    page: int


class Document(Identity):
    """`paragraphs` is a segmentation of your own: the sentences of each. Without `text`, they are joined to make it.

    `query` is a text that should find this document, such as its title or abstract. A contrastive model learns from it.
    """

    text: str
    paragraphs: NotRequired[list[list[str]]]
    label: NotRequired[str | list[str] | float]
    query: NotRequired[str]


def check_document(value: object, problem_type: str | None, max_characters: int) -> Document:
    """A `Document`, from a record or a text."""
    fields = {"text": value} if isinstance(value, str) else present_fields(value, "a document")
    refuse_keys(fields, "a document", {"text_pair": 'Join the two texts, and give them as "text".'})
    paragraphs = _check_paragraphs(fields) if "paragraphs" in fields else None
    if paragraphs is not None and "text" not in fields:
        fields["text"] = "\n\n".join(map(" ".join, paragraphs))
    document: Document = {**identity(fields), "text": text_field(fields, "text")}
    check_size(len(document["text"]), max_characters, "characters")
    if not has_words(document["text"]) or paragraphs == []:
        raise EmptyRecord("the document is empty. Give it text, or leave it out.")
    if paragraphs:
        document["paragraphs"] = paragraphs
        paragraph_spans(document, "")
    if (label := chosen_classes(fields.get("label", fields.get("labels", fields.get("cats"))))) is not None:
        document["label"] = _check_label(label, problem_type)
    parts = fields["query"] if isinstance(fields.get("query"), list) else [fields.get("query", "")]
    if has_words(query := " ".join(text_field({"query": part}, "query") for part in parts)):
        document["query"] = query
    return document


def paragraph_spans(document: Document, language: str) -> list[list[Span]]:
    """The offsets in `text` of each paragraph's sentences."""
    if "paragraphs" not in document:
        return find_paragraphs(document["text"], language)
    paragraphs: list[list[Span]] = []
    end = 0
    for sentences in document["paragraphs"]:
        paragraphs.append([])
        for sentence in sentences:
            start = document["text"].find(sentence, end)
            if start < 0 or has_words(document["text"][end:start]):
                raise InputError(
                    f"the sentence {quoted(sentence)} does not come next in the text. Correct it, or leave out text."
                )
            end = start + len(sentence)
            paragraphs[-1].append((start, end))
    if has_words(document["text"][end:]):
        raise InputError("the text goes on after the last of its paragraphs. Add the rest, or leave out text.")
    return paragraphs


def _check_paragraphs(fields: Record) -> list[list[str]]:
    paragraphs = []
    for paragraph in list_field(fields, "paragraphs"):
        sentences = list_field({"a paragraph": paragraph}, "a paragraph")
        stripped = [text_field({"a sentence": sentence}, "a sentence").strip() for sentence in sentences]
        paragraphs.append([sentence for sentence in stripped if sentence])
    return [paragraph for paragraph in paragraphs if paragraph]


def _check_label(label: object, problem_type: str | None) -> str | list[str] | float:
    if problem_type == REGRESSION:
        try:
            number = float(str(label))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"the label {quoted(label)} is no number, and regression needs one. Correct it.")
        return number
    if isinstance(label, list | tuple):
        return list(dict.fromkeys(name_text(name, "label") for name in label))
    return [name_text(label, "label")] if problem_type == MULTI_LABEL else name_text(label, "label")
