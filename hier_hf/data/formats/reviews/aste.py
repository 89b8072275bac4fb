"""Sentences with triplets, read for their aspects alone. The layout "triplets" reads the opinions too."""

import ast

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import first_line_has
from ...io.reading import Format, by_line, converted
from .tokens import review_of_tokens


def _review(line: str) -> Record:
    text, _, triplets = line.rpartition("####")
    try:
        spans = [(min(where), max(where) + 1, label) for where, _, label in ast.literal_eval(triplets.strip())]
        return review_of_tokens(text.split(), spans)
    except InputError:
        raise
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError("it must read: sentence####[([aspect tokens], [opinion tokens], 'POS')].") from None


FORMAT = Format("aste", first_line_has(r"####\s*\["), lambda source, _: converted(by_line(source), _review), order=1)
