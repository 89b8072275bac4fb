"""The report pages: what they count, and how they behave in a browser."""

import csv
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from lxml import html
from scipy.stats import binomtest

from hier_hf import HAGMoEConfig, HierDocumentModel, HierUtteranceModel, InputError, predict
from hier_hf.reports.page import Entry, ReportSource, Share, TopK, periods_of
from hier_hf.runs.breakdowns import ByColumn
from hier_hf.tasks import TASKS
from hier_hf.tasks.hag_moe.report import ReviewPage

from ..backbones import SAMPLES
from ..support import hier_hf, pipeline_of, start

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}</style>"
TEXT = "We came late. The soup was cold, the soup! Lovely anyway."
SOUP = {"term": "soup", "start": 18, "end": 22, "label": "negative", "score": 0.9, "category": "food"}
SOUP["quote"] = {"text": "The soup was cold, the soup!", "start": 14, "end": 42}
RESULT = {
    "aspects": [{**SOUP, "opinions": [{"text": "cold", "start": 27, "end": 31}]}, {**SOUP, "start": 37, "end": 41}],
    "implicit": [{"text": "Lovely", "start": 43, "end": 49, "label": "positive", "score": 0.8}],
}


def review_page(results, **options):
    task, page = TASKS["hag-moe"], ReviewPage(SimpleNamespace(model=SimpleNamespace(config=HAGMoEConfig())), options)
    for row, result in enumerate(results):
        items = task.items({"text": TEXT}, result)
        page.add(Entry({"text": TEXT}, items, list(map(task.cells, items)), f"row {row + 2}", [()]))
    return page.render(ReportSource("a-model", "in.csv", len(results)))


def words(element):
    return " ".join(element.text_content().split())


@pytest.mark.parametrize(("part", "whole"), [(0, 10), (3, 10), (10, 10), (250, 100_000)])
def test_interval_is_wilsons(part, whole):
    assert Share(part, whole).interval == pytest.approx(binomtest(part, whole).proportion_ci(method="wilson"), abs=1e-4)


def test_best_keeps_the_highest_and_of_equal_ones_the_earliest():
    best = TopK(2)
    for rank, name in [(1, "a"), (2, "b"), (1, "c"), (0, "d")]:
        best.add(rank, name)
    assert best.values() == ["b", "a"]


@pytest.mark.parametrize(
    ("days", "first"), [(9, "2024-03-06"), (60, "Week of 2024-03-04"), (300, "2024-03"), (900, "2024 Q1")]
)
def test_periods_are_as_fine_as_one_chart_allows(days, first):
    assert min(periods_of([datetime(2024, 3, 6) + timedelta(day) for day in range(days)]).values()) == first


def settled(values, time_format=None):
    by = ByColumn("c")
    for value in values:
        by.see({"c": value})
    return by.settle(["c"], time_format).is_trend, [by.group({"c": value}) for value in values]


def test_by_column_tells_dates_from_other_values():
    days = (True, ["2024-03-01", "2024-03-13", "(no date)"])
    assert settled([datetime(2024, 3, 1, 9), "2024-03-13T10:00:00Z", None]) == days
    assert settled(["01/03/2024 9:00", "13/03/2024", ""]) == settled(["March 1, 2024", "13 Mar 2024", ""]) == days
    assert settled([5, "5.0", 2024, "Phone 2024 mini", None]) == (
        False,
        ["5", "5", "2024", "Phone 2024 mini", "(empty)"],
    )
    assert settled([f"p{number}" for number in range(30)])[1][-1] == "(all others)"
    with pytest.raises(InputError, match=r"data\.time_format"):
        settled(["01/03/2024"])
    assert settled(["01/03/2024"], "month-first")[1] == ["2024-01-03"]


def test_review_counts_once_for_a_topic_and_its_quote_is_marked():
    page = html.fromstring(review_page([RESULT, RESULT, {"aspects": []}, {"aspects": []}], categories="food,parking"))
    [disliked, unspoken], [*_, liked] = (
        page.xpath(f"//section[@id='{kind}']/details") for kind in ("problem", "praise")
    )
    assert words(disliked.find("summary")) == "food 2 · 50% (15% to 85%)"
    assert words(unspoken.find("summary")).startswith("parking 0 · 0%")
    assert words(liked.find("summary")).startswith("In general, or under no topic 2")
    assert words(disliked.find(".//li")) == "The soup was cold, the soup! row 2"
    assert "Wrong most often: food (2 reviews, 50%). The soup was cold" in words(page.get_element_by_id("summary"))
    assert [(mark.get("class"), mark.text) for mark in disliked.find(".//li").iter("mark")] == [
        ("aspect", "soup"),
        ("opinion", "cold"),
    ]


