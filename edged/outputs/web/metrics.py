"""The daemon's status in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from typing import Any

from edged.base.labels import RESERVED

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def render(status: Mapping[str, Any], taught: Mapping[str, Any]) -> str:
    """`status` and `taught` are the replies to the commands `status` and `examples`."""
    state, health = status["state"] or {}, status["health"]
    about = _tags(name=status["name"], version=status["version"], model=health["model"])
    scenes = {name: name == state.get("scene") for name in (*status["labels"], *RESERVED)}
    seconds = {label["label"]: label["seconds"] for label in taught.get("labels", ())}
    memory = health["memory_mb"]
    metrics: list[tuple[str, str, Any]] = [
        ("info", "The device's name, release and model.", {about: 1}),
        ("scene", "1 for the current scene.", _by("scene", scenes)),
        ("score", "The probability of each label.", _by("label", state.get("scores", {}))),
        ("confidence", "The probability of the top label.", state.get("confidence")),
        ("level_dbfs", "The level of the last window.", state.get("level_dbfs")),
        ("healthy", "1 if health lists no problem.", health["ok"]),
        ("input_up", "1 if audio is arriving.", health["input"]["state"] == "ok"),
        ("dropped_audio_seconds_total", "Audio that was not heard.", health["dropped_seconds"]),
        ("backlog_events", "Events that wait for the broker.", health["backlog"]),
        ("dropped_events_total", "Events that the outbox dropped.", health["dropped_events"]),
        ("cpu_percent", "Recent CPU use, in percent of one core.", health["cpu_percent"]),
        ("memory_bytes", "The memory in use.", memory and round(memory * 1e6)),
        ("uptime_seconds", "The time since the daemon started.", health["uptime_seconds"]),
        ("taught_seconds", "How much was taught of each label.", _by("label", seconds)),
    ]
    return "".join(line for metric in metrics for line in _lines(*metric))


def _tags(**tags: str) -> str:
    return "{" + ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in tags.items()) + "}"


def _by(tag: str, values: Mapping[str, float]) -> dict[str, float]:
    return {_tags(**{tag: text}): value for text, value in values.items()}


def _lines(name: str, meaning: str, samples: dict[str, float] | float | None) -> Iterator[str]:
    yield f"# HELP edged_{name} {meaning}\n"
    yield f"# TYPE edged_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
    for tags, value in samples.items() if isinstance(samples, dict) else [("", samples)]:
        if value is not None:
            yield f"edged_{name}{tags} {value:.10g}\n"
