"""The `context-ranking` pipeline."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..common.base_pipeline import HierPipeline
from ..common.base_processor import truncation
from ..common.conversations import Message, check_message
from ..common.errors import InputError
from ..common.records import Record
from .configuration_conversation_gnn import ConversationGNNConfig
from .history import ContextChooser, chat_cache
from .processing_conversation_gnn import GraphExample, check_graph_message
from .results import ResultWriter
from .scorers import HEADS
from .turns import Turn

_TOP_K = 5
MESSAGES_AT_ONCE = 2000


class ContextRankingPipeline(HierPipeline):
    """Gives `messages`, and for each: `parents`, ranked, as `index`, `score` and, for an earlier message, `relevance`;
    its `thread`, named by the index of that thread's first message; and its `pronouns`, each with any `antecedent`.

    A head that was never trained gives nothing, and is listed under `untrained`. `truncated` lists the messages that
    were cut. The options are `top_k`, the most parents listed; `temperature`, which divides their logits; and
    `explain`, which adds each message's weighted `tokens`, its `entities` and its `edges` in the graph.
    """

    task_name = "context-ranking"
    options = ("explain", "top_k", "temperature")

    def __init__(self, model: Any, processor: Any = None, **kwargs: Any) -> None:
        super().__init__(model, processor, **kwargs)
        self.forget_chats()

    def _forward(self, batch: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {**batch, "outputs": self.model(**batch["inputs"], temperature=_temperature(options))}

    def postprocess(self, batch: dict[str, Any], **options: Any) -> list[Record]:
        heads = self.model.trained_heads
        inputs, outputs = (
            self._ensure_tensor_on_device(batch[part], torch.device("cpu")) for part in ("inputs", "outputs")
        )
        untrained = _untrained(heads)
        return [
            {"messages": _writer(self.model.config, heads, options).write(example, inputs, outputs, row), **untrained}
            for row, example in enumerate(batch["examples"])
        ]

    def _predict_in_parts(self, record: Record, options: dict[str, Any]) -> Record | None:
        """A long chat is read as a live one is, which holds one part's tensors. Subjects are found within each part."""
        if len(messages := record["messages"]) <= MESSAGES_AT_ONCE:
            return None
        stream, entries, cut = RankingStream(self, options), list[Record](), list[Record]()
        for start in range(0, len(messages), MESSAGES_AT_ONCE):
            part = stream._read(messages[start : start + MESSAGES_AT_ONCE])
            entries += part["messages"]
            cut += part.get("truncated", [])
        return {"messages": entries, **_untrained(self.model.trained_heads), **({"truncated": cut} if cut else {})}

    def stream(self, **options: Any) -> "RankingStream":
        """Start a live conversation. Its `add` takes one message, and scores it from cached state."""
        return RankingStream(self, self._sanitize_parameters(**options)[1])

    @torch.inference_mode()
    def select_context(
        self,
        messages: Sequence[Any] | str,
        max_tokens: int,
        count_tokens: Callable[[Any], int] | None = None,
        explain: bool = False,
    ) -> list[Any]:
        """The earlier messages that matter most for the last one, as they were given, in order, within `max_tokens`.

        The last message is neither returned nor counted. If it is a tool's result, its call is returned whatever the
        budget. Sizes are in this model's tokens, unless `count_tokens` gives the size of a message in your chat
        model's. Recent chats are remembered, so one that has grown costs only its new messages. With `explain`, each
        comes as the `message` of a record that says why it was chosen.
        """
        if "links" not in self.model.trained_heads:
            raise InputError("this model was never trained on links, so it cannot choose context. Train it on some.")
        if len(messages) < 2:
            return []
        return ContextChooser(self, self._chats, messages).choose(max_tokens, count_tokens, explain)

    def forget_chats(self) -> None:
        """Drop what `select_context` remembers. Call it after changing the model's weights or settings."""
        self._chats = chat_cache()

    def forget(self) -> None:
        self.forget_chats()


class RankingStream:
    """A live conversation. It holds the model's state for the last window of messages."""

    def __init__(self, pipe: ContextRankingPipeline, options: dict[str, Any]) -> None:
        self._pipe, self._temperature = pipe, _temperature(options)
        self._reader = pipe.processor.turn_reader()
        self._writer = _writer(pipe.model.config, pipe.model.trained_heads, options)
        self._turns: deque[Turn] = deque(maxlen=pipe.model.config.window)
        self._count, self._state = 0, None

    @torch.inference_mode()
    def add(self, message: Any) -> Record:
        """Take a string, a line of IRC or a message record, and give the entry that a full run would have for it."""
        if isinstance(message, str):
            message = self._pipe.processor.check([message])["messages"][0]
        message = check_message(message, self._count + 1)
        check_graph_message(message, self._count)
        result = self._read([message])
        return {**result.pop("messages")[0], **result}

    @torch.inference_mode()
    def _read(self, messages: list[Message]) -> Record:
        turns = self._pipe.processor.read_turns(messages, self._reader)
        example = GraphExample({"messages": messages}, turns, list(self._turns), self._count)
        inputs = self._pipe.preprocess([example])["inputs"]
        outputs = self._pipe.model(**inputs, temperature=self._temperature, state=self._state, use_cache=True)
        self._turns += turns
        self._count, self._state = self._count + len(messages), outputs.state
        return {"messages": self._writer.write(example, inputs, outputs, 0), **truncation(example)}


def _untrained(heads: Sequence[str]) -> Record:
    return {"untrained": idle} if (idle := [head for head in HEADS if head not in heads]) else {}


def _temperature(options: dict[str, Any]) -> float:
    if (temperature := options.get("temperature")) is None:
        return 1.0
    if temperature <= 0:
        raise InputError(f"temperature cannot be {temperature}. Give a number above 0.")
    return temperature


def _writer(config: ConversationGNNConfig, heads: Sequence[str], options: dict[str, Any]) -> ResultWriter:
    return ResultWriter(config, heads, options.get("top_k") or _TOP_K, options.get("explain", False))
