"""`edged status`: what the running daemon hears, and how it is doing."""

import argparse
import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from edged.base.text import scene_note
from edged.daemon.config import add_config_flags, find_state_dir
from edged.outputs import control


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    status = control.request(find_state_dir(args), "status")
    if args.json:
        print(json.dumps(status))
    else:
        print("\n".join(f"{heading:<9}{text}" for heading, text in _rows(status) if text))
    return 0


def _rows(status: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    state, health = status["state"], status["health"]
    source, broker = health["input"], health["broker"]
    yield "name", status["name"]
    if state:
        yield "scene", f"{state['scene']} ({scene_note(state)}), since {state['since']}"
    else:
        yield "scene", "none yet"
    facts = [source["source"], source["state"]]
    if source["state"] == "ok":
        facts += [f"{source['rate']} Hz", source["layout"]]
        facts += [f"{state['level_dbfs']} dBFS"] if state and state["level_dbfs"] else []
    yield "input", ", ".join(facts)
    yield "model", f"{health['model']}: {', '.join(status['labels'])}"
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
