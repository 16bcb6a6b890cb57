"""The inputs' status as Prometheus metrics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edged.base.labels import RESERVED
from edged.base.messages import Health, Levels, Status

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_MEANINGS = {
    "info": "The input's name, the release and the model.",
    "scene": "1 for the current scene.",
    "score": "The probability of each label.",
    "confidence": "The probability of the top label.",
    "sound": "1 while the sound is heard.",
    "level_dbfs": "The level of the last window.",
    "noise_dbfs": "The last minute's figures of an input that is not calibrated, in dBFS.",
    "noise_db_spl": "The last minute's figures of a calibrated input, in dB SPL.",
    "octave_dbfs": "The last minute's octave bands of an input that is not calibrated, in dBFS.",
    "octave_db_spl": "The last minute's octave bands of a calibrated input, in dB SPL.",
    "noise_clipped": "1 if the last minute clipped, so that its figures are too low.",
    "noise_narrow_band": "1 if the last minute lacked the high frequencies.",
    "healthy": "1 if health lists no problem.",
    "input_up": "1 if audio is arriving.",
    "dropped_audio_seconds_total": "Audio that was not heard.",
    "backlog_events": "Events that wait for the broker.",
    "dropped_events_total": "Events that were dropped before the broker had them.",
    "taught_seconds": "How much was taught of each label.",
    "cpu_percent": "Recent CPU use, in percent of one core.",
    "memory_bytes": "The memory in use.",
    "uptime_seconds": "The time since the daemon started.",
}
_FIGURES = ("laeq", "lceq", "lzeq", "lafmax", "lafmin", "lcpeak", "la10", "la50", "la90")


class _Sample(NamedTuple):
    name: str
    value: float | None
    labels: Mapping[str, str] = {}


class _Snapshot(Collector):
    def __init__(self, samples: Sequence[_Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterator[Metric]:
        for name, meaning in _MEANINGS.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"edged_{name}", meaning)
            for sample in self._samples:
                if sample.name == name and sample.value is not None:
                    family.add_sample(f"edged_{name}", dict(sample.labels), sample.value)
            if family.samples:
                yield family


def render(inputs: Sequence[tuple[Status, Mapping[str, Any]]]) -> bytes:
    """`inputs` holds each input's replies to the commands `status` and `examples`."""
    samples = list(_of_process(inputs[0][0].health)) if inputs else []
    for status, taught in inputs:
        which = {"input": status.name} if len(inputs) > 1 else {}
        for sample in _of_input(status, taught):
            samples.append(sample._replace(labels={**which, **sample.labels}))
    registry = CollectorRegistry()
    registry.register(_Snapshot(samples))
    return generate_latest(registry)


def _of_process(health: Health) -> Iterator[_Sample]:
    yield _Sample("cpu_percent", health.cpu_percent)
    yield _Sample("memory_bytes", round(health.memory_mb * 1e6))
    yield _Sample("uptime_seconds", health.uptime_seconds)


def _of_input(status: Status, taught: Mapping[str, Any]) -> Iterator[_Sample]:
    state, health = status.state, status.health
    hearing = health.input.state == "ok"
    about = {"name": status.name, "version": status.version, "model": health.model}
    yield _Sample("info", 1, about)
    for scene in (*status.labels, *RESERVED):
        yield _Sample("scene", state is not None and state.scene == scene, {"scene": scene})
    if state:
        for label, score in state.scores.items():
            yield _Sample("score", score, {"label": label})
        yield _Sample("confidence", state.confidence)
        yield _Sample("level_dbfs", state.level_dbfs)
    for sound, on in status.sounds.items():
        yield _Sample("sound", on, {"sound": sound})
    if status.levels and hearing:
        yield from _of_levels(status.levels)
    yield _Sample("healthy", health.ok)
    yield _Sample("input_up", hearing)
    yield _Sample("dropped_audio_seconds_total", health.dropped_seconds)
    yield _Sample("backlog_events", health.backlog)
    yield _Sample("dropped_events_total", health.dropped_events)
    for label in taught.get("labels", ()):
        yield _Sample("taught_seconds", label["seconds"], {"label": label["label"]})


def _of_levels(levels: Levels) -> Iterator[_Sample]:
    """The unit is in the name, so that no query can take dBFS for sound pressure."""
    unit = "dbfs" if levels.unit == "dBFS" else "db_spl"
    for figure in _FIGURES:
        yield _Sample(f"noise_{unit}", getattr(levels, figure), {"figure": figure})
    for hertz, level in levels.octaves.items():
        yield _Sample(f"octave_{unit}", level, {"hz": hertz})
    yield _Sample("noise_clipped", levels.clipped)
    yield _Sample("noise_narrow_band", levels.narrow_band)
