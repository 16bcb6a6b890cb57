"""A real `edged run`, in a process of its own."""

import json
import os
import signal
import struct
import subprocess
import sys
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from edged.base.files import write_atomically
from edged.demo.scenes import generate
from edged.errors import EdgedError
from edged.outputs import control
from tests.rigs.broker import wait_until

RATE = 48000


def wav_header(channels=1, rate=RATE):
    """For 16-bit audio of unknown length, as recorders write it to a pipe."""
    layout = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels * 2, channels * 2, 16)
    return b"RIFF\xff\xff\xff\xffWAVEfmt " + layout + b"data\xff\xff\xff\xff"


class RunningDaemon:
    """Reads WAV from `play` unless `flags` or `config` name a source. Its page takes a free port.

    `model=None` and `state_dir=False` leave out those flags. `prefix` goes before the command.
    `patch` is Python that runs in the daemon first, such as to shorten a wait.
    """

    def __init__(
        self,
        folder,
        *flags,
        config="",
        env=None,
        model=None,
        state_dir=None,
        stdin=None,
        prefix=(),
        patch=None,
    ):
        self.config = folder / "edged.toml"
        self.config.write_text(config)
        self.state_dir = state_dir or folder / "state"
        self._out, self._err, self._takes = folder / "stdout", folder / "stderr", 0
        flags = ["--config", self.config, *flags]
        if state_dir is not False:
            flags = ["--state-dir", self.state_dir, *flags]
        if model:
            flags = ["--model", model, *flags]
        if "--input" not in flags and "source" not in config and "command" not in config:
            flags += ["--input", "-"]
        port = {} if "port" in config else {"EDGED_WEB__PORT": "0"}
        main = "from edged.cli import main\nraise SystemExit(main())"
        program = ["-c", f"{patch}\n{main}"] if patch else ["-m", "edged"]
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [*map(str, [*prefix, sys.executable, *program, "run", *flags])],
                stdin=stdin or subprocess.PIPE,
                stdout=out,
                stderr=err,
                env={**os.environ, **port, **(env or {})},
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def scenes(self):
        """The scenes printed so far."""
        return [line.split("  ")[1] for line in self.stdout.splitlines()]

    def play(self, scene, seconds=14, rate=RATE):
        """Write a generated scene, or float PCM, to standard input at full speed."""
        pcm = scene
        if isinstance(scene, str):
            pcm = generate(scene, seconds, seed=100 + self._takes, rate=rate)
        header = b"" if self._takes else wav_header(pcm.shape[1], rate)
        self._takes += 1
        self.process.stdin.write(header + (np.clip(pcm, -1, 1) * 32767).astype("<i2").tobytes())
        self.process.stdin.flush()

    def request(self, command, input_name=None, **arguments):
        return control.request(self.state_dir, command, arguments, input_name)

    def status(self):
        return self.wait_for(lambda _: True)

    def wait_for(self, condition, timeout=90, input_name=None):
        """The first status, as `edged status --json` gives it, that satisfies `condition`."""
        last = None

        def satisfied():
            nonlocal last
            assert self.process.poll() is None, self.stderr
            with suppress(EdgedError):
                last = self.request("status", input_name)
            return last and condition(last) and last

        return wait_until(satisfied, timeout, lambda: f"{json.dumps(last)}\n{self.stderr}")

    def wait_for_scene(self, scene, timeout=90, input_name=None):
        def has_scene(status):
            return status["state"] and status["state"]["scene"] == scene

        return self.wait_for(has_scene, timeout, input_name)

    def reload(self, config=None):
        """Send SIGHUP, after writing `config` if given."""
        self.status()
        if config is not None:  # An earlier reload must not find the file empty.
            write_atomically(self.config, config.encode())
        self.process.send_signal(signal.SIGHUP)

    def wait(self, timeout=120):
        """End standard input, and give the exit status."""
        if self.process.stdin:
            with suppress(BrokenPipeError):
                self.process.stdin.close()
        return self.process.wait(timeout)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(60)
        return self.wait()


@pytest.fixture
def daemon(tmp_path_factory, request):
    """Starts a `RunningDaemon`. Unless its flags or config name a model, it has `scene_model`."""

    def start(*flags, **options):
        named = "model" in options or "--model" in flags or "model =" in options.get("config", "")
        if not named:
            options["model"] = request.getfixturevalue("scene_model")
        started = RunningDaemon(tmp_path_factory.mktemp("daemon"), *flags, **options)
        stack.callback(started.stop, signal.SIGKILL)
        return started

    with ExitStack() as stack:
        yield start
