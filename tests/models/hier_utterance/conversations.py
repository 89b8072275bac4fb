import random

from hier_hf import HierUtteranceModel

from ...support import pipeline_of, start, with_large_head_weights

LAYOUTS = ["conversation", "utterance", "window"]
SEQUENCE_MODELS = ["transformer", "lstm", "none"]
SMALL = {"labels": ["x", "y", "z"], "num_layers": 2, "num_heads": 4, "feedforward_width": 16}
SMALL |= {"context_turns": 6, "window_size": 4, "window_stride": 2}
WORDS = ["the", "food", "was", "great", "awful", "screen", "we", "had", "tea", "and", "cake"]


def small_pipeline(backbone, **settings):
    model, processor = start(HierUtteranceModel, backbone, **{**SMALL, **settings})
    return pipeline_of(with_large_head_weights(model), processor)


def chat(turns, seed=0):
    draw = random.Random(seed)
    return [
        {
            "text": " ".join(draw.choices(WORDS, k=draw.randint(1, 6))),
            "speaker": draw.choice("ABC"),
            "label": draw.choice("xyz"),
        }
        for _ in range(turns)
    ]


def last_answer(result):
    answer = (result.get("messages") or result.get("windows") or [result])[-1]
    return {key: answer[key] for key in ("label", "score", "scores")}
