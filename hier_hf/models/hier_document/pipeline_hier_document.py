"""The `document-classification` pipeline."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize, pad
from torch.nn.utils.rnn import pad_sequence
from typing_extensions import TypedDict

from ..common.base_pipeline import ClassifyingPipeline, HierPipeline, listed_names
from ..common.classification import classify, likeliest, probabilities
from ..common.errors import InputError, quoted
from ..common.records import MULTI_LABEL, REGRESSION, Record, is_pandas, pandas_records
from ..common.sentences import has_words
from .processing_hier_document import DocumentExample

OTHER = "other"
_CATCH_ALL = re.compile(
    r"(?i)(others?|misc\.?|miscellaneous|(something|anything|everything) else|none( of (the above|these))?|n/a"
    r"|unknown|unrelated|irrelevant|uncategori[sz]ed|unclassified|off[ _-]topic|out[ _-]of[ _-]scope)"
)
# A name's vector is its mean over some wordings, so that it depends less on any one.
WORDINGS = ("{}", "This text is about {}.", "An article on {}")

_TRIED_SENTENCES = 64


class Classes(NamedTuple):
    """`vectors` (names, width) has none for a last name that stands for the rest."""

    names: list[str]
    vectors: Tensor


class SentenceEffect(TypedDict):
    text: str
    start: int
    end: int
    effect: float


class DocumentResult(TypedDict, total=False):
    label: Any
    score: float
    scores: dict[str, float]
    embedding: list[float]
    sentences: list[SentenceEffect]


class DocumentClassificationPipeline(ClassifyingPipeline):
    """Gives `label`, `score` and `scores`. With several labels, `label` lists those that pass their threshold, and
    there is no `score`. In regression there is only `label`, the number.

    `candidate_labels` names the classes to choose among, in place of the model's own. A contrastive model has none of
    its own, and without that option gives the document's `embedding`, which has no explanation. A model with an
    `other_cosine` gives `other` where no name fits, or the catch-all among the names, such as "misc".

    `explain=True` adds `sentences`: the `top_sentences` that moved the decision most, each with its `text`, `start`,
    `end` and `effect`. The effect is what the decision loses when that sentence is left out of the document.
    The decision is the log-odds of the best label, or the number.
    """

    task_name = "document-classification"
    options = (*ClassifyingPipeline.options, "top_sentences", "candidate_labels")

    def embed(self, texts: Any) -> NDArray[np.float32]:
        """A vector of unit length for each document or query, (texts, width). One text alone gives one row."""
        records = pandas_records(texts) if is_pandas(texts) else [texts] if self.processor.is_record(texts) else texts
        vectors = [result["embedding"] for result in HierPipeline._stream(self, records, None, {"embeds": True})]
        return np.array(vectors, dtype=np.float32).reshape(-1, self.model.width)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if options.get("candidate_labels") is not None:
            options["candidate_labels"] = read_names(options["candidate_labels"])
            if not self.model.config.contrastive:
                advice = "The ready-made hier-document is made for that."
                warnings.warn(f"This model was not trained to match documents with names. {advice}", stacklevel=3)
        return super()._sanitize_parameters(**options)

    def _predict(self, records: Sequence[Record], batch_size: int | None, options: dict[str, Any]) -> list[Record]:
        options = dict(options)
        if names := options.pop("candidate_labels", None):
            rest = catch_all(names) if self.model.config.other_cosine is not None else None
            named = [name for name in names if name != rest]
            vectors = name_vectors(named, lambda texts: torch.from_numpy(self.embed(texts))).to(self.device)
            options["classes"] = Classes([*named, rest] if rest else named, vectors)
        return super()._predict(records, batch_size, options)

    def postprocess(
        self,
        batch: dict[str, Any],
        explain: bool = False,
        top_sentences: int = 5,
        classes: Classes | None = None,
        embeds: bool = False,
    ) -> list[DocumentResult]:
        """A result for each document. `classes` are the candidates, and `embeds` asks for vectors alone."""
        outputs, config = batch["outputs"], self.model.config
        if embeds or (config.contrastive and not classes):
            return [{"embedding": vector} for vector in outputs.embeddings.tolist()]

        results: list[DocumentResult]
        if classes:
            rows = probabilities(self._name_logits(classes, outputs.embeddings)).tolist()
            results, logits_of = [{**likeliest(classes.names, row)} for row in rows], partial(self._by_names, classes)
        else:
            results, logits_of = self._decide(outputs.logits.float()), self.model.classify
        compete = bool(classes) or config.problem_type not in (MULTI_LABEL, REGRESSION)
        for row, (example, result) in enumerate(zip(batch["examples"], results, strict=True)):
            if explain:
                inputs = {name: tensor[row] for name, tensor in batch["inputs"].items()}
                means = outputs.sentence_means[row]
                effects = sentence_importance(self.model, logits_of, compete, means, top_sentences, **inputs)
                result["sentences"] = _strongest(example, effects, top_sentences)
        return results

    def _by_names(self, classes: Classes, *layout: Tensor) -> Tensor:
        return self._name_logits(classes, normalize(self.model.read_document(*layout).float()))

    def _name_logits(self, classes: Classes, embeddings: Tensor) -> Tensor:
        config, cosines = self.model.config, embeddings @ classes.vectors.T
        return config.name_scale * pad(
            cosines, (0, len(classes.names) - len(classes.vectors)), value=config.other_cosine
        )

    def _decide(self, logits: Tensor) -> list[DocumentResult]:
        config = self.model.config
        if config.problem_type == REGRESSION:
            return [{"label": value} for value in logits[:, 0].tolist()]
        return [{**decided} for decided in classify(logits, config)]


def catch_all(names: Sequence[str]) -> str:
    """The name that stands for "none of the others"."""
    return next(filter(_CATCH_ALL.fullmatch, names), OTHER)


def _strongest(example: DocumentExample, effects: dict[int, float], count: int) -> list[SentenceEffect]:
    sentences: list[SentenceEffect] = [
        {"text": example.record["text"][start:end], "start": start, "end": end, "effect": effect}
        for index, effect in sorted(effects.items())
        for start, end in example.spans[index : index + 1]
    ]
    # Rounding keeps the order of equal effects, as those of a document's only two sentences can be, free of noise.
    return sorted(sentences, key=lambda sentence: -float(f"{abs(sentence['effect']):.3g}"))[:count]


def read_names(given: str | Iterable[str]) -> list[str]:
    """From a list, or as in transformers, from one text with commas."""
    names = listed_names(given)
    if len(names) < 2 or not all(map(has_words, names)):
        raise InputError(f'the candidate labels are {quoted(names)}. Give two names or more, as in "sport,politics".')
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise InputError(f"the candidate labels have {quoted(name)} twice. Give each name once.")
    return names


def name_vectors(names: Sequence[str], embed: Callable[[list[str]], Tensor]) -> Tensor:
    """(names, width), of unit length."""
    texts = [wording.format(name.replace("_", " ")) for name in names for wording in WORDINGS]
    return normalize(embed(texts).view(len(names), len(WORDINGS), -1).sum(1))


def sentence_importance(
    model: Any,
    classify: Callable[..., Tensor],
    labels_compete: bool,
    means: Tensor,
    at_least: int,
    paragraph_ids: Tensor,
    document_ids: Tensor,
    **tokens: Tensor,
) -> dict[int, float]:
    """How much the decision falls without a sentence, by the index of each sentence that was tried.

    Trying every sentence of a long document would take quadratic time, so the gradient picks 64, or `at_least` if
    that is more. A document's only sentence gets the whole decision.

    Args:
        classify: Gives the logits, as `HierDocumentModel.classify` does.
        labels_compete: Whether those are of one choice among the labels.
        means: (sentences, width), each sentence's mean token state, from one row of the model's outputs.
        paragraph_ids, document_ids: Each sentence's paragraph, and each paragraph's document. -1 pads.
        tokens: That row's `input_ids`, `window_lengths` and `sentence_ids`.
    """
    with torch.inference_mode(False), torch.enable_grad():
        paragraph_ids, document_ids = (ids[ids >= 0].clone() for ids in (paragraph_ids, document_ids))
        means = means[: len(paragraph_ids)].clone().requires_grad_()
        sentence_ids = tokens["sentence_ids"][None].clone()
        logits = classify(means[None], paragraph_ids[None], document_ids[None], sentence_ids).float()
        label = int(logits.argmax())
        whole = _decision(logits, label, labels_compete)
        [slopes] = torch.autograd.grad(whole, means)
    if len(means) == 1:
        return {0: whole.item()}
    # To first order, what would be lost if each sentence became the average one.
    guesses = (slopes * (means - means.mean(0))).float().sum(-1).abs()
    tried = guesses.topk(min(len(means), max(at_least, _TRIED_SENTENCES))).indices

    falls = []
    for left_out in tried.split(max(1, model.config.tokens_per_pass // len(means))):
        paragraphs = paragraph_ids.repeat(len(left_out), 1).scatter(1, left_out[:, None], -1)
        is_filled = (paragraphs[..., None] == torch.arange(len(document_ids), device=means.device)).any(1)
        changed = _means_without(model, means, left_out, **tokens)
        logits = classify(changed, paragraphs, document_ids.where(is_filled, -1), sentence_ids)
        falls.append(whole - _decision(logits.float(), label, labels_compete))
    return dict(zip(tried.tolist(), torch.cat(falls).tolist(), strict=True))


def _means_without(
    model: Any, means: Tensor, left_out: Tensor, input_ids: Tensor, window_lengths: Tensor, sentence_ids: Tensor
) -> Tensor:
    """The sentence means for each sentence that is left out, (left out, sentences, width).

    A sentence colours the others in its window, so that window is encoded again without it.
    """
    windows = torch.repeat_interleave(window_lengths)
    input_ids, sentence_ids = input_ids[: len(windows)], sentence_ids[: len(windows)]
    rows = [torch.isin(windows, windows[sentence_ids == one]) & (sentence_ids != one) for one in left_out]
    kept = pad_sequence([sentence_ids[row] for row in rows], batch_first=True, padding_value=-1)
    again, _ = model.read_windows(
        pad_sequence([input_ids[row] for row in rows], batch_first=True),
        torch.stack([windows[row].bincount(minlength=len(window_lengths)) for row in rows]),
        kept,
        len(means),
    )
    # A sentence that runs on into a window that was not read again keeps its vector.
    # Tokens are counted by sentence, with bin 0 for those of no sentence.
    all_tokens = (sentence_ids + 1).bincount(minlength=len(means) + 1)
    reread_tokens = all_tokens.new_zeros(len(rows), len(all_tokens)).scatter_add(1, kept + 1, torch.ones_like(kept))
    return again.where((reread_tokens == all_tokens)[:, 1:, None], means)


def _decision(logits: Tensor, label: int, labels_compete: bool) -> Tensor:
    """The log-odds of `label` in each row, or in regression the predicted amount."""
    if not labels_compete:
        return logits[:, label]
    return logits[:, label] - torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1).logsumexp(1)
