"""A review that is given as tokens."""

from itertools import accumulate
from typing import Any

from ....models.common.errors import InputError
from ....models.common.records import Record


def review_of_tokens(tokens: list[str], spans: list[tuple[int, int, Any]]) -> Record:
    starts = [0, *accumulate(len(token) + 1 for token in tokens)]
    for first, end, _ in spans:
        if not 0 <= first < end <= len(tokens):
            raise InputError(f"an aspect covers tokens {first} to {end}, of {len(tokens)}. Tokens count from 0.")
    aspects = [{"start": starts[first], "end": starts[end] - 1, "label": label} for first, end, label in spans]
    return {"text": " ".join(tokens), "aspects": aspects}
