"""`predict` on what stores export, and its own table read back as data."""

from ..data.test_chat_exports import EXPORTS, assert_counts
from ..support import hier_hf, json_lines, reader
from .test_predict_tables import by_row, table


def test_label_of_the_whole_review_and_a_rating_without_text_do_not_stop_it(run):
    assert len(json_lines(hier_hf("predict", run, EXPORTS / "review-exports/review_text.csv").stdout)) == 2
    result = hier_hf("predict", run, EXPORTS / "review-exports/rating_only.csv")
    _, second, _ = json_lines(result.stdout)
    assert second == {"aspects": []}
    assert "given an empty result: 1" in result.stderr


def test_blank_row_shifts_no_result(run, tmp_path):
    lines = by_row(table(run, EXPORTS / "faults/blank_row.csv", tmp_path / "out.csv"))
    assert [(line["row"], line["text"]) for line in lines] == [("0", "Great screen."), ("1", ""), ("2", "Cold soup.")]


def test_results_before_a_bad_line_are_printed_and_the_flag_goes_on(run, write):
    source = write("in.jsonl", '{"text": "Fine soup."}\n' * 50 + '{"text": \n{"text": "Fine."}\n')
    stopped = hier_hf("predict", run, source, status=2)
    assert (len(json_lines(stopped.stdout)), "line 51" in stopped.stderr) == (50, True)
    assert "--skip-invalid" in stopped.stderr
    results = json_lines(hier_hf("predict", run, source, "--skip-invalid").stdout)
    assert ["error" in result for result in results] == [False] * 50 + [True, False]


def test_table_of_results_reads_back_as_its_labels_where_asked_to(run, write, tmp_path):
    source = write("in.csv", "text,aspect\n-The soup was cold.,soup\nFine soup.,bread\n")
    first, _ = table(run, source, tmp_path / "out.csv", "--skip-invalid")
    [record], counts = reader("hag-moe")(tmp_path / "out.csv", trust_guesses=True)
    aspect = {"term": "soup", "start": 5, "end": 9, "label": first["label"]}
    assert record == {"text": "-The soup was cold.", "aspects": [aspect]}
    assert_counts(counts, {"could not use": 1})
