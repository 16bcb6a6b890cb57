"""Levels as an analyser: a `LevelReading` for each interval in which audio was heard."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from edged.analysers.levels.meter import BLOCK, Meter
from edged.analysers.levels.shares import Shares
from edged.analysers.levels.tally import LevelReading, Tally
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.features.pipeline import Step
from edged.plugin import Plugin

__all__ = ["LevelReading", "LevelsAnalyser", "measure"]

SHORTEST_INTERVAL_SECONDS = 0.1

_FULL_BAND_HZ = 10_000
_SLIVER_SECONDS = 0.02
"""A step is not split for less than this, since the daemon's times jitter."""


class LevelsAnalyser:
    """Intervals begin at multiples of `interval_seconds`. With None, all the audio is one."""

    def __init__(self, full_scale_db: float | None, interval_seconds: float | None = 60) -> None:
        self.plugins: Mapping[str, Plugin] = {}
        self._full_scale_db, self._interval = full_scale_db, interval_seconds
        self._meter: Meter | None = None
        self._tally, self._shares = Tally(), Shares()
        self._rate = 0
        self._index = 0
        """Of the interval that is open, or else of the first that may be opened."""
        self._heard_until = self._bandwidth_hz = 0.0

    def hear(self, step: Step, end: float, earlier: Sequence[object]) -> list[LevelReading]:
        self._shares.note(earlier)
        signal = step.window.signal
        return self.add(step.pcm, step.rate, end, signal.bandwidth_hz if signal.has_sound else 0)

    def add(self, pcm: Array, rate: int, end: float, bandwidth_hz: float = 0) -> list[LevelReading]:
        """Take up to a step of PCM that ended at `end`. Its bandwidth is 0 if that is unknown."""
        if not self._meter or (self._meter.rate, self._meter.channels) != (rate, pcm.shape[1]):
            self._meter = Meter(rate, pcm.shape[1])
        readings, self._rate = [], rate
        sliver = max(_SLIVER_SECONDS, 2 * BLOCK / rate)
        while len(pcm) >= BLOCK:
            start = end - len(pcm) / rate
            index = math.floor((start + sliver) / self._interval) if self._interval else 0
            if index > self._index:
                readings += self.finish()
                self._index = index
            room = self._closes_at() - start
            count = len(pcm) if end - start < room + sliver else round(room * rate)
            piece, pcm = self._meter.measure(pcm[:count]), pcm[count:]
            self._heard_until = end - len(pcm) / rate
            self._bandwidth_hz = max(self._bandwidth_hz, bandwidth_hz)
            self._tally.add(piece)
            self._shares.add(piece, self._heard_until)
            if self._heard_until > self._closes_at() - sliver:
                readings += self.finish()
        return readings

    def interrupt(self) -> list[LevelReading]:
        """The interval stays open, so that a dropout does not split a minute in two."""
        self._meter = None
        self._shares.interrupt()
        return []

    def finish(self) -> list[LevelReading]:
        tally = self._tally
        if not tally.seconds:
            return []
        start, end = self._index * (self._interval or 0), min(self._heard_until, self._closes_at())
        narrow_band = (self._bandwidth_hz or self._rate / 2) < _FULL_BAND_HZ
        reading = tally.reading(round(start, 3), round(end, 3), self._full_scale_db, narrow_band)
        by_scene, by_sound = self._shares.take(tally.a_energy)
        self._tally, self._bandwidth_hz = Tally(), 0.0
        self._index += 1
        return [replace(reading, energy_by_scene=by_scene, energy_by_sound=by_sound)]

    def _closes_at(self) -> float:
        return (self._index + 1) * self._interval if self._interval else math.inf


def measure(pcm: Array, rate: int) -> LevelReading:
    """The levels in dBFS of unbroken int16 or float32 PCM, shaped (samples, 1 or 2)."""
    analyser, size = LevelsAnalyser(None, None), STEP_SECONDS * rate
    for first in range(0, len(pcm), size):
        last = min(first + size, len(pcm))
        analyser.add(pcm[first:last], rate, last / rate)
    [reading] = analyser.finish()
    return reading
