import time

import numpy as np
import pytest

from edged.base.clock import Clock


def test_it_starts_at_unix_time():
    before, now, after = time.time(), Clock().now(), time.time()
    assert before - 0.1 <= now <= after + 0.1


def test_a_burst_keeps_the_audio_s_own_pace():
    clock = Clock()
    times = [clock.follow(100 + block / 1000, 2) for block in range(50)]
    assert np.diff(times) == pytest.approx(2)


def test_a_recorder_with_a_fast_crystal_does_not_drift_from_the_clock():
    clock = Clock()
    times = [clock.follow(block * 1.9998, 2) for block in range(100_001)]
    assert times[-1] - times[0] == pytest.approx(199_980, abs=0.01)


def test_a_live_source_s_first_burst_is_spread_out_and_then_forgotten():
    clock, arrivals = Clock(), [0] * 5 + list(range(2, 200, 2))
    times = np.array([clock.follow(arrived, 2, live=True) for arrived in arrivals])
    assert np.diff(times).min() > 1.7
    assert times[-1] - times[0] == pytest.approx(arrivals[-1])


def test_audio_that_is_ahead_goes_on_where_it_paused(monkeypatch):
    clock, start = Clock(), time.monotonic()
    paused_at = [clock.follow(start, 2) for _ in range(50)][-1]
    monkeypatch.setattr(time, "monotonic", lambda: start + 30)
    assert clock.now() == paused_at
    assert clock.follow(start + 30, 2) == pytest.approx(paused_at + 2, abs=1e-3)
