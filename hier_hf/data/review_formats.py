"""The file layouts of aspect sentiment."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby, islice
from typing import Any

from ..models.common.errors import InputError
from ..models.common.records import Record, index_field, list_field, plain_text, present_fields
from .columns import Columns, missing_column
from .json_text import is_json
from .markup import is_xml, parse_xml
from .reading import Format, Placed, Reading, by_line, converted
from .source import Source
from .tables import is_table, parse_list, read_table
from .triplets import review_of_triplets

_COLUMNS = {
    "id": ["sentence_id", "review_id"],
    "text": ["sentence", "review", "raw_text", "review_text"],
    "aspect": ["term", "span", "target", "aspect_term"],
    "aspects": ["aspect_terms"],
    "label": ["polarity", "sentiment"],
    "start": ["from"],
    "end": ["to"],
    "ordinal": [],
    "tokens": ["token"],
    "opinions": [],
    "implicit": [],
    "partial": [],
}
_THREE_LINE_LABELS = {"-1": "negative", "0": "neutral", "1": "positive"}
_MARKED_ASPECT = re.compile(r"\[B-ASP\]((?:(?!\[[BE]-ASP\]).)*+)\[E-ASP\]")
_TAGGED_TOKEN = re.compile(r"(?P<token>.*) (?P<tag>O|[BI]-ASP) (?P<label>\S+)")


def read_review_rows(rows: Iterator[Placed], reading: Reading) -> Iterator[Placed]:
    """One review for each row, which holds either one aspect or a list of them."""
    columns = Columns(_COLUMNS, reading)
    return converted(rows, lambda row: _review_of_row(row, columns), Mapping)


def _review_of_row(row: Mapping[str, Any], columns: Columns) -> Record:
    cells = columns.pick(row)
    listed = cells.get("aspects")
    if isinstance(listed, str):
        listed = parse_list(listed)
    if (
        isinstance(listed, Mapping)
        and all(isinstance(label, str) for label in listed.values())
        and "term" not in listed
    ):
        listed = [{"aspect": term, "label": label} for term, label in listed.items()]
    if isinstance(listed, list):
        listed = [_aspect(columns.pick(item)) if isinstance(item, Mapping) else item for item in listed]
        listed = [item for item in listed if not (isinstance(item, Mapping) and item["term"] == "noaspectterm")]
        if isinstance(cells.get("tokens"), list) and all(_counts_tokens(item) for item in listed):
            spans = [(index_field(item, "start"), index_field(item, "end"), item["label"]) for item in listed]
            return {"id": cells.get("id"), **_review_of_tokens(list(map(str, cells["tokens"])), spans)}

    if "text" not in cells:
        raise missing_column("text", row)
    if listed is None and cells.keys() & {"aspect", "start"}:
        aspect = _aspect(cells)
        listed = [aspect] if any(value is not None for value in aspect.values()) else []
    elif listed is None and cells.get("label") is not None and "aspects" not in cells and len(row) > len(cells):
        raise missing_column("aspect", row)
    review = {"id": cells.get("id"), "text": cells["text"] or "", "aspects": listed}
    return review | {"implicit": _opinions(cells.get("implicit")), "partial": cells.get("partial")}


def _aspect(cells: Mapping[str, Any]) -> Record:
    aspect = {"term": cells.get("aspect"), "opinions": _opinions(cells.get("opinions"))}
    return aspect | {key: cells.get(key) for key in ("start", "end", "ordinal", "label")}


def _opinions(cell: object) -> list[Any] | None:
    """Only a list marks opinions. A column of the user's own may have the same name, and hold anything."""
    return cell if isinstance(cell, list) else None


def _counts_tokens(aspect: object) -> bool:
    return isinstance(aspect, Mapping) and isinstance(aspect["term"], list)


def _review_of_tokens(tokens: list[str], spans: list[tuple[int, int, Any]]) -> Record:
    starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    for first, end, _ in spans:
        if not 0 <= first < end <= len(tokens):
            raise InputError(f"an aspect covers tokens {first} to {end}, of {len(tokens)}. Tokens count from 0.")
    aspects = [{"start": starts[first], "end": starts[end] - 1, "label": label} for first, end, label in spans]
    return {"text": " ".join(tokens), "aspects": aspects}


def _read_semeval(source: Source, reading: Reading) -> Iterator[Placed]:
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


def _read_three_lines(source: Source, reading: Reading) -> Iterator[Placed]:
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


def _review_of_aste(line: str) -> Record:
    text, _, triplets = line.rpartition("####")
    try:
        spans = [(min(where), max(where) + 1, label) for where, _, label in ast.literal_eval(triplets.strip())]
        return _review_of_tokens(text.split(), spans)
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError("it must read: sentence####[([aspect tokens], [opinion tokens], 'POS')].") from None


