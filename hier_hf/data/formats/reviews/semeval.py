"""The XML of SemEval's aspect tasks, and of MAMS."""

from collections.abc import Iterator

from ....models.common.errors import InputError
from ...io.markup import is_xml, parse_xml
from ...io.reading import Format, Reading, WithPlace
from ...io.source import Source


def _read_semeval(source: Source, reading: Reading) -> Iterator[WithPlace]:
    sentences = list(parse_xml(source).iter("{*}sentence"))
    if not sentences:
        raise InputError("it is XML without <sentence> elements. Give SemEval or MAMS XML, or a table.")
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


FORMAT = Format("semeval", lambda source, reading: is_xml(source), _read_semeval, order=-1)
