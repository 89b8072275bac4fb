import pytest

from hier_hf.tasks import TASKS

from ...subjects import Subject
from ...support import assert_same, run_without_package

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", TASKS)
def test_handler_answers_as_the_pipeline_does_without_the_package(name, backbone_for, tmp_path):
    subject = Subject(TASKS[name], backbone_for(name))
    (pipe := subject.decisive_pipeline()).save_pretrained(tmp_path / "saved")
    # The toolkit of Inference Endpoints puts the folder first on the path, too.
    code = f"""
import json, sys
sys.path.insert(0, "saved")
from handler import EndpointHandler
print(json.dumps(EndpointHandler("saved")({{"inputs": {subject.records[:2]!r}, "parameters": {{"explain": True}}}})))
"""
    assert_same(run_without_package(code, tmp_path), pipe(subject.records[:2], explain=True))
    required = {line.partition(">=")[0] for line in (tmp_path / "saved/requirements.txt").read_text().splitlines()[1:]}
    assert required >= {"torch", "transformers", *subject.task.description.packages}
    assert ("torch-geometric" in required) == ("torch-geometric" in subject.task.description.packages)


def test_users_own_files_stay(backbone, tmp_path):
    model, _ = Subject(TASKS["hag-moe"], backbone).start()
    model.save_pretrained(tmp_path)
    edited = (tmp_path / "handler.py").read_text() + "mine = True\n"
    (tmp_path / "handler.py").write_text(edited)
    (tmp_path / "requirements.txt").write_text("flask\n")
    model.save_pretrained(tmp_path)
    assert [(tmp_path / name).read_text() for name in ("handler.py", "requirements.txt")] == [edited, "flask\n"]


def test_unchanged_files_follow_the_model(backbone, tmp_path):
    for name in ("hag-moe", "hier-utterance"):
        Subject(TASKS[name], backbone).start()[0].save_pretrained(tmp_path)
    assert "conversation-classification" in (tmp_path / "handler.py").read_text()