def test_page_does_not_grow_with_the_number_of_reviews():
    def results(count):
        return [{"aspects": [{**SOUP, "category": f"topic {number % (count // 30)}"}]} for number in range(count)]

    assert len(review_page(results(18_000))) < 1.05 * len(review_page(results(6000)))


@pytest.mark.parametrize(
    ("architecture", "sample", "by", "headings"),
    [
        ("hag-moe", "reviews_test.csv", "label", ["Problems", "Requests", "Praise", "By label"]),
        ("hier-utterance", "chats_test.csv", "speaker", ["Labels", "By speaker", "The conversations"]),
        ("conversation-gnn", "channels_test.jsonl", "speaker", ["By speaker", "The threads"]),
        ("hier-document", "letters_test.jsonl", "label", ["The classes of 12 documents", "The least sure cases"]),
        ("hier-document-qa", "questions_test.jsonl", "answer", ["answer: yes"]),
        ("section-led", "papers_test.jsonl", "title", ["About this report"]),
    ],
)
def test_every_tasks_page_fits_a_phone(trained, browser, tmp_path, architecture, sample, by, headings):
    hier_hf("predict", trained(architecture), SAMPLES / sample, "--out", tmp_path / "report.html", "--by", by)
    page = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
    page.goto((tmp_path / "report.html").as_uri())
    assert set(headings) <= set(page.locator("h2").all_inner_texts())
    assert f"{sample}, read by the model {architecture}" in page.locator("header").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.close()


def test_review_page_opens_to_quotes_prints_them_and_keeps_users_text_as_text(run, browser, tmp_path):
    rows = [[f"Great screen {HOSTILE}", "screen", HOSTILE], ["", "", "a"], ["Fine.", "soup", "a"]]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "aspect", HOSTILE], *rows])
    options = ["--by", HOSTILE, "--categories", f"{HOSTILE}:screen", "--skip-invalid"]
    hier_hf("predict", run, tmp_path / "in.csv", "--out", tmp_path / "report.html", *options)
    page, requests = browser.new_page(), []
    page.on("request", requests.append)
    page.goto((tmp_path / "report.html").as_uri())
    assert (len(requests), page.locator("img, script").count()) == (1, 0)
    said = page.locator("body").inner_text()
    for part in ["Rows: 3. Left out: 2", "they have no text: 1", 'row 4: aspect "soup"', f"By {HOSTILE}"]:
        assert part in said

    quote = page.locator("details .quotes li").first
    assert not quote.is_visible()
    page.emulate_media(media="print")
    assert quote.is_visible()
    page.emulate_media(media="screen")
    page.locator("details:has(.quotes) summary").first.click()
    assert quote.inner_text() == f"Great screen {HOSTILE} row 2"
    page.close()


def test_chat_labels_are_shown_over_time(trained, write, tmp_path):
    source = write(
        "in.csv", "speaker,time,text\nann,2024-03-01 09:00,Hello\nbo,2024-03-01 09:05,Hi\nann,2024-03-01 11:00,Bye\n"
    )
    hier_hf("predict", trained("hier-utterance"), source, "--out", tmp_path / "report.html")
    rows = html.parse(tmp_path / "report.html").xpath("//section[h2='Over time']//tbody/tr")
    assert [(words(row[0]), words(row[1])) for row in rows] == [("2024-03-01 09:00", "2"), ("2024-03-01 11:00", "1")]


@pytest.mark.parametrize(
    ("settings", "heading"),
    [
        ({"problem_type": "regression"}, "The highest amounts"),
        ({"problem_type": "multi_label_classification", "labels": ["a", "b"]}, "The least sure cases"),
    ],
)
def test_amounts_and_several_labels_have_a_page_and_a_table(backbone, tmp_path, settings, heading):
    pipe = pipeline_of(*start(HierDocumentModel, backbone, **settings))
    texts = ["The tap drips. Please come.", "Thank you."]
    table = predict(pipe, texts, tmp_path / "report.html")
    labels = [result["label"] for result in pipe(texts)]
    expected = pytest.approx(labels, abs=1e-4) if "labels" not in settings else ["; ".join(own) for own in labels]
    assert table["label"].tolist() == expected
    assert len(html.parse(tmp_path / "report.html").xpath(f"//section[h2='{heading}']/article")) == 2


@pytest.mark.parametrize(("layout", "labelled"), [("conversation", [True] * 3), ("window", [False, True, True])])
def test_label_of_a_conversation_is_on_each_row_and_that_of_a_window_on_its_last(backbone, tmp_path, layout, labelled):
    settings = {"labels": ["a", "b"], "layout": layout, "window_size": 2, "window_stride": 1}
    turns = [{"chat_id": 1, "text": text} for text in ("Hello", "Hi", "Bye")]
    table = predict(pipeline_of(*start(HierUtteranceModel, backbone, **settings)), turns, tmp_path / "report.html")
    assert table["label"].notna().tolist() == labelled
