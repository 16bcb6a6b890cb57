import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from edged.features import overrun
from edged.plugin import Plugin

RELEASE = threading.Event()


class Spinning(Plugin, frozen=True):
    def summarise(self, frames):
        while True:
            pass


class Blocked(Plugin, frozen=True):
    def start(self, rate, ops):
        RELEASE.wait()
        return lambda block: block


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(overrun, "HANG_SECONDS", 0.1)


def test_an_endless_loop_is_ended_from_any_thread():
    timed = overrun.TimedPlugin(plugin=Spinning(), dispensable=True)
    with ThreadPoolExecutor() as pool, pytest.raises(TimeoutError, match="slower than the audio"):
        pool.submit(timed.summarise, None).result()
    timed.meter.worker.join(60)
    assert not timed.meter.worker.is_alive()


def test_a_plugin_that_stays_blocked_takes_one_thread_and_returns_once_it_is_free(monkeypatch):
    timed, workers = overrun.TimedPlugin(plugin=Blocked(), dispensable=True), set()
    for _ in range(3):
        timed.meter.rest_until = 0
        with pytest.raises(TimeoutError):
            timed.start(48000, None)
        workers.add(timed.meter.worker)
    assert len(workers) == 1
    RELEASE.set()
    workers.pop().join(60)
    monkeypatch.setattr(overrun, "HANG_SECONDS", 60)
    assert timed.start(48000, None)("block") == "block"
