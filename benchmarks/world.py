"""Fit the world's prior, `models/world.msgpack`, on openly licensed recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import signal

from benchmarks.alterations import speech, to_int16
from edged.dsp.arithmetic import Array
from edged.features import registry
from edged.features.pipeline import Pipeline
from edged.model.world import PluginPrior
from edged.plugin import Plugin
from edged.train.classifiers import Task
from edged.train.classifiers.scatter import nuisances
from edged.train.classifiers.spaces import column_slices
from edged.train.classifiers.table import CLEAN, TONES, Table
from edged.train.examples import Clip, summaries

FACTORS = 56
SPREAD_WEIGHT = 0.3
JITTER_WEIGHT = 2.0
GAIN_DB = 30.0
MICROPHONE_DB = 8.0
BACKBONE_WEIGHT = 0.7
"""Of each of its columns, since it has nearly three times as many as the other plugins."""
LABEL_LEVELLING = 0.6
"""From 0, where each recording counts alike, to 1, where each label does."""
RATE = 48_000
_SENTENCE = "Please put the kettle on, open the window, and remind me to water the plants. "


def fit_prior(clips: Sequence[Clip], plugins: dict[str, Plugin]) -> dict[str, PluginPrior]:
    """The clips' labels only keep the commonest kinds of recording from outweighing the rest."""
    wide = [
        replace(
            clip,
            windows=[window for window in clip.windows if window.summaries],
            copies=[copy for copy in clip.copies if copy.condition != "camera"],
        )
        for clip in clips
    ]
    labels = tuple(sorted({clip.label for clip in clips}))
    table = Table.of(Task(wide, labels, plugins, 10, 0))
    rows = table[table.whole & (table.condition != TONES)]
    weights = _weights(rows)
    mean = weights @ rows.x
    scale = np.sqrt(weights @ (rows.x - mean) ** 2)
    moving = table[(table.condition == CLEAN) & ~np.isnan(table.jitter).any(axis=1)]
    gain, *responses = nuisances(plugins, MICROPHONE_DB)
    moves = [
        (rows.x - mean) * np.sqrt(SPREAD_WEIGHT * weights)[:, None],
        moving.jitter * np.sqrt(JITTER_WEIGHT * _weights(moving))[:, None],
        GAIN_DB * gain[None],
        responses,
    ]
    standardised = np.vstack(moves) / scale
    variances, directions = np.linalg.eigh(standardised.T @ standardised)
    factors = directions[:, -FACTORS:] * np.sqrt(variances[-FACTORS:])
    windows = [list(Pipeline(plugins, RATE, 1).run([pcm]))[-1] for pcm in decoy_sounds()]
    decoys = summaries(windows, list(plugins))
    priors = {}
    for (name, plugin), own in zip(plugins.items(), column_slices(plugins), strict=True):
        weight = BACKBONE_WEIGHT if name == "audioset" else 1
        priors[name] = PluginPrior(
            registry.record(plugin),
            mean[own].astype(np.float32),
            (scale[own] / weight).astype(np.float32),
            (factors[own] * weight).astype(np.float16),
            decoys[:, own],
        )
    return priors


def _weights(table: Table) -> Array:
    weights = table.weights()
    weights /= np.bincount(table.truth, weights)[table.truth] ** LABEL_LEVELLING
    return weights / weights.sum()


def decoy_sounds() -> Iterator[Array]:
    """Noise of each colour, loud and faint; then hum, tones, sweeps and synthetic speech."""
    rng, time = np.random.default_rng(1), np.arange(10 * RATE) / RATE
    hz = np.fft.rfftfreq(len(time), 1 / RATE)
    for slope, corner_hz in ((0, 1), (0.5, 5), (0.5, 40), (1, 1), (1, 30), (1, 150)):
        spectrum = np.fft.rfft(rng.standard_normal(len(time))) / np.hypot(hz, corner_hz) ** slope
        noise = np.fft.irfft(spectrum)
        for rms in (0.1, 0.003):
            yield to_int16(noise[:, None] * rms / noise.std())
    sounds = [
        *(sum(np.sin(2 * np.pi * f * k * time) / k for k in range(1, 10)) for f in (50, 60)),
        *(np.sin(2 * np.pi * f * time) for f in (120, 600, 3000)),
        *(signal.chirp(time % period, 30, period, 16000, "log") for period in (1.5, 8)),
    ]
    sounds += [np.resize(speech(voice, RATE, _SENTENCE), len(time)) for voice in ("en+m3", "es+f2")]
    for sound in sounds:
        yield to_int16(0.1 * (sound + 1e-3 * rng.standard_normal(len(time)))[:, None])
