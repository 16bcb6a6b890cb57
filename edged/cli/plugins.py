"""`edged plugins`: what is installed, where it came from, and why any failed to load."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from edged.base.text import printable, table

if TYPE_CHECKING:
    from edged.features.registry import Entry
    from edged.plugin import Plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object per plugin")


def _why_unavailable(plugin: "type[Plugin]") -> str | None:
    """With its default parameters, if it has them."""
    try:
        return plugin().unavailable()
    except Exception:  # plugins may raise anything
        return None


def _describe(name: str, entry: "Entry") -> dict[str, Any]:
    import msgspec

    facts = {"name": name, "origin": entry.origin, "error": entry.error}
    if entry.plugin is None:
        return facts
    parameters = {}
    for field in msgspec.structs.fields(entry.plugin):
        make = field.default_factory
        default = field.default if make is msgspec.NODEFAULT else make()
        shown = "(required)" if field.required else default
        parameters[field.name] = msgspec.to_builtins(shown, enc_hook=repr)
    return facts | {
        "unavailable": _why_unavailable(entry.plugin),
        "summary": (entry.plugin.__doc__ or "").strip().partition("\n")[0],
        "revision": entry.plugin.revision,
        "fixed_point": entry.plugin.fixed_point,
        "parameters": parameters,
    }


def _text(facts: dict[str, Any]) -> str:
    rows = [["origin", facts["origin"]]]
    if facts["error"]:
        rows.append(["load error", facts["error"]])
    else:
        if facts["unavailable"]:
            rows.append(["cannot run", facts["unavailable"]])
        rows.append(["revision", facts["revision"]])
        rows.append(["integer form", "yes" if facts["fixed_point"] else "no"])
        settings = [
            f"{key} = {'(unset)' if value is None else json.dumps(value)}"
            for key, value in facts["parameters"].items()
        ]
        rows += [["" if i else "parameters", line] for i, line in enumerate(settings or ["none"])]
    title = printable(f"{facts['name']}  {facts.get('summary', '')}").strip()
    return f"{title}\n{table([['', key, printable(value)] for key, value in rows], '<<<')}\n"


def run(args: argparse.Namespace) -> int:
    from edged.features.registry import installed

    for name, entry in sorted(installed().items()):
        facts = _describe(name, entry)
        print(json.dumps(facts) if args.json else _text(facts))
    return 0
