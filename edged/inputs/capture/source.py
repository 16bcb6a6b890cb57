"""The supervisor of every source. It judges health by audio arriving."""

import os
import queue
import re
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError, require_extra
from edged.inputs.capture import wire
from edged.inputs.capture.child import Child, Message
from edged.inputs.capture.settings import InputSettings

START_SECONDS = 7.0
"""A source that gives no first block in this time is reported."""
PATIENCE_SECONDS = 20.0
"""How much longer it may then take, before it is opened again."""
STALL_SECONDS = 5.0
ZEROS_SECONDS = 60.0
"""Some devices recover from giving zeros only when they are opened again."""
RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)
STEADY_SECONDS = 30.0
MAX_LAG_SECONDS = 5.0

_STALLED = "no audio arrives from it. It has stalled or is frozen."


@dataclass(frozen=True, slots=True)
class Chunk:
    """Int16 or float32 `pcm`, shaped (samples, channels), which `ended` at that monotonic time.

    With `gap` it does not follow on from the chunk before, and its format may differ.
    The first chunk has it too. `dropped_seconds` of audio were thrown away since the chunk before.
    """

    pcm: Array
    rate: int
    ended: float
    gap: bool
    dropped_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Loss:
    """There is no input until the next chunk. It is told once for each new reason."""

    reason: str


@dataclass(frozen=True, slots=True)
class End:
    """A file or standard input is finished."""


