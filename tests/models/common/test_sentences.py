import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hier_hf.models.common.sentences import collapse, find_paragraphs, split_sentences

TEXT = "Dr. Who came. It rained\tall day!\n\nWas it fun? Not at all."


def texts(text):
    return [[collapse(text[start:end]) for start, end in paragraph] for paragraph in find_paragraphs(text)]


@pytest.mark.parametrize(
    "gap", ["\n\n", "\r\n\r\n", "\r\r", "<br /><br />", "<BR>", "  \n \t\n\n", "</p>\n<p class='a'>", "\u2029"]
)
def test_every_spelling_of_a_break_gives_the_same_paragraphs(gap):
    assert texts(TEXT.replace("\n\n", gap) + "  ") == texts(TEXT)
    assert texts("It rained all day. We left." + gap + "Was it fun?") == [
        ["It rained all day.", "We left."],
        ["Was it fun?"],
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "   \n"])
def test_wrapped_lines_are_joined_and_other_lines_are_sentences(end):
    sentences = [
        "The river rose through the night and covered the lower meadow by dawn.",
        "Nobody was hurt at all.",
    ] * 2
    assert texts(end.join(textwrap.wrap(" ".join(sentences), 60))) == [sentences]
    lines = ["a dull film", "the plot is thin . . .", "skip it"]
    assert texts(end.join(lines)) == [lines]


def test_chinese_without_spaces_is_split_however_long():
    assert split_sentences("你好。我很好！真的吗？" * 3000) == ["你好。", "我很好！", "真的吗？"] * 3000


def test_long_sentence_stays_one():
    assert split_sentences("word " * 3000 + "end. Next one.")[1:] == ["Next one."]


@given(st.text() | st.text(' .!?\n\r"a\u00e9Z\U0001f600。\x85\x1c'))
def test_sentences_cover_every_visible_character_once(text):
    text = text.replace("<", "")
    spans = [span for paragraph in find_paragraphs(text) for span in paragraph]
    assert "".join("".join(text[start:end].split()) for start, end in spans) == "".join(text.split())
    assert all(text[start:end] == text[start:end].strip() != "" for start, end in spans)
