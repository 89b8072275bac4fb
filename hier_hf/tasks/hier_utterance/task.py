"""Conversation classification with the hierarchical utterance transformer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from typing_extensions import Self

from ...data.io.reading import ReadContext
from ...evaluation.calibration import FEWEST_LABELS, fitted_settings
from ...evaluation.intervals import Score
from ...evaluation.items import Item
from ...evaluation.results import Evaluation, Heatmap, length_bands, number_units
from ...hub.card import Description
from ...models.common.conversations import speaker_of
from ...models.common.errors import InputError
from ...models.common.records import MULTI_LABEL, Record, label_list
from ...models.hier_utterance.configuration_hier_utterance import HierUtteranceConfig
from ...models.hier_utterance.modeling_hier_utterance import HierUtteranceModel
from ...models.hier_utterance.processing_hier_utterance import conversation_label, is_marked, target_labels
from ..base import NO_LABEL, FewLabels, Predict, Schedule
from ..conversations import SUMMARY, ConversationTask, truncation_warnings
from . import tickets
from .augmentation import UntidyChats
from .report import TicketPage
from .views import TAB, attention_matrix

_PICTURED_TURNS = 12


class ConversationClassificationTask(ConversationTask[HierUtteranceConfig]):
    name = "hier-utterance"
    model_class = HierUtteranceModel
    tab = TAB
    page_class = TicketPage
    augmentation_class = UntidyChats
    label_help = "Give each conversation or each utterance a label; data.columns.label names a table's column."
    few_labels = FewLabels(
        below=1000,
        from_backbone=Schedule(
            200, (4, 20), 2, 1e-4, {"head": 1e-3}, 1.0, {"pooling": "mean", "num_layers": 1, "feedforward_width": 384}
        ),
        from_model=Schedule(200, (4, 20), 2, 5e-5, {"head": 5e-4}, frozen_share=1.0),
    )
    description = Description(
        title="a hierarchical utterance transformer",
        summary=(
            "Labels each turn of a conversation, each window of turns, or the whole. Trained on outcomes, it also "
            "gives a ticket: why they came, how it ended and whether they were upset, each with its turn."
        ),
        diagram="""
            each utterance -> encoder -> one vector, + position + speaker
                           -> transformer over turns -> labels for turns, windows or the whole; a ticket
        """,
        limits=(
            "It reads text alone: tone of voice and timing are not seen, and speakers count by order, not by name.",
            "An utterance is cut at `utterance_tokens`, and the result lists those that were under `truncated`.",
            "The attention of `explain=True` shows where the model looks, which need not be why it decides.",
        ),
        example={
            "messages": [
                {"speaker": "Customer", "text": "My parcel has not arrived."},
                {"speaker": "Agent", "text": "I am sorry. What is the order number?"},
            ]
        },
    )

    def check(self, raw: Any, reading: ReadContext, config: HierUtteranceConfig) -> Record:
        conversation = super().check(raw, reading, config)
        messages = conversation["messages"]
        if (outcome := reading.label(conversation.pop("outcome", None))) is not None:
            conversation["outcome"] = reading.one_spelling(outcome)
        for message in messages if reading.options.marks is not None else ():
            message.setdefault("marks", reading.options.marks)
        unlabelled = sum("label" not in message for message in messages)
        if reading.with_labels and reading.options.labels_from_end and unlabelled == len(messages):
            _label_from_end(messages, reading.options.labels_from_end)
            reading.counts["conversations labelled by the distance to their end"] += 1
        elif 0 < unlabelled < len(messages):
            reading.counts["utterances without a label, read as context only"] += unlabelled
        return conversation

    def labels_of(self, record: Record) -> list[str]:
        """Its outcome counts where it has no other label."""
        return _labels_of(record) or label_list(record.get("outcome"))

    def count_targets(self, records: Sequence[Record]) -> int:
        """A label that every row of a conversation repeats counts once."""
        return sum(
            1
            if conversation_label(record) is not None
            else sum("label" in message for message in record["messages"]) or "outcome" in record
            for record in records
        )

    def targets_of(self, record: Record, config: HierUtteranceConfig) -> list[str]:
        targets = target_labels(record, config.layout, config.window_size, config.window_stride)
        names = [name for label in targets if label is not None for name in label_list(label) or [NO_LABEL]]
        return names + label_list(record.get("outcome") if config.outcomes else None)

    def require_targets(self, records: Sequence[Record], config: HierUtteranceConfig) -> None:
        self.require_labels(records)
        if not any(map(_labels_of, records)) and (not config.outcomes or config.labels == self.config_class().labels):
            raise InputError(
                "it has outcomes alone, which need a model that gives tickets, such as the ready-made hier-utterance. "
                "Train --from that, or for a plain classifier, set data.columns.conversation_label=outcome."
            )
        if not any(self.targets_of(record, config) for record in records):
            raise InputError(
                f'its labels do not fit the layout "{config.layout}". Set model.layout, or give other data.'
            )

    def settings_from(self, records: Sequence[Record], given: dict[str, Any]) -> dict[str, Any]:
        """Unless it is given, the layout is "utterance" where labels vary inside a conversation."""
        outcomes = sorted({record["outcome"] for record in records if "outcome" in record})
        per_conversation = all(conversation_label(record) is not None for record in records if self.labels_of(record))
        layout = given.get("layout", "conversation" if per_conversation else "utterance")
        if layout == "conversation":
            labels = [conversation_label(record) for record in records]
        else:
            labels = [message.get("label") for record in records for message in record["messages"]]
        problem_type = MULTI_LABEL if any(isinstance(label, list) for label in labels) else None
        names = sorted({name for label in labels for name in label_list(label)})
        endings = {"outcomes": outcomes if layout == "utterance" else [], "outcome_temperature": 1.0}
        return {"layout": layout, "problem_type": problem_type, "labels": names, **endings}

    def kept_settings(
        self, start: HierUtteranceConfig, records: Sequence[Record], given: dict[str, Any]
    ) -> dict[str, Any]:
        """Outcomes alone leave the labels of turns as they are. If they are all known, none of the others is lost."""
        if not start.outcomes or any(map(_labels_of, records)):
            return {}
        kept = ["labels", "problem_type", "score_temperature", "label_thresholds", "label_biases"]
        if all(record["outcome"] in start.outcomes for record in records if "outcome" in record):
            kept.append("outcomes")
        return {name: getattr(start, name) for name in kept}

    def freeze_untaught(self, model: Any, records: Sequence[Record]) -> None:
        if model.config.outcomes and not any(map(_labels_of, records)):
            model.requires_grad_(False).outcome_head.requires_grad_()

    def class_names(self, config: HierUtteranceConfig) -> list[str]:
        return config.labels + config.outcomes

    def uncalibrated(self, records: Sequence[Record], config: HierUtteranceConfig) -> dict[str, Any]:
        of_labels = super().uncalibrated(records, config) if any(map(_labels_of, records)) else {}
        has_outcomes = config.outcomes and any("outcome" in record for record in records)
        return of_labels | ({"outcome_temperature": 1.0} if has_outcomes else {})

    def calibration(self, predict: Predict, records: Sequence[Record], config: HierUtteranceConfig) -> dict[str, Any]:
        results = predict(records)
        items, endings = self._labelled_items(records, results, config), tickets.labelled_items(records, results)
        fitted = fitted_settings(items, config.labels) if len(items) >= FEWEST_LABELS else {}
        if len(endings) >= FEWEST_LABELS:
            fitted["outcome_temperature"] = fitted_settings(endings, config.outcomes)["score_temperature"]
        return {"labels": len(items) + len(endings), **fitted}

    def training_records(
        self, records: Sequence[Record], reading: ReadContext, config: HierUtteranceConfig
    ) -> list[Record]:
        """The conversations that hold a target.

        Where labels lie on turns, a long conversation is cut into pieces, which bounds a batch and mixes it. One that
        teaches an outcome stays whole.
        """
        if config.layout != "conversation":
            records = [piece for record in records for piece in _pieces(record, config)]
        kept = [record for record in records if self.targets_of(record, config)]
        if len(kept) < len(records):
            reading.counts["conversations or pieces without a label, not trained on"] += len(records) - len(kept)
        return kept

    def decides_on_turns(self, config: HierUtteranceConfig) -> bool:
        return config.layout != "conversation"

    def items(self, record: Record, result: Record) -> list[Item]:
        """The conversation, each of its turns, or each window, which stands at its last turn."""
        if "label" in result:
            return [
                Item(
                    record, "conversation", {}, result["label"], result.get("score"), conversation_label(record), result
                )
            ]
        by_turn = {window["end"] - 1: window for window in result.get("windows", [])}
        items = []
        for turn, entry in by_turn.items() or enumerate(result["messages"]):
            message = record["messages"][turn]
            place = {"turn": turn, "text": message["text"]}
            items.append(Item(record, "turn", place, entry["label"], entry.get("score"), message.get("label"), entry))
        return items

    def summing_up(self, unit: str, config: HierUtteranceConfig) -> Self:
        if unit != "conversation" or not config.outcomes:
            return super().summing_up(unit, config)
        task = self.with_unit(unit)
        task.has_summary = True
        return task

    def summary_items(self, record: Record, result: Record) -> list[Item]:
        return tickets.items(record, result)

    def table_columns(self, config: HierUtteranceConfig) -> dict[str, type]:
        if self.unit:
            return dict(tickets.COLUMNS)
        return super().table_columns(config) | ({"scores": str} if config.is_multi_label else {})

    def cells(self, item: Item) -> Record:
        """Several labels have their scores in the same order."""
        labels = item.label if isinstance(item.label, list) else []
        return super().cells(item) | {"scores": "; ".join(f"{item.entry['scores'][name]:.2f}" for name in labels)}

    def cell_maker(
        self, pipe: Any, results: Callable[[], Iterable[Record]], options: Record
    ) -> Callable[[Item], Record]:
        of_ticket = tickets.cell_maker(pipe, results, options)
        return lambda item: of_ticket(item) if item.kind == SUMMARY else self.cells(item)

    def _labelled_items(
        self, records: Sequence[Record], results: Sequence[Record], config: HierUtteranceConfig
    ) -> list[Item]:
        items = [item for item in self.all_items(records, results) if item.gold is not None]
        if config.is_multi_label:
            return list(map(_as_marked, items))
        if any(isinstance(item.gold, list) for item in items):
            raise InputError("some labels are lists, and this model gives one label. Give one for each.")
        return items

    def evaluate(self, predict: Predict, records: Sequence[Record], config: HierUtteranceConfig) -> Evaluation:
        conversations = [record for record in records if self.targets_of(record, config)]
        results = predict(conversations)
        if items := self._labelled_items(conversations, results, config):
            of_items = Evaluation.of_label_sets if config.is_multi_label else Evaluation.of_classes
            evaluation = of_items(items, (id(item.record) for item in items), config.labels)
            evaluation.scores |= tickets.scores(conversations, results)
        else:
            items = tickets.labelled_items(conversations, results)
            evaluation = Evaluation.of_classes(items, range(len(items)), config.outcomes)
        evaluation.predicted, evaluation.predictions = conversations, results
        evaluation.slices["accuracy by length"] = _accuracy_by_length(items)
        evaluation.warnings += truncation_warnings(results, config.utterance_tokens)

        pictured = max(conversations, key=lambda record: min(len(record["messages"]), _PICTURED_TURNS))
        if attention := _attention_picture(pictured["messages"][:_PICTURED_TURNS], predict):
            evaluation.plots["attention"] = attention
        return evaluation


def _labels_of(record: Record) -> list[str]:
    labelled = (part for part in [record, *record["messages"]] if "label" in part)
    return [label for part in labelled for label in label_list(part["label"]) or [NO_LABEL]]


def _as_marked(item: Item) -> Item:
    """An item with lists of labels, less those that its message does not mark."""
    message = {} if item.turn is None else item.record["messages"][item.turn]
    scores = {label: score for label, score in item.entry["scores"].items() if is_marked(label, message)}
    labels = [label for label in item.label if is_marked(label, message)]
    return replace(item, label=labels, gold=label_list(item.gold), entry={**item.entry, "scores": scores})


def _label_from_end(messages: list[Record], shares: dict[str, float]) -> None:
    """A turn takes the nearest label that reaches it. The last turn always takes the nearest of all."""
    nearest_first = sorted(shares, key=shares.__getitem__)
    for later_turns, message in enumerate(reversed(messages)):
        message["label"] = next(label for label in nearest_first if later_turns / len(messages) < shares[label])


def _pieces(conversation: Record, config: HierUtteranceConfig) -> Iterator[Record]:
    """Runs of about `context_turns` that between them hold every target once."""
    is_whole = len(conversation["messages"]) <= config.context_turns
    dropped = ("links",) if is_whole or "outcome" in conversation else ("links", "is_reason")
    turns = [
        {key: value for key, value in one.items() if not key.endswith(dropped)} for one in conversation["messages"]
    ]
    if config.outcomes and "outcome" in conversation:
        yield {"messages": turns, "outcome": conversation["outcome"]}
    elif config.layout == "utterance":
        for start in range(0, len(turns), config.context_turns):
            yield {"messages": turns[start : start + config.context_turns]}
    else:
        windows = config.windows(len(turns))
        count = max(1, (config.context_turns - config.window_size) // config.window_stride + 1)
        for first in range(0, len(windows), count):
            group = windows[first : first + count]
            yield {"messages": turns[group[0].start : group[-1].end]}


def _accuracy_by_length(items: Sequence[Item]) -> dict[str, Score]:
    scores = {}
    for name, band in length_bands([len(item.record["messages"]) for item in items], "turns").items():
        right, units = [items[i].is_right for i in band], number_units(id(items[i].record) for i in band)
        scores[name] = Score.share(right, units)
    return scores


def _attention_picture(messages: list[Record], predict: Predict) -> Heatmap | None:
    turns = [{"text": message["text"], "speaker": speaker_of(message)} for message in messages]
    [result] = predict([{"messages": turns}], explain=True)
    if not (values := attention_matrix(result, _PICTURED_TURNS)):
        return None
    names = [f"{index}. {turn['speaker'] or ''}: {turn['text']}" for index, turn in enumerate(turns[: len(values)])]
    columns = [str(index) for index in range(len(values))]
    return Heatmap("Attention, over layers and heads", values, names, columns, "turn", "looks at turn", shows_text=True)
