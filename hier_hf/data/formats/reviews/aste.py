"""Tokenised sentences with triplets. The layout "triplets" is for whole reviews, and undoes the tokenising."""

import ast

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import first_line_has
from ...io.reading import Format, by_line, converted
from .tokens import review_of_tokens


def _review(line: str) -> Record:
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


FORMAT = Format("aste", first_line_has(r"####\s*\["), lambda source, _: converted(by_line(source), _review), order=1)
