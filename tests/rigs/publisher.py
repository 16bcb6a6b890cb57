"""The real journal and publisher of one station, fed by hand instead of by audio."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from edged.base import clock, messages
from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal
from edged.outputs.mqtt import discovery, link, refusals, replay
from edged.outputs.mqtt.publisher import Publisher
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs import journal as dated

START = 1_800_000_000


def iso(second):
    return clock.iso(START + second)


def state(scene, second=0, **fields):
    return replace(dated.state(START + second, scene), **{"confidence": 0.876} | fields)


def sound_event(sound, second=0):
    return dated.sound(START + second, sound)


def levels(laeq, second=0, unit="dBFS"):
    return dated.levels(START + second, laeq, unit=unit)


def health(**fields):
    source = messages.InputHealth(
        state="ok", source="mic", rate=48000, channels=2, layout="stereo", bandwidth_hz=20000.0
    )
    usual = {
        "time": iso(0),
        "ok": not fields.get("problems"),
        "problems": (),
        "input": source,
        "plugins": ("mfcc", "texture", "cues", "audioset"),
        "plugin_errors": {},
        "dropped_seconds": 0.0,
        "broker": messages.BrokerHealth("mqtt://127.0.0.1:1883", True),
        "backlog": 0,
        "dropped_events": 0,
        "cpu_percent": 1.5,
        "memory_mb": 90.5,
        "uptime_seconds": 60,
        "version": "0.2.0",
        "model": "starter",
        "model_digest": "0123456789abcdef" * 4,
        "model_origin": "configured",
        "teaching": messages.Teaching(),
    }
    return messages.Health(**usual | fields)


class Device:
    def __init__(self, url, folder, name="hall", on_command=None, follower=None, **settings):
        self.settings = MqttSettings(url=url, **settings)
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.journal = Journal(Path(folder), HistorySettings(enabled=False))
        self.recorder = self.journal.input("", name, deliver=True)
        self._changes = 0
        try:
            self.publisher = Publisher(
                self.settings, name, self.recorder.outbox, on_command, follower
            )
        except BaseException:
            self.journal.close()
            raise

    def take(self, *said):
        for message in said:
            self.recorder.take(message)
            self.publisher.take(message)

    def knows(self, *labels, **vocabulary):
        self.take(messages.Vocabulary(labels=labels, **vocabulary))

    def change(self, scene):
        """The Nth change of a run is dated `iso(N)`."""
        self._changes += 1
        time = iso(self._changes)
        self.take(messages.SceneEvent(time=time, scene=scene, previous=None, previous_seconds=None))

    def flush(self, patience_seconds=60):
        self.journal.sync()
        return self.publisher.flush(patience_seconds)

    def delivery(self):
        return self.publisher.delivery()

    def problems(self):
        return "\n".join(self.delivery().problems)

    def close(self):
        self.publisher.close()
        self.journal.close()


def settle(device, subscriber):
    """Return when `subscriber` has heard all that `device` has to say."""
    assert device.flush()
    subscriber.catch_up()


@pytest.fixture
def make_device(tmp_path, monkeypatch):
    """Makes a `Device` with its waits shortened, and closes it after the test."""
    monkeypatch.setattr(link, "FIRST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(link, "LONGEST_RETRY_SECONDS", 0.4)
    monkeypatch.setattr(refusals, "RETRY_SECONDS", 0.1)
    monkeypatch.setattr(replay, "EVENTS_PER_SECOND", 10_000)
    monkeypatch.setattr(discovery, "SETTLE_SECONDS", 0.01)

    def make(url, on_command=None, name="hall", **settings):
        device = Device(url, tmp_path / name, name, on_command, **settings)
        stack.callback(device.close)
        return device

    with ExitStack() as stack:
        yield make
