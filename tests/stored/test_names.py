"""Programs that were written against a release go on working."""

from pathlib import Path

import hier_hf as package
from hier_hf.models.common.base_config import FORMAT_VERSION
from hier_hf.tasks import TASKS

from .names import asks_less_now, public_names

HERE = Path(__file__).parent


def test_no_public_name_is_removed_or_changed():
    current = public_names()
    gone = set((HERE / "names.txt").read_text().splitlines()) - current
    assert [line for line in gone if not asks_less_now(line, current)] == []


def test_only_a_new_default_excuses_a_changed_line():
    current = {"f requires ['a']", "f takes 0: a", "f takes 1: b=None"}
    lines = ["f requires ['a', 'b']", "f takes 1: b", "f requires []", "f takes 1: b=1", "g requires []"]
    assert [asks_less_now(line, current) for line in lines] == [True, True, False, False, False]


def test_every_architectures_classes_are_exported():
    for model in (task.model_class for task in TASKS.values()):
        for public in (model, model.config_class, model.processor_class):
            assert public.__name__ in package.__all__
            assert getattr(package, public.__name__) is public


def test_all_that_is_public_is_stored():
    """`python -m tests.stored.write` adds what is new."""
    assert public_names() - set((HERE / "names.txt").read_text().splitlines()) == set()
    assert {path.stem for path in HERE.glob(f"format-{FORMAT_VERSION}/*.zip")} == {*TASKS, "run"}
