"""`edged examples`: look after what was taught, and the model made from it."""

import argparse
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from edged.cli.remote import Remote, add_daemon_flags
from edged.cli.teach import follow
from edged.errors import UsageError

ACTIONS = {
    "list": "list: the labels, sounds, their examples and the taught model (the default)",
    "rename": "rename LABEL --to NEW, or rename --example N --to NEW: merges if NEW exists",
    "forget": "forget LABEL, or forget --example N: deletes for good",
    "undo": "undo: reverse the last action, such as a lesson or a merge",
    "restore": "restore --example N: bring back an example that undo has set aside",
    "adopt": "adopt: use the taught model though the config or the fleet names another",
    "train": "train: train again now",
    "cancel": "cancel: end the running lesson and keep nothing of it",
}
_SELECTIONS = [{"label"}, {"label", "sound"}, {"example"}]
_ALLOWED: dict[str, list[set[str]]] = {
    "list": [set(), {"json"}],
    "rename": [{"to", *selection} for selection in _SELECTIONS],
    "forget": _SELECTIONS,
    "restore": [{"example"}],
}
_NOTICES_SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "actions:\n  " + "\n  ".join(ACTIONS.values())
    parser.add_argument("action", nargs="?", choices=ACTIONS, default="list", metavar="ACTION")
    parser.add_argument("label", nargs="?", metavar="LABEL")
    parser.add_argument("--to", metavar="NEW", help="the new label, for rename")
    parser.add_argument("--example", type=int, metavar="N", help="one example, by its number")
    kind = parser.add_mutually_exclusive_group()
    for flag, is_sound in (("sound", True), ("scene", False)):
        kind.add_argument(
            f"--{flag}",
            dest="sound",
            action="store_const",
            const=is_sound,
            help=f"LABEL is the {flag}, if a scene and a sound share the name",
        )
    parser.add_argument("--json", action="store_true", default=None, help="print the list as JSON")
    add_daemon_flags(parser)


def run(args: argparse.Namespace) -> int:
    names = "label", "example", "to", "sound", "json"
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    if set(given) not in _ALLOWED.get(args.action, [set()]):
        raise UsageError(f"usage: edged examples {ACTIONS[args.action]}")
    if args.action != "list":
        return follow(Remote(args), args.action, given)
    taught = Remote(args).request("examples")
    print(json.dumps(taught, ensure_ascii=False) if args.json else "\n".join(_listing(taught)))
    return 0


def local_time(text: str) -> str:
    return f"{datetime.fromisoformat(text).astimezone():%Y-%m-%d %H:%M}"


def _listing(taught: dict[str, Any]) -> Iterator[str]:
    model = taught["model"]
    for label in taught["labels"]:
        missing = f", needs {label['missing_seconds']:g} s more" if label["missing_seconds"] else ""
        yield f"{label['label']}: {label['seconds']:g} s{missing}"
        for example in label["examples"]:
            unused = model and model["in_use"] and not example["used"]
            yield _example(example) + (", not in the model" if unused else "")
    for sound in taught["sounds"]:
        yield f"{sound['label']}: a sound"
        yield from map(_example, sound["examples"])
    if taught["set_aside"]:
        yield "Set aside, and not trained on:"
        for example in taught["set_aside"]:
            yield f'{_example(example)} of "{example["label"]}", {example["state"]}'
    if taught["used_bytes"]:
        used, limit = taught["used_bytes"] / 2**20, taught["max_bytes"] / 2**20
        yield f"The examples take {used:.2f} of {limit:g} MB."
    else:
        yield "Nothing has been taught. Try: edged teach cooking --seconds 60"
    if model:
        use = "is in use" if model["in_use"] else "waits for `edged examples adopt`"
        yield f"The model {model['name']} {use}. {model['summary']}"
    if taught["training"]:
        yield "A new model is being trained."
    elif taught["untrained"]:
        yield "No model has been trained on these yet: `edged examples train` tries now."
    if taught["undo"]:
        yield f"`edged examples undo` would do this: {taught['undo']['text']}."
    if taught["notices"]:
        yield "Latest outcomes:"
        for notice in taught["notices"][-_NOTICES_SHOWN:]:
            yield f"  {local_time(notice['time'])}  {notice['text']}"


def _example(example: dict[str, Any]) -> str:
    return f"  example {example['id']}, {local_time(example['time'])}, {example['seconds']:g} s"
