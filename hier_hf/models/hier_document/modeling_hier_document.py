"""The hierarchical document transformer: an encoder over windows, three levels above it, and a label on top."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..common.classifier import Classifier
from ..common.losses import has_target, label_loss, label_set_loss, mean_over_targets
from .configuration_hier_document import REGRESSION, HierDocumentConfig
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
        hidden_states, attentions: On request, those of the encoder's layers.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    sentence_means: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class HierDocumentModel(HierDocumentPreTrainedModel):
    """A class, several classes or a number for a document of any length."""

    processor_class = HierDocumentProcessor
    pipeline_class = DocumentClassificationPipeline
    has_baselines = True

    def __init__(self, config: HierDocumentConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        self.classifier = Classifier(self.width, config)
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
        logits = self.classify(sentence_means, paragraph_ids, document_ids, sentence_ids)
        loss = None if labels is None else self._loss(logits, labels)
        return HierDocumentOutput(loss, logits, None if loss is None else {"label": loss}, sentence_means)

    def classify(
        self, sentence_means: Tensor, paragraph_ids: Tensor, document_ids: Tensor, sentence_ids: Tensor | None = None
    ) -> Tensor:
        if self.config.aggregation == "hierarchy":
            document = self.read_levels(sentence_means, paragraph_ids, document_ids, sentence_ids).document
        else:  # The processor has made each window one sentence.
            document = mean_of_rows(sentence_means, paragraph_ids >= 0)
        if self.config.gated_levels:  # The mean of many tokens is shorter than that of a few, which tells of no class.
            document = nn.functional.rms_norm(document, (self.width,))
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
        return {"label": has_target(batch["labels"]).sum()}