def _review_of_marked(line: str) -> Record:
    marked, _, listed = line.partition("$LABEL$")
    pieces = _MARKED_ASPECT.split(marked.strip())
    ends = list(accumulate(map(len, pieces)))
    spans = list(zip(ends[0::2], ends[1::2], strict=False))
    labels = listed.split(",") if listed.strip() else [None] * len(spans)
    if len(labels) != len(spans):
        raise InputError(f"it has {len(spans)} aspects and {len(labels)} labels. Give one for each.")
    aspects = [{"start": s, "end": e, "label": label} for (s, e), label in zip(spans, labels, strict=True)]
    return {"text": "".join(pieces), "aspects": aspects}


def _read_tagged_tokens(source: Source, reading: Reading) -> Iterator[Placed]:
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
    return _review_of_tokens(tokens, spans)


def _first_line_has(pattern: str) -> Any:
    expression = re.compile(pattern)
    return lambda source, reading: not is_json(source) and any(map(expression.search, source.head_lines[:1]))


REVIEW_FORMATS = (
    Format("semeval", lambda source, reading: is_xml(source), _read_semeval),
    Format("three-line", _first_line_has(r"\$T\$"), _read_three_lines),
    Format(
        "triplets",
        _first_line_has(r"####\s*\[.*\]\s*####"),
        lambda source, reading: converted(by_line(source), review_of_triplets),
    ),
    Format("aste", _first_line_has(r"####\s*\["), lambda source, reading: converted(by_line(source), _review_of_aste)),
    Format(
        "marked", _first_line_has(r"\[B-ASP\]"), lambda source, reading: converted(by_line(source), _review_of_marked)
    ),
    Format("atepc", _first_line_has(r"^\S+ (O|[BI]-ASP) (-\d+|[A-Z][a-z]+|\d)\s*$"), _read_tagged_tokens),
    Format(
        "table",
        lambda source, reading: is_table(source, Columns(_COLUMNS, reading)),
        lambda source, reading: read_review_rows(read_table(source, Columns(_COLUMNS, reading), reading), reading),
    ),
    Format(
        "lines",
        lambda source, reading: True,
        lambda source, reading: by_line(source),
    ),
)


def prepare_aspects(review: object, reading: Reading, keep_conflicts: bool) -> object:
    """A raw review with `data.labels` applied, and without `NULL` aspects. One labelled `conflict` loses its label,
    or without `keep_conflicts` is dropped.
    """
    if not isinstance(review, Mapping) or review.get("aspects") is None:
        return review
    kept = []
    for item in list_field(review, "aspects"):
        if not isinstance(item, Mapping):
            kept.append(item)
            continue
        aspect = present_fields(item, "an aspect")
        label = reading.label(aspect.get("label"), aspect.get("default_label"))
        is_conflict = label is not None and label.casefold() == "conflict"
        if aspect.get("term") == "NULL" and "NULL" not in str(review.get("text")):
            reading.counts["implicit (NULL) aspects dropped"] += 1
        elif is_conflict and not keep_conflicts:
            reading.counts["aspects labelled conflict dropped"] += 1
        elif "term" not in aspect and "start" not in aspect:
            raise InputError("an aspect is empty. Give a span of the text, or its offsets.")
        else:
            opinions = _with_our_labels(aspect.get("opinions"), reading)
            kept.append({**aspect, "label": None if is_conflict else label, "opinions": opinions})
    return {**review, "aspects": kept, "implicit": _with_our_labels(review.get("implicit"), reading)}


def _with_our_labels(opinions: Any, reading: Reading) -> Any:
    if not isinstance(opinions, list):
        return opinions
    return [{**one, "label": reading.label(one.get("label"))} if isinstance(one, Mapping) else one for one in opinions]


def merge_repeats(aspects: list[Record], reading: Reading, keep_conflicts: bool) -> list[Record]:
    """One aspect for each span of a checked review, with the opinions of all its repeats.

    A span whose labels differ loses its label. Without `keep_conflicts` it is dropped, unless it has opinions.
    """
    by_span: dict[tuple[int, int], list[Record]] = {}
    for aspect in aspects:
        by_span.setdefault((aspect["start"], aspect["end"]), []).append(aspect)
    merged = []
    for repeats in by_span.values():
        aspect = {key: value for repeat in repeats for key, value in repeat.items()}
        if "opinions" in aspect:
            opinions = {(one["start"], one["end"]): one for repeat in repeats for one in repeat.get("opinions", [])}
            aspect["opinions"] = [opinions[span] for span in sorted(opinions)]
        if len({repeat["label"] for repeat in repeats if "label" in repeat}) > 1:
            if not keep_conflicts and "opinions" not in aspect:
                reading.counts["spans listed with different labels dropped"] += 1
                continue
            del aspect["label"]
        elif len(repeats) > 1 and "opinions" not in aspect:
            reading.counts["repeats of a span merged"] += len(repeats) - 1
        merged.append(aspect)
    return merged
