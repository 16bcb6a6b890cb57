"""The `edged-train` command. Each sub-command is a module here."""

import os
from collections.abc import Sequence

from edged.cli.dispatch import dispatch

COMMANDS = {
    "fit": "train a model on labelled recordings",
    "evaluate": "measure a recipe by cross-validation, or score a model",
    "compare": "measure several recipes side by side",
}


def main(argv: Sequence[str] | None = None) -> int:
    # On a busy machine, the spinning OpenMP threads of k-means turn seconds into minutes.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    return dispatch("edged-train", "Make and test models for edged.", __name__, COMMANDS, argv)
