import pytest

from hier_hf import HierDocumentModel
from hier_hf.demo.app import TABS, build, launch
from hier_hf.tasks import TASKS

from ..support import pipeline_of, start


@pytest.fixture(scope="module")
def address(trained, backbone, tmp_path_factory):
    """A demo of a tiny model of each kind, and of one that takes class names."""
    served = {task for tab in TABS for task in tab.pipeline_tasks}
    names = [name for name, task in TASKS.items() if task.model_class.pipeline_class.task_name in served]
    namer = tmp_path_factory.mktemp("namer")
    pipeline_of(*start(HierDocumentModel, backbone, contrastive=True)).save_pretrained(namer)
    page = build([*(str(trained(name)) for name in names), str(namer)], notice="Toy <b>models</b>")
    yield launch(page, "127.0.0.1", None).rstrip("/")
    page.close()
