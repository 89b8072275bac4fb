"""A summary's sentences and their sources: what is chosen, what is never chosen, and what the check keeps."""

import math

import pytest
from scipy.stats import poisson

import hier_hf as package
from hier_hf import InputError, SectionLEDModel
from hier_hf.models.section_led.extraction import PARTS, PaperSentences, size_worth
from hier_hf.models.section_led.key_sentences import SENTENCE_WEIGHTS, WORD_WEIGHTS, Coverage, describe_sentences
from hier_hf.models.section_led.support import SupportCheck, checked_summary, numbers_agree

from ...support import hier_hf, pipeline_of, settings, start

RESULT = "Sleep increased by 24 minutes in the walking group and by 6 minutes in the control group."
SIZE = "A total of 184 participants were randomly assigned to walking or to their usual routine."
EARLIER = "Smith et al. found that walking shortened the sleep of office workers by 40 minutes."
SECTIONS = {
    "intro": "The aim of this study was to test whether walking improves sleep.",
    "methods": f"{SIZE} A P value below 0.05 was considered significant for sleep.",
    "results": f"Table 2 shows the sleep of the walking group. {RESULT} They also walked more in their sleep.",
    "discussion": f"{EARLIER} The authors concluded that it harms sleep. We conclude that walking lengthens sleep.",
}
PAPER = {"title": "Walking and sleep", "sections": [{"heading": role, "text": text} for role, text in SECTIONS.items()]}


class Judge:
    def __init__(self, chance):
        self.chance_of_entailment = lambda *_: chance


def sentences(paper=PAPER):
    return PaperSentences(paper, [section["heading"] for section in paper["sections"]])


def chosen(paper=PAPER, most=math.inf):
    return sentences(paper).summary(SENTENCE_WEIGHTS, WORD_WEIGHTS, most)


def test_summary_has_aim_size_result_and_conclusion_and_nothing_that_would_mislead():
    expected = [SECTIONS["intro"], SIZE, RESULT, "We conclude that walking lengthens sleep."]
    assert chosen() == [
        {"text": text, "part": part, "sources": [{"section": heading, "text": text}]}
        for text, part, heading in zip(expected, PARTS, SECTIONS, strict=True)
    ]


def test_main_result_is_the_last_to_go():
    assert [one["text"] for one in chosen(most=5)] == [RESULT]


def test_result_that_stands_only_in_a_table_is_read(write):
    text = (
        "# Walking and sleep\n\n## Methods\n\nWe asked 184 workers to walk after their lunch.\n\n## Results\n\n"
        "The outcomes are shown in Table 1.\n\nTable 1. Outcomes\n\n"
        "| Outcome | Walking | Control |\n|---|---|---|\n| Weight | 70 | 71 |\n| Sleep | 24 | 6 |\n"
    )
    [paper] = package.read_records("section-led", write("paper.md", text))
    summary = PaperSentences(paper, ["methods", "results"]).summary(SENTENCE_WEIGHTS, WORD_WEIGHTS, math.inf)
    assert summary[-1]["sources"] == [
        {"section": "Table 1. Outcomes", "text": "Outcome: Sleep; Walking: 24; Control: 6"}
    ]


def test_gain_is_the_expected_number_of_the_abstracts_words():
    described = describe_sentences("", ["Tea tea cake. Tea milk."], ["other"])
    coverage = Coverage("", described, {}, {"count": 1.0, "always": -1.0})
    coverage.add(1)
    tea, cake = 3 / math.e, 1 / math.e
    assert coverage.gain(0) == pytest.approx((poisson.sf(1, tea) + poisson.sf(2, tea) + poisson.sf(0, cake)) / (3 + 3))


@pytest.mark.parametrize(
    ("sentence", "agrees"),
    [
        ("In all, sleep increased by 24 minutes in the walking group.", True),
        ("Sleep increased by 6 minutes in the walking group and by 24 minutes in the control group.", False),
        ("Sleep increased by 6 minutes in the walking group.", False),
    ],
)
def test_number_must_stand_by_the_same_words(sentence, agrees):
    assert numbers_agree(sentence, RESULT) == agrees


@pytest.mark.parametrize(
    ("sentence", "judge", "sources"),
    [
        (RESULT.upper(), None, [1]),
        ("Sleep increased by 24 minutes in the walking group.", None, []),
        ("Sleep increased by 24 minutes in the walking group.", Judge(0.99), [1]),
        ("Sleep increased by 24 minutes in the walking group.", Judge(0.01), []),
        ("Sleep increased by 25 minutes in the walking group.", Judge(0.99), []),
        (f"{SIZE[:-1]}, and {RESULT.lower()}", None, [0, 1]),
        (f"{SIZE[:-1]}, and sleep increased by 25 minutes.", Judge(0.99), []),
        ("Sleep increased by 24 minutes in 184 participants.", Judge(0.99), []),
        ("Coffee spoils the teeth of children.", Judge(0.99), []),
    ],
)
def test_sources_of_a_written_sentence(sentence, judge, sources):
    assert SupportCheck([SIZE, RESULT], judge).sources(sentence) == sources


def test_unsupported_sentence_gives_way_to_the_papers_own_and_earlier_work_to_nothing():
    paper, written = sentences(), [EARLIER, RESULT.replace("increased", "fell")]
    summary = checked_summary(written, paper, paper.essentials(SENTENCE_WEIGHTS, WORD_WEIGHTS), Judge(0.0))
    assert [one["text"] for one in summary] == [SIZE, RESULT]


def test_model_that_chooses_needs_no_layers_and_learns_from_papers(bart, tmp_path):
    pipe = pipeline_of(*start(SectionLEDModel, bart, writes=False))
    assert pipe(PAPER)["summary_text"] == " ".join(one["text"] for one in pipe(PAPER)["sentences"])
    with pytest.raises(InputError, match="section-led-writer"):
        pipe.model.generate(**pipe.processor([PAPER]))
    pipe.save_pretrained(tmp_path / "start")
    given = ["--from", tmp_path / "start", "--train", "sample:papers_train.jsonl", *settings("data.validation_share=0")]
    hier_hf("train", "section-led", *given, "--out", tmp_path / "own")
    config = package.load(tmp_path / "own").model.config
    assert not config.writes
    assert config.word_weights.keys() == WORD_WEIGHTS.keys()
    assert config.word_weights != WORD_WEIGHTS


@pytest.mark.parametrize(
    "text",
    [
        "Suppose that the set is efficient, but that its closure is not.",
        "There was a significant difference between the groups.",
        "Table 3 describes the doses of the supplement.",
        "Hence, this inventory was given a name of its own.",
    ],
)
def test_sentence_that_misleads_out_of_its_place_is_never_chosen(text):
    paper = PaperSentences({"sections": [{"heading": "Results", "text": f"{RESULT} {text}"}]}, ["results"])
    assert [paper.stands_alone(index) for index in (0, 1)] == [True, False]


def test_word_that_ends_like_a_number_is_no_size():
    assert size_worth("We studied the safety profile in patients.") == 0 < size_worth("We studied forty-two patients.")
