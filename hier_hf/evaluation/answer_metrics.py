"""HotpotQA's metrics (Yang et al. 2018). Each is a mean over questions.

An item is `{"answer": text, "supporting_facts": [[title, index]]}`; the answer metrics take the text alone, and the
support metrics the list alone. Through `compute`, give a fact's index as a string, since Arrow has no mixed lists.
"""

import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import datasets

from .metrics import MeanMetric

_FACTS = datasets.List(datasets.List(datasets.Value("string")))
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_CLOSED_ANSWERS = (["yes"], ["no"], ["noanswer"])


class _Match(NamedTuple):
    exact: float
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def answer_words(text: str) -> list[str]:
    """The words of `text` in lower case, without punctuation and articles."""
    return re.sub(r"\b(an?|the)\b", " ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def _match_answers(prediction: str, reference: str) -> _Match:
    found, wanted = answer_words(prediction), answer_words(reference)
    if not found and not wanted:
        return _Match(1, 1, 1)
    if found != wanted and (found in _CLOSED_ANSWERS or wanted in _CLOSED_ANSWERS):
        return _Match(0, 0, 0)
    shared = (Counter(found) & Counter(wanted)).total()
    return _Match(found == wanted, shared / max(1, len(found)), shared / max(1, len(wanted)))


def _match_facts(prediction: Iterable[Sequence[Any]], reference: Iterable[Sequence[Any]]) -> _Match:
    found, wanted = ({tuple(map(str, fact)) for fact in facts} for facts in (prediction, reference))
    return _Match(found == wanted, len(found & wanted) / max(1, len(found)), len(found & wanted) / max(1, len(wanted)))


def _match_jointly(prediction: Any, reference: Any) -> _Match:
    answer = _match_answers(prediction["answer"], reference["answer"])
    facts = _match_facts(prediction["supporting_facts"], reference["supporting_facts"])
    return _Match(*(left * right for left, right in zip(answer, facts, strict=True)))


class AnswerExactMatch(MeanMetric):
    """The share of answers that are the reference, but for case, punctuation and articles."""

    key = "answer_em"

    @classmethod
    def of_item(cls, prediction: str, reference: str) -> float:
        return _match_answers(prediction, reference).exact


class AnswerF1(MeanMetric):
    """The F1 of an answer's words. Yes and no are right or wrong as a whole."""

    key = "answer_f1"

    @classmethod
    def of_item(cls, prediction: str, reference: str) -> float:
        return _match_answers(prediction, reference).f1


class SupportExactMatch(MeanMetric):
    """The share of questions with exactly the right supporting facts."""

    key = "support_em"
    item = _FACTS

    @classmethod
    def of_item(cls, prediction: Any, reference: Any) -> float:
        return _match_facts(prediction, reference).exact


class SupportF1(MeanMetric):
    """The F1 of a question's supporting facts."""

    key = "support_f1"
    item = _FACTS

    @classmethod
    def of_item(cls, prediction: Any, reference: Any) -> float:
        return _match_facts(prediction, reference).f1


class JointExactMatch(MeanMetric):
    """The share of questions with both the answer and the facts exactly right."""

    key = "joint_em"
    item = {"answer": datasets.Value("string"), "supporting_facts": _FACTS}

    @classmethod
    def of_item(cls, prediction: Any, reference: Any) -> float:
        return _match_jointly(prediction, reference).exact


class JointF1(MeanMetric):
    """The F1 of the products of the answer's and the facts' precision, and of their recall."""

    key = "joint_f1"
    item = JointExactMatch.item

    @classmethod
    def of_item(cls, prediction: Any, reference: Any) -> float:
        return _match_jointly(prediction, reference).f1
