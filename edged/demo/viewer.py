"""Feeds the demo's daemon, and prints what a subscriber receives from it."""

import math
import queue
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from edged.base.labels import UNCERTAIN
from edged.base.text import printable, scene_note
from edged.demo.broker import Payload
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.outputs.control import request

_WRITES_PER_SECOND = 4
_CHECK_SECONDS = 0.5
"""How often the viewer looks whether the daemon has ended."""


def say(line: str) -> None:
    print(line, flush=True)


def _stream_header(rate: int, channels: int) -> bytes:
    """Opens a WAV of unknown length that holds float32."""
    ieee_float, frame_bytes, bits, unknown = 3, 4 * channels, 32, -1
    form = struct.pack("<HHIIHH", ieee_float, channels, rate, rate * frame_bytes, frame_bytes, bits)
    head = struct.pack("<4si8sI", b"RIFF", unknown, b"WAVEfmt ", len(form))
    return head + form + struct.pack("<4si", b"data", unknown)


@dataclass
class Viewer:
    """Prints each new scene, best guess and sound. Given `state_dir`, it prints the page's link."""

    daemon: subprocess.Popen[bytes]
    payloads: queue.SimpleQueue[Payload]
    state_dir: Path | None
    scenes: list[str] = field(default_factory=list)
    shown: tuple[str, str | None] | None = None

    def listen(self, seconds: float = math.inf, *, until: str | None = None) -> None:
        """Until the time is up, the scene `until` has arrived or the daemon has ended."""
        deadline = time.monotonic() + seconds
        while until not in self.scenes:
            left, ended = deadline - time.monotonic(), self.daemon.poll() is not None
            try:
                self._print(self.payloads.get(timeout=min(max(left, 0), _CHECK_SECONDS)))
            except queue.Empty:
                if ended or left <= _CHECK_SECONDS:
                    return

    @contextmanager
    def feeding(self, rate: int, channels: int, speed: float) -> Iterator[Callable[[Array], None]]:
        """Yields a function that plays PCM into the daemon, at `speed` times real time."""
        pipe, size = self.daemon.stdin, rate // _WRITES_PER_SECOND
        assert pipe
        due = time.monotonic()

        def play(pcm: Array) -> None:
            nonlocal due
            for start in range(0, len(pcm), size):
                part = pcm[start : start + size]
                pipe.write(part.astype("<f4").tobytes())
                # Time lost to a slow daemon is not made up for in a rush.
                due = max(due + len(part) / rate / speed, time.monotonic())
                self.listen(due - time.monotonic())

        with suppress(BrokenPipeError), pipe:
            pipe.write(_stream_header(rate, channels))
            yield play
        self.listen()

    def _print(self, payload: Payload) -> None:
        if "sound" in payload:
            note = f"{payload['seconds']:g} s, {payload['confidence']:.0%}"
            say(printable(f"sound     {payload['sound']:<12} {payload['time']}  ({note})"))
            return
        scene = payload["scene"]
        news = scene, payload["best"] if scene == UNCERTAIN else None
        if news == self.shown:
            return
        self.shown = news
        if self.state_dir and not self.scenes:
            with suppress(EdgedError):  # a daemon that has ended says why itself
                _print_links(self.state_dir)
        self.scenes.append(scene)
        say(printable(f"received  {scene:<12} {payload['time']}  ({scene_note(payload)})"))


def _print_links(state_dir: Path) -> None:
    page = request(state_dir, "page")
    if page["network"]:
        say("Until you press Ctrl+C, a phone on your network can open the live page at:")
        say("\n".join(f"    {url}" for url in page["urls"]))
    else:
        say("To open the page on a phone, run the demo with --network.")
        say(f"The live page is at {page['url']} until you press Ctrl+C.")
