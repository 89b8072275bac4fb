"""Choosing sentences by their words alone: the baselines of summarisation, and passages for the factuality proxy."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_SIMILAR = 0.1
_DAMPING = 0.85
_ITERATIONS = 50


def similarities(queries: Sequence[str], texts: Sequence[str]) -> sparse.csr_array:
    """TF-IDF cosines, (queries, texts), with the words weighted by how few of `texts` hold them."""
    from sklearn.feature_extraction.text import CountVectorizer  # Here, so that prediction does not wait for it.
    from sklearn.preprocessing import normalize

    # With a word of its own, the vectorizer also takes texts that hold none.
    counts = CountVectorizer(token_pattern=r"\w+").fit([*queries, *texts, "word"]).transform([*queries, *texts])
    holders = counts[len(queries) :].getnnz(axis=0)
    vectors = sparse.csr_array(normalize(counts.multiply(np.log((1 + len(texts)) / (0.5 + holders)))))
    return vectors[: len(queries)] @ vectors[len(queries) :].T


def lexrank(sentences: Sequence[str], count: int) -> list[str]:
    """The `count` most central sentences, in their order (Erkan and Radev 2004)."""
    links = (similarities(sentences, sentences) > _SIMILAR).astype(float)
    degrees, ranks = np.maximum(links.sum(1), 1), np.ones(len(sentences))
    for _ in range(_ITERATIONS):
        ranks = 1 - _DAMPING + _DAMPING * (links.T @ (ranks / degrees))
    return [sentences[index] for index in sorted(np.argsort(-ranks, kind="stable")[:count])]
