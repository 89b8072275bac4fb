"""Reviews to tensors: windows over the text, and each aspect's place in one of them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from torch import Tensor

from ..common.base_processor import HierProcessor
from ..common.classification import NO_TARGET
from ..common.errors import InputError, quoted
from ..common.records import Span
from ..common.reviews import (
    POLARITIES,
    Review,
    Verdict,
    check_review,
    marks_all_aspects,
    marks_all_opinions,
    marks_all_quotes,
)
from ..common.tensors import Window, centred_windows, pad_lists
from .configuration_hag_moe import HAGMoEConfig
from .heads import VERDICTS, spans_to_tags, verdict_of
from .words import ReviewExample, offsets_in_original, spelled_out

Value = TypeVar("Value")


class HAGMoEProcessor(HierProcessor):
    """Turns reviews into the inputs of `HAGMoEModel`. The settings are those of `HAGMoEConfig`."""

    config_class = HAGMoEConfig
    model_input_names = ["input_ids", "attention_mask", "text_mask", "aspect_spans"]

    window_tokens: int
    sentence_pair: bool
    find_aspects: bool
    find_opinions: bool
    find_quotes: bool
    category_names: list[str] | None
    spell_emoji: bool
    language: str | None

    def check(self, record: object) -> Review:
        return check_review(record, self.max_characters)

    def unknown_text(self, record: Review) -> list[str]:
        return super().unknown_text({"text": self._as_read(record["text"])})

    def _as_read(self, text: str) -> str:
        return spelled_out(text) if self.spell_emoji else text

    def encode(self, records: Sequence[Review]) -> list[ReviewExample]:
        encodings = self._tokenize([self._as_read(record["text"]) for record in records])
        examples = []
        for record, encoding in zip(records, encodings, strict=True):
            offsets = offsets_in_original(record["text"], encoding.offsets) if self.spell_emoji else encoding.offsets
            examples.append(example := ReviewExample(record, encoding, offsets))
            example.spans = [example.token_span(aspect) for aspect in example.record.get("aspects", [])]
            if self.sentence_pair and example.spans:
                self._cut_into_pairs(example)
            else:
                self._cut_into_windows(example)
        return examples

    def _cut_into_windows(self, example: ReviewExample) -> None:
        ids, size = example.encoding.ids, self.window_tokens - len(self._opening) - len(self._closing)
        example.windows = centred_windows(len(ids), size)
        example.aspect_windows = [example.window_of(span) for span in example.spans]
        for index, span in enumerate(example.spans):
            window = example.windows[example.aspect_windows[index]]
            if span[0] < window.start or span[1] > window.end:
                example.aspect_windows[index] = len(example.windows)
                example.windows.append(_window_around(example, index, size))
        example.rows = [self._opening + ids[start:end] + self._closing for start, end, _, _ in example.windows]

    def _cut_into_pairs(self, example: ReviewExample) -> None:
        ids = example.encoding.ids
        for index, (first, last) in enumerate(example.spans):
            second = self._between + ids[first:last] + self._closing
            window = _window_around(example, index, self.window_tokens - len(self._opening) - len(second))
            example.aspect_windows.append(index)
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
            shifts = [self.column_shift(example.windows[index]) for index in example.aspect_windows]
            places = zip(example.aspect_windows, example.spans, shifts, strict=True)
            rows.append([(at, start + shift, end + shift) for at, (start, end), shift in places] or [(-1, -1, -1)])
        return pad_lists(rows, -1, depth=3)

    def collate_targets(self, examples: Sequence[ReviewExample]) -> dict[str, Tensor]:
        labels = [
            [self._label_id(aspect["label"]) if "label" in aspect else NO_TARGET for aspect in aspects]
            for aspects in (example.record.get("aspects", []) for example in examples)
        ]
        # A review without a label can be annotated too: an empty list of aspects teaches that there are none.
        states_no_aspects = any(example.record.get("aspects") == [] for example in examples)
        targets = self._category_targets([example.record for example in examples])
        other_language = [int("other_language" in example.record) for example in examples]
        has_labels = any(label != NO_TARGET for row in labels for label in row)
        if not (targets or states_no_aspects or has_labels or any(other_language)):
            return {}
        if self.language:
            targets["other_language"] = pad_lists([other_language], NO_TARGET)[0]
        targets["labels"] = pad_lists(labels, NO_TARGET)
        targets["aspect_tags"] = pad_lists(list(map(self._aspect_tags, examples)), NO_TARGET, depth=3)
        if self.find_opinions:
            width = max(len(row) for example in examples for row in example.rows)
            rows = [self._opinion_targets(example, width) | self._quote_targets(example) for example in examples]
            targets |= {name: pad_lists([row[name] for row in rows], NO_TARGET, depth=3) for name in rows[0]}
        return targets

    def _category_targets(self, reviews: Sequence[Review]) -> dict[str, Tensor]:
        """A review that lists its categories is taken to speak of no others."""
        if not self.category_names or not any("categories" in review for review in reviews):
            return {}
        presence, labels = [], []
        for review in reviews:
            given = {one["category"]: one.get("label") for one in review.get("categories", [])}
            absent = 0 if "categories" in review and "partial" not in review else NO_TARGET
            presence.append([1 if name in given else absent for name in self.category_names])
            labels.append(
                [self._label_id(label) if (label := given.get(name)) else NO_TARGET for name in self.category_names]
            )
        return {
            "category_presence": pad_lists(presence, NO_TARGET),
            "category_polarities": pad_lists(labels, NO_TARGET),
        }

    def _aspect_tags(self, example: ReviewExample) -> list[list[int]]:
        length = len(example.offsets)
        if not (self.find_aspects and marks_all_aspects(example.record)):
            return self._in_windows(example, None)
        spans = example.spans
        if self.find_quotes and marks_all_quotes(example.record):  # What is only mentioned is not worth finding.
            spans = [span for span, aspect in zip(spans, example.record["aspects"], strict=True) if "quote" in aspect]
        return self._in_windows(example, spans_to_tags(example.words, spans, length))

    def _quote_targets(self, example: ReviewExample) -> dict[str, list[list[int]]]:
        """`verdicts` and `quote_starts`. Where no quote is marked, opinion words still show what their clause does."""
        if not self.find_quotes:
            return {}
        review, length = example.record, len(example.offsets)
        verdicts = [VERDICTS.index("none") if marks_all_quotes(review) else NO_TARGET] * length
        starts = [NO_TARGET] * length
        entries: list[tuple[Verdict, Sequence[Any]]] = [
            (one, one.get("opinions", [])) for one in review.get("aspects", [])
        ]
        entries += [(opinion, [opinion]) for opinion in review.get("implicit", [])]
        for entry, opinions in entries:
            marked: Sequence[Any] = [entry["quote"]] if "quote" in entry else opinions
            for words in marked:
                first, end = example.token_span(words)
                if (verdict := verdict_of(words if "label" in words else entry)) is not None:
                    verdicts[first:end] = [verdict] * (end - first)
                if "quote" in entry:
                    starts[first:end] = [1] + [0] * (end - first - 1)
        return {"verdicts": self._in_windows(example, verdicts), "quote_starts": self._in_windows(example, starts)}

    def _opinion_targets(self, example: ReviewExample, width: int) -> dict[str, list[list[int]]]:
        """The model's four `opinion_` arguments. All but the tags have targets on the tokens of opinions alone."""
        review, length = example.record, len(example.offsets)
        aspects = review.get("aspects", [])
        implicit, polarities = [NO_TARGET] * length, [NO_TARGET] * length
        spans_by_owner: list[list[Span]] = []
        owners: list[Mapping[str, Any]] = [*aspects, {"opinions": review.get("implicit", [])}]
        for owner in owners:
            spans_by_owner.append([example.token_span(opinion) for opinion in owner.get("opinions", [])])
            for opinion, (start, end) in zip(owner.get("opinions", []), spans_by_owner[-1], strict=True):
                implicit[start:end] = [int("term" not in owner)] * (end - start)
                if label := opinion.get("label", owner.get("label")):
                    polarities[start:end] = [POLARITIES.index(label)] * (end - start)

        links = [[NO_TARGET] * width for _ in range(max(1, len(aspects)))]
        for row, own_spans, index in zip(links, spans_by_owner, example.aspect_windows, strict=False):
            window, own_tokens = example.windows[index], {token for span in own_spans for token in range(*span)}
            for token in range(window.start, window.end):
                if implicit[token] != NO_TARGET:
                    row[token + self.column_shift(window)] = int(token in own_tokens)

        spans = {span for own_spans in spans_by_owner for span in own_spans}
        tags = spans_to_tags(example.words, spans, length) if marks_all_opinions(review) else None
        return {
            "opinion_tags": self._in_windows(example, tags),
            "opinion_implicit": self._in_windows(example, implicit),
            "opinion_polarities": self._in_windows(example, polarities),
            "opinion_links": links,
        }

    def _in_windows(self, example: ReviewExample, targets: Sequence[int] | None) -> list[list[int]]:
        """A row for each window, with the targets of the tokens that it answers for."""
        rows = [[NO_TARGET] * len(row) for row in example.rows]
        if targets is not None:
            for row, window in zip(rows, example.windows, strict=True):
                row[self.own_columns(window)] = targets[window.own_start : window.own_end]
        return rows

    def in_text_order(self, example: ReviewExample, rows: Sequence[Sequence[Value]]) -> list[Value]:
        """A value for each token of the text, from a row for each window. Rows that pad the batch are passed over."""
        windows = zip(rows, example.windows, strict=False)
        return [value for row, window in windows for value in row[self.own_columns(window)]]

    def own_columns(self, window: Window) -> slice:
        """Where in its row the tokens lie that `window` answers for."""
        shift = self.column_shift(window)
        return slice(window.own_start + shift, window.own_end + shift)

    def column_shift(self, window: Window) -> int:
        """What to add to a token's index in the text to get its column in the row of `window`."""
        return len(self._opening) - window.start


def _window_around(example: ReviewExample, aspect_index: int, size: int) -> Window:
    """A window of at most `size` tokens, centred on one aspect. It answers for no token's tag."""
    (first, last), length = example.spans[aspect_index], len(example.offsets)
    if last - first > size:
        term = example.record["aspects"][aspect_index]["term"]
        raise InputError(f"aspect {quoted(term)} does not fit a window. Shorten it, or raise window_tokens.")
    start = max(0, min((first + last - size) // 2, length - size))
    return Window(start, min(length, start + size), length, length)
