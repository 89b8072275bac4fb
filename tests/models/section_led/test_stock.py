"""A stock summariser in place of a model of ours."""

import shutil
from unittest import mock

import pytest
from transformers import AutoTokenizer, BartConfig, BartForConditionalGeneration, GenerationConfig

from ...stand_in_hub import Repo
from ...support import hier_hf, json_lines, settings


@pytest.fixture
def stock(bart, tmp_path):
    folder = shutil.copytree(bart, tmp_path / "stock")
    own = {"num_beams": 3, "min_length": 6, "max_length": 14, "no_repeat_ngram_size": 2, "forced_bos_token_id": 0}
    GenerationConfig.from_pretrained(bart, **own).save_pretrained(folder)
    return folder


def test_predict_takes_a_stock_bart_writes_what_it_does_and_shows_progress(stock, write, hub):
    hub.repos["news/bart"] = Repo({path.name: path.read_bytes() for path in stock.iterdir()})
    tokenizer, text = AutoTokenizer.from_pretrained(stock), "The food is great. We ate it all day."
    ids = BartForConditionalGeneration.from_pretrained(stock).generate(**tokenizer(f" {text}", return_tensors="pt"))
    with mock.patch("hier_hf.runs.notices._SECONDS_BETWEEN_LINES", 0):
        done = hier_hf("predict", "news/bart", write("a.txt", text), *settings("model.checks_sentences=false"))
    [result] = json_lines(done.stdout)
    assert result["summary_text"] == tokenizer.decode(ids[0], skip_special_tokens=True).strip() != ""
    assert "Reading a paper.\nSummarising a paper: token 1 of at most 13.\n" in done.stderr

    shorter = hier_hf(
        "predict", stock, write("a.txt", text), *settings("model.summary_tokens=7", "model.checks_sentences=false")
    ).stdout
    assert len(json_lines(shorter)[0]["summary_text"]) < len(result["summary_text"])


def test_bart_that_classifies_is_refused(stock, write):
    BartConfig.from_pretrained(stock, architectures=["BartForSequenceClassification"]).save_pretrained(stock)
    assert "not one of ours" in hier_hf("predict", stock, write("a.txt", "Tea."), status=2).stderr
