"""`edged examples`: look after what was taught, and the model made from it."""

import argparse
import json
from datetime import datetime
from typing import Any

from edged.cli.teach import follow
from edged.daemon.config import add_config_flags, find_state_dir
from edged.errors import UsageError
from edged.outputs import control

ACTIONS = {
    "list": "list: the labels, their examples and the taught model (the default)",
    "rename": "rename LABEL --to NEW, or rename --example N --to NEW",
    "forget": "forget LABEL, or forget --example N: deletes for good",
    "undo": "undo: go back to the model before the last swap",
    "adopt": "adopt: use the taught model though the config names another",
    "train": "train: train again now",
    "cancel": "cancel: end the running lesson and keep nothing of it",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "actions:\n  " + "\n  ".join(ACTIONS.values())
    parser.add_argument("action", nargs="?", choices=ACTIONS, default="list", metavar="ACTION")
    parser.add_argument("label", nargs="?", metavar="LABEL")
    parser.add_argument("--to", metavar="NEW", help="the new label, for rename")
    parser.add_argument("--example", type=int, metavar="N", help="one example, by its number")
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    add_config_flags(parser)


def run(args: argparse.Namespace) -> int:
    state_dir = find_state_dir(args)
    given = {k: v for k in ("label", "example", "to") if (v := getattr(args, k)) is not None}
    selects, renames = args.action in ("rename", "forget"), args.action == "rename"
    if len(given) != selects + renames or ("to" in given) != renames:
        raise UsageError(f"usage: edged examples {ACTIONS[args.action]}")
    if args.action != "list":
        return follow(state_dir, args.action, given)
    taught = control.request(state_dir, "examples")
    print(json.dumps(taught, ensure_ascii=False) if args.json else _listing(taught))
    return 0


def _listing(taught: dict[str, Any]) -> str:
    lines = []
    for label in taught["labels"]:
        missing = f", needs {label['missing_seconds']:g} s more" if label["missing_seconds"] else ""
        lines.append(f"{label['label']}: {label['seconds']:g} s{missing}")
        for example in label["examples"]:
            time = datetime.fromisoformat(example["time"]).astimezone()
            lines.append(
                f"  example {example['id']}, {time:%Y-%m-%d %H:%M}, {example['seconds']:g} s"
            )
    used, limit = taught["used_bytes"] / 2**20, taught["max_bytes"] / 2**20
    lines.append(
        f"The examples take {used:.2f} of {limit:g} MB."
        if lines
        else "Nothing has been taught. Try: edged teach cooking --seconds 60"
    )
    if model := taught["model"]:
        use = "is in use" if model["in_use"] else "waits for `edged examples adopt`"
        lines.append(f"The model {model['name']} {use}. {model['summary']}")
    if taught["training"]:
        lines.append("A new model is being trained.")
    elif taught["untrained"]:
        lines.append("No model has been trained on these yet: `edged examples train` tries now.")
    return "\n".join(lines)
