"""Reviews to tensors: windows over the text, and each aspect's place in one of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, itemgetter

from tokenizers import Encoding
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.base_processor import HierProcessor
from ..common.errors import InputError, quoted
from ..common.losses import NO_TARGET
from ..common.padding import pad_lists
from ..common.records import MAX_CHARACTERS, Record, Span
from ..common.windows import Window, centred_windows
from .configuration_hag_moe import HAGMoEConfig
from .reviews import POLARITIES, check_review
from .tagging import find_words, spans_to_tags


@dataclass
class ReviewExample:
    """A tokenised review. `spans` are its aspects in tokens of the whole text, and `homes` their windows."""

    record: Record
    encoding: Encoding
    spans: list[Span] = field(default_factory=list)
    homes: list[int] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    rows: list[list[int]] = field(default_factory=list)

    @property
    def num_tokens(self) -> int:
        return sum(map(len, self.rows))

    @cached_property
    def offsets(self) -> list[Span]:
        return self.encoding.offsets

    @cached_property
    def words(self) -> list[Span]:
        return find_words(self.record["text"], self.offsets, self.encoding.word_ids)

    def token_span(self, aspect: Record) -> Span:
        """Every token that the aspect overlaps."""
        first = bisect_right(self.offsets, aspect["start"], key=itemgetter(1))
        end = bisect_left(self.offsets, aspect["end"], key=itemgetter(0))
        if first >= end:
            raise InputError(f"aspect {quoted(aspect['term'])} has no character that the tokenizer reads. Remove it.")
        return first, end

    def character_span(self, span: Span) -> Span:
        """The characters of a token span, without the space that some tokenizers count as part of a word."""
        start, end = self.offsets[span[0]][0], self.offsets[span[1] - 1][1]
        return end - len(self.record["text"][start:end].lstrip()), end

    def home_of(self, span: Span) -> int:
        """The window that answers for the middle of a token span."""
        return bisect_right(self.windows, (span[0] + span[1] - 1) // 2, key=attrgetter("own_start")) - 1


class HAGMoEProcessor(HierProcessor):
    """Turns reviews into the inputs of `HAGMoEModel`. The settings are those of `HAGMoEConfig`."""

    config_class = HAGMoEConfig
    model_input_names = ["input_ids", "attention_mask", "text_mask", "aspect_spans"]

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str] = POLARITIES,
        window_tokens: int = 128,
        sentence_pair: bool = False,
        find_aspects: bool = True,
        max_characters: int = MAX_CHARACTERS,
    ) -> None:
        super().__init__(tokenizer, labels)
        self.window_tokens = window_tokens
        self.sentence_pair = sentence_pair
        self.find_aspects = find_aspects and not sentence_pair
        self.max_characters = max_characters

    def check(self, record: object) -> Record:
        return check_review(record, self.max_characters)

    def encode(self, records: Sequence[Record]) -> list[ReviewExample]:
        encodings = self._tokenize([record["text"] for record in records])
        examples = [ReviewExample(record, encoding) for record, encoding in zip(records, encodings, strict=True)]
        for example in examples:
            example.spans = [example.token_span(aspect) for aspect in example.record.get("aspects", [])]
            if self.sentence_pair and example.spans:
                self._cut_into_pairs(example)
            else:
                self._cut_into_windows(example)
        return examples

    def _cut_into_windows(self, example: ReviewExample) -> None:
        ids, size = example.encoding.ids, self.window_tokens - len(self._opening) - len(self._closing)
        example.windows = centred_windows(len(ids), size)
        example.homes = [example.home_of(span) for span in example.spans]
        for index, span in enumerate(example.spans):
            home = example.windows[example.homes[index]]
            if span[0] < home.start or span[1] > home.end:
                example.homes[index] = len(example.windows)
                example.windows.append(_window_round(example, index, size))
        example.rows = [self._opening + ids[start:end] + self._closing for start, end, _, _ in example.windows]

    def _cut_into_pairs(self, example: ReviewExample) -> None:
        ids = example.encoding.ids
        for index, (first, last) in enumerate(example.spans):
            second = self._between + ids[first:last] + self._closing
            window = _window_round(example, index, self.window_tokens - len(self._opening) - len(second))
            example.homes.append(index)
            example.windows.append(window)
            example.rows.append(self._opening + ids[window.start : window.end] + second)

    def collate(self, examples: Sequence[ReviewExample]) -> dict[str, Tensor]:
        lead = len(self._opening)
        batch = {
            "input_ids": pad_lists([example.rows for example in examples], -1, depth=3),
            "aspect_spans": self.collate_spans(examples),
        }
        batch["attention_mask"] = (batch["input_ids"] >= 0).long()
        batch["input_ids"][batch["input_ids"] < 0] = self.tokenizer.pad_token_id or 0

        positions = batch["input_ids"].new_tensor(range(batch["input_ids"].shape[-1]))
        text_ends = lead + pad_lists([[w.end - w.start for w in example.windows] for example in examples], 0)[..., None]
        batch["text_mask"] = ((positions >= lead) & (positions < text_ends)).long()
        if self.sentence_pair:
            second = (positions >= text_ends + len(self._between)) * batch["attention_mask"]
            batch["token_type_ids"] = second * self._second_type
        return batch

    def collate_spans(self, examples: Sequence[ReviewExample]) -> Tensor:
        """The model's `aspect_spans`."""
        rows = []
        for example in examples:
            shifts = [self.column_shift(example.windows[home]) for home in example.homes]
            places = zip(example.homes, example.spans, shifts, strict=True)
            rows.append([(home, start + shift, end + shift) for home, (start, end), shift in places] or [(-1, -1, -1)])
        return pad_lists(rows, -1, depth=3)

    def collate_targets(self, examples: Sequence[ReviewExample]) -> dict[str, Tensor]:
        labels = [
            [self._label_id(aspect["label"]) if "label" in aspect else NO_TARGET for aspect in aspects]
            for aspects in (example.record.get("aspects", []) for example in examples)
        ]
        # A review with an empty list of aspects is annotated: it teaches the tagger that there are none.
        states_no_aspects = any(example.record.get("aspects") == [] for example in examples)
        if not states_no_aspects and all(label == NO_TARGET for row in labels for label in row):
            return {}
        targets = {"labels": pad_lists(labels, NO_TARGET)}
        if self.find_aspects:
            targets["aspect_tags"] = pad_lists([self._tag_rows(example) for example in examples], NO_TARGET, depth=3)
        return targets

    def _tag_rows(self, example: ReviewExample) -> list[list[int]]:
        rows = [[NO_TARGET] * len(row) for row in example.rows]
        if "aspects" in example.record:
            tags = spans_to_tags(example.words, example.spans, len(example.offsets))
            for row, window in zip(rows, example.windows, strict=True):
                row[self.own_columns(window)] = tags[window.own_start : window.own_end]
        return rows

    def own_columns(self, window: Window) -> slice:
        """Where in its row the tokens lie that `window` answers for."""
        shift = self.column_shift(window)
        return slice(window.own_start + shift, window.own_end + shift)

    def column_shift(self, window: Window) -> int:
        """What to add to a token's index in the text to get its column in the row of `window`."""
        return len(self._opening) - window.start


def _window_round(example: ReviewExample, aspect_index: int, size: int) -> Window:
    """A window of at most `size` tokens, centred on one aspect. It answers for no token's tag."""
    (first, last), length = example.spans[aspect_index], len(example.offsets)
    if last - first > size:
        term = example.record["aspects"][aspect_index]["term"]
        raise InputError(f"aspect {quoted(term)} does not fit a window. Shorten it, or raise window_tokens.")
    start = max(0, min((first + last - size) // 2, length - size))
    return Window(start, min(length, start + size), length, length)