class Source:
    """Reads the source on a thread of its own, so a busy reader never holds up the capture.

    A reader that falls behind loses audio, except from standard input or with `fast`, where the
    source waits for it.
    """

    def __init__(self, settings: InputSettings, *, fast: bool = False) -> None:
        if settings.kind == "mic":
            require_extra("mic", "A microphone", "pyaudio")
        self.settings = settings
        self.device = ""
        """The microphone's full name, once it has been opened."""
        self._waits = settings.kind == "stdin" or (fast and settings.kind != "mic")
        self._items: deque[Chunk | Loss | End | EdgedError] = deque()
        self._bell: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._closed = self._rung = self._zeros = False
        self._child: Child | None = None
        self._reason: str | None = None
        self._gap, self._dropped = True, 0.0
        self._thread = threading.Thread(target=self._supervise, name="capture", daemon=True)
        self._thread.start()

    def read(self, timeout: float | None = None) -> Chunk | Loss | End | None:
        """None after `timeout` or `wake`. A bad file or standard input raises EdgedError."""
        while True:
            with self._changed:
                if self._items:
                    item = self._items.popleft()
                    self._changed.notify_all()
                    break
            try:
                if self._bell.get(timeout=None if timeout is None else max(timeout, 0)):
                    return None
            except queue.Empty:
                return None
            self._rung = False
        if isinstance(item, EdgedError):
            raise item
        return item

    def wake(self) -> None:
        """Make a waiting `read`, or the next one, return. Safe in signal handlers and threads."""
        self._bell.put(True)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            if self._child:
                self._child.kill()
        self._thread.join(timeout=2)

    def _supervise(self) -> None:
        failures = 0
        while not self._closed:
            began = time.monotonic()
            try:
                self._attempt()
            except (EdgedError, OSError) as error:
                if self.settings.live:
                    self._lose(str(error))
                else:
                    self._put(EdgedError(self._named(str(error))))
            if not self.settings.live:
                return
            self._gap = True
            failures = 0 if time.monotonic() - began > STEADY_SECONDS else failures
            with self._changed:
                self._changed.wait_for(lambda: self._closed, RETRY_SECONDS[failures])
            failures = min(failures + 1, len(RETRY_SECONDS) - 1)

    def _attempt(self) -> None:
        """Run one child until its source ends or fails."""
        with closing(self._spawn()) as child:
            try:
                with self._changed:
                    self._child = child
                self._follow(child)
            finally:
                with self._changed:
                    self._child = None

    def _spawn(self) -> Child:
        settings = self.settings
        if settings.kind == "mic":
            names = {"wanted": settings.name.partition(":")[2].strip(), "known": self.device}
            channels = max((2, *settings.channels))
            return Child({"kind": "mic", **names, "rate": settings.rate, "channels": channels})
        request = {"kind": settings.kind, "paced": not self._waits}
        if settings.kind == "command":
            return Child({**request, "source": settings.command})
        if settings.kind != "stdin":
            shell_pipe = re.fullmatch(r"/dev/fd/(\d+)", settings.name)  # as `<(...)` makes
            share = (int(shell_pipe[1]),) if shell_pipe else ()
            return Child({**request, "source": settings.source}, share)
        stdin = os.dup(0)
        try:
            return Child({**request, "source": stdin}, share=(stdin,))
        finally:
            os.close(stdin)

    def _follow(self, child: Child) -> None:
        live, limit, sounded = self.settings.live, START_SECONDS, time.monotonic()
        torn = False
        while not self._closed:
            message = child.receive(limit)
            if message is None:
                if self.settings.file and self.settings.file.is_file():  # slow, but not lost
                    continue
                if live and limit != START_SECONDS:
                    raise EdgedError(_STALLED)
                self._lose(_STALLED)
                torn, limit = torn or limit == STALL_SECONDS, PATIENCE_SECONDS
            elif message.kind in (wire.FLOAT32, wire.INT16):
                limit, age = STALL_SECONDS, time.monotonic() - message.ended
                if torn:  # standard input paused somewhere in this block
                    torn, self._dropped = False, self._dropped + STEP_SECONDS
                    continue
                if live and not self._waits and age > MAX_LAG_SECONDS:
                    self._dropped += age  # this process was held up, and all that waits is old
                    return
                if self._deliver(message):
                    sounded = message.ended
                elif message.ended - sounded > ZEROS_SECONDS:
                    return
            elif message.kind == wire.GAP:
                self._gap, limit = True, STALL_SECONDS
                self._dropped += float(message.text)
            elif message.kind == wire.OPENED:
                self.device, self._gap, self._zeros = message.text, True, False
            elif message.kind == wire.FAILED:
                raise EdgedError(message.text)
            elif live:
                raise EdgedError("its audio came to an end.")
            else:
                self._put(End())
                return

    def _deliver(self, message: Message) -> bool:
        """Pass a block on. False if it is a live source's zeros, which count as no input."""
        pcm = np.frombuffer(message.body, message.kind.decode()).reshape(-1, message.channels)
        picked = self.settings.channels
        if max(picked, default=0) > message.channels:
            raise EdgedError(
                f"it has no channel {max(picked)}, only {message.channels}. "
                "Change input.channels in the config."
            )
        pcm = pcm[:, [channel - 1 for channel in picked]] if picked else pcm
        after_zeros, self._zeros = self._zeros, False
        if self.settings.live and not pcm[: message.rate // 10].any():
            if not pcm.any():
                self._zeros = True
                self._lose("it gives only zeros. Check that it is wired up and not muted.")
                return False
            if after_zeros:  # the sound came back somewhere in this block
                return True
        with self._changed:
            if self._waits:
                self._changed.wait_for(lambda: len(self._items) < 2 or self._closed)
            else:
                self._shed(message.ended - MAX_LAG_SECONDS)
            self._put(Chunk(pcm, message.rate, message.ended, self._gap, self._dropped))
        self._reason, self._gap, self._dropped = None, False, 0.0
        return True

    def _shed(self, oldest: float) -> None:
        """Drop the whole backlog if it has grown stale: one long gap spoils fewer windows."""
        chunks = [item for item in self._items if isinstance(item, Chunk)]
        if chunks and chunks[0].ended < oldest:
            self._dropped += sum(len(c.pcm) / c.rate + c.dropped_seconds for c in chunks)
            self._gap = True
            self._items.clear()

    def _lose(self, reason: str) -> None:
        self._gap = True
        if reason != self._reason:
            self._reason = reason
            self._put(Loss(self._named(reason)))

    def _named(self, reason: str) -> str:
        """The decoder names a file itself."""
        return (
            reason
            if reason.startswith(f"{self.settings.file}: ")
            else f"{self.settings.name}: {reason}"
        )

    def _put(self, item: Chunk | Loss | End | EdgedError) -> None:
        with self._changed:
            if self._closed:
                return
            if isinstance(item, Loss) and self._items and isinstance(self._items[-1], Loss):
                self._items.pop()
            self._items.append(item)
        if not self._rung:
            self._rung = True
            self._bell.put(False)
