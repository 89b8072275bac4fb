"""Which parts of a paper the model reads, and what it is taught to write."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hier_hf import HierTrainer, HierTrainingArguments, SectionLEDConfig, SectionLEDModel, SectionLEDProcessor
from hier_hf.models.common.papers import sentence_spans
from hier_hf.models.section_led.key_sentences import WORD_WEIGHTS, Coverage, ScoredSentence
from hier_hf.tasks import TASKS

from ...support import start
from .papers import paper, sharp_model


def processor_of(bart, **settings):
    config = SectionLEDConfig(text_config=SectionLEDConfig.backbone_config(bart), **settings)
    return SectionLEDProcessor.from_backbone(bart, config)


def read_headings(processor, headings):
    [example] = processor.encode([paper(*headings)])
    return [section["heading"] for section in example.sections if section["tokens_read"]]


@pytest.mark.parametrize(
    ("body", "back"),
    [
        (["1 Introduction", "2 Results"], ["Acknowledgments", "References", "Proofs", "More Results"]),
        (["1 Introduction", "2 Conclusion"], ["A Proofs", "B.1 Experimental Setup"]),
        (["Introduction", "Results"], ["Appendix A", "Methods"]),
        (["1 Introduction"], ["NeurIPS Paper Checklist", "1. Claims", "2. Limitations"]),
        (["Introduction", "Conclusions", "Methods", "A Note on Tea"], ["Funding"]),
        (["Background", "Appendicitis in children", "Results"], []),
        (["References"], []),
    ],
)
def test_back_matter_is_not_read_unless_asked(bart, body, back):
    assert read_headings(start(SectionLEDModel, bart)[1], body + back) == body
    assert read_headings(start(SectionLEDModel, bart, read_back_matter=True)[1], body + back) == body + back


def test_late_methods_and_a_body_after_its_contents_are_read(bart):
    processor = processor_of(bart, read_back_matter=False)
    assert read_headings(processor, ["Results", "References", "Online Methods"]) == ["Results", "Online Methods"]
    assert read_headings(processor, ["References", "Appendix", "Introduction", "Tea"]) == ["Introduction", "Tea"]


def test_processor_of_format_1_reads_back_matter(bart, tmp_path):
    (processor := processor_of(bart)).save_pretrained(tmp_path)
    saved = json.loads((file := tmp_path / "processor_config.json").read_text())
    flat = {key: value for key, value in (saved.pop("settings") | saved).items() if key != "read_back_matter"}
    file.write_text(json.dumps(flat))
    assert read_headings(processor.from_pretrained(tmp_path), ["Results", "References"]) == ["Results", "References"]


def test_key_sentences_are_read_whole_and_in_order_from_deep_in_a_section(bart):
    aim, finding = "In this study we present the cooling of tea.", "Tea was significantly colder than milk (p < 0.01)."
    filler = " ".join(f"See also Table {number} in [{number}]." for number in range(30))
    sections = [("Introduction", f"{filler} {aim}"), ("Results", f"{filler} {finding} {filler}")]
    long = {"title": "The cooling of tea", "sections": [{"heading": name, "text": text} for name, text in sections]}
    wanted = f"<s>The cooling of tea<sec:intro> Introduction: {aim}<sec:results> Results: {finding}</s>"
    room = len(processor_of(bart).tokenizer(wanted, add_special_tokens=False)["input_ids"]) + 2

    def read(selection):
        weights = {"sentence_weights": {"finding": 1.0, "own_work": 1.0}, "word_weights": None}
        processor = processor_of(bart, selection=selection, input_tokens=room, **weights)
        return processor.tokenizer.decode(processor(long)["input_ids"][0])

    assert read("key_sentences") == wanted
    assert "Results: See" in read("section_starts")
    assert "Results" not in read("paper_start")


@pytest.fixture(scope="module")
def processor(bart):
    return processor_of(bart, read_back_matter=False)


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "Results", "Tea. Or not", "References"]), st.text("Ab é茶1.\n", max_size=80))
    ),
    st.sampled_from(["key_sentences", "section_starts", "paper_start"]),
    st.integers(16, 200),
)
def test_every_selection_reads_something_and_keeps_its_budget(processor, sections, selection, budget):
    processor.selection, processor.input_tokens = selection, budget
    parts = [{"heading": heading, "text": text} for heading, text in [("Introduction", "Why tea? " * 9), *sections]]
    [example] = processor.encode([processor.check({"sections": parts})])
    read = [section["tokens_read"] for section in example.sections]
    assert 2 < example.num_tokens == 2 + sum(read) + sum(map(bool, read)) <= budget
    assert all(section["tokens_read"] <= section["tokens"] for section in example.sections)


def test_short_forms_and_initials_end_no_sentence():
    sentences = ["As J. Lee et al. (2020) show in Fig. 2, tea vs. Milk is 0.5.", "12 pots fell."]
    text = " ".join(sentences)
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


def test_training_leaves_out_sentences_with_numbers_that_were_not_read(bart):
    record = {
        "sections": [{"heading": "Results", "text": "Of 40 pots, most fell."}, {"heading": "Funding", "text": "12"}],
        "summary": "We had forty pots. In all, 12 fell. Tea is cold. It is trial NCT0123.",
    }

    def target(**settings):
        processor = processor_of(bart, read_back_matter=False, **settings)
        return processor.tokenizer.decode(processor(record)["labels"][0])

    assert target() == "<s>We had forty pots. Tea is cold.</s>"
    assert target(supported_targets=False) == f"<s>{record['summary']}</s>"


@pytest.mark.parametrize("routing", [True, False])
def test_training_log_counts_tokens_by_role_and_by_expert(bart, tmp_path, routing):
    model, processor = sharp_model(bart, routing=routing)
    papers = [paper("Introduction", "Results"), paper("Results", repeats=3)]
    arguments = {"max_steps": 2, "logging_steps": 1, "save_strategy": "no", "use_cpu": True}
    trainer = HierTrainer(model, HierTrainingArguments(str(tmp_path), **arguments), None, papers, None, processor)
    trainer.train()
    examples = processor.encode(papers)
    results = sum(example.sections[-1]["tokens_read"] + 2 for example in examples)  # With the marker and the end.
    total = sum(example.num_tokens for example in examples)
    for line in trainer.state.log_history[:2]:
        assert (line["tokens_role_results"], line["tokens_role_methods"]) == (results, 0)
        experts = [count for name, count in line.items() if name.startswith("tokens_expert_")]
        assert experts == ([line[f"tokens_role_{role}"] for role in model.config.roles] if routing else [total])
        assert sum(experts) == total


def test_key_and_output_projections_learn_and_no_gradient_goes_below_the_experts(bart):
    model, processor = sharp_model(bart, targets=["key", "output"], expert_layers=1, decoder_rank=2)
    below = []
    model.encoder_layers[0].register_forward_hook(lambda *given: below.append(given[2].requires_grad))
    model(**processor(paper("Methods"))).loss.backward()
    assert (below, list(model.encoder_layers[0].experts)) == ([False], [])
    learning = {name: bool(lora.up.grad.any()) for name, lora in model.encoder_layers[1].experts.items()}
    assert learning == {"key": True, "key_global": True, "output": True}
    assert {(len(lora.down), lora.scale) for lora in model.decoder_adapters.values()} == {(2, 2.0)}


def test_shared_lora_of_six_times_the_rank_has_the_size_of_the_experts(bart):
    models = [sharp_model(bart)[0], sharp_model(bart, routing=False, rank=48, alpha=96, decoder_rank=8)[0]]
    assert len({sum(map(torch.numel, model.parameters())) for model in models}) == 1


def test_key_sentences_fill_a_large_budget():
    sentences = [
        ScoredSentence(0, (0, 1), "results", [word := f"t{number}"], {word: 1.0}, {"finding": 1.0})
        for number in range(300)
    ]
    coverage = Coverage("", sentences, {"finding": 1.0}, WORD_WEIGHTS)
    coverage.fill(range(300), [10] * 300, 2000)
    assert len(coverage.chosen) == 200


@pytest.mark.parametrize(("input_tokens", "is_counted"), [(512, False), (20, True)])
def test_unread_back_matter_is_not_counted_as_a_cut(bart, input_tokens, is_counted):
    [example] = processor_of(bart, input_tokens=input_tokens).encode([paper("Introduction", "Results", "Funding")])
    assert bool(TASKS["section-led"].remarks({"sections": example.sections})) == is_counted
