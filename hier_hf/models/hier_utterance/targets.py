"""Which of a conversation's labels a model of each layout learns from."""

from ..common.records import Record
from ..common.windows import sliding_windows

Label = str | list[str] | None


def conversation_label(conversation: Record) -> Label:
    """Its own label; or else the one that all of its messages share, as in a table that repeats it on each row."""
    first, *others = (message.get("label") for message in conversation["messages"])
    return conversation.get("label", first if all(label == first for label in others) else None)


def target_labels(conversation: Record, layout: str, window_size: int, window_stride: int) -> list[Label]:
    """One label for the conversation, for each utterance, or for each window, which takes its last utterance's."""
    if layout == "conversation":
        return [conversation_label(conversation)]
    labels = [message.get("label") for message in conversation["messages"]]
    if layout == "utterance":
        return labels
    return [labels[window.end - 1] for window in sliding_windows(len(labels), window_size, window_stride)]
