"""PyABSA's lines, with each aspect between [B-ASP] and [E-ASP]."""

from itertools import accumulate

import regex  # For possessive quantifiers, which `re` has only from Python 3.11.

from ....models.common.errors import InputError
from ....models.common.records import Record
from ...io.json_text import first_line_has
from ...io.reading import Format, by_line, converted

_MARKED_ASPECT = regex.compile(r"\[B-ASP\]((?:(?!\[[BE]-ASP\]).)*+)\[E-ASP\]")


def _review(line: str) -> Record:
    marked, _, listed = line.partition("$LABEL$")
    pieces = _MARKED_ASPECT.split(marked.strip())
    ends = list(accumulate(map(len, pieces)))
    spans = list(zip(ends[0::2], ends[1::2], strict=False))
    labels = listed.split(",") if listed.strip() else [None] * len(spans)
    if len(labels) != len(spans):
        raise InputError(f"it has {len(spans)} aspects and {len(labels)} labels. Give one for each.")
    aspects = [{"start": s, "end": e, "label": label} for (s, e), label in zip(spans, labels, strict=True)]
    return {"text": "".join(pieces), "aspects": aspects}


FORMAT = Format("marked", first_line_has(r"\[B-ASP\]"), lambda source, _: converted(by_line(source), _review), order=2)
