"""Settings of the training data that format 1 kept under `model`."""

import json

import pytest

from hier_hf import HAGMoEConfig, InputError
from hier_hf.runs.folder import open_started_run
from hier_hf.runs.recipe import Recipe


def test_recipe_moves_them_under_data_in_every_part():
    recipe = Recipe.from_dict(
        {
            "architecture": "hag-moe",
            "model": {"joined_reviews": 0.5, "find_conflicts": False, "dropout": 0.2},
            "defaults": {"model": {"excerpts": 0.1}},
            "variants": {"nested": {"model": {"joined_reviews": 0}}, "dotted": {"model.retyped_share": 0.3}},
            "may_differ": ["model.joined_reviews"],
        }
    )
    assert (recipe.model, recipe.data.find_conflicts) == ({"dropout": 0.2}, False)
    assert recipe.may_differ == ["data.augment.joined_reviews"]
    augments = [recipe.with_defaults().with_settings(changes).data.augment for changes in recipe.variants.values()]
    assert augments == [
        {"excerpts": 0.1, "joined_reviews": 0},
        {"excerpts": 0.1, "joined_reviews": 0.5, "retyped_share": 0.3},
    ]


def test_configuration_names_their_new_key():
    with pytest.raises(InputError, match=r"data\.augment\.joined_reviews"):
        HAGMoEConfig.from_settings(joined_reviews=0.5)


def test_stopped_run_keeps_what_it_inherited_from_its_starting_model(write, tmp_path):
    write("logs/started.json", json.dumps({"architecture": "hier-utterance", "records": {"train": {"sha256": "a"}}}))
    write("checkpoints/checkpoint-5/trainer_state.json", "{}")
    config = write("checkpoints/checkpoint-5/config.json", json.dumps({"untidy_copies": 1}))
    first = open_started_run(tmp_path)
    assert first["data"] == {"split_by_exact_text": True, "augment": {"copies": 1}}
    write(config, "{}")  # As a later checkpoint has it.
    assert open_started_run(tmp_path) == first
