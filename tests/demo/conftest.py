import shutil

import pytest
from playwright.sync_api import sync_playwright

from hier_hf.demo.app import TABS, build, launch
from hier_hf.tasks import TASKS

# The browser would otherwise call on its maker's hosts. No name but loopback's resolves.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def address(trained):
    served = {task for tab in TABS for task in tab.pipeline_tasks}
    names = [name for name, task in TASKS.items() if task.model_class.pipeline_class.task_name in served]
    page = build([str(trained(name)) for name in names], notice="Toy <b>models</b>")
    yield launch(page, "127.0.0.1", None).rstrip("/")
    page.close()


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_QUIET, _LOOPBACK_ONLY])
