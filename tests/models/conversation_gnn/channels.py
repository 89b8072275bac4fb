import random

from hier_hf import ConversationGNNModel

from ...support import pipeline_of, start, with_large_head_weights

SMALL = {"token_width": 16, "message_width": 8, "token_heads": 2, "message_heads": 2, "window": 4}
WORDS = ["the", "food", "was", "great", "awful", "screen", "it", "them", "battery", "window", "laptop", ",", "?"]
NAMES = ["zorblat", "quix", "vex_9"]


def small_pipeline(backbone, heads=(True, True), **settings):
    model, processor = start(ConversationGNNModel, backbone, **{**SMALL, **settings})
    model.head_was_trained.copy_(model.head_was_trained.new_tensor(heads))
    return pipeline_of(with_large_head_weights(model), processor)


def channel(count, seed=0, names=NAMES):
    draw, messages = random.Random(seed), []
    for index in range(count):
        text = " ".join(draw.choices(WORDS, k=draw.randint(1, 7)))
        if index and draw.random() < 0.4:
            text = f"{messages[-1]['speaker']}: {text}"
        link = draw.randint(max(0, index - 3), index)
        messages.append({"text": text, "speaker": draw.choice(names), "time": 60 * (index // 2), "links": [link]})
    return messages


def without(messages, *keys):
    return [{key: value for key, value in message.items() if key not in keys} for message in messages]
