"""The XML of SemEval's aspect tasks, and of MAMS."""

from collections.abc import Iterator
from typing import Any

from ....models.common.errors import InputError
from ...io.markup import is_xml, parse_xml
from ...io.prose import is_html
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source


def _sentences(source: Source) -> list[Any]:
    if is_html(source) or not (sentences := list(parse_xml(source).iter("{*}sentence"))):
        raise InputError(
            "it is an HTML page, or XML without <sentence> elements. "
            "Give SemEval or MAMS XML, a table, or text with a review on each line."
        )
    return sentences


def _read_semeval(source: Source, reading: Reading) -> Iterator[WithPlace]:
    """The aspect terms; or the categories, where those are all that the file marks."""
    sentences = _sentences(source)
    marked = {name for sentence in sentences for element in sentence.iter() for name in element.keys()}  # noqa: SIM118
    only_categories = "category" in marked and not marked & {"term", "target"}
    return _with_categories(sentences) if only_categories else _with_terms(sentences, reading)


def _with_categories(sentences: list[Any]) -> Iterator[WithPlace]:
    for sentence in sentences:
        elements = [one for one in sentence.iter("{*}aspectCategory", "{*}Opinion") if one.get("category")]
        categories = [{"category": one.get("category"), "label": one.get("polarity")} for one in elements]
        review = {"id": sentence.get("id"), "text": sentence.findtext("{*}text"), "categories": categories}
        yield f"line {sentence.sourceline}", review


def _with_terms(sentences: list[Any], reading: Reading) -> Iterator[WithPlace]:
    for sentence in sentences:
        aspects = []
        for element in sentence.iter("{*}aspectTerm", "{*}Opinion"):
            term = element.get("term", element.get("target"))
            if term is None:
                reading.counts["opinions about a category, with no aspect term, dropped"] += 1
                continue
            offsets = {} if term == "NULL" else {"start": element.get("from"), "end": element.get("to")}
            aspects.append({"term": term, **offsets, "label": element.get("polarity")})
        review = {"id": sentence.get("id"), "text": sentence.findtext("{*}text"), "aspects": aspects}
        yield f"line {sentence.sourceline}", review


FORMAT = Format("semeval", lambda source, reading: is_xml(source) or is_html(source), _read_semeval, order=-1)
# For a file that marks both. It is read only where `data.format` names it.
CATEGORIES = Format(
    "semeval-categories", lambda source, reading: False, lambda source, reading: _with_categories(_sentences(source))
)
