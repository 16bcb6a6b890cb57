"""Plugins that need something which a device may lack, such as the backbone.

Such a plugin has its own `unavailable` method. Recipes and models go on without it
wherever it cannot run, while any other plugin that cannot run is an error.
"""

from collections.abc import Mapping

from edged.dsp.frontend import Numerics
from edged.features import registry
from edged.plugin import Plugin


def is_optional(plugin: Plugin) -> bool:
    return getattr(type(plugin), "unavailable", None) is not getattr(Plugin, "unavailable", None)


def unavailable(plugins: Mapping[str, Plugin], numerics: Numerics = "float32") -> dict[str, str]:
    """For each optional plugin that cannot run here, the reason as a sentence."""
    return {
        name: reason
        for name, plugin in plugins.items()
        if is_optional(plugin) and (reason := registry.unavailable(plugin, numerics))
    }
