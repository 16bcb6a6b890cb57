"""Judge an input's signal: once for `edged check`, and all the time for health."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array, Float32
from edged.dsp.tones import steady_tones
from edged.dsp.wiring import FULL_SCALE, Fault
from edged.dsp.zeros import looped
from edged.features.pipeline import Pipeline, Step

_SAMPLE_STRIDE = 7  # clipping and an offset show in a part of the samples
_MAX_CLIPPED = 0.001
_NOTABLE_DC, _MAX_DC = 0.01, 0.1
_NOTABLE_ZEROS = 0.02
_FULL_BAND_HZ = 14_000
_NOTABLE_HUM_DB, _NOTABLE_WHINE_DB = -14.0, -26.0
_GAIN = "the capture gain (`alsamixer`, then F4)"
_FAULTS: dict[Fault, str] = {
    "dead": "is dead",
    "static": "carries static",
    "hum": "carries mains hum",
    "clipping": "is overdriven",
}

_STEPS_BETWEEN_LOOKS, _STEPS_BETWEEN_TONE_LOOKS = 5, 30
_RECENT_LOOKS, _BAD_LOOKS_TO_REPORT = 5, 3
_GOOD_LOOKS_TO_CLEAR = 15


class Finding(NamedTuple):
    """After a `warn` edged works, though less well than it could."""

    grade: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


def assess(
    pcm: Array, rate: int, channels: Sequence[int], silence_dbfs: float, needed_hz: float
) -> Iterator[Finding]:
    """Judge a few seconds. `channels` are those of the config; the last two are the model's."""
    if not np.isfinite(pcm).all():
        yield Finding("FAIL", "level", "samples are NaN or infinite. Repair what makes the audio.")
        return
    steps = Pipeline({}, rate, pcm.shape[1]).steps(looped(pcm, STEP_SECONDS * rate, rate))
    steps = [step for step in steps if step.window.signal.has_sound]
    if not steps:
        yield Finding("FAIL", "level", "no signal. Check that it is wired up and not muted.")
        return
    yield from _signal_findings(steps, channels, silence_dbfs, needed_hz)
    yield from _tone_findings(steps)


class SignalMonitor:
    """The findings of `assess` that last: what fails as `problems`, and warnings as `notes`.

    A finding is reported once it holds in three steps of five, and in the same words until it has
    been gone for 30 s. While all is settled, only a step now and then is looked at.
    """

    def __init__(self, channels: Sequence[int] = ()) -> None:
        self._channels = channels
        self._signal = _Watches(_STEPS_BETWEEN_LOOKS)
        self._tones = _Watches(_STEPS_BETWEEN_TONE_LOOKS)
        self.problems: tuple[str, ...] = ()
        self.notes: tuple[str, ...] = ()

    def hear(self, step: Step, silence_dbfs: float, needed_hz: float) -> None:
        if not step.window.signal.has_sound or len(step.pcm) < STEP_SECONDS * step.rate:
            return
        if self._signal.is_due():
            self._signal.take(_signal_findings([step], self._channels, silence_dbfs, needed_hz))
        if self._tones.is_due():
            self._tones.take(_tone_findings([step]))
        lasting = self._signal.lasting + self._tones.lasting
        self.problems = tuple(f"{f.subject}: {f.text}" for f in lasting if f.grade == "FAIL")
        self.notes = tuple(f"{f.subject}: {f.text}" for f in lasting if f.grade == "warn")


class _Watch:
    """One subject at one grade."""

    def __init__(self) -> None:
        self.reported: Finding | None = None
        self._recent: deque[bool] = deque(maxlen=_RECENT_LOOKS)
        self._good_looks = 0

    @property
    def is_settled(self) -> bool:
        return self._good_looks == 0 if self.reported else not any(self._recent)

    def take(self, finding: Finding | None) -> None:
        self._recent.append(finding is not None)
        self._good_looks = 0 if finding else self._good_looks + 1
        if self._good_looks >= _GOOD_LOOKS_TO_CLEAR:
            self.reported = None
        elif not self.reported and sum(self._recent) >= _BAD_LOOKS_TO_REPORT:
            self.reported = finding


class _Watches:
    """Some subjects that are looked at together."""

    def __init__(self, steps_between_looks: int) -> None:
        self.lasting: list[Finding] = []
        self._watches: dict[tuple[str, str], _Watch] = {}
        self._steps_between_looks, self._steps_to_wait = steps_between_looks, 0

    def is_due(self) -> bool:
        """Call once for each step."""
        self._steps_to_wait -= 1
        return self._steps_to_wait <= 0

    def take(self, findings: Iterator[Finding]) -> None:
        found = {(f.subject, str(f.grade)): f for f in findings if f.grade != "ok"}
        for key in found:
            self._watches.setdefault(key, _Watch())
        for key, watch in self._watches.items():
            watch.take(found.get(key))
        self.lasting = [watch.reported for watch in self._watches.values() if watch.reported]
        is_settled = all(watch.is_settled for watch in self._watches.values())
        self._steps_to_wait = self._steps_between_looks if is_settled else 1


