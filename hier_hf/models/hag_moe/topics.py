"""Topics without training: opinions put under the user's categories, and terms put into groups of like meaning."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..common.base_pipeline import listed_names
from ..common.errors import InputError, quoted
from ..common.records import Record
from ..common.sentence_encoder import SentenceEncoder

# Each category's name, with its example words.
Categories = dict[str, tuple[str, ...]]

# An opinion that is as near to these as to a category is about the whole, and belongs under none.
_ABOUT_THE_WHOLE = (
    *("thing", "product", "item", "it", "everything", "experience", "purchase"),
    *("great", "bad", "love it", "recommend", "disappointed", "the best", "not good"),
)
# These were chosen on restaurant and laptop reviews that are in no test set of ours.
_TERM_THRESHOLD, _TERM_DISCOUNT = 0.12, 0.3
_CONTEXT_THRESHOLD, _CONTEXT_DISCOUNT, _CONTEXT_WEIGHT = 0.11, 0.6, 0.3
_SAME_TOPIC, _COMMON_WORD_BONUS = 0.58, 0.2

_COMPARED_TERMS, _MOST_GROUPS = 20_000, 2000


def read_categories(given: str | Iterable[str] | Mapping[str, Any]) -> Categories:
    """From names, each with optional examples after a colon; from one text of them with commas; or from a mapping."""
    if isinstance(given, Mapping):
        entries = list(given.items())
    else:
        parts = [entry.partition(":") for entry in listed_names(given)]
        entries = [(name, examples) for name, _, examples in parts]
    categories: Categories = {}
    for name, examples in entries:
        if not (name := str(name).strip()) or name in categories:
            fault = f"{quoted(name)} is named twice" if name else "a name is empty"
            raise InputError(f'categories: {fault}. Give them as in "price:cheap costly,delivery".')
        words = re.findall(r"[^\s,|/]+", examples) if isinstance(examples, str) else examples or ()
        categories[name] = tuple(filter(None, map(str, words)))
    if not categories:
        raise InputError("categories names none. Give one or more, or leave it out.")
    return categories


class Topics:
    def __init__(self, vectors: SentenceEncoder) -> None:
        self._vectors = vectors
        self._whole = vectors.embed(_ABOUT_THE_WHOLE)
        self._prototypes = lru_cache(maxsize=1024)(self._embed_category)

    def assign(self, results: Sequence[Mapping[str, Any]], categories: Categories) -> None:
        """Add `category` to the aspects and implicit opinions of `results` that fit one.

        A term that is plainly near a category decides alone. Otherwise its opinion words and its quote join in.
        """
        found = [entry for result in results for entry in [*result["aspects"], *result.get("implicit", [])]]
        if not found:
            return
        plain, judged = zip(*(self._prototypes(*category) for category in categories.items()), strict=True)
        has_term = torch.tensor(["term" in entry for entry in found])
        terms = self._vectors.embed([entry.get("term", "") for entry in found])
        margins, choices = self._margins(terms, plain, _TERM_DISCOUNT).max(1)
        fits = has_term & (margins > _TERM_THRESHOLD)
        if unsure := [entry for entry, is_settled in zip(found, fits, strict=True) if not is_settled]:
            opinions = self._vectors.embed([_opinion_words(entry) for entry in unsure])
            clauses = self._vectors.embed([entry["quote"]["text"] for entry in unsure])
            blend = normalize(terms[~fits] + _CONTEXT_WEIGHT * (opinions + clauses))
            margins, choices[~fits] = self._margins(blend, judged, _CONTEXT_DISCOUNT).max(1)
            fits[~fits] = margins > _CONTEXT_THRESHOLD
        names = list(categories)
        for entry, choice, has_category in zip(found, choices.tolist(), fits.tolist(), strict=True):
            if has_category:
                entry["category"] = names[choice]

    def _embed_category(self, name: str, examples: Sequence[str]) -> tuple[Tensor, Tensor]:
        """A vector for the name and for each example: as they stand, and as they sound when judged."""
        phrases = [re.sub(r"[#_\s]+", " ", name).lower(), *examples]
        plain, good, bad = (self._vectors.embed([start + one for one in phrases]) for start in ("", "good ", "bad "))
        return plain, normalize(plain + good + bad)

    def _margins(self, vectors: Tensor, prototypes: Sequence[Tensor], discount: float) -> Tensor:
        """(vectors, categories): the likeness to a category's nearest phrase, less a share of that to the whole."""
        nearest = torch.stack([self._vectors.similarity(vectors, own).amax(1) for own in prototypes], dim=1)
        return nearest - discount * self._vectors.similarity(vectors, self._whole).amax(1, keepdim=True)

    def group(self, counts: Mapping[str, int]) -> dict[str, str]:
        """The name of each term's group, which is its commonest member.

        From the commonest term down, each joins the group whose name it is most like, or starts a new one.
        """
        names = _commonest_spellings(counts)
        if stems := list(names):
            vectors = self._vectors.embed([names[stem] for stem in stems[:_COMPARED_TERMS]])
            leaders: dict[str, int] = {}
            known = vectors.new_zeros(_MOST_GROUPS, vectors.shape[1])
            for stem, vector in zip(stems, vectors, strict=False):
                margins = self._vectors.similarity(vector, known[: len(leaders)]) - _SAME_TOPIC
                margins[[leaders[word] for word in set(stem.split()) if word in leaders]] += _COMMON_WORD_BONUS
                if leaders and margins.max() > 0:
                    names[stem] = names[list(leaders)[int(margins.argmax())]]
                elif len(leaders) < _MOST_GROUPS:
                    known[len(leaders)], leaders[stem] = vector, len(leaders)
        return {term: names[_stem(term)] for term in counts}


def group_by_spelling(counts: Mapping[str, int]) -> dict[str, str]:
    """As `Topics.group`, where only the forms of one term make a group."""
    names = _commonest_spellings(counts)
    return {term: names[_stem(term)] for term in counts}


def _commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """By stem, the commonest stem first."""
    spellings: dict[str, Counter[str]] = {}
    for term, count in counts.items():
        spellings.setdefault(_stem(term), Counter())[" ".join(term.lower().split())] += count
    stems = sorted(spellings, key=lambda stem: (-spellings[stem].total(), len(stem), stem))
    return {stem: spellings[stem].most_common(1)[0][0] for stem in stems}


def _stem(term: str) -> str:
    """Without case, a leading article and English plural endings."""
    words = re.sub(r"^(the|a|an|my|this|its|their) ", "", " ".join(term.casefold().split())).split()
    return " ".join(re.sub(r"(?<=\w{2}[^s\W])s$", "", re.sub(r"(?<=\w{2})ies$", "y", word)) for word in words)


def _opinion_words(entry: Record) -> str:
    return " ".join(one["text"] for one in entry.get("opinions", [])) if "term" in entry else entry["text"]
