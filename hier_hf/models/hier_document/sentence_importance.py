"""What each sentence does to a document's decision, found by leaving it out."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_TRIED_SENTENCES = 64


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
