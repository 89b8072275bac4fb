"""The things that a message names, found by their spelling alone, so that they can be followed through a chat."""

import re
from collections.abc import Collection

from ..common.records import Span

_TERM = re.compile(r"#?\w+(?:[./_-]\w+)*")
_CODE = re.compile(r"#\d|[^\W\d_]\d|\d[^\W\d_]{3}|\w[./_]\w\w")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:\n])\W*$")
_LOOK_BACK = 8


def find_entities(text: str, speakers: Collection[Span]) -> frozenset[str]:
    """In lower case: words with a capital that no sentence's start explains, and codes such as v2, #14 or app.py.

    `speakers` are the places where the text names a speaker, which are left out.
    """
    found = set()
    for match in _TERM.finditer(text):
        term, start = match[0], match.start()
        if len(term) < 2 or (term.islower() and term.isalpha()) or any(left <= start < end for left, end in speakers):
            continue
        has_capital = term[0].isupper() and not _OPENS_SENTENCE.search(text, max(0, start - _LOOK_BACK), start)
        if has_capital or term[1:] != term[1:].lower() or _CODE.search(term):
            found.add(term.casefold())
    return frozenset(found)
