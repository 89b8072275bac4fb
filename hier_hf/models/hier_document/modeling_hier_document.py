"""The hierarchical document transformer: an encoder over windows, three levels above it, and a label on top."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..common.classification import Classifier, has_target, label_loss, label_set_loss, mean_over_targets, total_loss
from ..common.forward_options import with_usual_options
from ..common.records import REGRESSION
from ..common.tensors import mask_of_lengths
from .configuration_hier_document import HierDocumentConfig
from .hierarchy import Centring, HierDocumentPreTrainedModel, mean_of_rows
from .pipeline_hier_document import DocumentClassificationPipeline
from .processing_hier_document import HierDocumentProcessor

_CONTRAST_SCALE = 20.0
_UNRELATED_COSINE, _UNRELATED_WEIGHT = 0.23, 0.5


@dataclass
class HierDocumentOutput(ModelOutput):
    """The output of `HierDocumentModel`.

    Args:
        loss: The whole objective.
        logits: (batch, labels). In regression, (batch, 1), in the units of the labels. A contrastive model has none.
        loss_terms: `loss`, under the name "label" or "contrast".
        sentence_means: (batch, sentences, width), from which `classify` gives the logits.
        embeddings: (batch, width): each document's vector, of unit length.
        hidden_states, attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    sentence_means: Tensor | None = None
    embeddings: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class HierDocumentModel(HierDocumentPreTrainedModel):
    """One vector for a document of any length, and from it a class, several classes or a number."""

    processor_class = HierDocumentProcessor
    pipeline_class = DocumentClassificationPipeline
    has_baselines = True

    def __init__(self, config: HierDocumentConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        if not config.contrastive:
            # A few labels never wash out the noise of larger first weights.
            self.classifier = Classifier(self.width, config, first_deviation=1e-3 if config.gated_levels else None)
        if config.centred:
            self.centring = Centring(self.width)
        self.post_init()

    @with_usual_options
    def forward(
        self,
        input_ids: Tensor,
        window_lengths: Tensor,
        sentence_ids: Tensor,
        paragraph_ids: Tensor,
        document_ids: Tensor,
        labels: Tensor | None = None,
        query_ids: Tensor | None = None,
        query_window_lengths: Tensor | None = None,
        query_sentence_ids: Tensor | None = None,
    ) -> HierDocumentOutput:
        """The inputs are described at `HierDocumentPreTrainedModel`.

        Args:
            labels: Classes (batch,), with -100 for none. For several labels, ones and zeros (batch, labels), and for
                regression, numbers (batch, 1); there NaN stands for none.
            query_ids, query_window_lengths, query_sentence_ids: For a contrastive model, each document's query, laid
                out as a document of one paragraph. The other rows of the batch are its negatives.
        """
        sentence_means, _ = self.read_windows(input_ids, window_lengths, sentence_ids, paragraph_ids.shape[1])
        document = self.read_document(sentence_means, paragraph_ids, document_ids, sentence_ids)
        embeddings = functional.normalize(document.float(), dim=-1)
        logits, terms = None if self.config.contrastive else self._logits(document), {}
        if logits is not None and labels is not None:
            terms["label"] = self._loss(logits, labels)
        if query_ids is not None and query_window_lengths is not None and query_sentence_ids is not None:
            queries = self._read_queries(query_ids, query_window_lengths, query_sentence_ids)
            is_same = (query_ids[:, None] == query_ids).all(-1)
            terms["contrast"] = _contrast_loss(queries, embeddings, is_same, self.config.other_cosine is not None)
        return HierDocumentOutput(total_loss(terms), logits, terms or None, sentence_means, embeddings)

    def read_document(
        self, sentence_means: Tensor, paragraph_ids: Tensor, document_ids: Tensor, sentence_ids: Tensor
    ) -> Tensor:
        """The vector (batch, width) that the levels make of the means of `read_windows`."""
        if self.config.aggregation == "hierarchy":
            return self.read_levels(sentence_means, paragraph_ids, document_ids, sentence_ids).document
        return mean_of_rows(sentence_means, paragraph_ids >= 0)  # The processor has made each window one sentence.

    def classify(
        self, sentence_means: Tensor, paragraph_ids: Tensor, document_ids: Tensor, sentence_ids: Tensor
    ) -> Tensor:
        return self._logits(self.read_document(sentence_means, paragraph_ids, document_ids, sentence_ids))

    def _read_queries(self, input_ids: Tensor, window_lengths: Tensor, sentence_ids: Tensor) -> Tensor:
        counts = sentence_ids.amax(1).clamp(min=0) + 1
        paragraph_ids = mask_of_lengths(counts, int(counts.max())).long() - 1
        means, _ = self.read_windows(input_ids, window_lengths, sentence_ids, paragraph_ids.shape[1])
        queries = self.read_document(means, paragraph_ids, paragraph_ids[:, :1], sentence_ids)
        return functional.normalize(queries.float(), dim=-1)

    def _logits(self, document: Tensor) -> Tensor:
        if self.config.gated_levels:  # The mean of many tokens is shorter than that of a few, which tells of no class.
            document = functional.rms_norm(document, (self.width,))
        if self.config.centred:
            document = self.centring(document)
        logits = self.classifier(self.dropout(document))
        if self.config.problem_type == REGRESSION:
            return logits.float() * self.config.target_scale + self.config.target_mean
        return logits

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        config = self.config
        if config.problem_type == REGRESSION:
            return mean_over_targets(((logits - labels.nan_to_num()) / config.target_scale).square()[:, 0], labels)
        return (label_set_loss if config.is_multi_label else label_loss)(logits, labels, config)

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {} if self.config.contrastive else {"label": has_target(batch["labels"]).sum()}


def _contrast_loss(queries: Tensor, documents: Tensor, is_same: Tensor, has_other: bool) -> Tensor:
    """Each query has to find its document among those of the batch, and each document its query.

    `is_same` (batch, batch) marks equal queries, which are no negatives for each other. With `has_other`, "none of
    these" is a further choice, which has to win once the document's own query is taken away.
    """
    logits, own = _CONTRAST_SCALE * (documents @ queries.T).float(), torch.arange(len(queries), device=queries.device)
    logits = logits.masked_fill(is_same & (own[:, None] != own), -torch.inf)
    finding_documents = functional.cross_entropy(logits.T, own)
    if not has_other:
        return (functional.cross_entropy(logits, own) + finding_documents) / 2
    is_repeat = is_same.tril(-1).any(1) & ~is_same
    choices = functional.pad(
        logits.masked_fill(is_repeat, -torch.inf), (0, 1), value=_CONTRAST_SCALE * _UNRELATED_COSINE
    )
    finding_none = functional.cross_entropy(
        choices.scatter(1, own[:, None], -torch.inf), torch.full_like(own, len(own))
    )
    return functional.cross_entropy(choices, own) + _UNRELATED_WEIGHT * (finding_none + finding_documents)
