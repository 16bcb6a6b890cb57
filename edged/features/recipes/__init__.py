"""Recipes: TOML files that name plugins, their parameters and a classifier."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edged.errors import UsageError, did_you_mean
from edged.features import registry
from edged.plugin import Plugin

_FOLDER = Path(__file__).parent


class _RecipeFile(msgspec.Struct, forbid_unknown_fields=True):
    plugins: Annotated[dict[str, dict[str, Any]], msgspec.Meta(min_length=1)]
    classifier: dict[str, Any] = {}
    window_seconds: Annotated[int, msgspec.Meta(ge=2, le=60, multiple_of=2)] = 10
    description: str = ""


@dataclass(frozen=True)
class Recipe:
    """`plugins` go by their table's name; a `plugin` key lets one plugin fill several tables."""

    name: str
    description: str
    plugins: dict[str, Plugin]
    classifier: dict[str, Any]
    window_seconds: int

    def with_features(self, names: Sequence[str] | None) -> "Recipe":
        """With only these plugins. One that the recipe lacks comes with its default parameters."""
        if names is None:
            return self
        if not names:
            raise UsageError("features: name at least one plugin. `edged plugins` lists them.")
        plugins = {name: self.plugins.get(name) or registry.create(name, {}) for name in names}
        return replace(self, plugins=plugins)


def bundled() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_recipe(name: str = "default") -> Recipe:
    """A bundled recipe by name, or a TOML file by path."""
    path = _FOLDER / f"{name}.toml" if name in bundled() else Path(name)
    if not path.is_file():
        raise UsageError(
            f'"{name}" is neither a recipe file nor one of {", ".join(bundled())}.'
            + did_you_mean(name, bundled())
        )
    try:
        file = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _RecipeFile)
        plugins = {
            key: registry.create(str(params.pop("plugin", key)), params)
            for key, params in file.plugins.items()
        }
    except (ValueError, UsageError) as error:
        raise UsageError(f"{name}: {error}") from error
    return Recipe(path.stem, file.description, plugins, file.classifier, file.window_seconds)
