"""The supervisor of every source. It judges health by audio arriving."""

import logging
import os
import re
import threading
import time
from contextlib import closing

import numpy as np

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError, require_extra
from edged.inputs.capture import wire
from edged.inputs.capture.child import Child, Message
from edged.inputs.capture.inbox import Chunk, End, Inbox, Loss
from edged.inputs.capture.settings import InputSettings

__all__ = ["Chunk", "End", "Loss", "Source"]

log = logging.getLogger(__name__)

START_SECONDS = 7.0
"""A source that gives no first block in this time is reported."""
PATIENCE_SECONDS = 20.0
"""How much longer it may then take, before it is opened again."""
STALL_SECONDS = 5.0
ZEROS_SECONDS = 60.0
"""Some devices recover from giving zeros only when they are opened again."""
RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)
STEADY_SECONDS = 30.0
GOOD_RUN_SECONDS = 5.0
"""A live source that comes to a clean end after this long is opened again at once."""
MAX_LAG_SECONDS = 5.0

_SEGMENT_WAITS = 2  # a playlist is read again once per segment, and may just miss the next one
_STALLED = "no audio arrives from it. It has stalled or is frozen."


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
        self._kind, self._is_live = settings.kind, settings.live
        self._waits = self._kind == "stdin" or (fast and self._kind != "mic")
        self._inbox, self._closed = Inbox(), threading.Event()
        self._child: Child | None = None
        self._child_lock = threading.Lock()
        self._told_reason: str | None = None
        self._gap, self._dropped_seconds = True, 0.0
        self._thread = threading.Thread(target=self._supervise, name="capture", daemon=True)
        self._thread.start()

    def read(self, timeout: float | None = None) -> Chunk | Loss | End | None:
        """None after `timeout` or `wake`. A bad file or standard input raises EdgedError."""
        item = self._inbox.get(timeout)
        if isinstance(item, EdgedError):
            raise item
        return item

    def wake(self) -> None:
        """Make a waiting `read`, or the next one, return. Safe in signal handlers and threads."""
        self._inbox.wake()

    def close(self) -> None:
        self._closed.set()
        self._inbox.close()
        with self._child_lock:
            if self._child:
                self._child.kill()
        self._thread.join(timeout=2)

    def _supervise(self) -> None:
        failures = 0
        while not self._closed.is_set():
            began = time.monotonic()
            try:
                self._attempt()
            except (EdgedError, OSError) as error:
                if not self._is_live:
                    self._inbox.put(EdgedError(self._named(str(error))))
                    return
                self._lose(str(error))
                failures = 0 if time.monotonic() - began > STEADY_SECONDS else failures
                self._closed.wait(RETRY_SECONDS[failures])
                failures = min(failures + 1, len(RETRY_SECONDS) - 1)
            if not self._is_live:
                return
            self._gap = True

    def _attempt(self) -> None:
        """Run one child until its source ends or fails."""
        with closing(self._spawn()) as child:
            try:
                with self._child_lock:
                    self._child = child
                self._follow(child)
            finally:
                with self._child_lock:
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
        if settings.kind == "stream":
            return Child({**request, "source": settings.address})
        if settings.kind == "file":
            shell_pipe = re.fullmatch(r"/dev/fd/(\d+)", settings.name)  # as `<(...)` makes
            share = (int(shell_pipe[1]),) if shell_pipe else ()
            return Child({**request, "source": settings.source}, share)
        stdin = os.dup(0)
        try:
            return Child({**request, "source": stdin}, share=(stdin,))
        finally:
            os.close(stdin)

    def _follow(self, child: Child) -> None:
        """Returns when the source is finished, or should be opened again with no fault told."""
        wait_seconds, stall_seconds = START_SECONDS, STALL_SECONDS
        is_starting, first_audio, last_sound = True, None, time.monotonic()
        while not self._closed.is_set():
            message = child.receive(wait_seconds)
            if message is None:
                if self.settings.file and self.settings.file.is_file():  # slow, but not lost
                    continue
                if self._is_live and not is_starting:
                    raise EdgedError(_STALLED)
                self._lose(_STALLED)
                is_starting, wait_seconds = False, PATIENCE_SECONDS
            elif message.kind in (wire.FLOAT32, wire.INT16):
                is_starting, wait_seconds = False, stall_seconds
                first_audio, age = first_audio or message.ended, time.monotonic() - message.ended
                if self._is_live and not self._waits and age > MAX_LAG_SECONDS:
                    self._dropped_seconds += age  # this process was held up, and all is old
                    return
                if self._deliver(message):
                    last_sound = message.ended
                elif message.ended - last_sound > ZEROS_SECONDS:
                    return
            elif message.kind == wire.GAP:
                is_starting, wait_seconds = False, stall_seconds
                self._gap = True
                self._dropped_seconds += float(message.text)
            elif message.kind == wire.SEGMENTS:
                wait_seconds = stall_seconds = STALL_SECONDS + _SEGMENT_WAITS * float(message.text)
            elif message.kind == wire.OPENED:
                self.device, self._gap = message.text, True
            elif message.kind == wire.WARNING:
                log.warning("%s", message.text)
            elif message.kind == wire.FAILED:
                raise EdgedError(message.text)
            else:
                self._end(time.monotonic() - first_audio if first_audio else 0)
                return

    def _end(self, run_seconds: float) -> None:
        """Recorders stop at a limit of their own, such as arecord at 2 GiB. That is no fault."""
        if not self._is_live:
            self._inbox.put(End())
        elif run_seconds < GOOD_RUN_SECONDS:
            raise EdgedError("its audio came to an end.")

    def _deliver(self, message: Message) -> bool:
        """Pass a block on. False if it is a live source's zeros, which count as no input."""
        pcm = self._chosen_channels(message)
        if self._is_live and not pcm[0].any() and not pcm.any():
            self._lose("it gives only zeros. Check that it is wired up and not muted.")
            return False
        chunk = Chunk(pcm, message.rate, message.ended, self._gap, self._dropped_seconds)
        if self._waits:
            self._inbox.put_when_wanted(chunk)
        else:
            self._inbox.put_or_replace_backlog(chunk, MAX_LAG_SECONDS)
        self._told_reason, self._gap, self._dropped_seconds = None, False, 0.0
        return True

    def _chosen_channels(self, message: Message) -> Array:
        pcm = np.frombuffer(message.body, message.kind.decode()).reshape(-1, message.channels)
        chosen = self.settings.channels
        if max(chosen, default=0) > message.channels:
            raise EdgedError(
                f"it has no channel {max(chosen)}, only {message.channels}. "
                "Change input.channels in the config."
            )
        return pcm[:, [channel - 1 for channel in chosen]] if chosen else pcm

    def _lose(self, reason: str) -> None:
        self._gap = True
        if reason != self._told_reason:
            self._told_reason = reason
            self._inbox.put(Loss(self._named(reason)))

    def _named(self, reason: str) -> str:
        """The decoder names a file itself."""
        return (
            reason
            if reason.startswith(f"{self.settings.file}: ")
            else f"{self.settings.name}: {reason}"
        )
