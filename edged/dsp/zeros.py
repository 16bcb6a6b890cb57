"""Cut runs of digital silence out of audio: an editor's padding, a mute switch, a dropout.

They say nothing of the scene, yet outweigh it in any summary of levels in decibels.
"""

import numpy as np

from edged.dsp.arithmetic import Array

SHORTEST_RUN_SECONDS = 0.01
"""Sound from a microphone never stands still for this long."""

_LOOKS_PER_RUN = 4
_STILL = 2.0**-26  # under one step of 24 bits, and over what lossy decoders leave of zeros
_CLIPPED = 0.5  # a plateau beyond this is a clipped wave
_JOIN_SECONDS = 0.02


class Splicer:
    """Takes the blocks of one stream, shaped (samples, channels), and gives what sounds in them."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._last: Array | None = None
        self._in_run = False

    def sound(self, pcm: Array) -> Array:
        """`pcm` itself if nothing is cut out of it or just before it."""
        runs = _still_runs(pcm, round(SHORTEST_RUN_SECONDS * self._rate))
        edges = [0, *(edge for run in runs for edge in run), len(pcm)]
        pieces = []
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            if start == stop:
                continue
            piece = pcm[start:stop] if runs else pcm
            if (start or self._in_run) and self._last is not None:
                piece = _continuing(self._last, piece, self._rate)
            pieces.append(piece)
            self._last = piece[-1].copy()
        self._in_run = bool(runs) and runs[-1][1] == len(pcm)
        return pieces[0] if len(pieces) == 1 else np.concatenate([pcm[:0], *pieces])


def leading_zeros(pcm: Array) -> int:
    """How many samples come before the first in which any channel sounds."""
    if (np.abs(pcm[0].astype(np.float32)) >= _STILL).any():
        return 0
    sounding = ~(np.abs(pcm.astype(np.float32)) < _STILL).all(axis=1)
    return int(sounding.argmax()) if sounding.any() else len(pcm)


def looped(sound: Array, length: int, rate: int) -> Array:
    """`sound`, repeated if it has fewer than `length` samples."""
    if len(sound) >= length:
        return sound
    again = _continuing(sound[-1], sound, rate)
    return np.concatenate([sound, np.tile(again, (length // len(sound), 1))])[:length]


def _continuing(last: Array, piece: Array, rate: int) -> Array:
    """`piece` with its start bent to meet the sample before it, since a step would be a click."""
    count = min(round(_JOIN_SECONDS * rate), len(piece))
    fade = np.cos(np.linspace(0, np.pi / 2, count))[:, None] ** 2
    bent = piece[:count] + fade * (last.astype(np.float64) - piece[0])
    if piece.dtype == np.int16:
        bent = np.rint(bent).clip(-32768, 32767)
    return np.concatenate([bent.astype(piece.dtype), piece[count:]])


def _still_runs(pcm: Array, shortest: int) -> list[tuple[int, int]]:
    """The (start, stop) of each run of `shortest` samples or more in which no channel moves."""
    looks = pcm[:: shortest // _LOOKS_PER_RUN, 0]
    still = _unmoved(looks)
    if not (still[:-2] & still[1:-1] & still[2:]).any():  # as for nearly all blocks
        return []
    still = np.logical_and.reduce([_unmoved(channel) for channel in pcm.T])
    edges = np.flatnonzero(np.diff(still, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2] + 1
    full_scale = 32768 if pcm.dtype == np.int16 else 1
    quiet = np.abs(pcm[starts] / full_scale).max(axis=1, initial=0) < _CLIPPED
    chosen = quiet & (stops - starts >= shortest)
    return list(zip(starts[chosen].tolist(), stops[chosen].tolist(), strict=True))


def _unmoved(samples: Array) -> Array:
    """For each sample but the last, whether the next is the same."""
    if samples.dtype == np.int16:
        return np.asarray(samples[1:] == samples[:-1])
    return np.asarray(np.abs(samples[1:] - samples[:-1]) < _STILL)
