"""Plugins that need something which a device may lack, such as the backbone.

Such a plugin has the method `unavailable() -> str | None`. Recipes and models go on without it
wherever it cannot run, while any other plugin that cannot run is an error.
"""

from collections.abc import Mapping

from edged.dsp.frontend import Numerics
from edged.plugin import Plugin


def is_optional(plugin: Plugin) -> bool:
    return hasattr(plugin, "unavailable")


def unavailable(plugins: Mapping[str, Plugin], numerics: Numerics = "float32") -> dict[str, str]:
    """For each optional plugin that cannot run here, the reason as a sentence."""
    reasons = {name: _reason(plugin, numerics) for name, plugin in plugins.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def _reason(plugin: Plugin, numerics: Numerics) -> str | None:
    ask = getattr(plugin, "unavailable", None)
    if ask is None:
        return None
    if numerics == "fixed" and not plugin.fixed_point:
        return 'it has no integer form, and the numerics are "fixed".'
    reason: str | None = ask()
    return reason
