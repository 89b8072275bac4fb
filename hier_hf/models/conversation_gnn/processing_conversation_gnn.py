"""Conversations to tensors: tokens, and what can be seen of each pair of messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, Literal

import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from ..common.classification import NO_TARGET
from ..common.conversations import Conversation, ConversationProcessor, Message, truncated_messages
from ..common.errors import InputError, located
from ..common.records import Record
from ..common.tensors import pad_lists
from ..common.times import read_time
from ..common.transcripts import irc_messages, is_irc_log, split_lines
from .configuration_conversation_gnn import ConversationGNNConfig
from .pair_features import describe_pairs, pair_feature_names
from .scorers import antecedent_class
from .turns import Kind, Turn, TurnReader, Vocabulary, true_threads

# A message's position is relative: the number of bits in its distance from its speaker's previous message.
NUM_POSITIONS = 9

MentionSpan = tuple[int, int, int]


@dataclass
class GraphExample:
    """A conversation's `turns`. In a live one, `offset` turns came earlier, and `before` are their last."""

    record: Conversation
    turns: list[Turn]
    before: Sequence[Turn] = ()
    offset: int = 0

    @property
    def num_tokens(self) -> int:
        return sum(len(turn.ids) for turn in self.turns)

    @property
    def truncated(self) -> list[Record]:
        return truncated_messages(((turn.tokens, turn.tokens_read) for turn in self.turns), self.offset)


def _head_offsets(example: GraphExample) -> list[int]:
    """A word of the parse is its first token. An edge to a word that was not read is left out."""
    offsets = []
    for message, turn in zip(example.record["messages"], example.turns, strict=True):
        places = {at: place for place, span in enumerate(turn.offsets) for at in range(*span)}
        edges = [pair for pair in message.get("dependencies", []) if places.keys() >= set(pair)]
        heads = {places[word]: places[head] for word, head in edges}
        offsets += [heads.get(place, place) - place for place in range(len(turn.ids))]
    return offsets


def check_graph_message(message: Message, index: int) -> None:
    with located(f"message {index}"):
        if "time" in message:
            read_time(message["time"])
        if any(link > index for link in message.get("known_links", [])):
            raise InputError("known_links names a later message, and nothing here looks ahead. Remove that link.")


