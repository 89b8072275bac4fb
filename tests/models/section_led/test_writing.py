"""What a summary is checked for, and how it is written."""

import csv
from unittest import mock

import pytest
import torch
from transformers import AutoTokenizer

from hier_hf import evaluate_model, load
from hier_hf.models.section_led.generation import KeepToSource
from hier_hf.models.section_led.pipeline_section_led import whole_sentences
from hier_hf.models.section_led.unsupported import unsupported

from ...support import hier_hf, pipeline_of
from .papers import paper, sharp_model

SOURCE = "Forty-two of one hundred and five adults in Oslo had 1200 mg (p = 0\u00b750; 3.25 days).7 We used an RCT."


@pytest.mark.parametrize(
    ("summary", "lacking"),
    [
        ("Of 105 adults, 42 had 1,200 mg (P = .5). Overall, two RCTs in OSLO took 3.250 days.", []),
        ("It took 3.2 days, or 25 days, or 3.2 weeks.", ["3.2", "25"]),
        ("Forty adults in Bergen had 120 mg.", ["Forty", "Bergen", "120"]),
        ("BERT helps. Results: Nothing did. See NCT0042 and mRNA.", ["BERT", "NCT0042", "mRNA"]),
        ("It fell by 42-50%.", ["50"]),
        ("", []),
    ],
)
def test_numbers_and_names_that_the_paper_lacks_are_listed(summary, lacking):
    assert unsupported(summary, SOURCE) == lacking


def writing(model, processor, text):
    return mock.patch.object(
        type(model), "decode", return_value=processor.tokenizer([text], return_tensors="pt").input_ids
    )


def test_unread_sections_support_a_summary_and_its_abstract_does_not(bart):
    model, processor = sharp_model(bart)
    record = {**paper("Results"), "summary": "It is 7."}
    record["sections"].append({"heading": "Appendix", "text": "We had 12 pots."})
    with writing(model, processor, "Of 12 pots, 7 fell in Paris."):
        assert pipeline_of(model, processor)(record)["unsupported"] == ["7", "Paris"]
        rows = evaluate_model(model, processor, [record]).tables["summaries with what the paper lacks"]
    assert [(row["written by"], row["with a number"]) for row in rows] == [("the model", 1), ("the authors", 1)]


def test_table_of_predictions_has_what_is_unsupported(trained, tmp_path):
    model, processor = (pipe := load(trained("section-led"))).model, pipe.processor
    (tmp_path / "a.txt").write_text("1 Results\nThe tea fell.")
    with writing(model, processor, "All 77 fell in Paris."):
        told = hier_hf(
            "predict",
            trained("section-led"),
            tmp_path / "a.txt",
            "--out",
            tmp_path / "a.csv",
            "--set",
            "model.checks_sentences=false",
        ).stderr
    [row] = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert row["unsupported"] == "77; Paris"
    assert '(see "unsupported"): 1' in told


@pytest.mark.parametrize(
    ("text", "is_cut", "kept"),
    [
        ("Tea fell. Milk rose. Tea fell. It was 0.", True, "Tea fell. Milk rose."),
        ("Tea fell. Milk rose.", True, "Tea fell. Milk rose."),
        ("Tea fell. It was 0.", False, "Tea fell. It was 0."),
        ("Tea fell and", True, "Tea fell and"),
    ],
)
def test_repeated_and_unfinished_sentences_are_left_out(text, is_cut, kept):
    assert whole_sentences(text, is_cut) == kept


def test_what_was_read_is_favoured_as_often_as_it_was_read_and_then_barred(bart):
    tokenizer = AutoTokenizer.from_pretrained(bart)
    steer = KeepToSource([tokenizer("The food is great. We say the food is great.").input_ids], tokenizer, 3.0)

    def changes(written):
        scores = steer(torch.tensor([[2, *tokenizer(written).input_ids[:-1]]]), torch.zeros(1, len(tokenizer)))[0]
        return {tokenizer.decode([token]): scores[token].item() for token in scores.nonzero()[:, 0].tolist()}

    assert changes("The food is") == changes("The food is great and the food is") == {" great": 3}
    assert changes("The food is great, food is great, food is") == {" great": -torch.inf}
    assert changes("The food is cold and the food is").keys() == {
        " great",
        tokenizer.tokenize(" cold")[0].replace("\u0120", " "),
    }
    assert changes("The food is great.") == {tokenizer.decode(tokenizer(" We").input_ids[1:2]): 3, "</s>": 3}


def test_large_copy_bonus_gives_each_paper_of_a_batch_its_own_words(bart):
    generation = {"num_beams": 2, "no_repeat_ngram_size": 0}
    model, processor = sharp_model(bart, copy_bonus=1000, generation=generation, summary_tokens=12)
    papers = ["The food is great.", "The room is awful."]
    model.backbone.final_logits_bias[0, processor(papers[0])["input_ids"][0, 2]] = 100  # The first word gets no bonus.
    written = [result["summary_text"] for result in pipeline_of(model, processor)(papers)]
    assert [summary[: len(text)] for summary, text in zip(written, papers, strict=True)] == papers


@pytest.mark.parametrize("beams", [1, 2])
def test_least_length_follows_each_papers_own_length(bart, beams):
    generation = {"num_beams": beams, "min_new_tokens": 20}
    model, processor = sharp_model(bart, summary_tokens=40, least_length_share=0.25, generation=generation)
    model.backbone.final_logits_bias[0, processor.tokenizer.eos_token_id] = 100  # It ends as soon as it may.
    pipe, examples = pipeline_of(model, processor), processor.encode([paper("Methods"), paper("Results", repeats=9)])

    def lengths(**options):
        written = pipe._forward(pipe.preprocess(examples), **options)["written"]
        return [row[1:].tolist().index(processor.tokenizer.eos_token_id) for row in written]

    assert lengths() == [examples[0].num_tokens // 4, 20]
    assert lengths(min_new_tokens=30) == [30, 30]


@pytest.mark.parametrize("is_fast", [True, False])
def test_bf16_is_used_where_it_is_fast_with_every_adapter_and_leaves_the_model_alone(bart, is_fast):
    model, processor = sharp_model(bart, cpu_bf16=True)
    pipe, batch = pipeline_of(model, processor), processor(paper("Methods"))
    with mock.patch("hier_hf.models.section_led.pipeline_section_led.has_fast_bf16", return_value=is_fast):
        used = pipe._forward(pipe.preprocess(processor.encode([paper("Methods")])))["model"]
        assert sum(part["attention"] for part in pipe(paper("Methods"), explain=True)["sections"]) > 0.3
    assert (used.dtype, model.dtype) == (torch.bfloat16 if is_fast else torch.float32, torch.float32)
    assert torch.equal(used(**batch).logits, model.to(used.dtype)(**batch).logits)
