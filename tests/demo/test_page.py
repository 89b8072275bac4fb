"""The demo in a browser."""

import threading

import pytest
from playwright.sync_api import expect

from hier_hf.demo import app
from hier_hf.demo.app import TABS
from hier_hf.tasks.tab import example_text

from ..support import json_lines
from .visitor import Visitor

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)> ${7*7} {{value}} $a$"
TYPED = {
    "Aspects": f"Great screen {HOSTILE}",
    "Conversation": f"Ann: Hello\nBo: {HOSTILE}",
    "Threads": f"[10:00] <ann> Hello\n[10:01] <bo> {HOSTILE}",
    "Documents": f"The tap drips. {HOSTILE}",
    "Papers": f"{HOSTILE}\n\n1 Introduction\nWe ask what shade does.\n\n2 Results\nIt slows basil.",
}
FILES = {
    "Aspects": ("r.csv", "text;aspect\nCafé was good;Café\nBad tea;tea\n".encode("cp1252"), "aspects", 2),
    "Conversation": ("c.csv", b"chat_id,speaker,text\n1,A,Hi\n1,B,Hello\n2,A,Bye\n", "conversation", 2),
    "Threads": ("t.log", b"[10:00] <ann> Hello\r\n[10:01] <bo> ann: hi\r\n", "threads", 1),
    "Documents": ("d.md", "# Tap\n\nIt drips.".encode("utf-16"), "classes", 1),
    "Papers": ("p.tex", rb"\begin{document}\section{Methods}We grew basil.\end{document}", "papers", 1),
}
LONG_CHAT = "\n".join(f"[10:{n:02}] <{'ann' if n % 2 else 'bo'}> This is message number {n}" for n in range(60))
each_tab = pytest.mark.parametrize("tab", TABS, ids=lambda tab: tab.title)


@pytest.fixture(scope="module")
def visitor(browser, address):
    return Visitor(browser, address)


@pytest.fixture(scope="module")
def phone(browser, address):
    return Visitor(browser, address, width=390, color_scheme="dark")


@pytest.fixture
def gate(monkeypatch):
    """Runs wait until it is set."""
    opened, answer = threading.Event(), app.answer
    monkeypatch.setattr(app, "answer", lambda *given: opened.wait(60) and answer(*given))
    yield opened
    opened.set()


@each_tab
def test_tab_opens_on_an_example_and_takes_typed_text_and_a_file(visitor, tab, write):
    expect(visitor.open(tab.title).text).to_have_value(next(iter(tab.examples.values())).text)
    visitor.run()
    expect(visitor.results).to_be_visible()

    visitor.text.fill("")
    visitor.run("Stopped: see the message.")
    expect(visitor.tab.get_by_role("alert")).to_contain_text("there is nothing to read")

    visitor.text.fill(TYPED[tab.title])
    visitor.run()
    expect(visitor.results).to_contain_text(HOSTILE)
    assert (visitor.alerts, visitor.results.locator("img").count()) == ([], 0)

    name, content, job, records = FILES[tab.title]
    visitor.upload(write(name, content))
    visitor.run()
    expect(visitor.results).not_to_contain_text(HOSTILE)
    expect(visitor.results).to_contain_text("The upload was read, and the typed text was not.")
    assert len(json_lines(visitor.download(f"{job}.jsonl").read_text())) == records


def test_notice_stays_text(visitor):
    expect(visitor.page.locator(".hh-notice").first).to_have_text("Toy <b>models</b>")


