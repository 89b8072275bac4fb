"""Programs that were written against a release go on working."""

from pathlib import Path

import hier_hf as package
from hier_hf.tasks import TASKS

from .names import public_names

HERE = Path(__file__).parent


def test_no_name_of_the_released_manual_is_gone():
    assert set((HERE / "names.txt").read_text().splitlines()) - public_names() == set()


def test_every_architectures_classes_are_exported():
    for model in (task.model_class for task in TASKS.values()):
        for public in (model, model.config_class, model.processor_class):
            assert public.__name__ in package.__all__
            assert getattr(package, public.__name__) is public
