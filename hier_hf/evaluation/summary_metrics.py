"""Metrics of summaries, and their baselines. ROUGE counts words of Latin letters and digits. The others load a
pretrained model when they are first used.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from ..models.common.backbones import load_backbone
from ..models.common.errors import InputError, quoted
from ..models.common.packing import position_limit
from ..models.common.sentences import split_sentences
from .intervals import Score
from .metrics import MeanMetric

_PASSAGE_SENTENCES = 3
_PASSAGES = 2

_SIMILAR = 0.1
_DAMPING = 0.85
_ITERATIONS = 50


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


class ModelMetric(MeanMetric):
    """A mean over summaries. `model` is the scorer's Hub id or folder."""

    default_model: ClassVar[str]
    auto_class: ClassVar[Any]

    def __init__(self, model: str | None = None, device: Any = "cpu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.model_name, self.device = model or self.default_model, device

    @cached_property
    def scorer(self) -> tuple[Any, Any]:
        model = load_backbone(self.model_name, auto_class=self.auto_class).to(self.device).eval()
        return model, AutoTokenizer.from_pretrained(self.model_name, trust_remote_code=False)

    def of_pair(self, prediction: str, reference: str) -> float:
        raise NotImplementedError

    def score(self, predictions: Sequence[str], references: Sequence[str]) -> Score:
        """An empty summary scores 0."""
        with torch.inference_mode():
            values = [
                self.of_pair(*pair) if all(map(str.strip, pair)) else 0.0
                for pair in zip(predictions, references, strict=True)
            ]
        return Score(type(self), self.count_values(values, range(len(values))))

    def _compute(self, predictions: Sequence[str], references: Sequence[str]) -> dict[str, float]:
        return {self.key: self.score(predictions, references).value}


class BertScore(ModelMetric):
    """BERTScore F1 (Zhang et al. 2020), without IDF weights or rescaling. A long text is read in pieces.

    States come from five sixths of the way up the encoder: for RoBERTa-base that is layer 10, as its authors chose.
    """

    key = "bertscore"
    default_model = "FacebookAI/roberta-base"
    auto_class = AutoModel

    def of_pair(self, prediction: str, reference: str) -> float:
        (found, is_found_word), (wanted, is_wanted_word) = self._states(prediction), self._states(reference)
        cosines = found @ wanted.T
        precision, recall = cosines.amax(1)[is_found_word].mean(), cosines.amax(0)[is_wanted_word].mean()
        return float((2 * precision * recall / (precision + recall)).nan_to_num())

    def _states(self, text: str) -> tuple[Tensor, Tensor]:
        model, tokenizer = self.scorer
        pieces = tokenizer(
            text.strip(),
            truncation=True,
            max_length=position_limit(model.config),
            padding=True,
            return_overflowing_tokens=True,
            return_special_tokens_mask=True,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(self.device)
        layers = model(
            pieces["input_ids"], attention_mask=pieces["attention_mask"], output_hidden_states=True
        ).hidden_states
        is_token = pieces["attention_mask"].bool()
        states = layers[round((len(layers) - 1) * 5 / 6)][is_token]
        return torch.nn.functional.normalize(states), ~pieces["special_tokens_mask"].bool()[is_token]


class Factuality(ModelMetric):
    """A proxy from -1 to 1: entailment minus contradiction, as a mean over the summary's sentences.

    The references are the sources. Each sentence is set against the two passages of three sentences that share most
    words with it, and the better counts. It is no check of facts: it rewards copying.
    """

    key = "factuality"
    default_model = "facebook/bart-large-mnli"
    auto_class = AutoModelForSequenceClassification

    def of_pair(self, prediction: str, reference: str) -> float:
        claims, source = split_sentences(prediction), split_sentences(reference)
        starts = range(max(1, len(source) - _PASSAGE_SENTENCES + 1))
        passages = [" ".join(source[start : start + _PASSAGE_SENTENCES]) for start in starts]
        nearest = np.argsort(-similarities(claims, passages).toarray(), kind="stable")[:, :_PASSAGES]
        supports = [
            max(self._support(passages[i], claim) for i in row) for claim, row in zip(claims, nearest, strict=True)
        ]
        return float(np.mean(supports or [0.0]))

    def _support(self, premise: str, claim: str) -> float:
        model, tokenizer = self.scorer
        classes = {label.casefold(): index for index, label in model.config.id2label.items()}
        if not {"entailment", "contradiction"} <= classes.keys():
            raise InputError(f"{quoted(self.model_name, 200)} lacks the labels of MNLI. Give a model trained on it.")
        limit = position_limit(model.config)
        pair = tokenizer(
            premise, claim, truncation=True, max_length=limit, split_special_tokens=True, return_tensors="pt"
        )
        probabilities = model(**pair.to(self.device)).logits[0].softmax(-1)
        return float(probabilities[classes["entailment"]] - probabilities[classes["contradiction"]])


def similarities(queries: Sequence[str], texts: Sequence[str]) -> sparse.csr_array:
    """TF-IDF cosines, (queries, texts), with the words weighted by how few of `texts` hold them."""
    from sklearn.feature_extraction.text import CountVectorizer  # Here, so that prediction does not wait for it.
    from sklearn.preprocessing import normalize

    # With a word of its own, the vectorizer also takes texts that hold none.
    counts = CountVectorizer(token_pattern=r"\w+").fit([*queries, *texts, "word"]).transform([*queries, *texts])
    holders = counts[len(queries) :].getnnz(axis=0)
    vectors = sparse.csr_array(normalize(counts.multiply(np.log((1 + len(texts)) / (0.5 + holders)))))
    return vectors[: len(queries)] @ vectors[len(queries) :].T


def lexrank(sentences: Sequence[str], count: int) -> list[str]:
    """The `count` most central sentences, in their order (Erkan and Radev 2004)."""
    links = (similarities(sentences, sentences) > _SIMILAR).astype(float)
    degrees, ranks = np.maximum(links.sum(1), 1), np.ones(len(sentences))
    for _ in range(_ITERATIONS):
        ranks = 1 - _DAMPING + _DAMPING * (links.T @ (ranks / degrees))
    return [sentences[index] for index in sorted(np.argsort(-ranks, kind="stable")[:count])]