def test_history_follows_the_arrow_keys_however_fast_they_come(visitor):
    slider, history = visitor.fresh("Threads").tab.locator("input[type=range]"), visitor.tab.locator(".hh-history")
    slider.press("End")
    expect(history.locator("li")).to_have_count(len(example_text("office.txt").splitlines()))
    expect(history.locator("small").first).to_contain_text("It ")
    for key in ["Home", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft"]:
        slider.press(key)
    visitor.wait()
    expect(history).to_have_text("No message fits the budget.")


def test_run_that_is_pressed_during_another_gives_the_new_result(visitor, gate):
    visitor.fresh("Papers").button.click()
    expect(visitor.tab.locator(".hh-busy")).to_be_visible()
    visitor.text.fill(TYPED["Papers"].replace(HOSTILE, "Shade and basil"))
    visitor.button.click()
    gate.set()
    expect(visitor.results.locator("h3").first).to_have_text("Shade and basil")
    visitor.wait()


def test_result_of_an_earlier_input_is_marked(visitor, gate):
    visitor.fresh("Conversation").button.click()
    expect(visitor.tab.locator(".hh-busy")).to_be_visible()
    example = visitor.text.input_value()
    visitor.text.fill("Ann: Something else")
    gate.set()
    expect(visitor.status).to_have_text("Done.")
    expect(visitor.outdated).to_be_visible()
    visitor.text.fill(example)
    expect(visitor.outdated).to_be_hidden()


def test_question_and_class_names_are_both_used_on_uploaded_files(visitor, write):
    visitor.fresh("Documents").upload(
        write("a.txt", "The museum opened in 1962."), write("b.md", "# Mill\n\nIt is shut.")
    )
    visitor.field("Question").fill("When did it open?")
    visitor.field("Class names").fill("sights, work")
    visitor.run()
    expect(visitor.results.locator(".hh-quote mark").first).to_be_visible()
    expect(visitor.results).not_to_contain_text("the typed text was not")  # The example made way.
    [answer], classes = visitor.table("answers.csv").to_dict("records"), visitor.table("classes.csv")
    assert (answer["question"], answer["evidence"][:2] in ("a.", "b.")) == ("When did it open?", True)
    assert list(classes["id"]) == ["a.txt", "b.md"]
    assert set(classes["label"]) <= {"sights", "work"}


def test_upload_keeps_typed_text_and_clears_an_example_without_waiting_for_the_server(browser, address, write):
    visitor, chat = Visitor(browser, address).open("Conversation"), write("chat.txt", "Ann: Hi\nBo: Hello")
    visitor.text.fill("Cy: Mine")
    visitor.upload(chat)
    visitor.run()
    expect(visitor.text).to_have_value("Cy: Mine")
    expect(visitor.results).to_contain_text("the typed text was not")

    visitor.fresh("Conversation").page.route("**/queue/join*", lambda route: route.abort())
    visitor.upload(chat)
    expect(visitor.text).to_be_empty()
    visitor.page.close()


def test_example_takes_the_place_of_a_file_and_typed_aspects_are_used(visitor, write):
    visitor.fresh("Aspects").upload(write("r.csv", "text,aspect\ntea,tea\npost,post\n"))
    visitor.field("Aspects").fill("tea, post")
    visitor.run()
    expect(visitor.results).to_contain_text("under the names that you typed")
    assert list(visitor.table("aspects.csv")["category"]) == ["tea", "post"]

    visitor.fresh("Aspects").field("Aspects").fill("ear pads")
    visitor.run()
    expect(visitor.results.locator("li .hh-aspect")).to_have_text(["ear pads"])


def test_sheet_gets_a_column_picker_a_report_and_its_own_columns_back(visitor, write):
    rows = ["007,good,Short,The tea was lovely and hot", "008,bad,Other,", f"009,bad,Third,Awful {HOSTILE}"]
    visitor.fresh("Aspects").upload(write("r.csv", "\n".join(["order_id,sentiment,note,Was gesagt wurde", *rows])))
    expect(visitor.picker).to_have_value("Was gesagt wurde")
    visitor.run()
    report = visitor.results.frame_locator("iframe")
    expect(report.locator("header")).to_contain_text("Rows: 3. Left out: 1")
    table = visitor.table("aspects.csv")
    assert list(table.columns[:4]) == ["order_id", "sentiment", "note", "Was gesagt wurde"]
    assert list(table["order_id"].unique()) == ["007", "008", "009"]
    assert "What the reviews say" in visitor.download("aspects.html").read_text()

    visitor.picker.click()
    visitor.page.get_by_role("option", name="note").click()
    expect(visitor.outdated).to_be_visible()
    visitor.run()
    report.get_by_role("link", name="Left out: 0").click()
    expect(report.locator("#about")).to_be_in_viewport()
    assert visitor.alerts == []


@pytest.mark.parametrize("line", ["{} (10:0{}): {}", "[10:0{1} AM] {0}: {2}", "{0}:{2}", "{0}: {2}\n"])
def test_pasted_chat_keeps_its_speakers_and_turns(visitor, line):
    turns = [("Customer", "Hi"), ("Agent", "Hello there"), ("Customer", "My order is late")]
    visitor.fresh("Conversation").text.fill("\n".join(line.format(who, n, said) for n, (who, said) in enumerate(turns)))
    visitor.run()
    expect(visitor.results.locator("li b")).to_have_text([who for who, _ in turns])
    expect(visitor.results.locator("li .hh-said")).to_have_text([said for _, said in turns])


@pytest.mark.parametrize(("turns", "pictured"), [(40, 40), (70, 60)])
def test_picture_of_attention_has_all_turns_or_says_that_it_has_not(visitor, turns, pictured):
    visitor.fresh("Conversation").text.fill("\n".join(f"{'AB'[n % 2]}: Turn {n}" for n in range(turns)))
    visitor.run()
    expect(visitor.results.locator(".hh-turns li")).to_have_count(turns)
    expect(visitor.results.locator("svg text")).to_have_count(2 * pictured)
    expect(visitor.results.get_by_text(f"the first {pictured} of {turns} turns")).to_have_count(int(pictured < turns))


@pytest.mark.parametrize(
    ("title", "text", "wanted"),
    [("Documents", "The tap drips all night long.\n\n" * 900, ".hh-key"), ("Threads", LONG_CHAT, "h3 >> nth=0")],
    ids=["document", "chat"],
)
def test_what_matters_stands_next_to_the_controls(phone, title, text, wanted):
    phone.fresh(title).text.fill(text)
    phone.field("Question").fill("")
    phone.run()
    assert 0 < phone.distance(phone.button, phone.results.locator(wanted)) < 400


def test_progress_and_whole_figures_are_in_view_on_a_phone(phone, gate):
    phone.fresh("Papers").button.click()
    expect(phone.tab.locator(".hh-busy")).to_be_in_viewport()
    gate.set()
    phone.wait()
    shares = [int(text[:-1]) for text in phone.results.locator(".hh-attention").all_inner_texts()]
    assert sum(shares) == pytest.approx(100, abs=len(shares) / 2)
    expect(phone.results).to_contain_text("of its attention went to")


@each_tab
def test_tab_fits_a_phone_and_is_legible_in_the_dark(phone, tab):
    phone.fresh(tab.title).run()
    phone.results.evaluate("results => results.querySelectorAll('details').forEach(one => one.open = true)")
    past_the_edge = """results => [...results.querySelectorAll('*')].filter(
        one => !one.closest('.hh-scroll') && one.getBoundingClientRect().right > innerWidth).length"""
    assert phone.results.evaluate(past_the_edge) == 0
    assert phone.page.evaluate("document.documentElement.scrollWidth") <= 390
    lightness = "one => Math.min(...getComputedStyle(one).color.match(/\\d+/g).slice(0, 3))"
    assert all(one.evaluate(lightness) > 150 for one in phone.results.locator("li, mark, h3").all()[:10])


def test_keyboard_alone_reaches_a_tab_its_run_and_a_download(browser, address):
    visitor = Visitor(browser, address)
    expect(visitor.page.get_by_role("tab")).to_have_count(len(TABS))

    def press_on(selector):
        for _ in range(40):
            visitor.page.keyboard.press("Tab")
            if visitor.page.locator(f"{selector}:focus").count():
                return visitor.page.keyboard.press("Enter")
        raise AssertionError(f"the Tab key never reaches {selector}")

    press_on("[role=tab]:text('Conversation')")
    press_on("#conversation button:text('Run')")
    expect(visitor.page.locator("#conversation a[download]").first).to_be_visible()
    with visitor.page.expect_download() as started:
        press_on("#conversation a[download]")
    assert started.value.suggested_filename == "conversation.csv"


def test_second_visitor_sees_nothing_of_the_first(visitor, browser, address, write):
    visitor.fresh("Conversation").upload(write("secret-chat.txt", "Ann: a secret\nBo: indeed"))
    visitor.run()
    other = Visitor(browser, address).open("Conversation")
    assert "secret" not in other.page.content()
    other.run()
    assert "secret" not in other.page.content() + other.download("conversation.csv").read_text()
    expect(visitor.results).to_contain_text("a secret")


def test_run_waits_for_a_lost_connection_and_loses_nothing(browser, address):
    visitor = Visitor(browser, address).open("Conversation")
    visitor.text.fill("Ann: My own words")
    visitor.page.context.set_offline(True)
    visitor.button.click()
    expect(visitor.tab.get_by_text("The server cannot be reached")).to_be_visible()
    visitor.page.context.set_offline(False)
    expect(visitor.results).to_contain_text("My own words")
    expect(visitor.text).to_have_value("Ann: My own words")
    visitor.page.close()


def test_what_an_example_replaced_can_be_put_back(visitor):
    visitor.fresh("Papers").text.fill("My own paper")
    visitor.tab.get_by_role("button", name="Example:").first.click()
    visitor.tab.get_by_role("button", name="Put back what I typed").click()
    expect(visitor.text).to_have_value("My own paper")


def test_own_text_or_file_is_not_asked_the_examples_question(visitor, write):
    visitor.fresh("Documents").text.fill("The roof leaks.")
    expect(visitor.field("Question")).to_be_empty()
    expect(visitor.fresh("Documents").field("Question")).not_to_be_empty()
    visitor.upload(write("a.txt", "The roof leaks."))
    expect(visitor.field("Question")).to_be_empty()


def test_file_that_cannot_be_read_is_named_beside_the_answer(visitor, write):
    visitor.fresh("Documents").upload(write("a.txt", "It opened in 1962."), write("scan.pdf", b"%PDF-1.4 broken"))
    visitor.field("Question").fill("When did it open?")
    visitor.run()
    expect(visitor.results).to_contain_text("scan.pdf")
    assert "/tmp" not in visitor.results.inner_text() + visitor.download("answers.csv").read_text()


def test_budget_past_the_sliders_end_is_brought_within_it(visitor):
    visitor.fresh("Threads").tab.locator("input[type=number]").fill("99999")
    visitor.run()
    expect(visitor.page.locator(".toast-body")).to_have_count(0)
    expect(visitor.results).to_contain_text("23 of 23 earlier messages")
