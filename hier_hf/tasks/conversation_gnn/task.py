"""Reply links, threads and pronouns with the conversation GNN."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from typing_extensions import Self

from ...data.io.reading import ReadContext
from ...data.io.times import readable_times
from ...evaluation.intervals import Score
from ...evaluation.items import Item
from ...evaluation.link_metrics import THREAD_METRICS, LinkF1
from ...evaluation.results import Evaluation, number_units
from ...hub.card import Description
from ...models.common.errors import InputError
from ...models.common.records import Record, identity
from ...models.conversation_gnn.configuration_conversation_gnn import ConversationGNNConfig
from ...models.conversation_gnn.modeling_conversation_gnn import ConversationGNNModel
from ...models.conversation_gnn.processing_conversation_gnn import check_graph_message, clusters_by_mention
from ...models.conversation_gnn.turns import connected_threads
from ...reports.tables import beginning
from ..base import FewLabels, Predict, Schedule
from ..conversations import SUMMARY, ConversationTask, shown_time, truncation_warnings
from .augmentation import PlainerChats
from .digest import COLUMNS, digest
from .report import DigestPage
from .views import TAB

_PRONOUN_ACCURACY = "pronoun_accuracy"
_WINDOWS_IN_A_PIECE = 3


class ContextRankingTask(ConversationTask[ConversationGNNConfig]):
    name = "conversation-gnn"
    model_class = ConversationGNNModel
    tab = TAB
    page_class = DigestPage
    augmentation_class = PlainerChats
    main_metric = LinkF1.key
    has_classes = False
    label_help = "Messages need links (in a table, a reply_to column), or conversations need coreference."
    few_labels = FewLabels(
        below=5000,
        from_backbone=Schedule(200, (4, 20), 2, 5e-4, {"head": 2e-3}),
        from_model=Schedule(60, (2, 8), 2, 1e-4, {"head": 3e-4}, frozen_share=1.0),
    )
    description = Description(
        title="a conversation GNN",
        summary=(
            "Ranks the earlier messages that each message answers, and from those gives threads and the history "
            "worth keeping for a prompt. Trained on coreference, it also says what each pronoun points to."
        ),
        diagram="""
            each message -> encoder -> graph attention over earlier messages
                         -> pair features, then text, then threads -> ranked parents, threads and history
        """,
        limits=(
            "A parent is sought among the last `window` messages. History is chosen from the whole chat.",
            "It leans on who speaks, who is named and when. Without those, its threads are much less sure.",
            "A head that was never trained gives no output, and results list it under `untrained`.",
        ),
        example={
            "messages": [
                {"speaker": "ann", "text": "My laptop will not boot, is it the disk?"},
                {"speaker": "bo", "text": "Anyone for lunch?"},
                {"speaker": "cy", "text": "ann: does it show an error?"},
            ]
        },
        packages=("torch-geometric",),
    )

    def check(self, raw: Any, reading: ReadContext, config: ConversationGNNConfig) -> Record:
        conversation = super().check(raw, reading, config)
        timed = [message for message in conversation["messages"] if "time" in message]
        times = readable_times([message["time"] for message in timed], reading.options.time_format)
        for message, time in zip(timed, times, strict=True):
            message["time"] = time
        for index, message in enumerate(conversation["messages"]):
            check_graph_message(message, index)
            for link in message.get("links", []) if reading.with_labels else []:
                if not 0 <= index - link <= config.window:
                    where = "to a later message" if link > index else f"more than {config.window} messages back"
                    reading.counts[f"links {where}, not learned from and scored as missed"] += 1
        return conversation

    def labels_of(self, record: Record) -> list[str]:
        links = ["self-link" if link == index else "link" for index, link in _true_links(record)]
        return links + ["mention"] * sum(map(len, record.get("coreference", [])))

    def require_targets(self, records: Sequence[Record], config: ConversationGNNConfig) -> None:
        self.require_labels(records)
        if not self.metric_names(records, config):
            raise InputError("it has no links, and no pronoun with an antecedent in an earlier message.")

    def metric_names(self, records: Sequence[Record], config: ConversationGNNConfig) -> list[str]:
        names = [metric.key for metric in (LinkF1, *THREAD_METRICS)] if any(map(_true_links, records)) else []
        return [*names, _PRONOUN_ACCURACY] if any(any(_pronouns(record, config)) for record in records) else names

    def training_records(
        self, records: Sequence[Record], reading: ReadContext, config: ConversationGNNConfig
    ) -> list[Record]:
        """A long log is cut into pieces that each start with a window of context. One with coreference stays whole."""
        return [
            piece for record in records for piece in ([record] if "coreference" in record else _pieces(record, config))
        ]

    def items(self, record: Record, result: Record) -> list[Item]:
        """Each message's best parent, and each pronoun's antecedent. A link that was given as known has no gold."""
        items, clusters = [], clusters_by_mention(record)
        for index, (message, entry) in enumerate(zip(record["messages"], result["messages"], strict=True)):
            place = {"message": index, "text": message["text"]}
            for best in entry.get("parents", [])[:1]:
                gold = None if message.get("known_links") else message.get("links") or None
                items.append(Item(record, "link", place, best["index"], best["score"], gold, entry))
            for pronoun in entry.get("pronouns", []):
                span = {"start": pronoun["start"], "end": pronoun["end"]}
                cluster, found = clusters.get((index, span["start"], span["end"])), pronoun.get("antecedent", {})
                items.append(Item(record, "pronoun", place | span, found, pronoun["score"], cluster, pronoun))
        return items

    def table_columns(self, config: ConversationGNNConfig) -> dict[str, type]:
        if self.unit:
            return dict(COLUMNS)
        return {"thread": int, "parent": int, "parent_text": str, "score": float, "pronouns": str}

    def summing_up(self, unit: str, config: ConversationGNNConfig) -> Self:
        return self.with_unit(unit) if unit == "thread" else super().summing_up(unit, config)

    def summary_items(self, record: Record, result: Record) -> list[Item]:
        threads = digest(record["messages"], [entry.get("thread") for entry in result["messages"]])
        return [Item(record, SUMMARY, {}, thread["title"], None, None, dict(thread)) for thread in threads]

    def turn_items(self, record: Record, result: Record) -> list[Item]:
        """One for each message, which its pronouns share."""
        messages = enumerate(result["messages"])
        return [Item(record, "turn", {"turn": turn}, None, None, None, entry) for turn, entry in messages]

    def cells(self, item: Item) -> Record:
        if item.kind == SUMMARY:
            times = {key: shown_time(item.entry[key]) for key in ("first_time", "last_time")}
            return item.entry | times | {"speakers": "; ".join(item.entry["speakers"])}
        resolved = [one for one in item.entry.get("pronouns", []) if "antecedent" in one]
        cells: Record = {
            "pronouns": "; ".join(f"{one['text']}: {one['antecedent']['text']}" for one in resolved) or None
        }
        for best in item.entry.get("parents", [])[:1]:
            cells |= {"thread": item.entry["thread"], "parent": best["index"], "score": best["score"]}
            if best["index"] != item.turn:
                cells["parent_text"] = beginning(item.record["messages"][best["index"]]["text"])
        return cells

    def combine(self, items: Sequence[Item], config: ConversationGNNConfig) -> Record:
        """Each candidate's mean score. One that a member does not list scores 0 with that member."""
        totals = Counter[Any]()
        if items[0].kind == "pronoun":
            for item in items:
                totals.update({str(item.label): item.entry["score"] / len(items)})
            best = max(items, key=lambda item: totals[str(item.label)])
            return {"antecedent": best.label, "score": totals[str(best.label)]}
        for item in items:
            totals.update({parent["index"]: parent["score"] / len(items) for parent in item.entry["parents"]})
        return {"parents": [{"index": index, "score": score} for index, score in totals.most_common()]}

    def ensemble(self, record: Record, results: Sequence[Record], config: ConversationGNNConfig) -> Record:
        merged = super().ensemble(record, results, config)
        links = [item for item in self.items(record, merged) if item.kind == "link"]
        threads = connected_threads(len(links), enumerate(item.label for item in links))
        for item, thread in zip(links, threads, strict=True):
            item.entry["thread"] = thread
        return merged

    def evaluate(self, predict: Predict, records: Sequence[Record], config: ConversationGNNConfig) -> Evaluation:
        results = predict(records)
        evaluation = Evaluation(
            0, {}, predictions=results, predicted=records, warnings=truncation_warnings(results, config.message_tokens)
        )
        evaluation.warnings += [
            f"The head for {head} was never trained, so everything that it should find counts as missed."
            for head, metric in [("links", LinkF1.key), ("references", _PRONOUN_ACCURACY)]
            if head in results[0].get("untrained", []) and metric in self.metric_names(records, config)
        ]
        items = list(map(self.items, records, results))
        if linked := [pair for pair in zip(records, items, strict=True) if _true_links(pair[0])]:
            _score_links(linked, evaluation)
        _score_pronouns(records, items, config, evaluation)
        return evaluation


