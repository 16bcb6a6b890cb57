import pytest

from edged.inputs.capture.pacing import Shortfall


def lost(waits):
    shortfall, now, total = Shortfall(), 0.0, 0.0
    for wait in waits:
        now += wait
        total += shortfall.lost_seconds(now, wait, 2)
    return total


def test_audio_that_is_late_but_comes_is_not_lost():
    assert lost([0, 0, 0, 2, 2, 4.5, 0, 1.5, 2, 2, 4, 0, 2]) == 0


def test_audio_that_never_comes_is_counted_once():
    assert lost([0, 0, 2, 2, 5, 2, 2, 2]) == pytest.approx(3)


@pytest.mark.parametrize("clock", [0.9998, 1.0002])
def test_a_drifting_clock_neither_makes_nor_hides_a_loss(clock):
    day = [2 * clock] * 43_200
    assert lost([*day, 4, 2]) == pytest.approx(2)
