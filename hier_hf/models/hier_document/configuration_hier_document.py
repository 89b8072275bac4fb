"""Settings of the hierarchical document transformer."""

from typing import Literal

from ..common.base_config import HierConfig
from ..common.errors import InputError, check_range
from ..common.records import REGRESSION

MAX_TOKENS = 262_144


class HierDocumentConfig(HierConfig):
    """Configuration of `HierDocumentModel`, `HierDocumentForQuestionAnswering` and `HierDocumentForPreTraining`.

    Args:
        window_tokens: The most tokens that the encoder reads together, special ones and the question included.
        language: The language whose rules split raw text into sentences.
        num_heads: The heads of the attention among sentences and among paragraphs; the backbone's number by default.
        token_positions: The size of the table for a token's place in its sentence. Later places share its last row.
        sentence_positions: The same for a sentence's place in its paragraph.
        paragraph_positions: The same for a paragraph's place in its document.
        document_positions: The same for a document's place among several.
        max_tokens: A longer document is refused.
        problem_type: One label for a document, any number of labels, or a number.
        target_mean: In regression, the model predicts `(label - target_mean) / target_scale`.
        target_scale: See `target_mean`.
        aggregation: "hierarchy", or the baseline "windows": the mean over windows, with no levels.
        gated_levels: Whether each level is added to the mean of its tokens, through a gate that starts at zero. The
            document's vector then starts as the backbone's own mean, and each sentence learns how much it counts.
        level_width: The width inside the levels; the backbone's by default. A small one makes a small model.
        contrastive: Whether the model has no classes of its own, and learns to put a document near its `query`.
        name_scale: What the cosines with classes' names are multiplied by, to give their logits.
        other_cosine: A document that is no nearer than this to any name goes under `other`. With a value, a contrastive
            model also learns to keep below a fixed cosine with every query but its own.
        centred: Whether the head sees each vector less the mean of those of training. It helps a frozen encoder.
        first_tokens: A baseline: read only this many tokens from the start. Results say what was left out.
        hierarchy_pretrained: Whether the levels have been through `HierDocumentForPreTraining`, which sets it.
        zero_shot: Refuse to start from such a model.
        answer_tokens: The longest answer.
        supporting_contexts: How many contexts every answer rests on, where that is known. The best sentence of each
            of that many is then a supporting fact, and none of any other is.
        reader: How questions are read. "joined" lets the contexts share windows, keeps the span head of a base that
            has one, and can say that there is no answer. "apart" gives each context its own windows.
        passages_read: Of more passages than this, only that many are read: those that retrieval ranks best.
        passage_encoder: A sentence encoder, by its Hub id or folder, with which retrieval goes by meaning too.
        reranker: A cross-encoder, by its Hub id or folder, which reads the best few passages with the question.
        entailment_model: A cross-encoder for NLI, which gives a second opinion on each yes or no, from its evidence.
        can_abstain: Whether there is a head that says if the texts hold an answer. `hier-hf train` turns it on where
            the recipe has an `unanswerable_share`.
        null_span: Whether such a model scores each span against its window's first token, which stands for "no
            answer" as in models for SQuAD 2.0, and gives its verdict from the place that it points at.
        answer_threshold: The answer is "" where the chance that the texts hold one is below this; or with
            `answer_calibration`, where the chance that it is right is.
        answer_calibration: The weight of each signal in those chances, as `scripts/fit_answer_calibration.py` prints.
        retrieval_penalty: What the log-odds of that chance lose where retrieval chose the passages, since the best of
            many often looks good by luck.
        missing_name_penalty: What they lose besides, where the texts of those passages lack a name of the question.
        mask_share: The share of tokens that pretraining hides.
    """

    model_type = "hier_document"
    keys_to_ignore_at_inference = ["loss_terms", "sentence_means", "start_logits", "end_logits", "support_logits"]
    keys_to_ignore_at_inference += ["embeddings", "answerable_logits"]
    inherited_settings = ("problem_type",)

    window_tokens: int = 256
    language: str = "en"
    num_heads: int | None = None
    token_positions: int = 128
    sentence_positions: int = 64
    paragraph_positions: int = 128
    document_positions: int = 16
    max_tokens: int = MAX_TOKENS
    problem_type: Literal["single_label_classification", "multi_label_classification", "regression"] | None = None
    target_mean: float = 0.0
    target_scale: float = 1.0
    aggregation: Literal["hierarchy", "windows"] = "hierarchy"
    gated_levels: bool = True
    level_width: int | None = None
    contrastive: bool = False
    name_scale: float = 30.0
    other_cosine: float | None = None
    centred: bool = False
    first_tokens: int | None = None
    hierarchy_pretrained: bool = False
    zero_shot: bool = False
    answer_tokens: int = 30
    supporting_contexts: int | None = None
    reader: Literal["apart", "joined"] = "joined"
    passages_read: int | None = 4
    passage_encoder: str | None = None
    reranker: str | None = None
    entailment_model: str | None = None
    can_abstain: bool = False
    null_span: bool = True
    answer_threshold: float = 0.5
    answer_calibration: dict[str, float] | None = None
    retrieval_penalty: float = 0.0
    missing_name_penalty: float = 0.0
    mask_share: float = 0.15

    def __post_init__(self, **kwargs: object) -> None:
        if self.problem_type == REGRESSION:
            kwargs["labels"] = ["value"]
        super().__post_init__(**kwargs)
        self.window_tokens = self.within_backbone(self.window_tokens)

    @property
    def auxiliary_model_ids(self) -> list[str]:
        return [name for name in (self.passage_encoder, self.reranker, self.entailment_model) if name]

    def check(self) -> None:
        super().check()
        check_range(self, "token_positions", "sentence_positions", "paragraph_positions", "document_positions", low=1)
        check_range(self, "num_heads", "max_tokens", "first_tokens", "answer_tokens", "supporting_contexts", low=1)
        check_range(self, "retrieval_penalty", "missing_name_penalty", low=0)
        check_range(self, "window_tokens", low=16)
        check_range(self, "target_scale", "name_scale", low=1e-12)
        check_range(self, "level_width", "passages_read", low=2)
        check_range(self, "mask_share", "answer_threshold", low=0, high=1)
        if self.zero_shot and self.hierarchy_pretrained:
            raise InputError(
                "zero_shot is set, and this hierarchy is pretrained. Start from a plain backbone, or unset zero_shot."
            )
