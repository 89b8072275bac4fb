"""Programs that were written against a release go on working."""

from pathlib import Path

import hier_hf as package
from hier_hf.models.common.base_config import FORMAT_VERSION
from hier_hf.tasks import TASKS

from .names import public_names

HERE = Path(__file__).parent


def test_no_public_name_is_removed_or_changed():
    assert set((HERE / "names.txt").read_text().splitlines()) - public_names() == set()


def test_every_architectures_classes_are_exported():
    for model in (task.model_class for task in TASKS.values()):
        for public in (model, model.config_class, model.processor_class):
            assert public.__name__ in package.__all__
            assert getattr(package, public.__name__) is public


def test_all_that_is_public_is_stored():
    """`python -m tests.stored.write` adds what is new."""
    assert public_names() - set((HERE / "names.txt").read_text().splitlines()) == set()
    assert {path.stem for path in HERE.glob(f"format-{FORMAT_VERSION}/*.zip")} == {*TASKS, "run"}
