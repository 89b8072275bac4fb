"""Whether a written sentence rests on one or two of a paper's own, and what takes its place where it does not."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from ..common.sentence_encoder import CrossEncoder
from ..common.terms import content_stems, rarity
from .extraction import PARTS, PaperSentences, Source, SummarySentence, size_worth, states_a_result
from .unsupported import numbers_in, unsupported, unsupported_numbers

# By the number of sources. The judge gives many a true rewording of one sentence a low chance, and a false one far less.
# A join of two has all of their words even where it is false, so there the judge must be for it.
_LEAST_ENTAILMENT, _LEAST_SHARED = {1: 0.01, 2: 0.5}, 0.3
# A second source must bring this share of the sentence's words, and a number is known by so many words around it.
_LEAST_ADDED, _NEAR_WORDS = 0.1, 3
_PAIR_TOKENS = 320
_WORD = re.compile(r"[^\W_]+")


class SupportCheck:
    """Checks sentences against `passages`. Without a `judge` of entailment, only the passages' own words pass."""

    def __init__(self, passages: Sequence[str], judge: CrossEncoder | None) -> None:
        self._passages, self._judge = passages, judge
        self._stems = [set(content_stems(passage)) for passage in passages]
        self._holders = Counter(stem for stems in self._stems for stem in stems)

    def nearest(self, sentence: str) -> tuple[list[int], float]:
        """The one or two passages that have most of a sentence's rarer words, the best first, and that share."""
        left = {stem: rarity(self._holders[stem], len(self._passages) + 1) for stem in content_stems(sentence)}
        whole, found = sum(left.values()) or 1.0, list[int]()
        while self._passages and len(found) < 2:
            brought = [sum(left.get(stem, 0.0) for stem in stems) for stems in self._stems]
            best = max(range(len(brought)), key=lambda index: (brought[index], -len(self._stems[index])))
            if found and brought[best] < _LEAST_ADDED * whole:
                break
            found.append(best)
            left = {stem: weight for stem, weight in left.items() if stem not in self._stems[best]}
        return found, 1 - sum(left.values()) / whole

    def sources(self, sentence: str) -> list[int]:
        """The passages that support a sentence, the best first; none where it is not supported."""
        found, shared = self.nearest(sentence)
        if found and _WORD.findall(sentence.lower()) == _WORD.findall(self._passages[found[0]].lower()):
            return found[:1] if not unsupported(sentence, self._passages[found[0]]) else []
        premise = " ".join(self._passages[index] for index in sorted(found))
        if self._judge is None or shared < _LEAST_SHARED or unsupported(sentence, " ".join(self._passages)):
            return []
        if unsupported_numbers(sentence, premise) or not numbers_agree(sentence, premise):
            return []
        chance = self._judge.chance_of_entailment(premise, sentence, _PAIR_TOKENS)
        return found if chance > _LEAST_ENTAILMENT[len(found)] else []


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
            "part": next((paper.parts[index] for index in check.nearest(text)[0]), PARTS[0]),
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
        else:
            for index in filter(paper.stands_alone, check.nearest(text)[0][:1]):
                kept.setdefault(index, paper.quoted(index))
    for has_it in (size_worth, states_a_result):
        if not any(has_it(one["text"]) for one in kept.values()):
            kept |= {index: paper.quoted(index) for index in essentials if has_it(paper.sources[index]["text"])}
    return paper.completed([kept[index] for index in sorted(kept)])
