"""Both binaural plugins recover known cues, and `cues` matches the literal equations."""

import numpy as np
import pytest

from edged.dsp.frontend import arithmetic
from edged.testing import stream
from edged_plugins.binaural import Binaural
from edged_plugins.cues import Cues
from tests import literal

FORMS = {
    "cues": (Cues(), "float32"),
    "binaural": (Binaural(), "float32"),
    "binaural fixed": (Binaural(), "fixed"),
}
each_form = pytest.mark.parametrize(("plugin", "numerics"), FORMS.values(), ids=FORMS)


def source(rate, seconds, itd_ms=0.0, ild_db=0.0, coherence=1.0, seed=0):
    """Noise that reaches the right later and louder. Each ear adds noise of its own."""
    common, *own = np.random.default_rng(seed).normal(0, 0.02, (3, rate * seconds))
    turns = np.exp(-2e-3j * np.pi * np.fft.rfftfreq(len(common), 1 / rate) * itd_ms)
    ears = np.array([common, np.fft.irfft(np.fft.rfft(common) * turns)])
    ears = np.sqrt(coherence) * ears + np.sqrt(1 - coherence) * np.array(own)
    return (ears.T * [1, 10 ** (ild_db / 20)]).astype(np.float32)


def means(plugin, pcm, rate, numerics="float32"):
    """The mean of each cue in each band."""
    summary = plugin.summarise(arithmetic(numerics).real(stream(plugin, rate, numerics)(pcm)))
    names = [column.name for column in plugin.columns()]
    found = {
        cue: summary[[name.startswith(cue) and name.endswith(".mean") for name in names]]
        for cue in ("itd", "ild", "coherence")
    }
    assert all(len(values) >= 3 for values in found.values())
    return found


@each_form
@pytest.mark.parametrize(
    ("rate", "itd_ms", "ild_db"),
    [(44100, 0, 0), (44100, 0.31, 6), (48000, -0.68, -12), (48000, 0.05, 1.5), (16000, 0.87, -3)],
)
def test_known_delay_and_level_are_recovered(plugin, numerics, rate, itd_ms, ild_db):
    found = means(plugin, source(rate, 4, itd_ms, ild_db), rate, numerics)
    np.testing.assert_allclose(found["itd"], itd_ms, atol=0.025, rtol=0)
    np.testing.assert_allclose(found["ild"], ild_db, atol=0.5, rtol=0)
    assert (found["coherence"] > 0.95).all()


@pytest.mark.parametrize(
    ("plugin", "numerics"),
    [(Cues(decay_seconds=0.2), "float32"), FORMS["binaural"], FORMS["binaural fixed"]],
)
@pytest.mark.parametrize("coherence", [0.6, 0.9])
def test_known_coherence_is_recovered(plugin, numerics, coherence):
    found = means(plugin, source(16000, 30, 0.2, coherence=coherence), 16000, numerics)
    np.testing.assert_allclose(found["coherence"], coherence, atol=0.06, rtol=0)


def test_selection_passes_few_frames_of_unrelated_channels():
    frames = stream(Cues(), 16000)(source(16000, 20, coherence=0))
    assert ((frames[:, 6:] > Cues().thresholds).mean(axis=0) < 0.025).all()


def test_selection_finds_a_source_between_spells_of_diffuse_noise():
    pcm = np.vstack([source(16000, 2, 0.5, 8), source(16000, 2, coherence=0, seed=1)])
    np.testing.assert_allclose(means(Cues(), pcm, 16000)["ild"], 8, atol=0.5)
    assert (means(Cues(thresholds=(0, 0, 0)), pcm, 16000)["ild"] < 5).all()


def test_when_no_cue_passes_the_most_coherent_twentieth_counts():
    frames = np.linspace(0, 0.5, 101)[:, None] * np.ones(9)
    expected = [frames[95:].mean()] * 6 + [frames.mean()] * 3
    np.testing.assert_allclose(Cues().summarise(frames)[:9], expected)


@pytest.mark.parametrize("band", range(3))
def test_it_matches_equations_1_to_10(band):
    pcm = source(48000, 1, 0.4, 4, 0.9) + source(48000, 1, -0.2, -6, seed=1) / 2
    found = stream(Cues(), 48000)(np.vstack([pcm, pcm]))[:100, band::3]
    expected = literal.binaural_cues(pcm, 48000, Cues().centres_hz[band])[474::480]
    itd, ild, coherence = np.abs(found - expected)[5:].T
    # Where two peaks are all but equal, the forms may choose differently.
    assert np.quantile(itd, 0.95) <= 0.025
    assert np.quantile(ild, 0.95) <= 0.1
    assert coherence.max() <= 0.02
