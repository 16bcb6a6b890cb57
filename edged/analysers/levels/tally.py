"""Add up a meter's measurements over an interval, in memory that does not grow."""

import math
from collections import defaultdict

import msgspec
import numpy as np

from edged.analysers.levels.meter import Measurement
from edged.base.messages import LevelUnit
from edged.dsp.probe import ZERO_DBFS

_FLOOR = 10 ** (ZERO_DBFS / 10)
_CEILING_DBFS = 100.0
_BINS_PER_DB = 20
_BINS = round((_CEILING_DBFS - ZERO_DBFS) * _BINS_PER_DB) + 1
_READ_EVERY = 4
"""The Fast level changes slowly, so the percentiles count one reading in this many."""


class LevelReading(msgspec.Struct, frozen=True, kw_only=True):
    """The figures of the `Levels` message, from `start` to `end` on the caller's axis."""

    start: float
    end: float
    seconds: float
    unit: LevelUnit
    laeq: float
    lceq: float
    lzeq: float
    lafmax: float
    lafmin: float
    lcpeak: float
    la10: float
    la50: float
    la90: float
    octaves: dict[str, float]
    clipped: bool
    narrow_band: bool
    energy_by_scene: dict[str, float] = {}
    energy_by_sound: dict[str, float] = {}


class Tally:
    """Energies are mean squares times seconds."""

    def __init__(self) -> None:
        self.seconds = self.a_energy = 0.0
        self._c_energy = self._z_energy = self._c_peak = self._highest = 0.0
        self._lowest = math.inf
        self._octaves: defaultdict[str, float] = defaultdict(float)
        self._counts = np.zeros(_BINS, np.int64)
        self._clipped = False

    def add(self, piece: Measurement) -> None:
        self.seconds += piece.seconds
        self.a_energy += float(piece.a_powers.mean()) * piece.seconds
        self._c_energy += piece.c_power * piece.seconds
        self._z_energy += piece.z_power * piece.seconds
        for band, power in piece.octaves.items():
            self._octaves[band] += power * piece.seconds
        self._c_peak = max(self._c_peak, piece.c_peak)
        self._highest = max(self._highest, piece.fast_highest)
        self._clipped |= piece.clipped
        if len(piece.fast):
            self._lowest = min(self._lowest, float(piece.fast.min()))
            above_floor = 10 * np.log10(piece.fast[::_READ_EVERY] / _FLOOR + 1)
            bins = np.minimum(np.rint(above_floor * _BINS_PER_DB), _BINS - 1).astype(np.intp)
            np.add.at(self._counts, bins, 1)

    def reading(
        self, start: float, end: float, full_scale_db: float | None, narrow_band: bool
    ) -> LevelReading:
        def level(power: float) -> float:
            return round(10 * math.log10(power + _FLOOR) + (full_scale_db or 0), 2)

        a_power = self.a_energy / self.seconds
        lowest = min(self._lowest if self._counts.any() else a_power, self._highest)

        def exceeded(share: float) -> float:
            """The Fast level that was exceeded for this share of the time."""
            below = np.cumsum(self._counts)
            index = int(np.searchsorted(below, (1 - share) * below[-1]))
            power = _FLOOR * (10 ** (index / _BINS_PER_DB / 10) - 1)
            return level(min(max(power, lowest), self._highest))

        return LevelReading(
            start=start,
            end=end,
            seconds=round(self.seconds, 3),
            unit="dBFS" if full_scale_db is None else "dB SPL",
            laeq=level(a_power),
            lceq=level(self._c_energy / self.seconds),
            lzeq=level(self._z_energy / self.seconds),
            lafmax=level(self._highest),
            lafmin=level(lowest),
            lcpeak=level(self._c_peak),
            la10=exceeded(0.1),
            la50=exceeded(0.5),
            la90=exceeded(0.9),
            octaves={band: level(energy / self.seconds) for band, energy in self._octaves.items()},
            clipped=self._clipped,
            narrow_band=narrow_band,
        )
