"""The hierarchical document transformer: an encoder over windows, three levels above it, and a label on top."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..common.losses import NO_TARGET, label_loss, mean_over_targets
from .configuration_hier_document import MULTI_LABEL, REGRESSION, HierDocumentConfig
from .hierarchy import HierDocumentPreTrainedModel, mean_of_rows
from .pipeline_hier_document import DocumentClassificationPipeline
from .processing_hier_document import HierDocumentProcessor


@dataclass
class HierDocumentOutput(ModelOutput):
    """
    Args:
        loss: The whole objective.
        logits: (batch, labels). In regression, (batch, 1), in the units of the labels.
        loss_terms: `loss`, under the name "label".
        sentence_means: (batch, sentences, width), from which `classify` gives the logits.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    sentence_means: Tensor | None = None


class HierDocumentModel(HierDocumentPreTrainedModel):
    """A class, several classes or a number for a document of any length."""

    processor_class = HierDocumentProcessor
    pipeline_class = DocumentClassificationPipeline
    has_baselines = True

    def __init__(self, config: HierDocumentConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        self.classifier = nn.Linear(self.width, config.num_labels)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        window_lengths: Tensor,
        sentence_ids: Tensor,
        paragraph_ids: Tensor,
        document_ids: Tensor,
        labels: Tensor | None = None,
    ) -> HierDocumentOutput:
        """The inputs are described at `HierDocumentPreTrainedModel`.

        Args:
            labels: Classes (batch,), with -100 for none. For several labels, ones and zeros (batch, labels), and for
                regression, numbers (batch, 1); there NaN stands for none.
        """
        sentence_means, _ = self.read_windows(input_ids, window_lengths, sentence_ids, paragraph_ids.shape[1])
        logits = self.classify(sentence_means, paragraph_ids, document_ids)
        loss = None if labels is None else self._loss(logits, labels)
        return HierDocumentOutput(loss, logits, None if loss is None else {"label": loss}, sentence_means)

    def classify(self, sentence_means: Tensor, paragraph_ids: Tensor, document_ids: Tensor) -> Tensor:
        if self.config.aggregation == "hierarchy":
            document = self.read_levels(sentence_means, paragraph_ids, document_ids).document
        else:  # The processor has made each window one sentence.
            document = mean_of_rows(sentence_means, paragraph_ids >= 0)
        logits = self.classifier(self.dropout(document))
        if self.config.problem_type == REGRESSION:
            return logits.float() * self.config.target_scale + self.config.target_mean
        return logits

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        config = self.config
        if config.problem_type == REGRESSION:
            losses = ((logits - labels.nan_to_num()) / config.target_scale).square()
        elif config.problem_type == MULTI_LABEL:
            smoothed = labels.nan_to_num() * (1 - config.label_smoothing) + config.label_smoothing / 2
            weights = labels.new_tensor([(config.class_weights or {}).get(label, 1.0) for label in config.labels])
            losses = nn.functional.binary_cross_entropy_with_logits(
                logits.float(), smoothed, pos_weight=weights, reduction="none"
            )
        else:
            return label_loss(logits, labels, config)
        return mean_over_targets(losses.mean(1), _marks(labels))

    def count_targets(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"label": (_marks(batch["labels"]) != NO_TARGET).sum()}


def _marks(labels: Tensor) -> Tensor:
    """(batch,), with -100 for a document without a target."""
    return labels[:, 0].isnan() * NO_TARGET if labels.is_floating_point() else labels