def _signal_findings(
    steps: Sequence[Step], channels: Sequence[int], silence_dbfs: float, needed_hz: float
) -> Iterator[Finding]:
    signal = steps[-1].window.signal
    samples = Float32().samples(np.hstack([step.pcm[::_SAMPLE_STRIDE].T for step in steps]).copy())
    yield _level(signal.level_dbfs, silence_dbfs)
    yield _clipping(np.count_nonzero(np.abs(samples) >= FULL_SCALE) / samples.size)
    yield _offset(float(np.abs(samples.mean(axis=1)).max()))
    yield _bandwidth(signal.bandwidth_hz, needed_hz)
    yield _channels(steps[-1], channels)
    share = sum(step.zero_seconds for step in steps) / (STEP_SECONDS * len(steps))
    if share > _NOTABLE_ZEROS:
        fix = "Check the cable or the network, and turn off any noise gate."
        yield Finding("warn", "dropouts", f"{share:.1%} of the audio is runs of zeros. {fix}")


def _tone_findings(steps: Sequence[Step]) -> Iterator[Finding]:
    hum, whine = steady_tones(np.concatenate([step.pcm for step in steps]), steps[0].rate)
    if hum and hum.share_db > _NOTABLE_HUM_DB:
        text = f"mains hum at {hum.hz} Hz is {10 ** (hum.share_db / 10):.0%} of the sound's power."
        fix = "Unless it is audible in the room, check the grounding, the cable and the supply."
        yield Finding("warn", "hum", f"{text} {fix}")
    if whine and whine.share_db > _NOTABLE_WHINE_DB:
        text = f"a steady tone at {whine.hz} Hz is {10 ** (whine.share_db / 10):.1%} of the sound's"
        fix = "Unless it is audible in the room, try another USB port, a powered hub or supply."
        yield Finding("warn", "whine", f"{text} power. {fix}")


def _level(level_dbfs: float, silence_dbfs: float) -> Finding:
    level = f"{level_dbfs:.0f} dBFS"
    if level_dbfs < silence_dbfs:
        text = f"{level}, and the model takes less than {silence_dbfs:.0f} for silence."
        return Finding("FAIL", "level", f"{text} Raise {_GAIN}.")
    return Finding("ok", "level", level)


def _clipping(share: float) -> Finding:
    if share > _MAX_CLIPPED:
        return Finding("FAIL", "clipping", f"{share:.1%} of samples clip. Lower {_GAIN}.")
    return Finding("ok", "clipping", f"{share:.2%} of samples")


def _offset(offset: float) -> Finding:
    text = f"{offset:.1%} of full scale"
    if offset < _NOTABLE_DC:
        return Finding("ok", "DC offset", text)
    fix = "It costs headroom. Check the wiring and power, or turn on the device's high-pass filter."
    return Finding("warn" if offset < _MAX_DC else "FAIL", "DC offset", f"{text}. {fix}")


def _bandwidth(found_hz: float, needed_hz: float) -> Finding:
    text = f"sound up to {found_hz / 1000:.1f} kHz"
    fix = "Use a higher rate or gain, no lossy codec or voice filter, or train on this microphone."
    if found_hz < needed_hz:
        needs = f"the model needs {needed_hz / 1000:.1f}"
        return Finding("FAIL", "bandwidth", f"{text}, and {needs}. {fix}")
    if found_hz < _FULL_BAND_HZ:
        return Finding("warn", "bandwidth", f"{text}, which may cost accuracy. {fix}")
    return Finding("ok", "bandwidth", text)


def _channels(step: Step, configured: Sequence[int]) -> Finding:
    def number(index: int) -> int:
        return configured[index] if index < len(configured) else index + 1

    used, fault, faulty = step.route
    if fault is None or faulty is None:
        if step.window.signal.layout == "duplicated":
            text = "duplicated: both carry the same sound, so it counts as mono. If it is a stereo "
            fix = "microphone, look for a mono switch or downmix."
            return Finding("warn", "channels", text + fix)
        where = f", from channel {number(used[0])}" if used[0] else ""
        return Finding("ok", "channels", step.window.signal.layout + where)
    if fault == "inverted":
        text = f"channel {number(faulty)} is inverted against channel {number(used[0])}, and edged"
        return Finding("warn", "channels", f"{text} turns it back. Swap the two wires of either.")
    text = f"channel {number(faulty)} {_FAULTS[fault]}, so only channel {number(used[0])} is used."
    fix = f"Check its wiring, or set channels = [{number(used[0])}] under [input]."
    return Finding("FAIL", "channels", f"{text} {fix}")
