"""Play generated sound to a sounds analyser."""

import numpy as np

from edged.analysers.listener import Listener
from edged.analysers.sounds.findings import SoundSpan

RATE = 16000


def room(seconds, seed=0, level=0.003):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def tone(seconds, hertz=2000, level=0.03):
    return level * np.sin(np.arange(round(seconds * RATE)) * 2 * np.pi * hertz / RATE)


def with_sound(samples, sound, *starts):
    samples = samples.copy()
    for start in starts:
        samples[round(start * RATE) :][: len(sound)] += sound
    return samples


def play(analyser, samples, rate=RATE, block=None, **options):
    """Each finding, with the time at which it was given."""
    listener, pcm = Listener([analyser], **options), samples.astype(np.float32)[:, None]
    block = block or len(pcm)
    heard = [h for i in range(0, len(pcm), block) for h in listener.feed(pcm[i : i + block], rate)]
    heard += listener.flush()
    assert not any(h.step.window.errors for h in heard)
    return [(h.end, f) for h in heard for f in h.findings] + [
        (len(pcm) / rate, finding) for finding in listener.finish()
    ]


def spans(findings, name=None):
    return [f for _, f in findings if isinstance(f, SoundSpan) and name in (None, f.sound)]
