"""How well queries find their documents. A prediction is the rank of the right document, counted from 1."""

from typing import Any

import datasets
import numpy as np
from numpy.typing import NDArray

from .metrics import MeanMetric


def ranks_of_own(queries: NDArray[Any], documents: NDArray[Any]) -> list[int]:
    """For each row of `queries`, where the same row of `documents` comes by cosine. A tie counts against it."""
    return [int(np.sum((cosines := documents @ query) >= cosines[row])) for row, query in enumerate(queries)]


class RecallAtOne(MeanMetric):
    """The share of queries whose own document comes first."""

    key = "recall_at_1"
    item = datasets.Value("int64")

    @classmethod
    def of_item(cls, prediction: int, reference: int) -> float:
        return prediction <= reference


class MeanReciprocalRank(MeanMetric):
    """The mean of one over the rank of each query's own document."""

    key = "mrr"
    item = RecallAtOne.item

    @classmethod
    def of_item(cls, prediction: int, reference: int) -> float:
        return min(1.0, reference / prediction)
