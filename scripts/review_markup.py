"""The markup in which the model-written reviews of `data/reviews` are labelled.

    {+ The [room] was <spotless>}, but {- it <logs me out>}. {? <Please add> a [dark mode]}. We had the [soup].

Braces hold a clause: `+` is praise, `-` a problem, `?` a request and `=` a middling verdict. Square brackets hold an
aspect, and angle brackets opinion words, which belong to every aspect of their clause. An aspect outside any clause is
only mentioned.
"""

import re
from typing import NamedTuple

Span = tuple[int, int]
MENTION = " "

_MARK = re.compile(r"(\{[-+?=] |[{}\[\]<>])")
_CLOSES = {"[": "]", "<": ">"}


class Clause(NamedTuple):
    sign: str
    span: Span
    aspects: list[Span]
    opinions: list[Span]


def parse(marked: str) -> tuple[str, list[Clause]]:
    """The plain text and its clauses. An aspect that is only mentioned is a clause with the sign `MENTION`."""
    text, *rest = _MARK.split(marked)
    clauses: list[Clause] = []
    clause, bracket, start = None, None, 0
    for mark, words in zip(rest[::2], rest[1::2], strict=True):
        here = len(text)
        if bracket and mark == _CLOSES[bracket]:
            if clause:
                (clause.aspects if bracket == "[" else clause.opinions).append((start, here))
            else:
                clauses.append(Clause(MENTION, (start, here), [(start, here)], []))
            bracket = None
        elif not bracket and (mark == "[" or (mark == "<" and clause)):
            bracket, start = mark, here
        elif not bracket and not clause and len(mark) > 1:
            clause = Clause(mark[1], (here, here), [], [])
        elif not bracket and clause and mark == "}":
            clauses.append(clause._replace(span=(clause.span[0], here)))
            clause = None
        else:
            raise ValueError(f"{mark!r} is out of place after {text[-20:]!r}")
        text += words
    if clause or bracket:
        raise ValueError("a bracket is not closed")
    for found in clauses:
        for first, last in [found.span, *found.aspects, *found.opinions]:
            if first == last or text[first:last] != text[first:last].strip():
                raise ValueError(f"{text[first:last]!r} is empty, or has a space at an end")
    return text, clauses
