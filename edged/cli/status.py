"""`edged status`: what the running daemon hears, and how it is doing."""

import argparse
import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from edged.base.text import printable, scene_note
from edged.cli.remote import Remote, add_daemon_flags
from edged.outputs import control


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_daemon_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    remote = Remote(args)
    statuses = [remote.request("status")]
    if remote.input_name is None:
        others = [name for name in statuses[0]["inputs"] if name != statuses[0]["name"]]
        statuses += [control.request(remote.state_dir, "status", {}, name) for name in others]
    if statuses[0]["page"]:
        page = remote.request("page")
        # On loopback the bare address opens too, and scripts build on it.
        if page["network"] or not args.json:
            statuses = [status | {"page": page["url"]} for status in statuses]
    if args.json:
        first, *rest = statuses
        print(json.dumps(first | {"others": rest} if rest else first))
    else:
        print("\n\n".join(map(_text, statuses)))
    return 0


def _text(status: dict[str, Any]) -> str:
    return "\n".join(f"{heading:<9}{printable(text)}" for heading, text in _rows(status) if text)


def _rows(status: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    state, health = status["state"], status["health"]
    source, broker = health["input"], health["broker"]
    yield "name", status["name"]
    if state:
        yield "scene", f"{state['scene']} ({scene_note(state)}), since {state['since']}"
    else:
        yield "scene", "none yet"
    if sounds := status["sounds"]:
        yield "sounds", ", ".join(name for name, on in sounds.items() if on) or "none now"
    if levels := status["levels"]:
        yield "level", f"LAeq {levels['laeq']:.1f} {levels['unit']} from {levels['time']}"
    facts = [source["source"], source["state"]]
    if source["state"] == "ok":
        facts += [f"{source['rate']} Hz", source["layout"]]
        if state and state["level_dbfs"] is not None:
            facts.append(f"{state['level_dbfs']} dBFS")
    yield "input", ", ".join(facts)
    yield "model", f"{health['model']} ({health['model_digest']}): {', '.join(status['labels'])}"
    yield "plugins", ", ".join(health["plugins"])
    if broker:
        link = "connected" if broker["connected"] else "not connected"
        yield "broker", f"{broker['url']}, {link}, {health['backlog']} events waiting"
    else:
        yield "broker", "none"
    yield "page", status["page"]
    yield "teaching", health["teaching"]["message"]
    if health["dropped_seconds"] or health["dropped_events"]:
        yield (
            "dropped",
            f"{health['dropped_seconds']} s of audio, {health['dropped_events']} events",
        )
    uptime = timedelta(seconds=health["uptime_seconds"])
    yield "process", f"up {uptime}, {health['cpu_percent']}% CPU, {health['memory_mb']} MB"
    for problem in health["problems"]:
        yield "problem", problem
    for note in health["notes"]:
        yield "note", note
