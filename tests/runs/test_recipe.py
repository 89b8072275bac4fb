import pytest
import torch

from hier_hf import InputError
from hier_hf.data.io.locations import files_at
from hier_hf.data.public_data import locate
from hier_hf.runs.compare import _variants
from hier_hf.runs.recipe_files import load_recipe, packaged_recipes, parse_overrides
from hier_hf.runs.run import training_arguments


@pytest.mark.parametrize("name", packaged_recipes())
def test_every_variant_of_a_packaged_recipe_gives_training_arguments(name, tmp_path):
    recipe = load_recipe(name)
    trained = _variants(recipe)[0] if recipe.variants else {"its own": recipe}
    for variant in trained.values():
        assert 0 < training_arguments(variant, tmp_path, torch.device("cpu")).learning_rate < 0.1


# The arXiv files of those two are not at hand.
@pytest.mark.parametrize("name", sorted(set(packaged_recipes()) - {"section-led", "section-led/arxiv"}))
def test_data_of_a_packaged_recipe_exists(name, real_data):
    data = load_recipe(name).data
    assert all(files_at(locate(path)) for path in filter(None, [data.train, data.validation, data.test]))


def test_yaml_is_read_as_people_mean_it(write):
    text = "architecture: hag-moe\ntraining: {learning_rate: 2e-5, eval_strategy: no, bf16: true, weight_decay: 0}"
    training = load_recipe(write("recipe.yaml", text)).training
    assert training == {"learning_rate": 2e-5, "eval_strategy": "no", "bf16": True, "weight_decay": 0}


def test_data_path_is_relative_to_the_recipe_and_then_to_the_data_folder(write, tmp_path, monkeypatch):
    beside, shared = write("project/train.csv", "x"), write("corpora/absa/test.csv", "x")
    data = load_recipe(
        write("project/r.yaml", "{architecture: hag-moe, data: {train: train.csv, test: absa/test.csv}}")
    ).data
    assert locate(data.train) == beside
    monkeypatch.delenv("HIER_HF_DATA", raising=False)
    with pytest.raises(InputError, match="HIER_HF_DATA is not set"):
        locate(data.test)
    monkeypatch.setenv("HIER_HF_DATA", str(tmp_path / "corpora"))
    assert locate(data.test) == shared


def test_override_changes_one_key_and_leaves_its_neighbours():
    recipe = load_recipe("hag-moe").with_settings(parse_overrides(["training.learning_rates.backbone=1e-6"]))
    recipe = recipe.with_defaults()
    assert recipe.training["learning_rates"] == {"head": 5e-4, "backbone": 1e-6}
    assert recipe.with_settings({"training": {"seed": 7}}).training == {**recipe.training, "seed": 7}


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("trainig.seed=1", 'Did you mean "training"'),
        ("training.learning_rat=1", 'training: .*Did you mean "learning_rate"'),
        ("training.learning_rate=fast", "learning_rate cannot be"),
        ("training.class_weights=even", "class_weights cannot be"),
        ("data.max_trian=5", 'Did you mean "max_train"'),
        ("data.max_train=0", "at least 1"),
        ("model.fuson=gated", 'model: .*Did you mean "fusion"'),
        ("card.licence=mit", 'Did you mean "license"'),
        ("architecture=hagmoe", 'Did you mean "hag-moe"'),
        ("backbone.name=x", "has no parts"),
        ("seeds", "KEY=VALUE"),
        ("seeds=[1", "not valid YAML"),
        ("seeds=[&a [1], *a]", "YAML alias"),
        ("seeds=!!python/object/apply:print [1]", "not valid YAML"),
    ],
)
def test_wrong_setting_is_refused_with_its_mend(assignment, message):
    with pytest.raises(InputError, match=message):
        load_recipe("hag-moe").with_settings(parse_overrides([assignment]))
