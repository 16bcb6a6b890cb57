"""Find the repeats of a sound in the audio of a lesson."""

import numpy as np

from edged.analysers.sounds.foreground import SMOOTHING_FRAMES, floor_of, power_ratio, smoothed
from edged.dsp.arithmetic import POWER_FLOOR, Array, Float32
from edged.dsp.frontend import FrontEnd
from edged.dsp.specs import Spectrum
from edged.model.backbone.steps import BandPowers

MIN_REPEATS = 3
OVER_ROOM_DB = 6.0
"""A repeat raises the level by at least this."""
RANGE_DB = 20.0
"""What is this far under the repeats' level is a pause."""
WEAKER_DB = 12.0
"""What peaks this far under the repeats is something else."""
PAUSES_IN_FRAMES = (40, 20, 5)
"""How long a pause between repeats is, in frames of 20 ms. Shorter ones are tried if need be."""
PIECE_FRAMES = 90
"""A longer repeat is cut into pieces that fit in a step."""


def find_repeats(samples: Array, rate: int) -> list[list[Array]]:
    """For each repeat, the pieces of mono `samples` that hold it."""
    (power,) = FrontEnd([BandPowers()], rate, Float32()).process(samples[:, None])
    if len(power) < SMOOTHING_FRAMES:
        return []
    power = smoothed(power)
    # Bands count alike, so that a room's rumble hides no chime, unless they are all but empty.
    floor = floor_of(power)
    floor = np.maximum(floor, max(floor.max(), power.max() * 1e-6, POWER_FLOOR) * 1e-2)
    rise = (power / floor).mean(axis=1)
    spans: list[slice] = []
    for pause in PAUSES_IN_FRAMES:
        if len(spans) < MIN_REPEATS:
            spans = max(spans, _strong_spans(rise, pause), key=len)
    hop = Spectrum().frames.hop(rate)
    return [
        [samples[p.start * hop : (p.stop + SMOOTHING_FRAMES) * hop] for p in _pieces(rise, span)]
        for span in spans
    ]


def _spans(is_sound: Array, pause: int) -> list[slice]:
    frames = np.flatnonzero(is_sound)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > pause) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs if len(run)]


def _strong_spans(rise: Array, pause: int) -> list[slice]:
    """The level of the repeats is that of the second strongest, as one bang may outdo them all."""
    over_room = max(float(np.quantile(rise, 0.2)), 1) * power_ratio(OVER_ROOM_DB)
    peaks = sorted(rise[span].max() for span in _spans(rise >= over_room, PAUSES_IN_FRAMES[-1]))
    if not peaks:
        return []
    level = peaks[-2:][0]
    spans = _spans(rise >= max(over_room, level / power_ratio(RANGE_DB)), pause)
    return [span for span in spans if rise[span].max() >= level / power_ratio(WEAKER_DB)]


def _pieces(rise: Array, span: slice) -> list[slice]:
    """Equal parts of `span`, but for those in which the sound has died away."""
    count = -(-(span.stop - span.start) // PIECE_FRAMES)
    edges = np.linspace(span.start, span.stop, count + 1).astype(int).tolist()
    weakest = rise[span].max() / power_ratio(WEAKER_DB)
    return [part for part in map(slice, edges, edges[1:]) if rise[part].max() >= weakest]
