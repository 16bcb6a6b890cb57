"""A day's totals, in local time: scenes, sounds, and the noise indicators Lday to Lden.

The periods and penalties are the defaults of the EU's Environmental Noise Directive (2002/49/EC,
Annex I). A date's night is its own hours before 07:00 and from 23:00.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import msgspec

from edged.base.messages import Levels, LevelUnit, SoundEvent


class Period(NamedTuple):
    hours: int
    penalty_db: float


DAY, EVENING, NIGHT = Period(12, 0.0), Period(4, 5.0), Period(8, 10.0)
_STARTS = ((time(7), DAY), (time(19), EVENING), (time(23), NIGHT))


class Noise(msgspec.Struct, frozen=True):
    """Levels in `unit`, over the time that was heard. One is None if none of its time was.

    `heard` and its like are the share of the period that was measured. The energy shares are of
    the day's A-weighted energy. Sounds may overlap, so their shares need not add up to 1.
    """

    unit: LevelUnit
    laeq: float
    lafmax: float
    lday: float | None
    levening: float | None
    lnight: float | None
    lden: float | None
    heard: float
    heard_day: float
    heard_evening: float
    heard_night: float
    clipped: bool
    narrow_band: bool
    energy_by_scene: dict[str, float]
    energy_by_sound: dict[str, float]


class SoundTotal(msgspec.Struct, frozen=True):
    count: int
    seconds: float


class Day(msgspec.Struct, frozen=True):
    """`scenes` gives seconds, most first. `heard` is their share of the whole day."""

    input: str
    date: str
    heard_seconds: float
    heard: float
    scenes: dict[str, float]
    sounds: dict[str, SoundTotal]
    noise: Noise | None


def local(day: date, at: time = time.min) -> float:
    """A local time as Unix seconds."""
    return datetime.combine(day, at).timestamp()


def bounds(day: date) -> tuple[float, float]:
    """When a local day begins and ends. It has 23 or 25 hours when the clocks change."""
    return local(day), local(day + timedelta(days=1))


def power(level_db: float) -> float:
    return math.pow(10, level_db / 10)


def decibels(mean_power: float) -> float:
    return round(10 * math.log10(mean_power), 1)


def total(
    name: str,
    day: date,
    scenes: Iterable[tuple[str, float]],
    sounds: Iterable[SoundEvent],
    levels: Sequence[tuple[float, Levels]],
) -> Day:
    """`scenes` are names with seconds, and `levels` come with their start in Unix seconds."""
    seconds: dict[str, float] = defaultdict(float)
    for scene, length in scenes:
        seconds[scene] += length
    lengths = defaultdict(list)
    for event in sounds:
        lengths[event.sound].append(event.seconds)
    by_sound = {
        sound: SoundTotal(len(each), round(sum(each), 1))
        for sound, each in sorted(lengths.items(), key=lambda item: -len(item[1]))
    }
    start, end = bounds(day)
    heard = sum(seconds.values())
    share = _share(heard, end - start)
    by_scene = _ranked(seconds, digits=1)
    return Day(name, str(day), round(heard, 1), share, by_scene, by_sound, noise(day, levels))


def noise(day: date, levels: Sequence[tuple[float, Levels]]) -> Noise | None:
    """On a day when the calibration came or went, only the minutes in the last unit count."""
    measured = [(start, minute) for start, minute in levels if minute.seconds > 0]
    if not measured:
        return None
    unit = measured[-1][1].unit
    measured = [(start, minute) for start, minute in measured if minute.unit == unit]
    morning, evening, night = (local(day, at) for at, _ in _STARTS)
    seconds: dict[Period, float] = defaultdict(float)
    energy: dict[Period, float] = defaultdict(float)
    by_scene: dict[str, float] = defaultdict(float)
    by_sound: dict[str, float] = defaultdict(float)
    for start, minute in measured:
        middle = start + minute.seconds / 2
        period = NIGHT if not morning <= middle < night else DAY if middle < evening else EVENING
        own_energy = power(minute.laeq) * minute.seconds
        seconds[period] += minute.seconds
        energy[period] += own_energy
        for scene, share in minute.energy_by_scene.items():
            by_scene[scene] += share * own_energy
        for sound, share in minute.energy_by_sound.items():
            by_sound[sound] += share * own_energy
    mean = {period: energy[period] / seconds[period] for period in energy}
    level = {period: decibels(value) for period, value in mean.items()}
    all_energy, all_seconds = sum(energy.values()), sum(seconds.values())
    day_start, day_end = bounds(day)
    return Noise(
        unit=unit,
        laeq=decibels(all_energy / all_seconds),
        lafmax=max(minute.lafmax for _, minute in measured),
        lday=level.get(DAY),
        levening=level.get(EVENING),
        lnight=level.get(NIGHT),
        lden=_lden(mean),
        heard=_share(all_seconds, day_end - day_start),
        heard_day=_share(seconds[DAY], evening - morning),
        heard_evening=_share(seconds[EVENING], night - evening),
        heard_night=_share(seconds[NIGHT], (morning - day_start) + (day_end - night)),
        clipped=any(minute.clipped for _, minute in measured),
        narrow_band=any(minute.narrow_band for _, minute in measured),
        energy_by_scene=_ranked({name: part / all_energy for name, part in by_scene.items()}),
        energy_by_sound=_ranked({name: part / all_energy for name, part in by_sound.items()}),
    )


def _lden(mean_power: Mapping[Period, float]) -> float | None:
    if len(mean_power) < len(_STARTS):
        return None
    weighted = (p.hours * mean * power(p.penalty_db) for p, mean in mean_power.items())
    return decibels(sum(weighted) / 24)


def _share(part: float, whole: float) -> float:
    """At most 1: after the clock is set back, the same time of day is heard twice."""
    return round(min(part / whole, 1.0), 4)


def _ranked(values: Mapping[str, float], digits: int = 4) -> dict[str, float]:
    return {name: round(value, digits) for name, value in Counter(values).most_common()}
