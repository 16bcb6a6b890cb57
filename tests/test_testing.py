"""Each conformance check catches the fault that it is for."""

from typing import ClassVar

import numpy as np
import pytest

from edged import testing
from edged.plugin import Column, Plugin

RATE = 16000


class Level(Plugin, frozen=True):
    fixed_point: ClassVar[bool] = True

    def frame_columns(self):
        return [Column("level")]

    def start(self, rate, ops):
        return lambda power: ops.decibels(power.sum(axis=1, keepdims=True))


def staged(make_stage):
    """A plugin whose stage is `make_stage(the sound stage)`."""

    class Faulty(Level, frozen=True):
        def start(self, rate, ops):
            return make_stage(super().start(rate, ops))

    return Faulty()


def after(change):
    return staged(lambda stage: lambda power: change(stage(power)))


def hoarding(keep):
    def make_stage(stage):
        kept = []

        def run(power):
            keep(kept, power)
            return stage(power)

        return run

    return staged(make_stage)


def forgetful(stage):
    return lambda power: np.cumsum(stage(power), axis=0)


def grow_array(kept, power):
    kept[:] = [np.concatenate([*kept, power[:, 0]])]


class ShortSummary(Level, frozen=True):
    def summarise(self, frames):
        return frames.mean(axis=0)


class ShortColouring(Level, frozen=True):
    def colouring(self, response):
        return np.zeros(1)


class SameNames(Level, frozen=True):
    def columns(self):
        return [Column("level")] * 2


class Skew(Level, frozen=True):
    def summarise(self, frames):
        return super().summarise(frames) / np.ptp(frames)


class OneWindow(Level, frozen=True):
    def summarise(self, frames):
        return super().summarise(frames.reshape(99, 1))


FAULTS = {
    "extra column": ("columns", after(lambda x: np.hstack([x, x])), "frame columns"),
    "no frames": ("columns", after(lambda x: x[:0]), "no frame"),
    "short summary": ("columns", ShortSummary(), "summarise gives"),
    "short colouring": ("columns", ShortColouring(), "colouring gives"),
    "same names": ("columns", SameNames(), "names repeat"),
    "block maximum": ("block_sizes", after(lambda x: x - x.max(initial=-99)), "frames differ"),
    "state not carried": ("block_sizes", staged(forgetful), "frames differ"),
    "frames lost": ("block_sizes", after(lambda x: x[1:]), "shape"),
    "log of zero": ("silence", after(lambda x: np.log(np.round(x + 140))), "on silence"),
    "zero by zero": ("silence", Skew(), "summary is not finite"),
    "too loud": ("clipping", after(lambda x: np.sqrt(-6 - x)), "square wave"),
    "growing list": ("bounded_state", hoarding(lambda kept, x: kept.append(x.sum())), "grew"),
    "growing array": ("bounded_state", hoarding(grow_array), "grew"),
    "fixed length": ("pipeline", OneWindow(), "cannot reshape"),
}


def test_a_sound_plugin_passes():
    testing.check_plugin(Level(), [RATE])


@pytest.mark.parametrize(("check", "plugin", "message"), FAULTS.values(), ids=FAULTS)
def test_fault_is_caught(check, plugin, message):
    assert getattr(testing, f"check_{check}") in testing.CHECKS
    with pytest.raises(AssertionError, match=message):
        getattr(testing, f"check_{check}")(plugin, RATE)


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda x: x * 0.5, "frames are float64"), (lambda x: x * x, "stray from the float32")],
)
def test_a_false_claim_of_an_integer_form_is_caught(change, message):
    with pytest.raises(AssertionError, match=message) as caught:
        testing.check_plugin(after(change), [RATE])
    assert caught.value.__notes__ == ["in check_integer_form, at 16000 Hz, in fixed"]
