"""The models that the package ships, assembled from their real bases, give their pinned results."""

import json
import runpy

import pytest

from hier_hf.pretrained.catalogue import CHANGES_FILE, ready_made_models

from ..support import ROOT, assert_same

pytestmark = pytest.mark.slow

ASPECTS = """[
    [a["term"], [o["text"] for o in a["opinions"]], a.get("category"), a["label"], a["score"]]
    for a in pipe({!r}, categories=["food", "price", "service"])["aspects"]
]"""
CHANNEL = """Ana: Is the staging server down for anyone else?
Ben: Who wants pizza for lunch?
Cleo: staging gives me a 502 as well
Dev: pizza sounds great, no olives please"""
PAPER = """Shade and the growth of basil
1 Introduction
Growers disagree about shade. We ask whether it slows the growth of basil in pots.
2 Methods
We raised 40 plants for six weeks, half of them under a net.
3 Results
At harvest, the shaded plants were 21% lighter than the others.
4 Conclusion
Shade slows the growth of basil, so growers should avoid it."""
LETTER = "The boiler stopped on Monday.\n\nThe kitchen tap drips too. Could someone come this week?"
QUESTIONS = ["When did the boiler stop?", "Who founded the bakery?"]
AIM, METHOD, RESULT, CONCLUSION = [line.rpartition("shade. ")[2] for line in PAPER.splitlines()[2::2]]
# For each model: an expression in which `pipe` is that model, and its value.
PINNED = {
    "hag-moe": (
        ASPECTS.format("The soup was cold but the staff were kind."),
        [["soup", ["cold"], "food", "negative", 0.825], ["staff", ["kind"], "service", "positive", 0.963]],
    ),
    "hag-moe-multilingual": (
        ASPECTS.format("菜很好吃，但是价格太贵了。"),
        [["菜", ["很好吃"], "food", "positive", 0.960], ["价格", ["太贵了"], "price", "negative", 0.983]],
    ),
    "section-led": (f'pipe({PAPER!r})["summary_text"]', f"{AIM} {RESULT} {CONCLUSION}"),
    "section-led-writer": (  # In float32, whose wording does not depend on the processor.
        f'pipe.model.config.update(dict(cpu_bf16=False)) or pipe({PAPER!r})["summary_text"]',
        f"{AIM} {METHOD} {RESULT}",
    ),
    "hier-document": (
        f'[pipe({LETTER!r}, candidate_labels="heating,plumbing")["scores"], pipe.embed({LETTER!r})[0, :3].tolist()]',
        [{"heating": 0.434, "plumbing": 0.516, "other": 0.05}, [-0.062, -0.116, 0.093]],
    ),
    "hier-document-qa": (
        f'[[one["answer"], one["score"]] for one in pipe(question={QUESTIONS!r}, context={LETTER!r})]',
        [["Monday", 0.922], ["", 0.994]],
    ),
    "conversation-gnn": (
        f'[[one["thread"], one["parents"][0]["score"]] for one in pipe({CHANNEL!r})["messages"]]',
        [[0, 1.0], [1, 0.769], [0, 0.946], [1, 0.952]],
    ),
}
# A model-written chat, with the score of each label that a turn gets.
PINNED_TURNS = [
    ("Ann", "I need a table for two tonight.", {"states_goal": 0.986}),
    ("Bo", "Which city are you in?", {"asks": 1.0}),
    ("Ann", "Leeds. Is there anything with a garden?", {"informs": 0.978}),
    ("Bo", "I found 3 places. How about The Olive Tree?", {"counts_options": 0.955, "offers": 0.999}),
    ("Ann", "sounds good, book it for 7", {"accepts_offer": 0.996, "acknowledges": 0.375, "states_goal": 0.78}),
    ("Bo", "Please confirm: a table for two at The Olive Tree at 7 pm.", {"checks_details": 0.995}),
    ("Ann", "yes thanks", {"confirms": 0.953}),
]
TURNS_CODE = """
import json, sys, hier_hf
pipe, chat = hier_hf.load("hier-utterance", "cpu"), json.loads(sys.argv[1])
runs = pipe(chat)["messages"], map(pipe.stream().add, chat)
print(json.dumps([[{label: turn["scores"][label] for label in turn["label"]} for turn in run] for run in runs]))
"""


@pytest.mark.parametrize("name", [name for name in ready_made_models() if name != "hier-utterance"])
def test_shipped_model_gives_its_pinned_results(as_a_user, name):
    expression, expected = PINNED[name]
    code = f"import json, hier_hf; pipe = hier_hf.load({name!r}, 'cpu'); print(json.dumps({expression}))"
    assert_same(json.loads(as_a_user("-c", code)), expected, 0.005)


def test_turn_labeller_gives_its_pinned_results_at_once_and_live(as_a_user):
    chat = json.dumps([{"speaker": speaker, "text": text} for speaker, text, _ in PINNED_TURNS])
    assert_same(json.loads(as_a_user("-c", TURNS_CODE, chat)), [[scores for *_, scores in PINNED_TURNS]] * 2, 0.005)


def test_manual_shows_the_real_outputs(as_a_user):
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    as_a_user("-c", code, ROOT / "scripts/write_outputs.py", "--check", ROOT / "README.md", *ROOT.glob("docs/*.md"))


def test_check_of_the_manual_fails_on_a_changed_output():
    with_outputs = runpy.run_path(str(ROOT / "scripts/write_outputs.py"))["with_outputs"]
    page = "```python\nprint('good', 0.91)\n```\n\n```output\n{}\n```\n"
    assert with_outputs(page.format("good 0.90"), checks=True) == page.format("good 0.91")
    for shown in ("bad 0.91", "good 0.81"):
        with pytest.raises(SystemExit, match="but prints"):
            with_outputs(page.format(shown), checks=True)


def test_weights_stay_small():
    sizes = [(model.folder / CHANGES_FILE).stat().st_size for model in ready_made_models().values()]
    assert max(sizes) < 8e6
    assert sum(sizes) < 40e6