def _true_links(conversation: Record) -> list[tuple[int, int]]:
    """(message, parent) for the messages that are scored: those with links that were not given as known."""
    messages = enumerate(conversation["messages"])
    return [
        (index, link)
        for index, message in messages
        if not message.get("known_links")
        for link in message.get("links", [])
    ]


def _pieces(conversation: Record, config: ConversationGNNConfig) -> Iterator[Record]:
    messages, end = conversation["messages"], 0
    for first, _ in _true_links(conversation):
        if first < end:
            continue
        start, end = max(0, first - config.window), first + _WINDOWS_IN_A_PIECE * config.window
        piece = [dict(message) for message in messages[start:end]]
        for index, message in enumerate(piece, start):
            if index < first or message.get("known_links"):
                message.pop("links", None)
            for key in message.keys() & {"links", "known_links"}:
                message[key] = [link - start for link in message[key] if start <= link <= index]
        while len(piece) > 1 and not piece[-1].get("links"):
            piece.pop()
        if any(message.get("links") for message in piece):
            yield {"messages": piece}


def _score_links(linked: Sequence[tuple[Record, list[Item]]], evaluation: Evaluation) -> None:
    """A message's link is its best parent. Threads are connected components, of which the scored messages are kept."""
    links: tuple[list[Any], list[Any]] = ([], [])
    threads: tuple[list[Any], list[Any]] = ([], [])
    for conversation, items in linked:
        messages, true = conversation["messages"], _true_links(conversation)
        scored = sorted({index for index, _ in true})
        answered = [item for item in items if item.kind == "link" and item.gold]
        found = [(item.place["message"], item.label) for item in answered]
        known = [(index, link) for index, message in enumerate(messages) for link in message.get("known_links", [])]
        for side, pairs in enumerate([found, true]):
            components = connected_threads(len(messages), pairs + known)
            links[side].append(pairs)
            threads[side].append([components[index] for index in scored])
        evaluation.n += len(scored)
        evaluation.items = [*evaluation.items, *answered]
        evaluation.mistakes += [
            {**item.as_mistake(), **messages[item.place["message"]]} for item in answered if item.label not in item.gold
        ]
    evaluation.scores[LinkF1.key] = Score.of(LinkF1, *links, range(len(linked)))
    evaluation.scores |= {metric.key: Score.of(metric, *threads, range(len(linked))) for metric in THREAD_METRICS}


