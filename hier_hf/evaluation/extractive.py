"""Choosing sentences by their words alone: the baselines of summarisation, and passages for the factuality proxy."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

_SIMILAR = 0.1
_DAMPING = 0.85
_ITERATIONS = 50


def similarities(queries: Sequence[str], texts: Sequence[str]) -> sparse.csr_array:
    """TF-IDF cosines, (queries, texts), with the words weighted by how few of `texts` hold them."""
    words: dict[str, int] = {}
    cells = [
        (row, words.setdefault(word, len(words)), count)
        for row, text in enumerate([*queries, *texts])
        for word, count in Counter(re.findall(r"\w+", text.lower())).items()
    ]
    rows, columns, counts = np.array(cells, dtype=int).reshape(-1, 3).T
    holders = np.bincount(columns[rows >= len(queries)], minlength=len(words))
    weights = counts * np.log((1 + len(texts)) / (0.5 + holders[columns]))
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows] if len(rows) else 1
    vectors = sparse.csr_array((weights, (rows, columns)), shape=(len(queries) + len(texts), max(1, len(words))))
    return vectors[: len(queries)] @ vectors[len(queries) :].T


def lexrank(sentences: Sequence[str], count: int) -> list[str]:
    """The `count` most central sentences, in their order (Erkan and Radev 2004)."""
    links = (similarities(sentences, sentences) > _SIMILAR).astype(float)
    degrees, ranks = np.maximum(links.sum(1), 1), np.ones(len(sentences))
    for _ in range(_ITERATIONS):
        ranks = 1 - _DAMPING + _DAMPING * (links.T @ (ranks / degrees))
    return [sentences[index] for index in sorted(np.argsort(-ranks, kind="stable")[:count])]
