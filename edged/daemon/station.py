"""One input, from its source to its outputs, on a thread that owns all its state.

    Source -> Hearing (scene, sounds, levels) -> Reporter -> Outputs (journal, MQTT, terminal)

Other threads leave a new config or a stop, wake it, and read values that it replaces whole.
"""

import logging
import math
import threading
import time
from contextlib import closing

from edged.analysers.listener import Heard
from edged.analysers.scene.decision import Verdict
from edged.base.labels import NO_INPUT
from edged.base.step import STEP_SECONDS
from edged.daemon.config import Config
from edged.daemon.equipment import Equipment, Shared
from edged.daemon.snapshot import health_of, status_of
from edged.errors import EdgedError
from edged.inputs.capture.source import Chunk, End, Loss

log = logging.getLogger(__name__)

OPEN_SECONDS = 5.0
"""How long a lone file gets to show that it is bad, before anything is announced."""
IDLE_SECONDS = 5.0
"""The longest sleep. A lost input is reported again this often."""


class Station:
    """Making one loads its model, and `start` opens all else. `key` names it in the journal."""

    def __init__(self, config: Config, key: str, shared: Shared) -> None:
        self.config, self.parts = config, Equipment(config, key, shared)
        """The newest config. `parts.config` is the one that the thread has taken up."""
        self.error: Exception | None = None
        """Why it has ended, if its audio did not simply come to an end."""
        self.ended = False
        self.turned_at = time.monotonic()
        self._loss: Verdict | None = None
        self._stopping = self._not_finite = False

    def start(self) -> None:
        parts, config = self.parts, self.config
        try:
            parts.open_source()
            is_lone_file = config.input.kind == "file" and not config.is_named
            first = parts.source.read(OPEN_SECONDS) if is_lone_file else None
            parts.open_the_rest({"status": lambda _: status_of(parts)})
        except BaseException:
            parts.close()
            raise
        self._thread = threading.Thread(
            target=self._run, args=[first], name=f"station {config.name}", daemon=True
        )
        self._thread.start()

    def reload(self, config: Config) -> None:
        """`config` has been checked."""
        self.config = config
        self.wake()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def wake(self) -> None:
        self.parts.source.wake()

    def _run(self, first: Chunk | Loss | End | None) -> None:
        parts = self.parts
        try:
            with closing(parts):
                try:
                    self._follow(first)
                except Exception as error:
                    if self.config.is_named:  # The daemon may go on, so this is its last word.
                        self._lose(f"it has stopped: {error}")
                        self._tell_news()
                    raise
                finally:
                    parts.report_break(parts.hearing.listener.finish())
        except Exception as error:  # The main thread reports it.
            self.error = error
        if not self.error:
            parts.condition.ended()
        self.ended = True
        parts.shared.on_end()

    def _follow(self, item: Chunk | Loss | End | None) -> None:
        """The loop: until it is stopped, or a file or standard input ends."""
        parts = self.parts
        while not self._stopping:
            parts.choose_analysers()
            match item:
                case Chunk():
                    self._hear(item)
                case Loss(reason):
                    self._lose(reason)
                case End():
                    return self._finish()
                case None if self._loss:
                    parts.reporter.report([self._loss], parts.clock.now())
            # Only now, since the item came from the source that a new config may replace.
            while self.config is not parts.config:
                parts.reconfigure(self.config)
            self._tell_news()
            item = None if self._stopping else self._read()
        return None

    def _read(self) -> Chunk | Loss | End | None:
        """Sleep until the source has something, or something else is due."""
        parts, self.turned_at = self.parts, time.monotonic()
        try:
            return parts.source.read(min(IDLE_SECONDS, parts.pace.due - self.turned_at))
        except EdgedError:  # a file that breaks off: what came before still counts
            self._flush()
            raise

    def _hear(self, chunk: Chunk) -> None:
        parts = self.parts
        source, listener = parts.config.input, parts.hearing.listener
        if chunk.gap:
            # A device that keeps dropping audio would otherwise never settle on a scene.
            parts.report_break(listener.interrupt(), scenes=bool(chunk.dropped_seconds))
            parts.teacher.gap(chunk.dropped_seconds)
        if chunk.dropped_seconds:
            parts.condition.dropped(chunk.dropped_seconds)
        seconds, live = len(chunk.pcm) / chunk.rate, source.live and parts.is_real_time
        end = parts.clock.follow(chunk.ended, seconds, live=live)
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
        parts, hearing = self.parts, self.parts.hearing
        step, level_dbfs = heard.step, heard.step.window.signal.level_dbfs
        verdict = next((one for one in heard.findings if isinstance(one, Verdict)), None)
        self._not_finite |= not math.isfinite(level_dbfs)
        if verdict and verdict.scene == NO_INPUT:
            parts.condition.lost(verdict.reason)
        else:
            model = hearing.setup.scene.running.model
            parts.condition.heard(step, self._channels, model.info, hearing.model_plugins)
        if verdict:
            self._loss = None
        parts.reporter.report(heard.findings, heard.end, level_dbfs)
        parts.calibration.hear(step)
        plugins, at = hearing.listener.plugins, parts.clock.unix(heard.end)
        can_wait = not (parts.config.input.live and parts.is_real_time)
        parts.teacher.hear(step, plugins, verdict, at, arrived, wait=can_wait)

    def _lose(self, reason: str) -> None:
        parts = self.parts
        parts.report_break(parts.hearing.listener.interrupt())
        parts.teacher.gap()
        parts.condition.lost(reason)
        self._loss = Verdict(NO_INPUT, reason=reason)
        parts.reporter.report([self._loss], parts.clock.now())

    def _finish(self) -> None:
        parts = self.parts
        listener, source = parts.hearing.listener, parts.config.input.name
        for heard in listener.flush():
            self._take(heard, math.inf)
        parts.report_break(listener.finish(), scenes=True)
        if parts.reporter.state is None:
            raise EdgedError(
                f"{source}: it holds less than the {STEP_SECONDS} s of audio that a scene needs."
            )
        undelivered = self._flush()
        self._tell_news()
        if self._not_finite:
            raise EdgedError(f"{source}: some samples are NaN or infinite. Export the audio again.")
        if undelivered:
            raise EdgedError(
                f"{undelivered} The next run with the same state folder sends the events that are "
                "kept there."
            )

    def _flush(self) -> str | None:
        """A long backlog takes minutes, which the watchdog must not take for a stuck loop."""

        def is_stopping() -> bool:
            self.turned_at = time.monotonic()
            return self._stopping

        return self.parts.outputs.flush(is_stopping)

    def _tell_news(self) -> None:
        reporter, health = self.parts.reporter, health_of(self.parts)
        reporter.tell_teaching(health.teaching)
        if self.parts.pace.is_due(health):
            reporter.send(health)
