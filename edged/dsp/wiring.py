"""Find the channels that carry the sound, so that a fault in one does not spoil the other."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Array
from edged.dsp.snippets import BIN_HZ, Snippets, band_levels, relief_db
from edged.dsp.statistics import column_means

Fault: TypeAlias = Literal["dead", "static", "hum", "clipping", "inverted"]

_GLANCE_SNIPPETS, _STUDY_SNIPPETS = 4, 24
_STEPS_TO_CHANGE = 3
"""How long a doubtful fault, or a recovery, must last. A passing sound can look like either."""

_STEPS_BETWEEN_STUDIES = 15
"""For as long as the balance of the channels stays as it was at the last one."""
_MOVED_DB, _MOVED_CORRELATION = 5.0, 0.6

_ALIKE_DB = 6.0
_ALIKE_CORRELATION = 0.3
_UNRELATED_CORRELATION = 0.1
_WEAK_DB = 15.0  # a head shadows a channel by this much, but leaves the two related
_DEAD_DB = 30.0  # and by never this much
_MUTE_DBFS = -85.0  # dither, or the noise of an input with nothing on it
_PLAIN_RELIEF_DB = 4.0  # in one snippet, where chance gives 2.7; less by the root of their number
_SHAPED = 1.5  # real sound has at least this many times the relief of the static beside it
_HISSY_RELIEF_DB = 2.0
_MAINS_SECONDS = 0.1  # whole cycles of both 50 Hz and 60 Hz
_PERIODIC, _LESS_PERIODIC = 0.8, 0.25
_PURELY_PERIODIC = 0.95  # a machine in a room comes with noise, and a bare wire's hum does not
FULL_SCALE = 0.98
"""A sample beyond this has clipped. G.711 and 8-bit audio peak here."""
_HEAVY_CLIPPING = 0.01
_BASS = slice(100 // BIN_HZ, 500 // BIN_HZ)  # long waves reach both microphones in phase
_OPPOSED = -0.5


class Route(NamedTuple):
    """The input's `channels` that are used, counted from 0, and any `fault` in the `faulty` one.

    An inverted channel is turned back and used. With any other fault it is left out.
    """

    channels: tuple[int, ...]
    fault: Fault | None = None
    faulty: int | None = None

    def apply(self, pcm: Array) -> Array:
        """Mono stays mono. All else becomes two channels, which are the same if one is used."""
        if pcm.shape[1] == len(self.channels) and not self.fault:
            return pcm
        pair = np.stack([pcm[:, self.channels[0]], pcm[:, self.channels[-1]]], axis=1)
        if self.fault == "inverted":
            right = pair[:, 1]
            pair[:, 1] = -np.maximum(right, -32767) if pcm.dtype == np.int16 else -right
        return pair


_BOTH = Route((0, 1))


def _without(channel: int, fault: Fault) -> Route:
    return Route((1 - channel,), fault, channel)


class _Balance(NamedTuple):
    """A glance at two channels. The gaps are how much louder the first one is."""

    level_dbfs: float
    gap_db: float
    treble_gap_db: float
    correlation: float

    @classmethod
    def of(cls, pair: Array) -> "_Balance":
        pair = _centred(pair)
        rows = np.concatenate([pair[..., 1:], pair[..., 1:] - pair[..., :-1]]).reshape(4, -1)
        left, right, left_treble, right_treble = (np.vecdot(rows, rows) + 1e-20).tolist()
        return cls(
            level_dbfs=10 * math.log10((left + right) / 2 / rows.shape[1]),
            gap_db=10 * math.log10(left / right),
            treble_gap_db=10 * math.log10(left_treble / right_treble),
            correlation=float(rows[0] @ rows[1]) / math.sqrt(left * right),
        )

    @property
    def is_plainly_sound(self) -> bool:
        """Whether the channels are related, and of like level in both bass and treble."""
        return (
            self.correlation > _ALIKE_CORRELATION
            and max(abs(self.gap_db), abs(self.treble_gap_db)) < _ALIKE_DB
            and self.level_dbfs > _MUTE_DBFS
        )

    def is_like(self, other: "_Balance") -> bool:
        return (
            abs(self.gap_db - other.gap_db) < _MOVED_DB
            and abs(self.treble_gap_db - other.treble_gap_db) < _MOVED_DB
            and abs(self.correlation - other.correlation) < _MOVED_CORRELATION
            and self.level_dbfs > _MUTE_DBFS
        )


class _Channel(NamedTuple):
    """`treble_db` is the level of first differences, and `periodicity` is at the mains' period."""

    level_dbfs: float
    treble_db: float
    relief_db: float
    is_plain: bool
    periodicity: float
    clipped: float

    @property
    def is_sound(self) -> bool:
        """Whether it could be a working microphone."""
        return self.level_dbfs > _MUTE_DBFS and self.periodicity < _PERIODIC


