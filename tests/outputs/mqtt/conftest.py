from contextlib import ExitStack

import pytest

from edged.outputs.mqtt import link, publisher
from edged.outputs.mqtt.settings import MqttSettings


@pytest.fixture
def make_publisher(tmp_path, monkeypatch):
    """Makes the publisher of "hall", with its waits shortened, and closes it after the test."""
    monkeypatch.setattr(link, "FIRST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(link, "LONGEST_RETRY_SECONDS", 0.4)
    monkeypatch.setattr(publisher, "DISCOVERY_PAUSE_SECONDS", 0.01)

    def make(url, on_command=None, **settings):
        made = publisher.Publisher(MqttSettings(url=url, **settings), "hall", tmp_path, on_command)
        stack.callback(made.close)
        return made

    with ExitStack() as stack:
        yield make
