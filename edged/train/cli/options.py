"""What the sub-commands of `edged-train` share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from edged.errors import require_extra

if TYPE_CHECKING:
    from edged.features.recipes import Recipe

RECIPE_HELP = "a bundled recipe or a TOML file"


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        help="one or more of: a folder with a sub-folder per label; a manifest (path, label, and "
        "optionally group, fold, start, end); audio with Raven or Audacity labels beside it; a "
        "public data set; a device's taught examples, or a folder of those",
    )
    parser.add_argument(
        "--seed", metavar="N", type=seed, help="for all random choices (default: 0)"
    )
    parser.add_argument(
        "--no-cache", dest="cache", action="store_false", help="neither read nor keep features"
    )


def add_report(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("--report", metavar="FILE.html", type=Path, help=summary)


def chosen_recipe(name: str, features: list[str] | None) -> "Recipe":
    """A recipe whose plugins were changed no longer goes by its name alone."""
    from edged.features.recipes import load_recipe

    recipe = load_recipe(name)
    changed = recipe.with_features(features)
    if features is None or (name != "default" and changed.plugins == recipe.plugins):
        return recipe
    return replace(changed, name=f"{recipe.name} with {','.join(changed.plugins)}")


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise ValueError(text)
    return int(text)


def require_train() -> None:
    require_extra("train", "training", "sklearn", "skl2onnx", "onnx", "joblib", "tqdm", "jinja2")
