"""Whether a written sentence rests on one or two of a paper's own, and what takes its place where it does not."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from ..common.sentence_encoder import CrossEncoder
from ..common.terms import content_stems, rarity
from .extraction import PARTS, PaperSentences, Source, SummarySentence, size_worth, states_a_result
from .unsupported import numbers_in, unsupported, unsupported_numbers

# The judge accepts much that is false once a few words are new, so nearly all must be the passage's own.
_LEAST_ENTAILMENT, _LEAST_SHARED = 0.5, 0.9
# A number is known by so many words on each side of it.
_NEAR_WORDS = 3
_CLAUSE_BREAK = re.compile(r"; |, (?:and|but|while|whereas) ")
_PAIR_TOKENS = 320
_WORD = re.compile(r"[^\W_]+")


class SupportCheck:
    """Checks sentences against `passages`. Without a `judge` of entailment, only the passages' own words pass."""

    def __init__(self, passages: Sequence[str], judge: CrossEncoder | None) -> None:
        self._passages, self._judge = passages, judge
        self._stems = [set(content_stems(passage)) for passage in passages]
        self._holders = Counter(stem for stems in self._stems for stem in stems)

    def nearest(self, sentence: str) -> tuple[int, float]:
        """The passage that has most of a sentence's rarer words, and that share."""
        weights = {stem: rarity(self._holders[stem], len(self._passages) + 1) for stem in content_stems(sentence)}
        shared = [sum(weights.get(stem, 0.0) for stem in stems) for stems in self._stems]
        best = max(range(len(shared)), key=lambda index: (shared[index], -len(self._stems[index])))
        return best, shared[best] / (sum(weights.values()) or 1.0)

    def sources(self, sentence: str) -> list[int]:
        """The passage that supports a sentence, or one for each of its two clauses; none where it is not supported.

        The judge is never shown two passages at once, for it then accepts any splice of their words.
        """
        for clauses in dict.fromkeys([(sentence,), tuple(_CLAUSE_BREAK.split(sentence, maxsplit=1))]):
            found = [index for index in map(self._source_of, clauses) if index is not None]
            if len(found) == len(clauses):
                return list(dict.fromkeys(found))
        return []

    def _source_of(self, claim: str) -> int | None:
        index, shared = self.nearest(claim)
        return index if self._supports(self._passages[index], claim, shared) else None

    def _supports(self, passage: str, claim: str, shared: float) -> bool:
        if unsupported_numbers(claim, passage):
            return False
        if _WORD.findall(claim.lower()) == _WORD.findall(passage.lower()):
            return True
        return (
            self._judge is not None
            and shared >= _LEAST_SHARED
            and not unsupported(claim, " ".join(self._passages))
            and numbers_agree(claim, passage)
            and self._judge.chance_of_entailment(passage, claim, _PAIR_TOKENS) > _LEAST_ENTAILMENT
        )


def numbers_agree(sentence: str, premise: str) -> bool:
    """Whether each number stands by the same words in both, at least as well as any other number of the premise does.

    So two figures that have changed places are found, though the premise holds both.
    """
    theirs = _numbers_with_neighbours(premise)
    for value, near in _numbers_with_neighbours(sentence):
        fits = [(len(near & others), other == value) for other, others in theirs]
        if fits and not max(fits)[1]:
            return False
    return True


def _numbers_with_neighbours(text: str) -> list[tuple[Decimal, set[tuple[bool, str]]]]:
    """Each number's value, with the words before it and those after it, as far as the next number."""
    numbers, found = numbers_in(text), []
    for place, (value, (start, end)) in enumerate(numbers):
        before = text[numbers[place - 1][1][1] if place else 0 : start]
        after = text[end : numbers[place + 1][1][0] if numbers[place + 1 :] else None]
        near = {(False, stem) for stem in content_stems(before)[-_NEAR_WORDS:]}
        found.append((value, near | {(True, stem) for stem in content_stems(after)[:_NEAR_WORDS]}))
    return found


def with_sources(written: Sequence[str], paper: PaperSentences, judge: CrossEncoder | None) -> list[SummarySentence]:
    """Every written sentence, with no sources where it is not supported."""
    check = SupportCheck([source["text"] for source in paper.sources], judge)
    return [
        {
            "text": text,
            "part": paper.parts[check.nearest(text)[0]],
            "sources": [paper.sources[index] for index in sorted(check.sources(text))],
        }
        for text in written
    ]


def checked_summary(
    written: Sequence[str], paper: PaperSentences, essentials: Sequence[int], judge: CrossEncoder | None
) -> list[SummarySentence]:
    """Each written sentence with its sources, or in its place the paper's nearest one. Earlier work is left out.

    Where the size of the study or a result with its figure is missing, it is added from `essentials`.
    """
    check, kept = SupportCheck([source["text"] for source in paper.sources], judge), dict[int, SummarySentence]()
    for text in written:
        if (found := check.sources(text)) and not any(map(paper.is_earlier_work, found)):
            sources: list[Source] = [paper.sources[index] for index in sorted(found)]
            kept.setdefault(found[0], {"text": text, "part": paper.parts[found[0]], "sources": sources})
        elif paper.stands_alone(index := check.nearest(text)[0]):
            kept.setdefault(index, paper.quoted(index))
    for has_it, parts in ((size_worth, PARTS), (states_a_result, ["result"])):
        if not any(has_it(one["text"]) for one in kept.values() if one["part"] in parts):
            kept |= {index: paper.quoted(index) for index in essentials if has_it(paper.sources[index]["text"])}
    return paper.completed([kept[index] for index in sorted(kept)])
