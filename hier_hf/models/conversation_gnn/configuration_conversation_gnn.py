"""Settings of the conversation GNN."""

from dataclasses import field
from typing import Literal

from ..common.base_config import HierConfig
from ..common.conversations import MAX_MESSAGES
from ..common.errors import InputError, check_heads, check_names, check_range, did_you_mean, quoted
from .history_ranking import HISTORY_WEIGHTS
from .pair_features import EDGE_RULES

ROLES = ("user", "assistant", "system")
EDGE_TYPES = ("temporal", "topic", "continuation", "clarification")
PRONOUNS = ("it", "its", "he", "him", "his", "she", "her", "they", "them", "their")


class ConversationGNNConfig(HierConfig):
    """Configuration of `ConversationGNNModel`.

    Args:
        message_encoder: "graph" is a small encoder that learns from scratch, and takes only the backbone's tokenizer.
            "pretrained" is the backbone itself, which should be a sentence encoder.
        scorer: "gated" adds what the text and the threads say to what the pair features say. "joint" is one MLP over
            text and features, which knows no threads and gives no `relevance`.
        pretrained_tokens: Whether `from_backbone` starts the token table from the backbone's, by its main components.
        token_width, message_width: The widths of the two levels.
        token_heads, message_heads: The heads of the graph attention at each level.
        head_width: The width of a graph attention head; as wide as its layer by default. 32 suits a CPU.
        token_layers: The layers over the token graph.
        window: How many messages back a message can attend and link.
        message_tokens: The most tokens read of a message, special ones included. Results list what was cut.
        roles: The roles that have an embedding. Any other counts as the first.
        edge_types: The edges of the message graph, by their names in `pair_features.EDGE_RULES`.
        pronouns: The words whose antecedents are sought.
        time_resolution: Times are rounded down to this many seconds, so that a model trained on a clock without
            seconds reads one with them alike.
        long_gaps: Whether the pair features tell gaps of hours and of days from a gap of one hour.
        capitalised_names: Whether a speaker's name that is also a word counts wherever it starts with a capital.
        dependency_edges: Whether the token graph also joins the words that a message's `dependencies` join.
        exit_confidence: In prediction, a message whose best parent has this score by the pair features alone skips
            the scorer's later stages.
        relevance_vote: When a message joins a thread, how far its chance of sharing that thread counts beside its
            chance of answering one of its messages.
        subject_cost: How much likelier a cut must make a long thread's words, as a logarithm, for it to fall into
            subjects there. Higher gives fewer cuts, and None gives none. A stream cuts nothing.
        history_weights: What each signal counts for in `select_context`; see `history_ranking`. With None, history is
            ranked by reply links and embeddings alone.
        reads_text, cross_attention, pair_features: Turn one off to see what it gives.
        contrastive_weight, ranking_weight, triplet_weight, reference_weight, thread_weight: The weights of those loss
            terms.
        negatives: How many hard, medium and easy negatives are drawn for each message.
        related_negatives: Whether medium negatives come from the most similar other thread of the batch, and not from
            the other threads of the window.
        relevance_boost: Under `HierTrainer`, the relevance term's weight falls from 1 plus this, to 1.
        curriculum: Under `HierTrainer`, the shares of the run until which only recent links are targets, and until
            which topic references join them. None trains on all from the start.
        temperature_schedule: Under `HierTrainer`, the temperature at the start and at the end; otherwise it is 1.
        revealed_share: Under `HierTrainer`, the share of messages whose links are given as known, not as targets.
        max_messages: A longer conversation is refused.
    """

    model_type = "conversation_gnn"
    keys_to_ignore_at_inference = ["loss_terms", "embeddings", "token_weights", "reference_logits", "state"]
    keys_to_ignore_at_inference += ["relevance", "ranking", "meanings"]

    message_encoder: Literal["graph", "pretrained"] = "graph"
    scorer: Literal["joint", "gated"] = "gated"
    pretrained_tokens: bool = False
    token_width: int = 256
    message_width: int = 128
    token_heads: int = 8
    message_heads: int = 4
    head_width: int | None = None
    token_layers: int = 2
    window: int = 50
    message_tokens: int = 128
    roles: list[str] = field(default_factory=lambda: list(ROLES))
    edge_types: list[str] = field(default_factory=lambda: list(EDGE_TYPES))
    pronouns: list[str] = field(default_factory=lambda: list(PRONOUNS))
    time_resolution: int = 60
    long_gaps: bool = True
    capitalised_names: bool = True
    dependency_edges: bool = False
    exit_confidence: float | None = None
    relevance_vote: float = 0.9
    subject_cost: float | None = 13.0
    history_weights: dict[str, float] | None = field(default_factory=HISTORY_WEIGHTS.copy)
    reads_text: bool = True
    cross_attention: bool = True
    pair_features: bool = True
    contrastive_weight: float = 0.1
    ranking_weight: float = 0.1
    triplet_weight: float = 0.05
    reference_weight: float = 1.0
    thread_weight: float = 1.0
    negatives: list[int] = field(default_factory=lambda: [4, 4, 2])
    related_negatives: bool = True
    relevance_boost: float = 0.5
    curriculum: list[float] | None = field(default_factory=lambda: [0.2, 0.5])
    temperature_schedule: list[float] | None = None
    revealed_share: float = 0.0
    max_messages: int = MAX_MESSAGES
    tokens_per_pass: int = 4096

    @property
    def backbone_depth(self) -> int:
        return super().backbone_depth if self.message_encoder == "pretrained" else self.token_layers

    def check(self) -> None:
        super().check()
        check_range(self, "token_width", "message_width", "token_heads", "message_heads", "head_width", low=1)
        check_range(self, "token_layers", "window", "time_resolution", "max_messages", low=1)
        check_range(self, "message_tokens", low=3, high=512)
        check_range(self, "contrastive_weight", "ranking_weight", "triplet_weight", "reference_weight", low=0)
        check_range(self, "relevance_boost", "thread_weight", "relevance_vote", "subject_cost", low=0)
        check_range(self, "revealed_share", "exit_confidence", low=0, high=1)
        check_names(self.history_weights or {}, HISTORY_WEIGHTS)
        if self.message_encoder == "pretrained" and (self.dependency_edges or self.pretrained_tokens):
            raise InputError('dependency_edges and pretrained_tokens are for message_encoder="graph". Leave them out.')
        for name in self.edge_types:
            if name not in EDGE_RULES:
                raise InputError(f"edge_types cannot hold {quoted(name)}. {did_you_mean(name, EDGE_RULES)}")
        for name, count, low, high in [
            ("curriculum", 2, 0, 1),
            ("temperature_schedule", 2, 0.5, 2),
            ("negatives", 3, 0, 100),
        ]:
            values = getattr(self, name)
            if values is not None and (len(values) != count or not all(low <= value <= high for value in values)):
                raise InputError(f"{name} cannot be {values}. Give {count} numbers from {low} to {high}.")
        check_heads("token_heads", self.token_heads, self.token_width)
        if not (self.roles and self.edge_types and sum(self.negatives) and (self.reads_text or self.pair_features)):
            raise InputError(
                "roles, edge_types and negatives each need an entry, and reads_text or pair_features must be on."
            )
