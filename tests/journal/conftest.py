import time

import pytest


@pytest.fixture
def zone(monkeypatch):
    """Central European time, in which 28 March 2027 has 23 hours and 31 October has 25."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()
