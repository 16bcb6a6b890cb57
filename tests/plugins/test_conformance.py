"""Every built-in, by default and as each bundled recipe sets it, passes `edged.testing`."""

import pytest

from edged.features import registry
from edged.features.recipes import bundled, load_recipe
from edged.testing import check_plugin

NEED_WEIGHTS = ("audioset", "embedding")
"""Their own test files check these, with weights of their own."""
BUILT_IN = {
    entry.plugin(): name
    for name, entry in registry.installed().items()
    if entry.origin.startswith("edged ") and name not in NEED_WEIGHTS
}
PRESETS = {
    plugin: f"{recipe}:{name}"
    for recipe in bundled()
    for name, plugin in load_recipe(recipe).plugins.items()
    if plugin not in BUILT_IN and name not in NEED_WEIGHTS
}


@pytest.mark.parametrize("plugin", BUILT_IN, ids=BUILT_IN.values())
def test_built_in(plugin):
    check_plugin(plugin, rates=(16000, 44100))


@pytest.mark.parametrize("plugin", PRESETS, ids=PRESETS.values())
def test_preset(plugin):
    check_plugin(plugin, rates={48000, getattr(plugin, "rate", None) or 48000})
