"""Errors that are shown to the user as one message, without a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable


class EdgedError(Exception):
    """Work failed. The message names the thing, the cause and the way out."""

    exit_status = 1


class UsageError(EdgedError):
    """The command line, the config or a recipe is wrong."""

    exit_status = 2


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word. Empty if none is."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return f' Did you mean "{matches[0]}"?' if matches else ""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command unless `modules`, which `extra` provides, are installed."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise EdgedError(
                f'{purpose} needs the "{extra}" extra ({module} is not installed). '
                f'In a clone of edged, run: pip install ".[{extra}]"'
            )
