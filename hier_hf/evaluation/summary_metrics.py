"""ROUGE F with stemming, as a mean over summaries. It counts words of Latin letters and digits only."""

from functools import cache
from typing import Any

from ..models.common.sentences import split_sentences
from .metrics import MeanMetric


class _Rouge(MeanMetric):
    @classmethod
    def of_item(cls, prediction: str, reference: str) -> float:
        # ROUGE-Lsum takes each line for a sentence, and the others take no notice of lines.
        lines = ["\n".join(split_sentences(text)) for text in (reference, prediction)]
        return _scorer(cls.key).score(*lines)[cls.key].fmeasure


class Rouge1(_Rouge):
    """The overlap of words."""

    key = "rouge1"


class Rouge2(_Rouge):
    """The overlap of pairs of words."""

    key = "rouge2"


class RougeL(_Rouge):
    """The longest common subsequence of the whole texts."""

    key = "rougeL"


class RougeLsum(_Rouge):
    """The longest common subsequences, sentence by sentence."""

    key = "rougeLsum"


ROUGE_METRICS = (Rouge1, Rouge2, RougeL, RougeLsum)


@cache
def _scorer(key: str) -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # It brings NLTK, which takes a second to import.

    return RougeScorer([key], use_stemmer=True)
