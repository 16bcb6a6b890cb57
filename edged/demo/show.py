"""Run the real trainer and daemon in a temporary folder, and print what a subscriber receives."""

import itertools
import math
import os
import queue
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from edged.base.labels import NO_INPUT, UNCERTAIN
from edged.base.text import printable, scene_note
from edged.demo import tour
from edged.demo.broker import HOST, TIMEOUT_SECONDS, Payload, loopback_broker, subscribe
from edged.demo.scenes import SCENES
from edged.errors import EdgedError
from edged.inputs.capture.settings import InputSettings
from edged.outputs.control import request

TOPIC = "edged/demo/state"
SPEED = 20
"""How much faster than real time the generated scenes play, unless the demo stays."""
CATCH_UP_SECONDS = 2
"""How long a slow daemon gets between scenes. It would take a longer pause for a stall."""
LISTEN_SECONDS = 30
"""How long a source without an end is heard, unless the demo stays."""
EDGED = (sys.executable, "-P", "-m", "edged")
TRAINER = (sys.executable, "-P", "-m", "edged.train")


def show(source: str | None, *, stay: bool) -> None:
    """Raises EdgedError if the labels do not come."""
    try:
        heard = InputSettings(source=source or "-")
    except ValueError as error:
        raise EdgedError(str(error)) from error
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edged-demo-")))
        model = "starter" if source else _train(folder)
        port = stack.enter_context(loopback_broker())
        payloads = stack.enter_context(subscribe(port, TOPIC))
        config = folder / "edged.toml"
        config.write_text(
            f'name = "demo"\nstate_dir = "state"\n[mqtt]\nurl = "mqtt://{HOST}:{port}"\n'
            f"[web]\nenabled = {str(stay).lower()}\n"
        )
        command = [*EDGED, "run", f"--config={config}", f"--model={model}"]
        command += ["--fast"] if heard.file and not stay else []
        stdin = None if source else subprocess.PIPE
        daemon = stack.enter_context(_process(command, folder, stdin, source or "-"))
        _say(f"Running the daemon with a broker on {HOST}:{port}. A subscriber hears {TOPIC}.")
        viewer = _Viewer(daemon, payloads, folder / "state", stay)
        if source:
            _say(f"The starter model is listening to {heard.name}.")
        if not source:
            viewer.play()
        elif heard.live and not stay:
            viewer.listen(LISTEN_SECONDS, until=NO_INPUT)
        else:
            viewer.listen()
    if not set(viewer.scenes) - {NO_INPUT}:
        raise EdgedError(f"no label arrived for {heard.name}.")
    if not source and (missed := set(SCENES) - set(viewer.scenes)):
        raise EdgedError(f"no label arrived for: {', '.join(sorted(missed))}.")
    _say(
        "The starter model is weak and often uncertain. For labels to rely on, teach it your own\n"
        "place: try that on the page of `deploy/try mic --stay`, and see docs/teaching.md."
        if source
        else "Every generated scene was recognised. Next, give the demo a recording, or `mic`."
    )


def _say(line: str) -> None:
    print(line, flush=True)


def _train(folder: Path) -> str:
    data, model = folder / "generated", folder / "generated.onnx"
    _say(f"Training on generated scenes, which are not recordings: {', '.join(SCENES)}.")
    tour.write_training_set(data)
    with _process([*TRAINER, "fit", str(data), f"--out={model}"], folder) as trainer:
        trainer.wait()
    return str(model)


@contextmanager
def _process(
    command: list[str], folder: Path, stdin: int | None = None, source: str = ""
) -> Iterator[subprocess.Popen[bytes]]:
    """A child that knows nothing of the user's settings. Its output is shown only if it fails."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("EDGED_")}
    env |= {"XDG_CACHE_HOME": str(folder), "EDGED_INPUT__SOURCE": source}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        child = subprocess.Popen(command, 0, stdin=stdin, stdout=log, stderr=log, env=env)
        try:
            yield child
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(TIMEOUT_SECONDS)
            child.kill()
        if child.wait():
            log.seek(0)
            lines = log.read().strip().splitlines() or [f"exit status {child.returncode}"]
            raise EdgedError(lines[-1].removeprefix("edged: "))


@dataclass
class _Viewer:
    """Prints each new scene or best guess. If it stays, the page's link comes with the first."""

    daemon: subprocess.Popen[bytes]
    payloads: queue.SimpleQueue[Payload]
    state_dir: Path
    stay: bool
    scenes: list[str] = field(default_factory=list)
    shown: tuple[str, str | None] | None = None

    def listen(self, seconds: float = math.inf, *, until: str | None = None) -> None:
        """Until the time is up, the scene `until` has arrived or the daemon has ended."""
        deadline = time.monotonic() + seconds
        while until not in self.scenes:
            left, ended = deadline - time.monotonic(), self.daemon.poll() is not None
            try:
                self._print(self.payloads.get(timeout=min(max(left, 0), 0.5)))
            except queue.Empty:
                if ended or left <= 0.5:
                    return

    def play(self) -> None:
        """Feed the daemon each scene in turn."""
        pipe, step = self.daemon.stdin, tour.RATE // 4
        assert pipe
        with suppress(BrokenPipeError), pipe:
            pipe.write(tour.STREAM_HEADER)
            for scene in itertools.cycle(SCENES) if self.stay else SCENES:
                _say(f"playing   {scene:<12} (generated; a take that was not in training)")
                pcm, began = tour.visit(scene), time.monotonic()
                for start in range(0, len(pcm), step):
                    pipe.write(pcm[start : start + step].tobytes())
                    due = began + (start + step) / tour.RATE / (1 if self.stay else SPEED)
                    self.listen(due - time.monotonic())
                self.listen(CATCH_UP_SECONDS, until=scene)
        self.listen()

    def _print(self, state: Payload) -> None:
        scene = state["scene"]
        news = scene, state["best"] if scene == UNCERTAIN else None
        if news == self.shown:
            return
        self.shown = news
        with suppress(EdgedError):  # the daemon may have reached the end of its file
            if self.stay and not self.scenes:
                link = request(self.state_dir, "page")["url"]
                _say(f"The live page is at {link} until you press Ctrl+C.")
        self.scenes.append(scene)
        _say(printable(f"received  {scene:<12} {state['time']}  ({scene_note(state)})"))
