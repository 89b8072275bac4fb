"""The layouts of research data sets: SemEval, DMASTE, ASTE, and those of PyABSA."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record, Span, plain_text
from ....models.common.reviews import marked_review
from ...io.json_text import first_line_has
from ...io.reading import Format, LocatedRecord, ReadContext, by_line, converted
from ...io.source import Source
from ...io.trees import is_xml, parse_xml
from ...io.web import is_html
from .labels import review_of_tokens

_IMPLICIT = [-1]
# The tokeniser put a space before every punctuation mark. These tokens had none when they were typed.
_FOLLOWS_WORD = re.compile(r"""[.,!?;:)\]%]|[-/_]\S|['"]$|'(s|t|m|d|re|ve|ll)\b|n't$""", flags=re.IGNORECASE)
_PRECEDES_WORD = frozenset("([$#")

_TAGGED_TOKEN = re.compile(r"(?P<token>.*) (?P<tag>O|[BI]-ASP) (?P<label>\S+)")

_THREE_LINE_LABELS = {"-1": "negative", "0": "neutral", "1": "positive"}

MARKED = Format(
    "marked", first_line_has(r"\[B-ASP\]"), lambda source, _: converted(by_line(source), marked_review), order=2
)


def _sentences(source: Source) -> list[Any]:
    if is_html(source) or not (sentences := list(parse_xml(source).iter("{*}sentence"))):
        raise InputError(
            "it is an HTML page, or XML without <sentence> elements. "
            "Give SemEval or MAMS XML, a table, or text with a review on each line."
        )
    return sentences


def _read_semeval(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """The aspect terms; or the categories, where those are all that the file marks."""
    sentences = _sentences(source)
    marked = {name for sentence in sentences for element in sentence.iter() for name in element.keys()}  # noqa: SIM118
    only_categories = "category" in marked and not marked & {"term", "target"}
    return _with_categories(sentences) if only_categories else _with_terms(sentences, reading)


def _with_categories(sentences: list[Any]) -> Iterator[LocatedRecord]:
    for sentence in sentences:
        elements = [one for one in sentence.iter("{*}aspectCategory", "{*}Opinion") if one.get("category")]
        categories = [{"category": one.get("category"), "label": one.get("polarity")} for one in elements]
        review = {"id": sentence.get("id"), "text": sentence.findtext("{*}text"), "categories": categories}
        yield f"line {sentence.sourceline}", review


def _with_terms(sentences: list[Any], reading: ReadContext) -> Iterator[LocatedRecord]:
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


SEMEVAL = Format("semeval", lambda source, reading: is_xml(source) or is_html(source), _read_semeval, order=-1)
# For a file that marks both. It is read only where `data.format` names it.
CATEGORIES = Format(
    "semeval-categories", lambda source, reading: False, lambda source, reading: _with_categories(_sentences(source))
)


def _triplets_review(line: str) -> Record:
    """From `text####[([aspect tokens], [opinion tokens], 'POS'), ...]`, which a third field may follow."""
    tokenised, _, rest = line.partition("####")
    text, token_spans = as_typed(tokenised.split())

    def offsets(tokens: Sequence[int]) -> Record:
        if not 0 <= min(tokens) <= max(tokens) < len(token_spans):
            raise InputError(f"a span covers tokens {tokens}, of {len(token_spans)}. Tokens count from 0.")
        return {"start": token_spans[min(tokens)][0], "end": token_spans[max(tokens)][1]}

    aspects, implicit = [], []
    try:
        for aspect, opinion, label in ast.literal_eval(rest.partition("####")[0].strip()):
            if aspect == _IMPLICIT:
                implicit.append({**offsets(opinion), "label": label})
            else:
                aspects.append({**offsets(aspect), "label": label, "opinions": [{**offsets(opinion), "label": label}]})
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError("it must read: text####[([aspect tokens], [opinion tokens], 'POS')].") from None
    return {"text": text, "aspects": aspects, "implicit": implicit}


def as_typed(tokens: Sequence[str]) -> tuple[str, list[Span]]:
    """The tokens as running text, and the characters of each in it."""
    pieces, spans, length = [], [], 0
    for index, token in enumerate(tokens):
        is_joined = index == 0 or tokens[index - 1] in _PRECEDES_WORD or _FOLLOWS_WORD.match(token)
        pieces.append(token if is_joined else f" {token}")
        length += len(pieces[-1])
        spans.append((length - len(token), length))
    return "".join(pieces), spans


TRIPLETS = Format(
    "triplets", first_line_has(r"####\s*\[.*\]\s*####"), lambda source, _: converted(by_line(source), _triplets_review)
)


def _aste_review(line: str) -> Record:
    text, _, triplets = line.rpartition("####")
    try:
        found = ast.literal_eval(triplets.strip())
        review = review_of_tokens(text.split(), [(min(where), max(where) + 1, label) for where, _, label in found])
        opinions = review_of_tokens(text.split(), [(min(where), max(where) + 1, label) for _, where, label in found])
        pairs = zip(review["aspects"], opinions["aspects"], strict=True)
        return review | {"aspects": [aspect | {"opinions": [opinion]} for aspect, opinion in pairs]}
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError("it must read: sentence####[([aspect tokens], [opinion tokens], 'POS')].") from None


ASTE = Format("aste", first_line_has(r"####\s*\["), lambda source, _: converted(by_line(source), _aste_review), order=1)


def _read_tagged_tokens(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    blocks = (list(group) for filled, group in groupby(source.lines(), lambda line: bool(line[1].strip())) if filled)
    return converted(((f"line {block[0][0]}", block) for block in blocks), _review_of_tagged)


def _review_of_tagged(block: list[tuple[int, str]]) -> Record:
    tokens, spans = [], list[tuple[int, int, Any]]()
    for index, (number, line) in enumerate(block):
        if not (match := _TAGGED_TOKEN.fullmatch(line.rstrip())):
            raise InputError(f"line {number} must read: token, then O, B-ASP or I-ASP, then a label or -100.")
        tokens.append(match["token"])
        if match["tag"] == "O" or match["label"] in ("-100", "-999"):
            continue
        continues = match["tag"] == "I-ASP" and spans and spans[-1][1] == index
        spans.append((spans.pop()[0] if continues else index, index + 1, match["label"]))
    return review_of_tokens(tokens, spans)


ATEPC = Format("atepc", first_line_has(r"^\S+ (O|[BI]-ASP) (-\d+|[A-Z][a-z]+|\d)\s*$"), _read_tagged_tokens, order=3)


def _read_three_lines(source: Source, reading: ReadContext) -> Iterator[LocatedRecord]:
    """A missing line shifts all that follow, so it ends the reading."""
    lines = source.filled_lines()
    while example := list(islice(lines, 3)):
        number, template = example[0]
        if len(example) < 3 or "$T$" not in template or "$T$" in example[2][1]:
            raise InputError(f"line {number} must start three lines: a text with $T$, the aspect, and its label.")
        term, label = example[1][1].strip(), plain_text(example[2][1])
        start = template.index("$T$")
        aspect = {"term": term, "start": start, "label": label, "default_label": _THREE_LINE_LABELS.get(label)}
        yield f"line {number}", {"text": template.replace("$T$", term).rstrip(), "aspects": [aspect]}


THREE_LINE = Format("three-line", first_line_has(r"\$T\$"), _read_three_lines)
