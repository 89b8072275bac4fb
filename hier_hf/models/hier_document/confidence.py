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

# With these weights, the model's own probabilities stay as they are.
UNCALIBRATED = {"reader": 1.0, "span": 1.0, "closed": 1.0}


class Signals(NamedTuple):
    """What is known of one answer.

    Args:
        reader: The reader's log-odds that there is an answer.
        relevance: The reranker's score of the best passage, if it saw any.
        answer: The reader's probability of this answer, among all that it could give.
        is_closed: Whether the answer is yes or no.
    """

    reader: float
    relevance: float | None
    answer: float
    is_closed: bool

    def of_presence(self) -> dict[str, float]:
        signals = {"reader": self.reader, "bias": 1.0}
        if self.relevance is None:
            return signals
        low, high = _RELEVANCE_RANGE
        return signals | {"relevance": min(max(self.relevance, low), high), "retrieved": 1.0}

    def of_correctness(self) -> dict[str, float]:
        kind, answer = "closed" if self.is_closed else "span", min(max(self.answer, 1e-9), 1 - 1e-9)
        return {kind: math.log(answer / (1 - answer)), f"{kind} bias": 1.0}


def probability(signals: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return (1 + math.tanh(sum(value * weights.get(name, 0.0) for name, value in signals.items()) / 2)) / 2


def asks_yes_or_no(question: str) -> bool:
    """By the form of an English question. "Is it red or blue?" and "Can you tell me when" do not."""
    return bool(_CLOSED.match(question)) and not _OPEN.search(question)
