"""Recipes: TOML files that name plugins, their parameters and a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edged.base.toml import read_toml
from edged.dsp.frontend import Numerics
from edged.errors import UsageError, did_you_mean
from edged.features import registry
from edged.features.availability import unavailable
from edged.plugin import Plugin

_FOLDER = Path(__file__).parent


class _RecipeFile(msgspec.Struct, forbid_unknown_fields=True):
    plugins: Annotated[dict[str, dict[str, Any]], msgspec.Meta(min_length=1)]
    classifier: dict[str, Any] = {}
    window_seconds: Annotated[int, msgspec.Meta(ge=2, le=60, multiple_of=2)] = 10
    description: str = ""


@dataclass(frozen=True)
class Recipe:
    """`plugins` go by their table's name; a `plugin` key lets one plugin fill several tables.

    `absent` are the optional plugins that cannot run here. Stored examples may still have them.
    """

    name: str
    description: str
    plugins: dict[str, Plugin]
    classifier: dict[str, Any]
    window_seconds: int
    absent: dict[str, Plugin] = field(default_factory=dict)

    def with_features(self, names: Sequence[str] | None) -> "Recipe":
        """With only these plugins. One that the recipe lacks comes with its default parameters."""
        if names is None:
            return self
        if not names:
            raise UsageError("features: name at least one plugin. `edged plugins` lists them.")
        plugins = {name: self.plugins.get(name) or registry.create(name, {}) for name in names}
        return replace(self, plugins=plugins, absent={})


def bundled() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_recipe(name: str = "default", numerics: Numerics = "float32") -> Recipe:
    """A bundled recipe by name, or a TOML file by path.

    A plugin whose table says `optional = true` is left out if it cannot run here.
    """
    path = _FOLDER / f"{name}.toml" if name in bundled() else Path(name)
    if not path.is_file():
        raise UsageError(
            f'"{name}" is neither a recipe file nor one of {", ".join(bundled())}.'
            + did_you_mean(name, bundled())
        )
    tables = read_toml(path, "recipe")
    try:
        file = msgspec.convert(tables, _RecipeFile)
        optional = {key for key, params in file.plugins.items() if params.pop("optional", False)}
        plugins = {
            key: registry.create(str(params.pop("plugin", key)), params)
            for key, params in file.plugins.items()
        }
    except (ValueError, UsageError, msgspec.ValidationError) as error:
        raise UsageError(f"{name}: {error}") from error
    absent = {k: plugins.pop(k) for k in unavailable(plugins, numerics) if k in optional}
    return Recipe(
        path.stem, file.description, plugins, file.classifier, file.window_seconds, absent
    )
