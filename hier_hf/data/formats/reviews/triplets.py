"""Whole reviews with (aspect, opinion, polarity) triplets, as DMASTE has them, read back as they were typed."""

import ast
import re
from collections.abc import Sequence

from ....models.common.errors import InputError
from ....models.common.records import Record, Span
from ...io.json_text import first_line_has
from ...io.reading import Format, by_line, converted

_IMPLICIT = [-1]
# The tokeniser put a space before every punctuation mark. These tokens had none when they were typed.
_FOLLOWS_WORD = re.compile(r"""[.,!?;:)\]%]|[-/_]\S|['"]$|'(s|t|m|d|re|ve|ll)\b|n't$""", flags=re.IGNORECASE)
_PRECEDES_WORD = frozenset("([$#")


def _review(line: str) -> Record:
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


FORMAT = Format(
    "triplets", first_line_has(r"####\s*\[.*\]\s*####"), lambda source, _: converted(by_line(source), _review)
)
