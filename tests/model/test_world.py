import numpy as np
import pytest

from edged.features import registry
from edged.features.recipes import load_recipe
from edged.model import world
from edged.model.file import Model
from edged.train.examples import summaries


def test_the_prior_and_the_starter_are_of_the_default_recipes_plugins():
    recipe = load_recipe()
    mono = {k: p for k, p in (recipe.plugins | recipe.absent).items() if k != "binaural"}
    records = {name: registry.record(plugin) for name, plugin in mono.items()}
    assert {name: prior.record for name, prior in world.priors().items()} == records
    assert Model.load("starter").plugins == mono


@pytest.mark.parametrize("names", [["mspc", "mfcc", "texture"], ["texture"]])
def test_takes_of_one_scene_point_the_same_way(scene_clips, names):
    windows = [clip.windows[-1] for clip in scene_clips]
    rows = world.whiten({name: summaries(windows, [name]) for name in names})
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    labels = np.array([clip.label for clip in scene_clips])
    cosines, same = rows @ rows.T, labels[:, None] == labels
    assert cosines[same].min() > cosines[~same].max()
