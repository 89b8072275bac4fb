"""What a wheel holds, and what happens without the extras."""

import runpy
import subprocess
import sys
import zipfile

import pytest

from .support import ROOT, hier_hf, settings, train

pytestmark = pytest.mark.slow


def test_wheel_holds_every_file_of_the_package(tmp_path):
    wheel = runpy.run_path(str(ROOT / "scripts/publish_space.py"))["build_wheel"](tmp_path)
    files = [path for path in ROOT.glob("hier_hf/**/*") if path.is_file() and "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT).as_posix() for path in files} <= set(zipfile.ZipFile(wheel).namelist())


@pytest.fixture
def uninstall(monkeypatch):
    def hide(package):
        for name in {package, *(name for name in sys.modules if name.startswith(f"{package}."))}:
            monkeypatch.setitem(sys.modules, name, None)

    return hide


@pytest.mark.parametrize(
    ("package", "architecture", "content"),
    [("openpyxl", "hag-moe", b"PK\x03\x04"), ("pdfplumber", "section-led", b"%PDF-")],
)
def test_missing_reader_names_its_install(uninstall, write, package, architecture, content):
    uninstall(package)
    assert f"pip install {package}" in hier_hf("convert", architecture, write("file", content), status=2).stderr


@pytest.mark.parametrize(
    ("package", "recipe", "given"),
    [("torch_geometric", "conversation-gnn/sample", []), ("peft", "hag-moe/sample", ["training.lora_rank=2"])],
)
def test_missing_library_names_its_install(uninstall, backbone, tmp_path, package, recipe, given):
    uninstall(package)
    said = train(recipe, backbone, tmp_path, *settings(*given), status=2).stderr
    assert f"pip install {package.replace('_', '-')}" in said


def test_demo_without_gradio_names_its_install(uninstall, monkeypatch):
    uninstall("gradio")
    monkeypatch.delitem(sys.modules, "hier_hf.demo.app", raising=False)
    assert "pip install gradio" in hier_hf("demo", "any", status=2).stderr


def test_import_registers_the_models_and_leaves_the_training_libraries_for_later():
    code = """
import sys
from transformers import AutoConfig, AutoModel, pipelines
before = set(sys.modules)
import hier_hf
assert type(AutoConfig.for_model("hag_moe")) is hier_hf.HAGMoEConfig
assert "aspect-sentiment" in pipelines.get_supported_tasks()
heavy = {"datasets", "evaluate", "matplotlib", "peft", "torch_geometric", "transformers.trainer", "hier_hf.runs"}
assert not heavy & (set(sys.modules) - before), heavy & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr == ""
