"""`edged check`: try each part of a set-up, and give a fix for each that fails."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np

from edged.analysers.scene.decision import Tracker
from edged.cli.run import add_overrides
from edged.daemon.config import Config, load_config
from edged.daemon.loading import load_setup
from edged.dsp.arithmetic import Float32
from edged.errors import EdgedError
from edged.features.pipeline import MIN_RATE
from edged.inputs.capture.quality import Finding, assess
from edged.inputs.capture.settings import InputSettings
from edged.inputs.capture.source import Chunk, Loss, Source
from edged.model.file import Model
from edged.outputs import control
from edged.outputs.mqtt.connection import check_login
from edged.teach.models import known_features, model_in_use

_LISTEN_SECONDS = 4
_LISTEN_LIMIT_SECONDS = 20
_SPEED_STEPS = 15
_MIN_SPEED = 2
_SILENCE_DBFS = -90


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)


def run(args: argparse.Namespace) -> int:
    failed = False
    for grade, subject, text in _findings(load_config(args)):
        print(f"{grade:<5}{subject:<11}{text}", flush=True)
        failed |= grade == "FAIL"
    return int(failed)


def _findings(config: Config) -> Iterator[Finding]:
    yield Finding("ok", "config", str(config.file or "no file, so the defaults apply"))
    model, shape = None, (48_000, 2)
    try:
        model = load_setup(config).model
        model = model_in_use(config.state_dir, config.model) or model
        plugins = ", ".join(known_features(model, config.features) or model.plugins)
        labels = len(model.info.labels)
        text = f"{model.name} passes its self-test: {labels} labels from {plugins}"
        yield Finding("ok", "model", text)
    except (EdgedError, OSError) as error:
        yield Finding("FAIL", "model", str(error))
    try:
        chunks = _listen(config.input)
    except EdgedError as error:
        yield _unheard(config, str(error))
    else:
        pcm, rate = Float32().samples(np.concatenate([c.pcm for c in chunks])), chunks[0].rate
        shape = rate, pcm.shape[1]
        yield Finding("ok", "input", f"{config.input.name} at {rate} Hz")
        silence_dbfs = model.info.silence_dbfs if model else _SILENCE_DBFS
        needed_hz = min(head.bandwidth_hz for head in model.info.heads) if model else 0
        yield from assess(pcm, rate, config.input.channels or (1, 2), silence_dbfs, needed_hz)
    if model:
        yield _speed(model, config, *shape)
    yield _broker(config)


def _listen(settings: InputSettings) -> list[Chunk]:
    """A few seconds in one format."""
    chunks: list[Chunk] = []
    deadline = time.monotonic() + _LISTEN_LIMIT_SECONDS
    with closing(Source(settings, fast=True)) as source:
        while sum(len(chunk.pcm) / chunk.rate for chunk in chunks) < _LISTEN_SECONDS:
            item = source.read(deadline - time.monotonic())
            if isinstance(item, Loss):
                raise EdgedError(item.reason)
            if not isinstance(item, Chunk):
                break
            chunks = [item] if item.gap else [*chunks, item]
    if not chunks or len(chunks[0].pcm) < chunks[0].rate:
        raise EdgedError(f"{settings.name}: it gave too little audio to judge. It takes 2 s.")
    if chunks[0].rate < MIN_RATE:
        raise EdgedError(f"{settings.name}: its rate is too low. Record at 16000 Hz or more.")
    return chunks


def _unheard(config: Config, reason: str) -> Finding:
    """Hardware serves one program at a time, and that may well be the daemon."""
    status: dict[str, Any] = {}
    with suppress(EdgedError):
        status = control.request(config.state_dir, "status")
    heard = status.get("health", {}).get("input", {})
    if heard.get("source") == config.input.name and heard["state"] == "ok":
        text = f"the running daemon holds {config.input.name} and hears it ({heard['layout']})."
        return Finding("warn", "input", f"{text} Stop the daemon to test the signal.")
    return Finding("FAIL", "input", reason)


def _speed(model: Model, config: Config, rate: int, channels: int) -> Finding:
    """From PCM to decision, on noise in the input's format, in CPU time."""
    noise = np.random.default_rng(0).normal(0, 0.05, (2 * rate, channels)).astype(np.float32)
    features = known_features(model, config.features)
    try:
        pipeline = model.pipeline(rate, channels, features, config.numerics)
    except EdgedError as error:
        return Finding("FAIL", "speed", str(error))
    tracker = Tracker(model)
    costs: list[float] = []
    while len(costs) < _SPEED_STEPS and sum(costs) < 5:
        start = time.process_time()
        for window in pipeline.feed(noise):
            tracker.update(window)
            for name, why in window.errors.items():
                fix = "Leave it out of `features`, or repair it."
                return Finding("FAIL", "speed", f'the plugin "{name}" failed: {why}. {fix}')
        costs.append(time.process_time() - start)
    speed = len(noise) / rate / float(np.median(costs))
    text = f"{speed:.{int(speed < 10)}f} times faster than real time"
    if speed < _MIN_SPEED:
        fix = "Use fewer `features`, a lower input.rate, or a faster device."
        return Finding("FAIL", "speed", f"only {text}. {fix}")
    return Finding("ok", "speed", f"{text} ({1 / speed:.2%} of one core)")


def _broker(config: Config) -> Finding:
    if not config.mqtt.url:
        return Finding("ok", "broker", "none is set, so scenes go to the terminal only")
    try:
        return Finding("ok", "broker", f"{check_login(config.mqtt)} accepts the login")
    except EdgedError as error:
        return Finding("FAIL", "broker", str(error))
