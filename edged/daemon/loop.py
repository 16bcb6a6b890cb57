"""The daemon: source -> listener (pipeline, model, tracker) -> reporter (MQTT, terminal, page).

One loop, on the main thread, does the work and sleeps in `Source.read`. Signals and other threads
only leave a note and wake it.
"""

import logging
import math
import signal
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from edged import __version__
from edged.analysers.scene.decision import Verdict
from edged.base.clock import Clock
from edged.base.labels import NO_INPUT
from edged.daemon.config import Config
from edged.daemon.health import Health
from edged.daemon.listener import Heard, Listener
from edged.daemon.loading import check_reload, load_setup, reload_setup
from edged.daemon.notify import Notifier
from edged.daemon.report import STATE_SECONDS, Reporter
from edged.errors import EdgedError
from edged.inputs.capture.source import Chunk, End, Loss, Source
from edged.outputs import control
from edged.outputs.mqtt.publisher import Publisher
from edged.outputs.web.server import Page
from edged.teach.models import STARTER
from edged.teach.teacher import Teacher

log = logging.getLogger(__name__)

OPEN_SECONDS = 5.0
DELIVERY_SECONDS = 10.0


class Daemon:
    """`reread` gives the config anew. The caller holds the lock on the state folder."""

    def __init__(self, config: Config, reread: Callable[[], Config], *, fast: bool) -> None:
        self._config, self._reread, self._fast = config, reread, fast
        self._stopping = self._reloading = False
        self._notifier, self._clock, self._health = Notifier(), Clock(), Health()
        self._setup = load_setup(config)
        self._listener = Listener(self._setup, real_time=self._is_real_time())
        self._source = Source(config.input, fast=fast)
        self._teacher = Teacher(config.state_dir, self._wake)
        self._commands: control.Commands = {"status": self.status, **self._teacher.commands}
        self._page = Page(config.state_dir, self.status, self._teacher.commands)
        self._reporter = Reporter(self._clock, self._page.timeline.add)
        self._control: control.ControlServer | None = None
        self._loss: Verdict | None = None
        self._not_finite = False
        self._teaching: object = None

    def run(self) -> None:
        """Until SIGTERM, Ctrl-C or the end of a file."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        try:
            # A bad file is refused before anything is announced.
            item = self._source.read(OPEN_SECONDS if self._config.input.kind == "file" else 0)
            self._start()
            while not (self._stopping or isinstance(item, End)):
                self._take(item)
                self._keep_up()
                item = self._read()
            if not self._stopping:
                self._finish()
        finally:
            self._close()

    def status(self, _arguments: object = None) -> dict[str, Any]:
        """For `edged status` and the page."""
        return {
            "name": self._config.name,
            "version": __version__,
            "labels": self._listener.setup.model.info.labels,
            "page": self._page.url,
            "state": self._reporter.state,
            "health": self._health_payload(),
        }

    def _start(self) -> None:
        self._connect()
        self._configure()
        self._open_control()
        self._notifier.send("READY=1")

    def _read(self) -> Chunk | Loss | End | None:
        """Sleep until the source has something, or something else is due."""
        waits = [self._notifier.interval, self._health.due - time.monotonic(), STATE_SECONDS]
        if self._loss:
            waits.append(self._reporter.published_at + STATE_SECONDS - self._clock.now())
        try:
            return self._source.read(max(min(waits), 0.05))
        except EdgedError:  # a file that breaks off: what came before still counts
            self._deliver()
            raise

    def _take(self, item: Chunk | Loss | None) -> None:
        match item:
            case Chunk():
                self._hear(item)
            case Loss(reason):
                self._lose(reason)
            case None if self._loss:
                self._report(self._loss, self._clock.now())

    def _hear(self, chunk: Chunk) -> None:
        at = chunk.ended
        if self._config.input.kind == "stdin" or not self._is_real_time():
            at = self._clock.follow(chunk.ended, len(chunk.pcm) / chunk.rate)
        try:
            heard = self._listener.hear(chunk, at)
        except EdgedError as error:  # a sample rate that the pipeline does not take
            if not self._config.input.live:
                raise
            self._lose(f"{self._config.input.name}: {error}")
            return
        self._health.received(chunk)
        self._publish(heard)
        if chunk.gap:
            self._teacher.gap(chunk.dropped_seconds)
        self._teacher.feed(chunk.pcm, chunk.rate, chunk.ended)

    def _publish(self, heard: list[Heard]) -> None:
        for at, window, verdict in heard:
            self._not_finite |= not math.isfinite(window.signal.level_dbfs)
            if verdict and verdict.scene == NO_INPUT:
                self._health.lost(verdict.reason)
            else:
                self._health.heard(window)
            if verdict:
                self._loss = None
                self._report(verdict, at, window.signal.level_dbfs)

    def _lose(self, reason: str) -> None:
        self._listener.forget()
        self._teacher.gap()
        self._health.lost(reason)
        self._loss = Verdict(NO_INPUT, reason=reason)
        self._report(self._loss, self._clock.now())

    def _report(self, verdict: Verdict, at: float, level_dbfs: float = math.nan) -> None:
        self._reporter.report(verdict, at, level_dbfs, self._listener.setup.model.name)

    def _keep_up(self) -> None:
        """All that is not audio: a reload, a taught model, health, and systemd's watchdog."""
        if self._reloading:
            self._reload()
        self._choose_model()
        publisher, teaching = self._reporter.publisher, self._teacher.status()
        if publisher and teaching != self._teaching:
            publisher.publish_teaching(teaching | {"message": teaching["message"] or "Ready"})
        if self._health.has_news(self._reporter.delivery(), teaching):
            self._open_control()
            if publisher:
                publisher.publish_health(self._health_payload())
        self._teaching = teaching
        self._notifier.alive()

    def _choose_model(self) -> None:
        """The configured model, or the taught one. Home Assistant learns its labels first."""
        model, features = self._teacher.choose(self._setup.model, self._setup.features)
        setup = self._setup._replace(model=model, features=features)
        if setup != self._listener.setup:
            if self._reporter.publisher:
                self._reporter.publisher.set_labels(model.info.labels)
            self._listener = Listener(setup, real_time=self._is_real_time())
            self._health.due = 0.0

    def _reload(self) -> None:
        """Everything new is checked before anything old is given up."""
        self._reloading = False
        self._notifier.reloading()
        self._health.problem("reload", None)
        try:
            config = self._reread()
            check_reload(self._config, config)
            setup = reload_setup(config, self._setup, self._listener.format)
        except Exception as error:  # plugins may raise anything
            self._health.problem("reload", f"not reloaded, so the old settings stay: {error}")
        else:
            old, self._config, self._setup = self._config, config, setup
            if config.input != old.input:
                self._source.close()
                self._source = Source(config.input, fast=self._fast)
            if (config.name, config.mqtt) != (old.name, old.mqtt):
                self._connect()
            self._configure()
            log.info("reloaded.")
        self._notifier.send("READY=1")

    def _connect(self) -> None:
        config, obey = self._config, partial(control.call, self._commands)
        if self._reporter.publisher:
            self._reporter.publisher.close()
        self._reporter.attach(
            Publisher(config.mqtt, config.name, config.state_dir, obey) if config.mqtt.url else None
        )
        self._teaching, self._health.due = None, 0.0

    def _configure(self) -> None:
        config = self._config
        self._teacher.configure(config.model, config.numerics)
        self._choose_model()
        model = self._listener.setup.model
        if self._reporter.publisher:
            self._reporter.publisher.set_labels(model.info.labels)
        log.info(
            '"%s" listens to %s with the model "%s".', config.name, config.input.name, model.name
        )
        if model.name == STARTER:
            log.info(
                "The starter is weak and often uncertain. `edged teach LABEL` teaches your own."
            )
        self._page.configure(config.web)

    def _open_control(self) -> None:
        """Tried again with each health report, for a disk that has recovered."""
        state_dir = self._config.state_dir
        try:
            self._control = self._control or control.ControlServer(
                state_dir, {**self._commands, "page": self._page.command}
            )
        except OSError as error:
            self._health.problem("state", f"cannot write to {state_dir}: {error.strerror}.")
        else:
            self._health.problem("state", None)

    def _finish(self) -> None:
        self._publish(self._listener.finish())
        delivered, source = self._deliver(), self._config.input.name
        self._keep_up()
        if not self._reporter.changes:
            raise EdgedError(f"{source}: it holds less than the 2 s of audio that a scene needs.")
        if self._not_finite:
            raise EdgedError(f"{source}: some samples are NaN or infinite. Export the audio again.")
        if not delivered:
            raise EdgedError(
                f"the broker stayed away for {DELIVERY_SECONDS:.0f} s. The next run with the state "
                f"folder {self._config.state_dir} sends the events that are kept there."
            )

    def _deliver(self) -> bool:
        publisher = self._reporter.publisher
        if not (publisher and self._reporter.changes):
            return True
        return publisher.flush(DELIVERY_SECONDS, lambda: self._stopping) or self._stopping

    def _close(self) -> None:
        self._notifier.send("STOPPING=1")
        publisher = self._reporter.publisher
        for part in (self._control, self._page, self._source, self._teacher, publisher):
            if part:
                part.close()

    def _health_payload(self) -> dict[str, Any]:
        source, delivery = self._config.input.name, self._reporter.delivery()
        return {
            "time": self._clock.iso(self._clock.now()),
            **self._health.payload(source, delivery, self._page.problem, self._teacher.problem),
            "model": self._listener.setup.model.name,
            "teaching": self._teacher.status(),
        }

    def _is_real_time(self) -> bool:
        return self._config.input.kind == "mic" or not self._fast

    def _on_signal(self, number: int, _frame: object) -> None:
        if self._stopping and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._reloading |= number == signal.SIGHUP
        self._stopping |= number != signal.SIGHUP
        self._wake()

    def _wake(self) -> None:
        self._source.wake()
