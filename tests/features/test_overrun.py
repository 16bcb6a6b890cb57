import signal
import threading
import time

import pytest

from edged.features import overrun
from edged.plugin import Plugin


class Hanging(Plugin, frozen=True):
    def summarise(self, frames):
        """Sleeps through the first alarm, as when another thread has taken it."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        handler = signal.signal(signal.SIGALRM, lambda *_: None)
        time.sleep(0.2)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        signal.signal(signal.SIGALRM, handler)
        threading.Event().wait(30)


def test_a_hanging_plugin_is_stopped_even_if_an_alarm_goes_astray(monkeypatch):
    monkeypatch.setattr(overrun, "HANG_SECONDS", 0.1)
    with pytest.raises(TimeoutError, match="slower than the audio"):
        overrun.TimedPlugin(plugin=Hanging(), dispensable=True).summarise(None)
