"""`edged check`: try each part of a set-up, and give a fix for each that fails."""

import argparse
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import product
from pathlib import Path

import msgspec
import numpy as np

from edged.base.messages import Health, Status
from edged.base.step import STEP_SECONDS
from edged.cli.run import add_overrides
from edged.daemon.config import Config, find_state_dir, load_config
from edged.daemon.hearing import Hearing, no_backbone, setup_of
from edged.errors import EdgedError
from edged.features.pipeline import MIN_RATE
from edged.fleet.keys import load_public_key
from edged.fleet.release import release_topic
from edged.inputs.capture.settings import InputSettings
from edged.inputs.capture.source import Chunk, Loss, Source
from edged.inputs.quality import Finding, assess
from edged.model.store import ModelStore
from edged.outputs import control
from edged.outputs.mqtt.check import check_broker

_LISTEN_SECONDS = 4
_LISTEN_LIMIT_SECONDS = 20
_SPEED_STEPS = 15
_SPEED_LIMIT_SECONDS = 5
_MIN_SPEED = 2
_SILENCE_DBFS = -90


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_overrides(parser)


def run(args: argparse.Namespace) -> int:
    failed = False
    for grade, subject, text in _findings(load_config(args), find_state_dir(args)):
        print(f"{grade:<5}{subject:<11}{text}", flush=True)
        failed |= grade == "FAIL"
    return int(failed)


def _findings(config: Config, run_folder: Path) -> Iterator[Finding]:
    """`run_folder` is the state folder of `edged run`. On a file, it is not the config's."""
    yield Finding("ok", "config", str(config.file or "no file, so the defaults apply"))
    yield from _fleet(config)
    folders = dict.fromkeys([run_folder, config.state_dir])
    for station in config.stations():
        if station.is_named:
            yield Finding("ok", "name", f"[inputs.{station.name}]")
        yield from _station(station, _running(folders, station.name))


def _running(folders: Iterable[Path], input_name: str) -> Health | None:
    """The health of this input, or else of any, in a daemon that has one of the state folders."""
    for folder, name in product(folders, (input_name, None)):
        with suppress(EdgedError, msgspec.ValidationError):
            status = control.request(folder, "status", {}, name)
            return msgspec.convert(status, Status).health
    return None


def _fleet(config: Config) -> Iterator[Finding]:
    if not config.fleet.public_key_file:
        return
    try:
        load_public_key(config.fleet.public_key_file)
    except EdgedError as error:
        yield Finding("FAIL", "fleet", str(error))
        return
    if config.mqtt.url:
        yield Finding("ok", "fleet", f'it follows the group "{config.fleet.group}"')
    else:
        yield Finding("warn", "fleet", "no model can come without a broker. Set mqtt.url.")


def _station(config: Config, running: Health | None) -> Iterator[Finding]:
    hearing, shape = None, (48_000, 2)
    try:
        models = ModelStore(config.state_dir, read_only=True)
        models.configure(config.model, config.features, config.numerics)
        setup = setup_of(config, models.current, (), None, no_backbone(config.numerics))
        hearing = Hearing(setup, None, real_time=False)
    except (EdgedError, OSError) as error:
        yield Finding("FAIL", "model", str(error))
    else:
        yield _model(models, hearing)
    try:
        chunks = _listen(config.input)
    except EdgedError as error:
        yield _unheard(config, running, str(error))
    else:
        pcm, rate = np.concatenate([chunk.pcm for chunk in chunks]), chunks[0].rate
        shape = rate, min(pcm.shape[1], 2)
        yield Finding("ok", "input", f"{config.input.name} at {rate} Hz")
        info = hearing and hearing.setup.scene.running.model.info
        silence_dbfs = info.silence_dbfs if info else _SILENCE_DBFS
        needed_hz = min(head.bandwidth_hz for head in info.heads) if info else 0
        yield from assess(pcm, rate, config.input.channels, silence_dbfs, needed_hz)
    if hearing:
        yield _speed(hearing, *shape)
    yield from _broker(config, running)


def _model(models: ModelStore, hearing: Hearing) -> Finding:
    if models.problem:
        return Finding("FAIL", "model", models.problem)
    model, plugins = models.current.model, ", ".join(hearing.model_plugins)
    text = f"{model.name} passes its self-test: {len(model.info.labels)} labels from {plugins}"
    return Finding("ok", "model", ". ".join([text, *hearing.notes[:1]]))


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


def _unheard(config: Config, running: Health | None, reason: str) -> Finding:
    """Hardware serves one program at a time, and that may well be the daemon."""
    if running and (running.input.source, running.input.state) == (config.input.name, "ok"):
        text = (
            f"the running daemon holds {config.input.name} and hears it ({running.input.layout})."
        )
        return Finding("warn", "input", f"{text} Stop the daemon to test the signal.")
    return Finding("FAIL", "input", reason)


def _speed(hearing: Hearing, rate: int, channels: int) -> Finding:
    """Of all the analysers, in CPU time, on noise in the input's format that keeps changing."""
    random = np.random.default_rng(0)
    costs: list[float] = []
    while len(costs) < _SPEED_STEPS and sum(costs) < _SPEED_LIMIT_SECONDS:
        noise = random.normal(0, random.uniform(0.002, 0.1), (STEP_SECONDS * rate, channels))
        pcm, start = noise.astype(np.float32), time.process_time()
        try:
            steps = hearing.listener.feed(pcm, rate)
        except EdgedError as error:
            return Finding("FAIL", "speed", str(error))
        costs.append(time.process_time() - start)
        for heard in steps:
            for name, why in heard.step.window.errors.items():
                fix = "Leave it out of `features`, or repair it."
                return Finding("FAIL", "speed", f'the plugin "{name}" failed: {why}. {fix}')
    speed = STEP_SECONDS / float(np.median(costs))
    text = f"{speed:.{int(speed < 10)}f} times faster than real time"
    if speed < _MIN_SPEED:
        fix = "Use fewer `features`, a lower input.rate, or a faster device."
        return Finding("FAIL", "speed", f"only {text}. {fix}")
    return Finding("ok", "speed", f"{text} ({1 / speed:.2%} of one core)")


def _broker(config: Config, running: Health | None) -> Iterator[Finding]:
    if not config.mqtt.url:
        yield Finding("ok", "broker", "none is set, so nothing is published")
        return
    in_fleet = config.fleet.public_key_file is not None
    topics = [release_topic(config.mqtt.prefix, config.fleet.group)] if in_fleet else []
    for ok, text in check_broker(config.mqtt, config.name, running, topics):
        yield Finding("ok" if ok else "FAIL", "broker", text)