class ConversationGNNProcessor(ConversationProcessor):
    """Turns conversations into the inputs of `ConversationGNNModel`. The settings are those of its configuration."""

    config_class = ConversationGNNConfig
    model_input_names = ["input_ids", "token_kinds", "message_lengths", "role_ids", "position_ids", "pair_features"]
    model_input_names += ["edges", "known_links"]

    window: int
    message_tokens: int
    roles: list[str]
    edge_types: list[str]
    pronouns: list[str]
    time_resolution: int
    long_gaps: bool
    capitalised_names: bool
    dependency_edges: bool

    def __init__(self, tokenizer: PreTrainedTokenizerBase, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__(tokenizer, {**(settings or {}), "labels": []})

    def check(self, record: object) -> Conversation:
        """Besides the usual forms, it takes a raw IRC log, as one string or as a list of its lines."""
        lines = split_lines(record) if isinstance(record, str) else record
        if isinstance(lines, list) and all(isinstance(line, str) for line in lines) and is_irc_log(lines):
            record, _ = irc_messages([line.rstrip("\r\n") for line in lines])
        conversation = super().check(record)
        for index, message in enumerate(conversation["messages"]):
            check_graph_message(message, index)
        return conversation

    @cached_property
    def _words(self) -> frozenset[str]:
        """The tokenizer's whole words, without the mark that some put in front of one."""
        return frozenset(token.lstrip("\u0120\u2581").casefold() for token in self.tokenizer.get_vocab())

    @cached_property
    def pair_feature_names(self) -> list[str]:
        """What each column of `pair_features` says of a message and an earlier one."""
        return pair_feature_names(self.read_turns([{"text": ""}], self.turn_reader())[0], self.long_gaps)

    def turn_reader(self) -> TurnReader:
        name_id = self.tokenizer.mask_token_id or self.tokenizer.unk_token_id or 0
        vocabulary = Vocabulary(
            self._opening, self._closing, name_id, self._words, set(self.pronouns), self.roles, self.capitalised_names
        )
        return TurnReader(vocabulary, self.message_tokens, 2 * self.window, self.time_resolution)

    def read_turns(self, messages: Sequence[Message], reader: TurnReader) -> list[Turn]:
        return list(map(reader.read, messages, self.tokenize_texts(messages)))

    def tokenize_texts(self, messages: Sequence[Message]) -> list[Encoding]:
        return self._tokenize([message["text"] for message in messages]) if messages else []

    def size_of(self, encoding: Encoding) -> int:
        """A text's tokens. An unknown one may stand for a whole run of base64, and so counts as its characters."""
        unknown = self.tokenizer.unk_token_id
        if unknown not in encoding.ids:
            return len(encoding)
        spans = zip(encoding.ids, encoding.offsets, strict=True)
        return sum(max(1, end - start) if token == unknown else 1 for token, (start, end) in spans)

    def encode(self, records: Sequence[Conversation]) -> list[GraphExample]:
        return [
            GraphExample(record, list(map(self.turn_reader().read, record["messages"], encodings)))
            for record, encodings in zip(records, self._tokenize_messages(records), strict=True)
        ]

    def collate(self, examples: Sequence[GraphExample]) -> dict[str, Tensor]:
        runs = [example.turns for example in examples]
        pairs = [
            describe_pairs([*e.before, *e.turns], len(e.before), self.window, self.edge_types, self.long_gaps)
            for e in examples
        ]
        features, edges = (
            pad_sequence(list(map(torch.from_numpy, part)), batch_first=True) for part in zip(*pairs, strict=True)
        )
        positions = [[min(turn.since_own.bit_length(), NUM_POSITIONS - 1) for turn in turns] for turns in runs]
        parse = {"head_offsets": pad_lists(list(map(_head_offsets, examples)), 0)} if self.dependency_edges else {}
        return parse | {
            "input_ids": pad_lists([list(chain.from_iterable(turn.ids for turn in turns)) for turns in runs], 0),
            "token_kinds": pad_lists([list(chain.from_iterable(turn.kinds for turn in turns)) for turns in runs], 0),
            "message_lengths": pad_lists([[len(turn.ids) for turn in turns] for turns in runs], 0),
            "role_ids": pad_lists([[turn.role for turn in turns] for turns in runs], 0),
            "position_ids": pad_lists(positions, 0),
            "pair_features": features,
            "edges": edges,
            "known_links": self._band(examples, "known_links"),
        }

    def collate_targets(self, examples: Sequence[GraphExample]) -> dict[str, Tensor]:
        records = [example.record for example in examples]
        has_references = any("coreference" in record for record in records)
        if not has_references and not any("links" in message for record in records for message in record["messages"]):
            return {}
        threads = [true_threads(record["messages"]) for record in records]
        targets = {"labels": self._band(examples, "links"), "threads": pad_lists(threads, -1)}
        if has_references:
            rows = [
                antecedent_targets(example.record, example.turns, self.window)
                if "coreference" in example.record
                else []
                for example in examples
            ]
            most = max(sum(turn.kinds.count(Kind.PRONOUN) for turn in example.turns) for example in examples)
            targets["antecedents"] = pad_lists([row + [[]] * (most - len(row)) for row in rows], NO_TARGET, depth=3)
        return targets

    def _band(self, examples: Sequence[GraphExample], key: Literal["links", "known_links"]) -> Tensor:
        """The links under `key` that lie in the window, by distance. A message with known links has no targets."""
        band = torch.zeros(
            len(examples), max(len(example.turns) for example in examples), self.window + 1, dtype=torch.bool
        )
        places = [
            (row, index, distance)
            for row, example in enumerate(examples)
            for index, message in enumerate(example.record["messages"])
            if key == "known_links" or not message.get("known_links")
            for link in message.get(key, [])
            if 0 <= (distance := example.offset + index - link) <= self.window
        ]
        band[torch.tensor(places, dtype=torch.long).view(-1, 3).unbind(1)] = True
        return band


def clusters_by_mention(conversation: Mapping[str, Any]) -> dict[MentionSpan, list[MentionSpan]]:
    """For each mention, as (message, start, end), all those of its cluster in the order of the text."""
    clusters = (
        sorted({(mention["message"], mention["start"], mention["end"]) for mention in cluster})
        for cluster in conversation.get("coreference", [])
    )
    return {mention: cluster for cluster in clusters for mention in cluster}


def antecedent_targets(conversation: Mapping[str, Any], turns: Sequence[Turn], window: int) -> list[list[int]]:
    """For each pronoun, the classes of its antecedents: [0] where it has none, and [] where none is in reach.

    Another pronoun is a target only where no other mention is, since "it" tells a user nothing of what "it" is.
    """
    clusters, starts = clusters_by_mention(conversation), [0, *accumulate(len(turn.ids) for turn in turns)]
    targets = []
    for index, turn in enumerate(turns):
        for position, last in turn.pronouns():
            pronoun = (index, turn.offsets[position][0], turn.offsets[last][1])
            earlier = [mention for mention in clusters.get(pronoun, []) if mention < pronoun]
            names, pronouns = list[int](), list[int]()
            for message, start, end in earlier:
                span = _token_span(turns[message], start, end) if index - message <= window else None
                if span and (
                    found := antecedent_class(starts[index] + position - starts[message] - span[0], len(span))
                ):
                    (pronouns if (span[0], span[-1]) in turns[message].pronouns() else names).append(found)
            targets.append((names or pronouns) if earlier else [0])
    return targets


def _token_span(turn: Turn, start: int, end: int) -> range | None:
    """The tokens of a mention, if they were read and are whole words."""
    inside = [position for position, (left, right) in enumerate(turn.offsets) if left < end and start < right]
    if inside and turn.kinds[inside[0]] >= Kind.WORD and turn.kinds[inside[-1] + 1] != Kind.PIECE:
        return range(inside[0], inside[-1] + 1)
    return None