class Wiring:
    """Follows one stream, a block of at least 0.2 s at a time."""

    def __init__(self, rate: int, channels: int) -> None:
        self._snippets, self._mains_lag = Snippets(rate), round(_MAINS_SECONDS * rate)
        self.route = _BOTH if channels > 1 else Route((0,))
        self._proposed: Route | None = None
        self._streak = 0
        self._studied: _Balance | None = None
        self._steps_to_study = 0

    def follow(self, pcm: Array) -> Route:
        """The route for this block, which is shaped (samples, channels)."""
        if pcm.shape[1] == 1:
            return self.route
        balance = _Balance.of(self._snippets.cut(pcm[:, :2], _GLANCE_SNIPPETS))
        self._steps_to_study -= 1
        if balance.is_plainly_sound:
            self._studied = self._studied if self.route == _BOTH else None
            self._propose(_BOTH, is_clear=self.route.channels[0] > 1)
        elif self._needs_study(balance):
            self._studied, self._steps_to_study = balance, _STEPS_BETWEEN_STUDIES
            found, is_clear = self._study(pcm)
            if found:
                self._propose(found, is_clear)
        return self.route

    def _needs_study(self, balance: _Balance) -> bool:
        is_settled = self._streak >= _STEPS_TO_CHANGE and self._steps_to_study > 0
        return not (is_settled and self._studied and balance.is_like(self._studied))

    def _propose(self, route: Route, is_clear: bool) -> None:
        is_first = self._proposed is None
        self._streak = self._streak + 1 if route == self._proposed else 1
        self._proposed = route
        if is_first or is_clear or self._streak >= _STEPS_TO_CHANGE:
            self.route = route

    def _study(self, pcm: Array) -> tuple[Route | None, bool]:
        """The best route, if the block tells, and whether it is beyond doubt."""
        raw = self._snippets.cut(pcm, _STUDY_SNIPPETS)
        snippets = _centred(raw)
        if (elsewhere := _lone_channel(snippets)) is not None:
            return Route((elsewhere,)), True
        sounding = (raw[:2] != raw[:2, :, :1]).any(axis=(0, 2))
        if not sounding.any():
            return None, False
        pair = snippets[:2] if sounding.all() else snippets[:2, sounding]
        spectra = [self._snippets.spectra(channel) for channel in pair]
        channels = [self._describe(pcm[:, n, None], pair[n], spectra[n]) for n in (0, 1)]
        if self.route.fault in ("static", "hum") and not pcm[:, self.route.channels[0]].any():
            return None, False  # the good channel is muted, which makes the other no better
        related = _treble_correlation(*spectra) > _UNRELATED_CORRELATION
        for bad in (0, 1):
            if fault := _noise_fault(channels[bad], channels[1 - bad], related):
                return _without(bad, fault), fault != "hum"
        for bad in (0, 1):
            if _is_dead(channels[bad], channels[1 - bad], related):
                return _without(bad, "dead"), channels[bad].level_dbfs < _MUTE_DBFS
        if _bass_agreement(*spectra) < _OPPOSED:
            return Route((0, 1), "inverted", 1), _correlation(*pair) < _OPPOSED
        return _BOTH, False

    def _describe(self, pcm: Array, snippets: Array, spectra: Array) -> _Channel:
        levels = band_levels(column_means(self._snippets.band_powers(spectra)))
        relief = relief_db(levels, self._snippets.bandwidth_hz(levels))
        earlier, later = (
            _centred(self._snippets.cut(part, _GLANCE_SNIPPETS))
            for part in (pcm[: -self._mains_lag], pcm[self._mains_lag :])
        )
        return _Channel(
            level_dbfs=_decibels(snippets),
            treble_db=_decibels(np.diff(snippets)),
            relief_db=relief,
            is_plain=relief < _PLAIN_RELIEF_DB / len(snippets) ** 0.5,
            periodicity=_correlation(earlier, later),
            clipped=np.count_nonzero(np.abs(snippets) >= FULL_SCALE) / snippets.size,
        )


