"""Settings of the section-routed LED."""

from dataclasses import field
from typing import Any, Literal

from transformers import GenerationConfig, PreTrainedConfig

from ..common.base_config import HierConfig
from ..common.errors import InputError, check_names, check_range, did_you_mean, located, quoted
from ..common.papers import BOILERPLATE_PATTERN
from .bases import as_led_config, is_stock_summariser, stock_settings
from .key_sentences import SENTENCE_WEIGHTS, WORD_WEIGHTS
from .selection import ROLE_PATTERNS, ROLE_SHARES, ROLES, check_pattern

ENCODER_TARGETS = ("query", "key", "value", "query_global", "key_global", "value_global", "output")
DECODER_TARGETS = ("q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2")
_OTHER_NAMES = {"q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "output"}


class SectionLEDConfig(HierConfig):
    """Configuration of `SectionLEDModel`.

    Args:
        writes: Whether it writes its summaries. Otherwise it chooses the paper's key sentences, and takes no more of
            its base than the tokenizer.
        roles: The roles of sections, and so the experts. The last is that of the title and of any other heading.
        role_patterns: Pairs of a role and a regular expression. The first that is found in a heading, which is in
            lower case and without its number, gives the role.
        boilerplate_pattern: Sections with such a heading are the first to go when a paper is too long.
        read_back_matter: Whether boilerplate, appendices and checklists are read.
        selection: What is read of a paper beyond `input_tokens`: the start of each section, the sentences that are
            likeliest to matter, or the paper's start.
        role_shares: With "section_starts", one of each of these roles may keep this many times what others do.
        sentence_weights, word_weights: For key sentences, the weight of each feature in a sentence's score, and in the
            logarithm of how often the abstract uses a word. With no `word_weights`, what is read goes by scores alone.
        checks_sentences: The pipeline keeps a written sentence only if one or two of the paper's support it, and else
            gives the paper's own.
        entailment_model: The Hub id or folder of the model that judges a reworded sentence. Without one, none is kept.
        markers: Whether each section starts with the token `<sec:ROLE>`, which has global attention.
        routing: Whether each role has its own expert. Without it there is one.
        role_loss_weight: The weight of the cross-entropy of a head that predicts the role at each marker.
        rank: The rank of each LoRA expert.
        alpha: An expert's output is scaled by `alpha / rank`.
        targets: The encoder's projections that get experts, of query, key, value and output. Each of the first three
            includes its global twin.
        expert_layers: Only this many of the encoder's top layers get experts. No gradient then goes below them, so
            the markers stay the embeddings of their names.
        decoder_targets: The decoder's layers that get one shared LoRA; none by default.
        decoder_rank: The rank of that LoRA, if it is not `rank`. Its scale is the experts'.
        freeze_base: Whether the base's own weights stay as they are.
        attention_window: The width of the band of local attention; an LED's own by default, and 1,024 for BART.
        input_tokens: The most tokens read of a paper. Results say how many of each section that were.
        summary_tokens: The most tokens of a summary, in training and in generation.
        supported_targets: Training leaves out each sentence of an abstract that has a number which is not in what was
            read. Such a sentence teaches the model to make numbers up.
        generation: Fields of `GenerationConfig`, over four beams with, unless `copy_bonus` is set, no trigram repeated.
        copy_bonus: In the pipeline, added to the logit of a token that goes on as the paper does. With it, even at 0,
            no three tokens are repeated more often than they were read.
        least_length_share: In the pipeline, the `min_new_tokens` of `generation` is at most this share of the tokens
            read, so that a short paper's summary is not padded out.
        whole_sentences: The pipeline leaves out a repeated sentence, and a last one that the token limit cut short.
        cpu_bf16: The pipeline writes in bfloat16 on a CPU that has it. That is faster, but the wording may then differ
            with the machine and with the other papers of a batch.
        adapters_only: Save the adapters alone, as a few megabytes that name their base.
        base_name: The Hub id or folder that `from_backbone` was given.
        base_checksum: Of that base's weights, so that adapters are never put on other ones.
        first_marker_id: The token id of the first role's marker, which `from_backbone` takes from the tokenizer.
    """

    model_type = "section_led"
    for_other_languages = "a model trained on a backbone in that language"
    default_backbone_type = "led"
    keys_to_ignore_at_inference = ["loss_terms", "role_logits"]

    writes: bool = True
    roles: list[str] = field(default_factory=lambda: list(ROLES))
    role_patterns: list[list[str]] = field(default_factory=lambda: [list(pair) for pair in ROLE_PATTERNS])
    boilerplate_pattern: str = BOILERPLATE_PATTERN
    role_shares: dict[str, float] = field(default_factory=ROLE_SHARES.copy)
    markers: bool = True
    routing: bool = True
    role_loss_weight: float = 0.1
    rank: int = 8
    alpha: float = 16.0
    targets: list[str] = field(default_factory=lambda: ["query", "value"])
    decoder_targets: list[str] = field(default_factory=list)
    freeze_base: bool = True
    attention_window: int | None = None
    input_tokens: int = 16_384
    summary_tokens: int = 512
    generation: dict[str, Any] = field(default_factory=dict)
    adapters_only: bool = False
    base_name: str | None = None
    base_checksum: str | None = None
    first_marker_id: int | None = None
    read_back_matter: bool = False
    selection: Literal["section_starts", "key_sentences", "paper_start"] = "section_starts"
    sentence_weights: dict[str, float] = field(default_factory=SENTENCE_WEIGHTS.copy)
    word_weights: dict[str, float] | None = field(default_factory=WORD_WEIGHTS.copy)
    checks_sentences: bool = True
    entailment_model: str | None = None
    expert_layers: int | None = None
    decoder_rank: int | None = None
    supported_targets: bool = True
    copy_bonus: float | None = None
    least_length_share: float | None = None
    whole_sentences: bool = False
    cpu_bf16: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.input_tokens = min(self.input_tokens, self.text_config.max_encoder_position_embeddings)
        self.summary_tokens = min(self.summary_tokens, self.text_config.max_decoder_position_embeddings - 1)
        if self.attention_window is not None:
            self.text_config.attention_window = [self.attention_window] * self.text_config.encoder_layers

    @classmethod
    def backbone_config(cls, name: str) -> Any:
        return as_led_config(super().backbone_config(name), name)

    @classmethod
    def of_stock_model(cls, name: str, config: PreTrainedConfig) -> Any:
        if not is_stock_summariser(config):
            return None
        settings = stock_settings(name, config)
        return cls(text_config=as_led_config(config, name), base_name=name, **settings)

    @property
    def auxiliary_model_ids(self) -> list[str]:
        return [self.entailment_model] if self.entailment_model and self.writes else []

    @property
    def plain_layers(self) -> int:
        """How many of the encoder's lowest layers have no experts."""
        return max(0, self.text_config.encoder_layers - self.expert_layers) if self.expert_layers else 0

    @property
    def num_experts(self) -> int:
        return len(self.roles) if self.routing else 1

    @property
    def encoder_targets(self) -> list[str]:
        named = {_OTHER_NAMES.get(name, name) for name in self.targets}
        return [name for name in ENCODER_TARGETS if name in named or name.removesuffix("_global") in named]

    def check(self) -> None:
        super().check()
        check_range(self, "rank", "decoder_rank", "expert_layers", low=1)
        check_range(self, "least_length_share", low=0, high=1)
        check_range(self, "role_loss_weight", "alpha", "copy_bonus", low=0)
        check_range(self, "input_tokens", "summary_tokens", low=4)
        if self.attention_window is not None and (self.attention_window < 2 or self.attention_window % 2):
            raise InputError(f"attention_window cannot be {self.attention_window}. Give an even number from 2.")
        if not self.markers and (self.routing or self.role_loss_weight):
            raise InputError("routing and the role loss need markers. Set routing to false and role_loss_weight to 0.")
        if self.adapters_only and not self.freeze_base:
            raise InputError("adapters_only would lose what the base has learnt. Unset it, or set freeze_base.")
        if self.class_weights:
            raise InputError("a summariser has no classes to weight. Leave class_weights out.")
        for name, known in [("targets", (*ENCODER_TARGETS, *_OTHER_NAMES)), ("decoder_targets", DECODER_TARGETS)]:
            with located(name):
                check_names(dict.fromkeys(getattr(self, name)), known)
        with located("generation"):
            check_names(self.generation, [name for name in GenerationConfig().to_dict() if not name.startswith("_")])
        self._check_roles()

    def _check_roles(self) -> None:
        if not self.roles or len(set(self.roles)) < len(self.roles):
            raise InputError(f"roles must be names that differ from each other, but are {self.roles}.")
        if min(self.role_shares.values(), default=1) <= 0:
            raise InputError("role_shares must be above 0.")
        with located("role_patterns"):
            for pair in self.role_patterns:
                if len(pair) != 2:
                    raise InputError(f"{quoted(pair)} must be a pair: [role, pattern].")
                if pair[0] not in self.roles:
                    raise InputError(f"{quoted(pair[0])} is none of the roles. {did_you_mean(pair[0], self.roles)}")
                check_pattern(pair[1])
        with located("boilerplate_pattern"):
            check_pattern(self.boilerplate_pattern)
