"""The Space's own app in a browser, on the ready-made models: each example shows what it is there for."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from ..demo.test_space import START
from ..demo.visitor import Visitor
from ..support import ROOT
from .conftest import users_environment

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def visitor(browser, tmp_path_factory):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = users_environment(tmp_path_factory)
    with subprocess.Popen([sys.executable, "-c", START], cwd=ROOT / "spaces", env=environment, **pipes) as space:
        expect.set_options(timeout=300_000)  # A model's first use downloads and converts it.
        yield Visitor(browser, space.stdout.readline().split()[-1])
        expect.set_options(timeout=60_000)
        space.communicate("\n")


def column(visitor, number):
    return visitor.results.locator(f".hh-table td:nth-child({number})")


def test_sheet_of_reviews_opens_on_what_to_fix(visitor):
    visitor.open("Aspects").example("A sheet of reviews").run()
    expect(visitor.results.frame_locator("iframe").get_by_text("Wrong most often").first).to_be_visible()


def test_chat_gives_its_ticket_and_several_give_a_table(visitor):
    visitor.open("Conversation").run()
    expect(visitor.results.locator("h3").first).to_have_text("resolved")
    expect(visitor.results.locator(".hh-quote").first).to_contain_text("it leaks from the base")
    visitor.example("A spring's support chats").run()
    expect(column(visitor, 2).first).to_contain_text("still hasn't been delivered")
    assert set(visitor.table("per-conversation.csv")["outcome"]) == {"resolved", "unresolved", "handed_over", "unknown"}


def test_channel_gives_its_digest_and_the_history_holds_the_answer(visitor):
    visitor.open("Threads").run()
    expect(column(visitor, 2)).to_have_text(["6", "3", "5", "1", "4", "3", "1"])
    expect(column(visitor, 4).locator("mark")).to_contain_text(["my travel request", "the key to the server room"])
    expect(visitor.results.locator(".hh-history")).to_contain_text("firmware")


def test_files_and_questions_give_the_evidence_table(visitor):
    visitor.open("Documents").example("Two questions for each file").run()
    answered = visitor.table("answers.csv").query("answer != ''")
    assert sorted(answered["file"]) == ["expenses.md", "leave.md"]
    expect(visitor.results.locator(".hh-table")).to_contain_text("20 weeks")
    expect(visitor.tab.get_by_role("alert")).to_have_count(0)


def test_sentence_of_a_summary_shows_its_source_when_it_is_touched(visitor):
    visitor.open("Papers").run()
    size = visitor.results.locator(".hh-sentence", has_text="A total of 184")
    expect(size.locator("p")).to_be_hidden()
    size.locator("summary").click()
    expect(size.locator("p")).to_contain_text("2 Methods")
    expect(size.locator("p")).to_be_visible()
