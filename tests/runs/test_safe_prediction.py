"""Prediction under default settings puts each result beside its own row, and passes over nothing in silence."""

import csv
import json
from pathlib import Path
from unittest import mock

import pytest

import hier_hf as package
from hier_hf import InputError
from hier_hf.models.common.named_categories import read_categories
from hier_hf.models.hier_document.pipeline_hier_document import read_names
from hier_hf.models.hier_document.pipeline_hier_document_qa import whole_words
from hier_hf.runs import predict as predicting
from hier_hf.runs.predict import Outcome
from hier_hf.runs.predict_to_file import Journal
from hier_hf.runs.suggest import choose
from hier_hf.tasks import TASKS

from ..support import ROOT, hier_hf, reader

REVIEWS = "text,aspect\nThe soup was cold.,soup\nA lovely room.,room\n"
EXPORTS = ROOT / "tests" / "data" / "exports"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_input_that_is_saved_again_meanwhile_changes_nothing(run, write):
    hier_hf("predict", run, path := write("reviews.csv", REVIEWS), "--out", "calm.csv")
    stock = predicting.predict_records

    def while_it_is_sorted(*arguments, **options):
        write("reviews.csv", "text,aspect\nA lovely room.,room\nA new row.,row\nThe soup was cold.,soup\n")
        return stock(*arguments, **options)

    with mock.patch.object(predicting, "predict_records", while_it_is_sorted):
        hier_hf("predict", run, path, "--out", "disturbed.csv")
    assert rows_of("disturbed.csv") == rows_of("calm.csv")


def test_resuming_on_an_edited_input_says_so(run, write):
    command = ("predict", run, write("reviews.csv", REVIEWS), "--out", "out.csv")
    with mock.patch.object(Journal, "draft", side_effect=KeyboardInterrupt):
        hier_hf(*command, status=130)
    write("reviews.csv", REVIEWS.replace("cold", "warm"))
    message = hier_hf(*command, "--resume", status=2).stderr
    assert ("the input has changed" in message, "--overwrite" in message, ".partial" in message) == (True, True, False)


def test_folder_of_documents_is_read_whole_but_for_backups(trained, write, tmp_path):
    for name in ("License.txt", "README.md", "sources.txt", "leave.md", "leave.md~", "../elsewhere/more.txt"):
        write(f"files/{name}", "Leave lasts twenty weeks.")
    (tmp_path / "files" / "linked").symlink_to(tmp_path / "elsewhere")
    done = hier_hf("predict", trained("hier-document"), "files", "--out", "out.csv")
    assert [row["id"] for row in rows_of("out.csv")] == ["License.txt", "README.md", "leave.md", "sources.txt"]
    assert "links to other folders, not followed" in done.stderr


def test_python_call_takes_the_options_of_the_command(trained, write):
    path = write("leave.txt", "Leave lasts twenty weeks.")
    asked = package.predict(trained("hier-document-qa"), path, question=["How long?", "Who?"])
    assert asked["question"].tolist() == ["How long?", "Who?"]
    with pytest.warns(UserWarning, match="not trained to match"):
        assert package.predict(trained("hier-document"), path, labels=["work", "sport"])["label"][0] in (
            "work",
            "sport",
        )
    with pytest.raises(InputError, match="columns"):
        package.predict(trained("hier-document"), path, columns={"text": ["A", "B"]})


def test_names_are_parted_by_commas_or_semicolons():
    assert list(read_categories("price; delivery")) == ["price", "delivery"]
    assert read_names("rent, sport,") == ["rent", "sport"]


@pytest.mark.parametrize("export", ["slack/edits", "captions/meeting.srt", "discord/pin_notice.json"])
def test_summariser_refuses_a_conversation(export):
    with pytest.raises(InputError, match="Use conversation-gnn"):
        reader("section-led")(str(EXPORTS / export))


def test_paper_of_title_and_abstract_gets_the_true_reason(trained, write):
    path = write("paper.jsonl", json.dumps({"title": "Shade", "abstract": "It slows basil.", "sections": []}))
    assert "besides its title and abstract" in hier_hf("predict", trained("section-led"), path, status=2).stderr


def test_phone_number_is_no_formula_and_guarded_cells_are_counted(run, write):
    path = write("calls.csv", "text,aspect,phone,note\nThe soup was cold.,soup,+44 20 7946 0958,=1+1\n")
    assert "computes them: 1" in hier_hf("predict", run, path, "--out", "out.csv").stderr
    assert [(row["phone"], row["note"]) for row in rows_of("out.csv")] == [("+44 20 7946 0958", "'=1+1")]


def test_text_that_cannot_be_read_is_marked_in_its_row(run):
    table = package.predict(run, [{"text": "อาหารอร่อยมาก"}, {"text": "The soup was cold.", "aspect": "soup"}])
    assert table.drop_duplicates("row")["error"].notna().tolist() == [True, False]


def test_report_counts_each_of_a_turns_labels(backbone, write):
    model = package.HierUtteranceModel.from_backbone(
        backbone,
        labels=["asks", "informs"],
        problem_type="multi_label_classification",
        label_biases={"asks": 9, "informs": 9},
    )
    pipe = model.pipeline_class(model.eval(), processor=model.processor_class.from_backbone(backbone, model.config))
    assert set(package.predict(pipe, "sample:booking.txt", "report.html")["label"]) == {"asks; informs"}
    assert "informs" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("text", "span", "answer"),
    [
        ("Keep it at -18 °C.", "18 °C", "-18 °C"),
        ("A balance of -$240.", "240", "-$240"),
        ("Sales fell by 7.5% to 1,200.", "7", "7.5"),
        ("It takes 10-18 days.", "18 days", "18 days"),
        ("It is in Marrakesh now.", "Marra", "Marrakesh"),
        ("会议在北京举行", "北京", "北京"),
    ],
)
def test_answer_is_whole_words_with_their_sign(text, span, answer):
    assert whole_words(text, text.index(span), text.index(span) + len(span)) == answer


def test_sheet_holds_reviews_in_which_nothing_was_found():
    found = [{"term": "Review", "start": 0, "end": 6, "label": "neutral"}]
    outcomes = [Outcome("", {"text": f"Review {row}"}, {"aspects": found * (row > 9)}) for row in range(40)]
    assert [bool(one.result["aspects"]) for one in choose(TASKS["hag-moe"], outcomes, 6)] == [True] * 4 + [False] * 2


def test_loading_leaves_accelerate_and_the_hubs_kernels_alone(run, monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "4")
    with mock.patch("hier_hf.runs.devices.PartialState") as state:
        model = package.load(run, "cpu").model
    assert not state.called
    assert not any(getattr(part, "_use_kernels", False) for part in (model, model.backbone))


def test_no_model_calls_what_apple_gpus_lack():
    assert [path.name for path in ROOT.glob("hier_hf/models/*/*.py") if ".take(" in path.read_text()] == []
