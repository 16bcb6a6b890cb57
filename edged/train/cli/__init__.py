"""The `edged-train` command. Each sub-command is a module here."""

from collections.abc import Sequence

from edged.cli.dispatch import dispatch

COMMANDS = {
    "fit": "train a model on labelled recordings",
    "evaluate": "measure a recipe by cross-validation, or score a model",
    "compare": "measure several recipes side by side",
    "discover": "group unlabelled recordings into scenes",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("edged-train", "Make and test models for edged.", __name__, COMMANDS, argv)
