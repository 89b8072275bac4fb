"""Small papers and models for the tests of the summariser."""

from hier_hf import SectionLEDModel

from ...support import start, with_large_head_weights

TEXTS = {
    "Introduction": "The food is great.",
    "Methods": "We ate it all day.",
    "Results": "The room is awful and the bed is hard.",
}
SETTINGS = {"attention_window": 16, "summary_tokens": 12, "decoder_targets": ["q_proj", "v_proj", "fc2"]}
SETTINGS |= {"checks_sentences": False}  # The check would put the paper's sentences in place of what is written.


def paper(*headings, repeats=1):
    sections = [{"heading": name, "text": " ".join([TEXTS.get(name, "Good view.")] * repeats)} for name in headings]
    return {"title": "Tea", "sections": sections, "summary": "The tea is cold."}


def sharp_model(base, **settings):
    model, processor = start(SectionLEDModel, base, **{**SETTINGS, **settings})
    return with_large_head_weights(model), processor
