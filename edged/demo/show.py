"""Run the real trainer and daemon in a temporary folder, and print what a subscriber receives."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edged.base.labels import NO_INPUT
from edged.demo import tour
from edged.demo.broker import HOST, TIMEOUT_SECONDS, loopback_broker, subscribe
from edged.demo.scenes import SCENES
from edged.demo.viewer import Viewer, say
from edged.errors import EdgedError
from edged.inputs.audio import open_audio
from edged.inputs.capture.settings import InputSettings
from edged.model.backbone import installed

STATE_TOPIC = "edged/demo/state"
SOUND_TOPIC = "edged/demo/sound_event"
SPEED = 20
"""How much faster than real time the generated scenes play, unless the demo stays."""
CATCH_UP_SECONDS = 2
"""How long a slow daemon gets between scenes. It would take a longer pause for a stall."""
MOST_PLAYS = 8
"""A scene plays again until its label arrives, since a busy machine may connect late."""
LISTEN_SECONDS = 30
"""How long a source without an end is heard, unless the demo stays."""
STDIN = "-"
EDGED = (sys.executable, "-P", "-m", "edged")
TRAINER = (sys.executable, "-P", "-m", "edged.train")


def show(source: str | None, *, stay: bool, network: bool) -> None:
    """Raises EdgedError if the labels do not come."""
    try:
        heard = InputSettings(source=source or STDIN)
    except ValueError as error:
        raise EdgedError(str(error)) from error
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    repeated = Path(heard.file) if stay and heard.file else None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edged-demo-")))
        model = "starter" if source else _train(folder)
        port = stack.enter_context(loopback_broker())
        payloads = stack.enter_context(subscribe(port, STATE_TOPIC, SOUND_TOPIC))
        config = _write_config(folder, port, stay=stay, network=network)
        command = [*EDGED, "run", f"--config={config}", f"--model={model}"]
        if source and not repeated:
            running = _process(
                [*command, "--fast"] if heard.file else command, folder, None, source
            )
        else:
            running = _process(command, folder, subprocess.PIPE, STDIN)
        viewer = Viewer(stack.enter_context(running), payloads, folder / "state" if stay else None)
        say(f"Running the daemon with a broker on {HOST}:{port}. A subscriber hears {STATE_TOPIC}.")
        if source:
            _introduce_starter(heard.name)
        if not source:
            _play_tour(viewer, stay=stay)
        elif repeated:
            _repeat(viewer, repeated)
        elif heard.live and not stay:
            viewer.listen(LISTEN_SECONDS, until=NO_INPUT)
        else:
            viewer.listen()
    if not set(viewer.scenes) - {NO_INPUT}:
        raise EdgedError(f"no label arrived for {heard.name}.")
    if not source and (missed := set(SCENES) - set(viewer.scenes)):
        raise EdgedError(f"no label arrived for: {', '.join(sorted(missed))}.")
    say(
        "The starter knows broad kinds of place, and says uncertain when none fits. To teach your\n"
        "own scenes, add --stay and use the page. docs/teaching.md has more."
        if source
        else "Every generated scene was recognised. Next, give the demo a recording, or `mic`."
    )


def _write_config(folder: Path, port: int, *, stay: bool, network: bool) -> Path:
    config = folder / "edged.toml"
    config.write_text(
        f'name = "demo"\nstate_dir = "state"\n[mqtt]\nurl = "mqtt://{HOST}:{port}"\n'
        f'[web]\nenabled = {str(stay).lower()}\nhost = "{"0.0.0.0" if network else HOST}"\n'
    )
    return config


def _introduce_starter(name: str) -> None:
    if installed.find():
        say(f"The starter model is listening to {name}, with the backbone.")
    else:
        say(f"The starter model is listening to {name}, without the backbone.")
        say("After `edged backbone install` it names far more places, and sounds such as barks.")


def _play_tour(viewer: Viewer, *, stay: bool) -> None:
    with viewer.feeding(tour.RATE, channels=1, speed=1 if stay else SPEED) as play:
        for scene in itertools.cycle(SCENES) if stay else SCENES:
            say(f"playing   {scene:<12} (generated; a take that was not in training)")
            for _ in range(MOST_PLAYS):
                play(tour.visit(scene))
                viewer.listen(CATCH_UP_SECONDS, until=scene)
                if scene in viewer.scenes:
                    break


def _repeat(viewer: Viewer, path: Path) -> None:
    with open_audio(path) as audio:
        rate, channels = audio.rate, audio.channels
        if next(audio.blocks, None) is None:
            raise EdgedError("it holds no audio.")
    say("When the file ends, it plays again.")
    with viewer.feeding(rate, channels, speed=1) as play:
        while True:
            with open_audio(path) as audio:
                for block in audio.blocks:
                    play(block)


def _train(folder: Path) -> str:
    data, model = folder / "generated", folder / "generated.onnx"
    say(f"Training on generated scenes, which are not recordings: {', '.join(SCENES)}.")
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
