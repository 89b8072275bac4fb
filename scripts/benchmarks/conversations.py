"""The utterance transformer against padding, and the GNN against sentence embeddings."""

from itertools import count
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

import hier_hf

from .timing import MINILM, in_batches, our_steps, race, records, start, steps


def utterance_pipeline(conversations: list[Any], **config: Any) -> Any:
    labels = sorted({message["label"] for conversation in conversations for message in conversation["messages"]})
    return start(hier_hf.HierUtteranceModel, MINILM, labels=labels, **config)


def _with_padding(pipe: Any) -> Any:
    """The same model, with every utterance padded to the longest of its batch."""

    def encode_padded(input_ids: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        rows = zip(input_ids, lengths, strict=True)
        texts = [text for ids, sizes in rows for text in ids[: sizes.sum()].split(sizes[sizes > 0].tolist())]
        padded = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True)
        return pipe.model.utterance_norm(pipe.model.backbone(padded, padded > 0).last_hidden_state[:, 0])

    pipe.model.encode_utterances = encode_padded
    return pipe


def utterances() -> None:
    """The utterance transformer on MiniLM-L6, MELD test, against padding 8 dialogues' utterances to the longest."""
    dialogues = records("hier-utterance", "dialogue/meld/test_sent_emo.csv")
    pipe, peer = (utterance_pipeline(dialogues, layout="utterance") for _ in range(2))
    peer, batches = _with_padding(peer), in_batches(dialogues, 8)
    race("predicting", {"ours": lambda: pipe(dialogues), "padded": lambda: list(map(peer, batches))})
    race("2 steps of 8 dialogues", {"ours": our_steps(pipe, batches[:2]), "padded": our_steps(peer, batches[:2])})


def windows() -> None:
    """Windows of 10 turns, 5 apart, on four SwDA test calls, against padding and encoding each window on its own."""
    calls = records("hier-utterance", "dialogue/swda/test")[:4]
    pipe, peer = (utterance_pipeline(calls, layout="window") for _ in range(2))
    peer = _with_padding(peer)

    def apart(call: Any) -> list[Any]:
        turns = call["messages"]
        return [{"messages": turns[window.start : window.end]} for window in pipe.model.config.windows(len(turns))]

    def peer_loss(call: Any) -> torch.Tensor:
        return sum(peer.model(**peer.processor(window)).loss for window in apart(call))

    each = [window for call in calls for window in apart(call)]
    race("predicting", {"ours": lambda: pipe(calls), "each window": lambda: list(map(peer, each))})
    pieces = [{"messages": call["messages"][:60]} for call in calls[:2]]
    race("2 steps of 60 turns", {"ours": our_steps(pipe, pieces), "each window": steps(peer.model, peer_loss, pieces)})


def streaming() -> None:
    """32 more utterances in a live conversation, on MiniLM-L6: round the 500th against round the 100th."""
    calls = records("hier-utterance", "dialogue/swda/test")
    pipe = utterance_pipeline(calls, layout="utterance", causal=True)
    messages = [message for call in calls for message in call["messages"]]
    early, late = pipe.stream(), pipe.stream()
    for index, message in enumerate(messages[:452]):
        late.add(message)
        if index >= 400:
            early.add(message)
    # Each round adds the same 32 utterances to both, which is one cycle of the context window.
    first, second = iter(messages[452:]), iter(messages[452:])
    contenders = {
        "round the 100th": lambda: [early.add(next(first)) for _ in range(32)],
        "round the 500th": lambda: [late.add(next(second)) for _ in range(32)],
    }
    race("adding turns", contenders)


def link_pipeline() -> tuple[Any, list[list[dict[str, Any]]]]:
    """A model with the small encoder, and the messages of the IRC test logs."""
    edges = ["temporal", "topic", "continuation", "clarification", "addressed"]
    pipe = start(hier_hf.ConversationGNNModel, MINILM, head_width=32, message_tokens=48, edge_types=edges)
    pipe.model.head_was_trained[0] = True
    logs = records("conversation-gnn", "links/irc/test")
    return pipe, [[message | {"links": None} for message in log["messages"]] for log in logs]


def links() -> None:
    """The GNN with narrow heads on two IRC test logs, against embedding their messages with MiniLM-L6."""
    pipe, logs = link_pipeline()
    encoder, tokenizer = AutoModel.from_pretrained(MINILM), AutoTokenizer.from_pretrained(MINILM)

    def embed(messages: list[Any]) -> torch.Tensor:
        """As sentence-transformers does: sorted by length, 32 at a time. A message is cut where ours is."""
        vectors = []
        for texts in in_batches(sorted((message["text"] for message in messages), key=len), 32):
            batch = tokenizer(texts, padding=True, truncation=True, max_length=48, return_tensors="pt")
            mask = batch["attention_mask"][..., None]
            vectors.append((encoder(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
        return torch.cat(vectors)

    race("predicting", {"ours": lambda: pipe(logs[:2]), "MiniLM-L6": lambda: embed(logs[0] + logs[1])})
    pieces = [[turn | {"links": [max(0, n - 1)]} for n, turn in enumerate(log[:128])] for log in logs[:2]]
    peer_steps = steps(encoder, lambda piece: embed(piece).square().mean(), pieces)
    race("2 steps of 128 messages", {"ours": our_steps(pipe, pieces), "MiniLM-L6": peer_steps})


def growing_chat() -> None:
    """The ready-made GNN choosing 2,000 tokens from 1,000 IRC messages: a call after one more, against a first call."""
    pipe, other = (hier_hf.load("conversation-gnn", "cpu") for _ in range(2))
    chat, ends = link_pipeline()[1][0], count(1001)

    def first_call() -> None:
        pipe.forget_chats()
        pipe.select_context(chat[:1000], 2000)

    other.select_context(chat[:1000], 2000)
    race("choosing", {"one more": lambda: other.select_context(chat[: next(ends)], 2000), "first call": first_call})
