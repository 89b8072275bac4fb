import numpy as np
import pytest
import torch
from scipy import stats
from sklearn import metrics
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import hier_hf
from hier_hf.evaluation.results import Evaluation
from hier_hf.evaluation.summary_metrics import lexrank

from ..support import items_of


def value(metric, prediction, reference):
    return metric.compute(predictions=[prediction], references=[reference])[metric.key]


@pytest.mark.parametrize(
    ("prediction", "reference", "exact", "f1"),
    [
        ("The Wend.", "wend", 1, 1),
        ("river Wend", "the Wend valley road", 0, 0.4),
        ("yes it is", "yes", 0, 0),
        ("", "x", 0, 0),
    ],
)
def test_answers_are_scored_as_hotpotqa_does(prediction, reference, exact, f1):
    assert value(hier_hf.AnswerExactMatch(), prediction, reference) == exact
    assert value(hier_hf.AnswerF1(), prediction, reference) == pytest.approx(f1)


def test_joint_f1_multiplies_precisions_and_recalls():
    found = {"answer": "river Wend", "supporting_facts": [["A", "0"]]}
    wanted = {"answer": "Wend", "supporting_facts": [["A", "0"], ["B", "1"]]}
    assert value(hier_hf.SupportF1(), found["supporting_facts"], wanted["supporting_facts"]) == pytest.approx(2 / 3)
    assert value(hier_hf.JointF1(), found, wanted) == pytest.approx(0.5)
    assert [value(hier_hf.JointExactMatch(), side, wanted) for side in (found, wanted)] == [0, 1]


def test_regression_metrics_equal_scipys_and_sklearns():
    true, noise = np.random.default_rng(0).normal(size=(2, 50))
    true, predicted = true + 1e8, true * 0.5 + noise + 1e8
    arguments = {"predictions": predicted, "references": true}
    assert hier_hf.Pearson().compute(**arguments)["pearson"] == pytest.approx(stats.pearsonr(predicted, true)[0])
    assert hier_hf.RSquared().compute(**arguments)["r2"] == pytest.approx(metrics.r2_score(true, predicted))


def test_label_sets_are_scored_as_sklearn_does():
    true, predicted = np.random.default_rng(0).random((2, 40, 3)) < 0.4
    names = np.array(list("abc"))
    items = items_of((list(names[p]), list(names[t])) for t, p in zip(true, predicted, strict=True))
    expected = {
        f"{kind}_f1": metrics.f1_score(true, predicted, average=kind) for kind in ("macro", "weighted", "micro")
    }
    scores = {name: score.value for name, score in Evaluation.of_label_sets(items, range(40), "abc").scores.items()}
    assert scores == pytest.approx({"accuracy": metrics.accuracy_score(true, predicted), **expected})


def test_rouge_lsum_takes_no_notice_of_the_order_of_sentences():
    text, swapped = "Tea cools fast. Pots hold heat.", "Pots hold heat. Tea cools fast."
    assert (value(hier_hf.RougeLsum(), swapped, text), value(hier_hf.RougeL(), swapped, text)) == (1.0, 0.5)
    assert value(hier_hf.Rouge1(), "cooling pots", "pot cools") == 1.0
    assert value(hier_hf.Rouge2(), "a b c", "a b d") == 0.5


def test_lexrank_chooses_the_sentence_that_others_resemble():
    sentences = ["Tea is hot.", "Snow fell.", "Tea and pots and cups.", "Pots crack.", "Cups break."]
    assert lexrank(sentences, 1) == [sentences[2]]


def test_bertscore_matches_each_token_with_its_nearest(backbone):
    model, tokenizer, metric = (
        AutoModel.from_pretrained(backbone),
        AutoTokenizer.from_pretrained(backbone),
        hier_hf.BertScore(backbone),
    )
    texts = ["the food is great", "great view"]
    found, wanted = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts)
    precision, recall = (
        np.mean([max(torch.cosine_similarity(a, b, dim=0).item() for b in other) for a in one[1:-1]])
        for one, other in [(found, wanted), (wanted, found)]
    )
    assert value(metric, *texts) == pytest.approx(2 * precision * recall / (precision + recall))
    assert [value(metric, text, "good food " * 99) for text in ("good food " * 99, " ")] == pytest.approx([1, 0])


def test_factuality_reads_the_passages_that_match_however_late_they_come(backbone, tmp_path):
    labels = dict(enumerate(["CONTRADICTION", "neutral", "entailment"]))
    model = AutoModelForSequenceClassification.from_pretrained(backbone, id2label=labels)
    tokenizer = AutoTokenizer.from_pretrained(backbone)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    source, claim = ["The food is good."] * 200 + ["The bed is hard.", "The bed is cold."], "Hard bed."
    passages = [" ".join(source[-4:-1]), " ".join(source[-3:])]
    chances = model(**tokenizer(passages, [claim] * 2, padding=True, return_tensors="pt")).logits.softmax(-1)
    expected = (chances[:, 2] - chances[:, 0]).max().item()
    assert value(hier_hf.Factuality(str(tmp_path)), claim, " ".join(source)) == pytest.approx(expected, abs=1e-5)
