"""Settings of HAG-MoE."""

from typing import Literal

from ..common.base_config import HierConfig
from ..common.errors import InputError, check_range, did_you_mean, quoted
from ..common.reviews import POLARITIES
from .experts import EXPERTS
from .fusion import FUSIONS


class HAGMoEConfig(HierConfig):
    """Configuration of `HAGMoEModel`. The labels are two or three of negative, neutral and positive, in any order.

    Args:
        mode: "base" leaves out the routers, the experts and their losses.
        fusion: How the sentence, aspect and opinion vectors become one: a name in `fusion.FUSIONS`, or "selector".
        selector_fusions: The fusions that "selector" weights; all of them by default.
        fusion_rank: The rank of the bilinear fusion.
        expert_type: "ffn", "low_rank" or "shift".
        experts_per_group: The number of experts in each polarity's group.
        expert_width: The inner width of an "ffn" expert; half the backbone's width by default.
        expert_rank: The rank of a "low_rank" expert.
        router_temperature: Divides the expert router's scores.
        merge: "residual" classifies the fused vector plus the mixture, and "replace" the mixture alone.
        loss: "cross_entropy" or "focal".
        focal_gamma: The exponent of the focal loss.
        group_loss_weight: The weight of the group router's cross-entropy against the label.
        balance_loss_weight: The weight of the term that evens out the use of each group's experts.
        diversity_loss_weight: The weight of the term that makes the outputs of a group's experts orthogonal.
        find_aspects: Whether there is a tagging head, for reviews without aspects. On, unless `sentence_pair` is.
        tagging_loss_weight: The weight of that head's cross-entropy.
        sentence_pair: Encode the text once for each aspect, with the aspect as a second segment.
        window_tokens: The most tokens read at once, special ones included. Longer text is read in windows.
        backbone_layers: `from_backbone` keeps this many of the encoder's lowest layers, for speed; all by default.
        head_width: The encoder's states are projected to this width before the head, which makes the head smaller.
        span_threshold: A span is found where its probability, given as `span_score`, reaches this. With None,
            each word takes its likeliest tag.
        find_opinions: Whether there is a head that gives each aspect's `opinions`, and the `implicit` ones.
            `hier-hf train` turns it on where the data marks opinions.
        opinion_threshold: As `span_threshold`, for opinions.
        opinion_loss_weight: The weight of the terms that teach what an opinion is about, and its polarity.
        find_quotes: Whether there is a head that finds the clauses which give a verdict, and tells praise, problems
            and requests apart. `hier-hf train` turns it on where the data marks quotes. Without it, a `quote`
            reaches to the nearest punctuation, and whatever is negative is a problem.
        quote_threshold: A clause is quoted where the probability that it gives a verdict is about this, or more.
        problem_threshold: A problem that the model finds by itself is left out if its `score` is below this.
        spell_emoji: The encoder reads each emoji's name in its place.
        language: The name of the one language that the model reads. A head learns it from records that are marked
            `other_language`, and other text then gets a `notice` in place of findings.
        category_names: The topics for which there is a head, which gives a review's `categories`. `hier-hf train`
            takes them from data that is labelled by category.
        category_weights: For each of the user's own categories, the weights by which a quote's vector is scored, and
            under "" those for none. `hier-hf train` learns them from a sheet that gives quotes their categories. A
            category with an empty list goes by its name.
        category_context: How much a quote's whole review counts in that vector, beside the quote.
        topic_encoder: The Hub id or folder of a sentence encoder, which is loaded when quotes are put under
            categories or into topics. Without one, categories use all-MiniLM-L6-v2, and topics go by spelling.
    """

    model_type = "hag_moe"
    for_other_languages = "hag-moe-multilingual"
    default_labels = POLARITIES
    keys_to_ignore_at_inference = [
        *("loss_terms", "tag_logits", "opinion_weights", "group_probs", "expert_probs"),
        *("opinion_tag_logits", "implicit_logits", "polarity_logits", "link_logits"),
        *("verdict_logits", "quote_start_logits", "other_language_logits"),
        *("presence_logits", "category_logits"),
    ]

    mode: Literal["moe", "base"] = "moe"
    fusion: str = "gated"
    selector_fusions: list[str] | None = None
    fusion_rank: int = 64
    expert_type: str = "ffn"
    experts_per_group: int = 4
    expert_width: int | None = None
    expert_rank: int = 16
    router_temperature: float = 1.0
    merge: Literal["residual", "replace"] = "residual"
    loss: Literal["cross_entropy", "focal"] = "cross_entropy"
    focal_gamma: float = 2.0
    group_loss_weight: float = 0.5
    balance_loss_weight: float = 0.01
    diversity_loss_weight: float = 0.1
    find_aspects: bool | None = None
    tagging_loss_weight: float = 1.0
    sentence_pair: bool = False
    window_tokens: int = 128
    backbone_layers: int | None = None
    head_width: int | None = None
    span_threshold: float | None = 0.4
    find_opinions: bool = False
    opinion_threshold: float = 0.4
    opinion_loss_weight: float = 0.5
    find_quotes: bool = False
    quote_threshold: float = 0.5
    problem_threshold: float = 0.0
    spell_emoji: bool = False
    language: str | None = None
    category_names: list[str] | None = None
    category_weights: dict[str, list[float]] | None = None
    category_context: float = 0.0
    topic_encoder: str | None = None

    @property
    def auxiliary_model_ids(self) -> list[str]:
        return [self.topic_encoder] if self.topic_encoder else []

    @property
    def own_categories(self) -> list[str]:
        return list(filter(None, self.category_weights or ()))

    def __post_init__(self, **kwargs: object) -> None:
        super().__post_init__(**kwargs)
        self.window_tokens = self.within_backbone(self.window_tokens)
        if self.find_aspects is None:
            self.find_aspects = not self.sentence_pair

    def check(self) -> None:
        super().check()
        check_range(self, "fusion_rank", "experts_per_group", "expert_width", "expert_rank", "head_width", low=1)
        check_range(self, "group_loss_weight", "balance_loss_weight", "diversity_loss_weight", low=0)
        check_range(self, "tagging_loss_weight", "focal_gamma", low=0)
        check_range(self, "opinion_loss_weight", low=0)
        check_range(self, "problem_threshold", low=0, high=1)
        check_range(self, "quote_threshold", low=0.01, high=0.99)
        check_range(self, "span_threshold", "opinion_threshold", low=0.01, high=1)
        check_range(self, "router_temperature", low=0.001)
        check_range(self, "window_tokens", low=8)

        choices = [("fusion", self.fusion, [*FUSIONS, "selector"]), ("expert_type", self.expert_type, [*EXPERTS])]
        choices += [("selector_fusions", name, [*FUSIONS]) for name in self.selector_fusions or []]
        choices += [("a label", label, [*POLARITIES]) for label in self.labels]
        for setting, value, known in choices:
            if value not in known:
                raise InputError(f"{setting} cannot be {quoted(value)}. {did_you_mean(value, known)}")
        if self.find_opinions and self.sentence_pair:
            raise InputError("sentence_pair reads the text once for each aspect. Set find_opinions=false.")
        if self.find_quotes and not self.find_opinions:
            raise InputError("find_quotes needs find_opinions. Set both, or neither.")
        if self.find_aspects and self.sentence_pair:
            raise InputError(
                "sentence_pair puts the aspect into the input, so none can be found. Set find_aspects=false."
            )
