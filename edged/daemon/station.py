"""One input, from its source to its outputs, on a thread that owns all its state.

    Source -> Hearing (scene, sounds, levels) -> Reporter -> Outputs (journal, MQTT, terminal)

Other threads leave a new config or a stop, wake it, and read values that it replaces whole.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from edged import __version__
from edged.analysers.listener import Heard
from edged.analysers.scene.decision import Verdict
from edged.base.clock import Clock
from edged.base.labels import NO_INPUT
from edged.base.messages import BrokerHealth, Health, Status, Teaching
from edged.base.step import STEP_SECONDS
from edged.daemon import outputs
from edged.daemon.calibration import Calibration
from edged.daemon.config import Config
from edged.daemon.health import Condition, HealthPace
from edged.daemon.hearing import Hearing, no_backbone, setup_of
from edged.daemon.outputs import Outputs
from edged.daemon.process import Process
from edged.daemon.report import Reporter
from edged.errors import EdgedError
from edged.inputs.capture.source import Chunk, End, Loss, Source
from edged.journal.writer import Journal
from edged.model.store import STARTER, ModelStore
from edged.outputs.control import Commands
from edged.teach.teacher import Teacher

log = logging.getLogger(__name__)

OPEN_SECONDS = 5.0
"""How long a file gets to show that it is bad, before anything is announced."""
IDLE_SECONDS = 5.0
"""The longest sleep. A lost input is reported again this often."""


@dataclass(frozen=True)
class Shared:
    """What the stations of one daemon have in common. The callables are safe on any thread."""

    journal: Journal
    process: Process
    fast: bool
    names: Callable[[], tuple[str, ...]]
    page_url: Callable[[], str | None]
    problems: Callable[[], tuple[str | None, ...]]
    on_end: Callable[[], None]


class Station:
    """Making one loads its model, and `start` opens all else. `key` names it in the journal."""

    def __init__(self, config: Config, key: str, shared: Shared) -> None:
        self.config = self._next_config = config
        self.models = ModelStore(config.state_dir)
        self.models.configure(config.model, config.features, config.numerics)
        self.error: Exception | None = None
        """Why it has ended, if its audio did not simply come to an end."""
        self.ended = False
        self.turned_at = time.monotonic()
        self._key, self._shared = key, shared
        self._clock, self._pace = Clock(), HealthPace()
        self._reporter, self.condition = Reporter(self._clock), Condition(config.input)
        self._calibration = Calibration(config.state_dir, config.input.name)
        self._loss: Verdict | None = None
        self._teaching: Teaching | None = None
        self._reload_problem: str | None = None
        self._stopping = self._not_finite = False

    def start(self) -> None:
        config = self.config
        with ExitStack() as opened:
            self._source = Source(config.input, fast=self._shared.fast)
            opened.callback(lambda: self._source.close())
            first = self._source.read(OPEN_SECONDS if config.input.kind == "file" else 0)
            self._teacher = Teacher(config.state_dir, self.models, self.wake)
            opened.callback(self._teacher.close)
            self.commands: Commands = {
                "status": lambda _: self.status(),
                "calibrate": self._calibration.command,
                **self._teacher.commands,
            }
            self._configure()
            self._open_outputs()
            opened.callback(lambda: self._outputs.close())
            closing = opened.pop_all()
        self._thread = threading.Thread(
            target=self._run, args=[first, closing], name=f"station {config.name}", daemon=True
        )
        self._thread.start()

    def reload(self, config: Config) -> None:
        """`config` has been checked."""
        self._next_config = config
        self.wake()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def wake(self) -> None:
        self._source.wake()

    def status(self) -> Status:
        reporter = self._reporter
        return Status(
            name=self.config.name,
            version=__version__,
            inputs=self._shared.names(),
            labels=reporter.vocabulary.labels,
            page=self._shared.page_url(),
            state=reporter.state,
            sounds=reporter.sounds,
            levels=reporter.levels,
            health=self._health(),
        )

    def _run(self, item: Chunk | Loss | End | None, closing: ExitStack) -> None:
        try:
            with closing:
                try:
                    self._follow(item)
                finally:
                    self._report_all(self.hearing.listener.finish())
        except Exception as error:  # The main thread reports it.
            self.error = error
        self.ended = True
        self._shared.on_end()

    def _follow(self, item: Chunk | Loss | End | None) -> None:
        """The loop: until it is stopped, or a file or standard input ends."""
        while not self._stopping:
            self._catch_up()
            match item:
                case Chunk():
                    self._hear(item)
                case Loss(reason):
                    self._lose(reason)
                case End():
                    return self._finish()
                case None if self._loss:
                    self._reporter.report([self._loss], self._clock.now())
            self._tell_news()
            item = self._read()
        return None

    def _read(self) -> Chunk | Loss | End | None:
        """Sleep until the source has something, or something else is due."""
        self.turned_at = time.monotonic()
        try:
            return self._source.read(min(IDLE_SECONDS, self._pace.due - self.turned_at))
        except EdgedError:  # a file that breaks off: what came before still counts
            self._outputs.flush(lambda: self._stopping)
            raise

    def _hear(self, chunk: Chunk) -> None:
        source, listener = self.config.input, self.hearing.listener
        if chunk.gap:
            # A device that keeps dropping audio would otherwise never settle on a scene.
            self._report_all(listener.interrupt(), scenes=bool(chunk.dropped_seconds))
            self._teacher.gap(chunk.dropped_seconds)
        if chunk.dropped_seconds:
            self.condition.dropped(chunk.dropped_seconds)
        seconds, live = len(chunk.pcm) / chunk.rate, source.live and self._is_real_time()
        end = self._clock.follow(chunk.ended, seconds, live=live)
        try:
            steps = listener.feed(chunk.pcm, chunk.rate, end)
        except Exception as error:  # such as a sample rate that the pipeline does not take
            if not source.live:
                raise
            if not isinstance(error, EdgedError):
                log.exception("the audio of %s could not be analysed.", source.name)
            self._lose(f"{source.name}: {error}")
            return
        self._channels = chunk.pcm.shape[1]
        for heard in steps:
            self._take(heard, chunk.ended)

    def _take(self, heard: Heard, arrived: float) -> None:
        step, level_dbfs = heard.step, heard.step.window.signal.level_dbfs
        verdict = next((one for one in heard.findings if isinstance(one, Verdict)), None)
        self._not_finite |= not math.isfinite(level_dbfs)
        if verdict and verdict.scene == NO_INPUT:
            self.condition.lost(verdict.reason)
        else:
            model = self.hearing.setup.scene.running.model
            self.condition.heard(step, self._channels, model.info, self.hearing.model_plugins)
        if verdict:
            self._loss = None
        self._reporter.report(heard.findings, heard.end, level_dbfs)
        self._calibration.hear(step)
        plugins, at = self.hearing.listener.plugins, self._clock.unix(heard.end)
        can_wait = not (self.config.input.live and self._is_real_time())
        self._teacher.hear(step, plugins, verdict, at, arrived, wait=can_wait)

    def _lose(self, reason: str) -> None:
        self._report_all(self.hearing.listener.interrupt())
        self._teacher.gap()
        self.condition.lost(reason)
        self._loss = Verdict(NO_INPUT, reason=reason)
        self._reporter.report([self._loss], self._clock.now())

    def _report_all(self, findings: list[object], *, scenes: bool = False) -> None:
        """What was open at a break. A scene that had not settled counts only with `scenes`."""
        kept = [finding for finding in findings if scenes or not isinstance(finding, Verdict)]
        self._reporter.report(kept, self._clock.now())

    def _finish(self) -> None:
        listener, source = self.hearing.listener, self.config.input.name
        for heard in listener.flush():
            self._take(heard, math.inf)
        self._report_all(listener.finish(), scenes=True)
        if self._reporter.state is None:
            raise EdgedError(
                f"{source}: it holds less than the {STEP_SECONDS} s of audio that a scene needs."
            )
        delivered = self._outputs.flush(lambda: self._stopping)
        self._tell_news()
        if self._not_finite:
            raise EdgedError(f"{source}: some samples are NaN or infinite. Export the audio again.")
        if not delivered:
            raise EdgedError(
                f"the broker stayed away for {outputs.FLUSH_SECONDS:.0f} s. The next run with the "
                "same state folder sends the events that are kept there."
            )

    def _catch_up(self) -> None:
        """Take up a reloaded config, and whatever teaching, the fleet or calibration changed."""
        if self._next_config is not self.config:
            self._reconfigure(self._next_config)
        self._choose_analysers()

    def _reconfigure(self, config: Config) -> None:
        old, self.config = self.config, config
        if config.input != old.input:
            self._source.close()
            self._source = Source(config.input, fast=self._shared.fast)
            self.condition.switch_to(config.input)
            self._calibration.source = config.input.name
        self._configure()
        if outputs.settings_of(config) != outputs.settings_of(old):
            self._outputs.close()
            self._open_outputs()

    def _configure(self) -> None:
        config, self._reload_problem = self.config, None
        try:
            self.models.configure(config.model, config.features, config.numerics)
            if not config.fleet.public_key_file:
                self.models.use_fleet(None)
        except EdgedError as error:  # a file has changed since it was checked
            self._reload_problem = f"the model stays as it was: {error}"
        self._teacher.configure(config.numerics, config.unnamed)
        self._no_backbone = no_backbone(config.numerics)
        self._choose_analysers()
        model = self.models.current.model.name
        log.info('"%s" listens to %s with the model "%s".', config.name, config.input.name, model)
        if model == STARTER:
            log.info("The starter knows only broad scenes. `edged teach LABEL` teaches your own.")
        for note in self.hearing.notes:
            log.info("%s", note)

    def _choose_analysers(self) -> None:
        calibrated, taught = self._calibration.full_scale_db, self._teacher.sounds
        setup = setup_of(self.config, self.models.current, taught, calibrated, self._no_backbone)
        before = getattr(self, "hearing", None)
        if before and before.setup == setup:
            return
        self.hearing: Hearing = Hearing(setup, before, real_time=self._is_real_time())
        if before:
            self._report_all(self.hearing.listener.continue_from(before.listener))
        self._reporter.announce(self.hearing.vocabulary, setup.scene.running.model.name)

    def _open_outputs(self) -> None:
        self._outputs = Outputs(
            self.config,
            self._shared.journal,
            self._key,
            self.models,
            self.commands,
        )
        self._reporter.attach(self._outputs.all)
        self._teaching, self._pace = None, HealthPace()

    def _tell_news(self) -> None:
        health = self._health()
        if health.teaching != self._teaching:
            self._teaching = health.teaching
            self._reporter.send(health.teaching)
        if self._pace.is_due(health):
            self._reporter.send(health)

    def _health(self) -> Health:
        condition, delivery = self.condition, self._outputs.delivery()
        running = self.hearing.setup.scene.running
        found = (
            *condition.problems(),
            self._reload_problem,
            *self._shared.problems(),
            *(delivery.problems if delivery else ()),
            self.models.problem,
            self._teacher.problem,
            self._calibration.problem,
        )
        problems = tuple(problem for problem in found if problem)
        return Health(
            time=self._clock.iso(self._clock.now()),
            ok=not problems,
            problems=problems,
            notes=(*condition.notes, *self.hearing.notes, *(delivery.notes if delivery else ())),
            input=condition.input,
            plugins=condition.plugins,
            plugin_errors=condition.plugin_errors,
            dropped_seconds=round(condition.dropped_seconds, 1),
            broker=BrokerHealth(delivery.broker, delivery.connected) if delivery else None,
            backlog=delivery.backlog if delivery else 0,
            dropped_events=delivery.dropped_events if delivery else 0,
            **self._shared.process.figures()._asdict(),
            version=__version__,
            model=running.model.name,
            model_digest=running.model.digest,
            model_origin=running.origin,
            location=self.config.fleet.location,
            teaching=self._teacher.status,
        )

    def _is_real_time(self) -> bool:
        return self.config.input.kind == "mic" or not self._shared.fast
