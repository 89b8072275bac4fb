"""PyABSA's tagged tokens: one a line, with a blank line between sentences."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import first_line_has
from ...io.reading import Format, Reading, WithPlace, converted
from ...io.source import Source
from .tokens import review_of_tokens

_TAGGED_TOKEN = re.compile(r"(?P<token>.*) (?P<tag>O|[BI]-ASP) (?P<label>\S+)")


def _read_tagged_tokens(source: Source, reading: Reading) -> Iterator[WithPlace]:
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


FORMAT = Format("atepc", first_line_has(r"^\S+ (O|[BI]-ASP) (-\d+|[A-Z][a-z]+|\d)\s*$"), _read_tagged_tokens, order=3)
