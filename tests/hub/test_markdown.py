from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hier_hf.hub.card import table


@given(st.text(alphabet="ab_*`[]()<>|\\&#;!$~\"' \n", min_size=1).filter(str.strip))
def test_any_text_stays_text_in_a_table(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(table([{"label": text, "n": 3}]))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [(part.type, part.content) for part in cells[2]] == [("text", " ".join(text.split()))]
    assert cells[3][0].content == "3"
