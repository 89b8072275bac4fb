"""Opinions put under the user's categories: by their names alone, or as learnt from examples."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from ..common.named_categories import Categories, NameMatcher
from ..common.records import Record
from ..common.themes import WHOLE_THINGS, ThemeSpace
from .configuration_hag_moe import HAGMoEConfig

# These were chosen on validation reviews of restaurants, hotels, clothes, laptops and apps.
_TERM_WEIGHT, _OPINION_WEIGHT = 0.6, 0.3
_CONTEXTS, _REVIEW_TOKENS = (0.0, 1.0, 3.0), 192
_RIDGE, _INTERCEPT, _LEAST_SCORE, _FOLDS = 1.0, 0.3, 0.1, 10


class CategoryMatcher:
    """A finding is an aspect or an implicit opinion, after the text of its review."""

    def __init__(self, space: ThemeSpace, config: HAGMoEConfig) -> None:
        self._space, self._config, self._by_name = space, config, NameMatcher(space)

    def assign(self, findings: Sequence[tuple[str, Record]], categories: Categories) -> None:
        """Add `category` to those that fit one. What was learnt decides, if it covers all of `categories`."""
        if not findings:
            return
        vectors, learnt = self._embed_quotes(findings), self._config.category_weights or {}
        if all(learnt.get(name) for name in categories):
            names, context = [*categories, *[""] * ("" in learnt)], self._config.category_context
            features = _features(vectors, context * self._embed_reviews(findings) if context else 0.0)
            scores, choices = (features @ torch.tensor([learnt[name] for name in names]).T).max(1)
            chosen = [names[at] if score > _LEAST_SCORE else None for score, at in zip(scores, choices, strict=True)]
        else:
            chosen = self._by_name.choose(vectors, categories)
        for (_, entry), name in zip(findings, chosen, strict=True):
            if name:
                entry["category"] = name

    def learn(self, findings: Sequence[tuple[str, Record]]) -> None:
        """Set the configuration's `category_weights` from findings that have a `category`, which is "" for none.

        Ridge regression moves the weights away from those of the names, or from those that were learnt before. How much
        of the review to read beside the quote is chosen by cross-validation, and so is whether names alone do as well.
        """
        before = self._config.category_weights or {}
        names = sorted({*before, *(entry["category"] for _, entry in findings)})
        start = torch.stack(
            [torch.tensor(before[name]) if before.get(name) else self._weights_of(name) for name in names]
        )
        targets = torch.tensor([names.index(entry["category"]) for _, entry in findings])
        numbers = {text: number for number, text in enumerate(dict.fromkeys(text for text, _ in findings))}
        reviews = torch.tensor([numbers[text] for text, _ in findings])
        shares = 1 / reviews.bincount()[reviews]
        quotes, contexts = self._embed_quotes(findings), self._embed_reviews(findings)

        def fitted(features: Tensor, weights: Tensor) -> Tensor:
            weighted, errors = features.T * weights, one_hot(targets, len(names)) - features @ start.T
            return (
                start + torch.linalg.solve(weighted @ features + _RIDGE * torch.eye(len(weighted)), weighted @ errors).T
            )

        def accuracy(context: float) -> float:
            features, folds = _features(quotes, context * contexts), [reviews % _FOLDS == n for n in range(_FOLDS)]
            right = (((features @ fitted(features, shares * ~held).T).argmax(1) == targets) * held for held in folds)
            return sum(float(one.float() @ shares) for one in right)

        accuracies = {context: accuracy(context) for context in _CONTEXTS}
        self._config.category_context = max(_CONTEXTS, key=accuracies.__getitem__)
        by_name = self._by_name.choose(quotes, dict.fromkeys(filter(None, names), ()))
        is_right = torch.tensor(
            [(name or "") == entry["category"] for name, (_, entry) in zip(by_name, findings, strict=True)]
        )
        if not any(before.values()) and is_right.float() @ shares >= max(accuracies.values()):
            self._config.category_weights = {name: [] for name in names if name}
            return
        weights = fitted(_features(quotes, self._config.category_context * contexts), shares)
        self._config.category_weights = dict(zip(names, weights.double().round(decimals=4).tolist(), strict=True))

    def _embed_quotes(self, findings: Sequence[tuple[str, Record]]) -> Tensor:
        words = zip(*(_words(entry) for _, entry in findings), strict=True)
        quotes, terms, opinions = map(self._space.encoder.embed, words)
        return self._space.centred(quotes + _TERM_WEIGHT * terms + _OPINION_WEIGHT * opinions)

    def _embed_reviews(self, findings: Sequence[tuple[str, Record]]) -> Tensor:
        return self._space.centred(self._space.encoder.embed([text for text, _ in findings], _REVIEW_TOKENS))

    def _weights_of(self, name: str) -> Tensor:
        phrases = self._by_name.phrases(name, ())
        return pad(normalize(phrases[0] + normalize(phrases.mean(0), dim=0), dim=0), (0, 1)) * bool(name)


def _features(quotes: Tensor, context: Tensor | float) -> Tensor:
    return pad(normalize(quotes + context), (0, 1), value=_INTERCEPT)


def _words(entry: Record) -> tuple[str, str, str]:
    """The quote, the term unless it stands for the whole product, and the opinion's words."""
    term = entry.get("term", "")
    opinions = " ".join(one["text"] for one in entry.get("opinions", []))
    return (
        entry["quote"]["text"] if "quote" in entry else term or entry["text"],
        "" if term.casefold().removesuffix("s") in WHOLE_THINGS else term,
        opinions,
    )
