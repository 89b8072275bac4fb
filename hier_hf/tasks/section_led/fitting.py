"""Learning the choice of sentences from papers and their abstracts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction import DictVectorizer

from ...models.section_led.configuration_section_led import SectionLEDConfig
from ...models.section_led.extraction import PaperSentences
from ...models.section_led.key_sentences import WORD_WEIGHTS, describe_words, weighted, words_of

# The pull towards the weights that training starts from. It lets a few papers move them only a little.
_SENTENCE_PRIOR, _WORD_PRIOR = 20.0, 30.0
_NEWTON_STEPS = 12


def fit_choice(papers: Sequence[PaperSentences], config: SectionLEDConfig) -> None:
    """Set the configuration's `sentence_weights` by least squares, and then its `word_weights` as a Poisson model."""
    abstracts = [words_of(one.paper["summary"]) for one in papers]
    pairs = [(one, abstract) for paper, abstract in zip(papers, abstracts, strict=True) for one in paper.described]
    config.sentence_weights = _fitted(
        [one.features for one, _ in pairs],
        [_worth(one.tokens, abstract) for one, abstract in pairs],
        config.sentence_weights,
        _SENTENCE_PRIOR,
        is_count=False,
    )
    features, counts = list[Mapping[str, float]](), list[float]()
    for paper, abstract in zip(papers, map(Counter, abstracts), strict=True):
        scores = [weighted(one.features, config.sentence_weights) for one in paper.described]
        words = describe_words(paper.paper.get("title", ""), paper.described, scores)
        features += words.values()
        counts += map(abstract.__getitem__, words)
    config.word_weights = _fitted(features, counts, config.word_weights or WORD_WEIGHTS, _WORD_PRIOR, is_count=True)


def _worth(sentence: Sequence[str], abstract: Sequence[str]) -> float:
    """The share of its words, and of its pairs of words, that the abstract has too. A scrap is worth little."""
    shared = len(set(sentence) & set(abstract)) + len(set(pairwise(sentence)) & set(pairwise(abstract)))
    return shared / (2 * len(sentence) + 6)


def _fitted(
    features: Sequence[Mapping[str, float]],
    targets: Sequence[float],
    start: Mapping[str, float],
    prior: float,
    is_count: bool,
) -> dict[str, float]:
    """By Newton's method, with a Gaussian prior of the precision `prior` around `start`."""
    vectorizer = DictVectorizer().fit([start, *features])
    inputs, first = vectorizer.transform(features), vectorizer.transform([start]).toarray()[0]
    weights, pull = first.copy(), prior * np.eye(len(first))
    for _ in range(_NEWTON_STEPS if is_count else 1):
        means = np.exp(np.minimum(inputs @ weights, 5)) if is_count else inputs @ weights
        curvature = (inputs.T @ (inputs.multiply(means[:, None]) if is_count else inputs)).toarray() + pull
        step = np.linalg.solve(curvature, inputs.T @ (means - targets) + pull @ (weights - first))
        weights -= step / max(1.0, abs(step).max())
    return dict(zip(vectorizer.feature_names_, weights.round(3).tolist(), strict=True))
