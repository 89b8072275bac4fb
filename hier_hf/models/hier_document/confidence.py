"""How likely it is that the texts hold an answer, and that the one which was found is right."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

_RELEVANCE_RANGE = (-10.0, 5.0)
_AUXILIARY = r"am|is|are|was|were|do|does|did|has|have|had|can|could|will|would|shall|should|may|must|need"
_CLOSED = re.compile(rf"(?i)\W*(({_AUXILIARY})(n['\u2019]?t)?|can['\u2019]?t|won['\u2019]?t)\s")
_OPEN = re.compile(
    r"(?i)\bor\b(?! not)|\byou (please )?(tell|know|say|list|name|give|explain|show)\b|, (what|wh\w+|how)\b"
)
_CHECK_BOX = re.compile("([☐☑☒])([^☐☑☒]+)")
_INVERSION = re.compile(rf"(?i)(?:^|(?<=[.,] ))({_AUXILIARY}) ((?:(?:the|an?|my|our|your|their|any) )?\S+) ")

# With these weights, the model's own probabilities stay as they are.
UNCALIBRATED = {"reader": 1.0}


class Signals(NamedTuple):
    """What is known of one answer.

    Args:
        reader: The reader's log-odds that there is an answer.
        relevance: The reranker's score of the best passage, if it saw any.
        span: For a span, the reader's probability of it.
        verdict: For a yes or no, the reader's log-odds of yes.
        entailment: The log-odds that the evidence entails a yes and does not contradict it, if a model judged that.
    """

    reader: float
    relevance: float | None
    span: float | None = None
    verdict: float | None = None
    entailment: float = 0.0

    def of_presence(self) -> dict[str, float]:
        signals = {"reader": self.reader, "bias": 1.0, "closed": float(self.span is None)}
        if self.relevance is None:
            return signals
        low, high = _RELEVANCE_RANGE
        return signals | {"relevance": min(max(self.relevance, low), high), "retrieved": 1.0}

    def of_answer(self) -> dict[str, float]:
        """Those of the span's being right, or of the answer's being yes."""
        if self.span is None:
            return {"verdict": self.verdict or 0.0, "entailment": self.entailment, "verdict bias": 1.0}
        span = min(max(self.span, 1e-9), 1 - 1e-9)
        return {"span": math.log(span / (1 - span)), "span bias": 1.0}


def probability(signals: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return (1 + math.tanh(sum(value * weights.get(name, 0.0) for name, value in signals.items()) / 2)) / 2


def asks_yes_or_no(question: str) -> bool:
    """By the form of an English question. "Is it red or blue?" and "Can you tell me when" do not."""
    return bool(_CLOSED.match(question)) and not _OPEN.search(question)


def as_statement(question: str) -> str:
    """Roughly what a "yes" would claim: "Are dogs allowed?" becomes "dogs are allowed."."""
    return _INVERSION.sub(lambda words: f"{words[2]} {words[1].lower()} ", question.strip().rstrip("?"), count=1) + "."


def with_boxes_in_words(text: str) -> str:
    """A judge of entailment knows no check boxes."""
    return _CHECK_BOX.sub(lambda box: f"{box[2].strip()} is {'not ' * (box[1] == '☐')}chosen. ", text)