def _noise_fault(this: _Channel, other: _Channel, related: bool) -> Fault | None:
    """What is wrong with `this` channel, if it holds something electrical and the other not."""
    if not other.is_sound:
        return None
    louder_db, brighter_db = this.level_dbfs - other.level_dbfs, this.treble_db - other.treble_db
    if other.relief_db > _SHAPED * this.relief_db and not other.is_plain:
        if this.is_plain and (brighter_db > _ALIKE_DB or not related):
            return "static" if louder_db > -_WEAK_DB else "dead"
        if this.relief_db < _HISSY_RELIEF_DB and brighter_db > _WEAK_DB > louder_db:
            return "static"  # on top of the sound, whose bass still shows
    is_louder = louder_db > _ALIKE_DB
    hums = this.periodicity > max(_PERIODIC, other.periodicity + _LESS_PERIODIC)
    is_pure = this.periodicity > _PURELY_PERIODIC
    if hums and not other.is_plain and (is_louder or (is_pure and not related)):
        return "hum"
    if is_louder and this.clipped > _HEAVY_CLIPPING and not other.clipped:
        return "clipping"
    return None


def _is_dead(this: _Channel, other: _Channel, related: bool) -> bool:
    if other.periodicity > _PERIODIC and this.is_sound and not this.is_plain:
        return False  # the louder one may well be the one that hums
    return other.treble_db - this.treble_db > (_DEAD_DB if related else _WEAK_DB)


def _lone_channel(snippets: Array) -> int | None:
    """If the first two channels are mute, the one with the sound, such as the centre of 5.1."""
    if len(snippets) == 2:
        return None
    best = int(np.argmax([_decibels(np.diff(channel)) for channel in snippets]))
    front_dbfs = max(_decibels(snippets[0]), _decibels(snippets[1]))
    is_lone = front_dbfs < min(_MUTE_DBFS, _decibels(snippets[best]) - _WEAK_DB)
    return best if is_lone else None


def _centred(snippets: Array) -> Array:
    return np.asarray(snippets - np.einsum("...i->...", snippets)[..., None] / snippets.shape[-1])


def _decibels(samples: Array) -> float:
    return 10 * math.log10(float(np.vdot(samples, samples)) / samples.size + 1e-30)


def _correlation(a: Array, b: Array) -> float:
    return float(np.vdot(a, b)) / math.sqrt(float(np.vdot(a, a)) * float(np.vdot(b, b)) + 1e-60)


def _treble_correlation(left: Array, right: Array) -> float:
    """At any lag and in either polarity, so that a source on one side still counts as related."""
    left, right = left.view(np.complex64)[..., 0], right.view(np.complex64)[..., 0]
    treble = np.linspace(0, 1, left.shape[1]) ** 2
    cross, left_power, right_power = (
        np.vecdot(a.T, b.T) * treble for a, b in ((left, right), (left, left), (right, right))
    )
    peak = float(np.abs(np.fft.irfft(cross, norm="forward")).max()) / 2
    return peak / math.sqrt(left_power.real.sum() * right_power.real.sum() + 1e-60)


def _bass_agreement(left: Array, right: Array) -> float:
    """From -1 to 1. Each bin counts alike, so that one tone from the side does not decide."""
    left, right = left[:, _BASS], right[:, _BASS]
    cross, left_power, right_power = (
        np.einsum("sbp,sbp->b", a, b, dtype=np.float64)
        for a, b in ((left, right), (left, left), (right, right))
    )
    return float(np.mean(cross / np.sqrt(left_power * right_power + 1e-60)))