def _pronouns(
    conversation: Record, config: ConversationGNNConfig
) -> Iterator[tuple[tuple[int, int, int], list[tuple[int, int, int]]]]:
    """The pronouns that have an antecedent in an earlier message, each with its cluster."""
    for (index, start, end), cluster in clusters_by_mention(conversation).items():
        if cluster[0][0] < index and conversation["messages"][index]["text"][start:end].casefold() in config.pronouns:
            yield (index, start, end), cluster


def _score_pronouns(
    records: Sequence[Record], items: Sequence[list[Item]], config: ConversationGNNConfig, evaluation: Evaluation
) -> None:
    """A pronoun is right where its antecedent is exactly a mention of its cluster."""
    units, right = [], []
    for unit, (conversation, own) in enumerate(zip(records, items, strict=True)):
        answers = {(i.place["message"], i.place["start"], i.place["end"]): i.label for i in own if i.kind == "pronoun"}
        for (index, start, end), cluster in _pronouns(conversation, config):
            found = answers.get((index, start, end), {})
            units.append(unit)
            right.append(tuple(found.get(key) for key in ("message", "start", "end")) in cluster)
            if not right[-1]:
                place = {**identity(conversation), "message": index, "start": start, "end": end}
                evaluation.mistakes.append(
                    {**place, "text": conversation["messages"][index]["text"], "predicted": found}
                )
    if right:
        evaluation.n += len(right)
        evaluation.scores[_PRONOUN_ACCURACY] = Score.share(right, number_units(units))
