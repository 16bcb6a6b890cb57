"""A virtual microphone for real PyAudio: a private PulseAudio server, paced in real time."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


class Microphone:
    """`mic:vmic` and `mic:vmic2` in any process that has `env`. Idle, they give zeros."""

    def __init__(self, folder, *, rate=48000, channels=2, sample_format="s16le"):
        self._folder = Path(folder)
        self._spec = f"rate={rate} channels={channels} format={sample_format} norewinds=1"
        self._server, self._players = None, {}
        self.env = {
            "PULSE_SERVER": f"unix:{folder}/pa.sock",
            "PULSE_COOKIE": f"{folder}/cookie",
            "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
            "JACK_NO_START_SERVER": "1",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
        }
        self._own_env = os.environ | self.env | {"HOME": folder, "XDG_RUNTIME_DIR": folder}
        self.list_devices("vmic", "vmic2")

    def list_devices(self, *names):
        """Set which devices ALSA knows, and so their numbers."""
        lines = [f"pcm.{name} {{ type pulse device {name}.monitor }}" for name in names]
        lines.append("pcm.absent { type hw card 31 }")  # PortAudio aborts without it
        (self._folder / "alsa.conf").write_text("\n".join(lines))

    def plug(self):
        self._server = self._start(
            *["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"],
            *["--disable-shm=yes", "--realtime=no", "--high-priority=no"],
            *["-L", f"module-null-sink sink_name=vmic {self._spec}"],
            *["-L", f"module-null-sink sink_name=vmic2 {self._spec}"],
            *["-L", f"module-native-protocol-unix socket={self._folder}/pa.sock auth-anonymous=1"],
        )
        deadline = time.monotonic() + 60
        while self._start("pactl", "info").wait():
            assert time.monotonic() < deadline, "PulseAudio did not start"
            time.sleep(0.05)

    def unplug(self):
        for process in filter(None, [self._server, *self._players.values()]):
            process.kill()
            process.wait()

    def play(self, path, device="vmic"):
        """Play a file once, in place of what was playing. Returns the player's process."""
        before = self._players.get(device)
        self._players[device] = self._start("paplay", "-d", device, str(path))
        if before:
            before.kill()
            before.wait()
        return self._players[device]

    def hush(self, device="vmic"):
        self._players[device].kill()

    def stall(self, stalled=True):
        assert self._start("pactl", "suspend-sink", "vmic", str(int(stalled))).wait() == 0

    def freeze(self, frozen=True):
        self._server.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def _start(self, *command):
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, env=self._own_env, stdout=quiet, stderr=quiet)


@contextmanager
def virtual_microphone(**spec):
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's path
        microphone = Microphone(folder, **spec)
        try:
            microphone.plug()
            yield microphone
        finally:
            microphone.unplug()


@pytest.fixture
def microphone(request, monkeypatch):
    """A plugged-in microphone that this test's processes see. Parametrise it for other formats."""
    with virtual_microphone(**getattr(request, "param", {})) as microphone:
        for name, value in microphone.env.items():
            monkeypatch.setenv(name, value)
        yield microphone
