import pytest

from hier_hf.demo.app import TABS, build, launch
from hier_hf.tasks import TASKS


@pytest.fixture(scope="module")
def address(trained):
    served = {task for tab in TABS for task in tab.pipeline_tasks}
    names = [name for name, task in TASKS.items() if task.model_class.pipeline_class.task_name in served]
    page = build([str(trained(name)) for name in names], notice="Toy <b>models</b>")
    yield launch(page, "127.0.0.1", None).rstrip("/")
    page.close()
