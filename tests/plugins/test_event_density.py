import numpy as np
import pytest

from edged.demo.scenes import generate
from edged.testing import stream
from edged_plugins.event_density import Events, count_peaks

RATE = 16000
TIME = np.arange(10 * RATE) / RATE


def density(sound):
    return Events().summarise(stream(Events(), RATE)(sound.astype(np.float32)[:, None]))[0]


def test_levels_are_the_summed_spectrogram():
    pcm = generate("birds", 1, rate=RATE)
    window = np.sin(np.pi * np.arange(1600) / 1600) ** 2
    spectra = [np.fft.fft(pcm[n : n + 1600, 0] * window) for n in range(0, RATE - 1599, 160)]
    power = (np.abs(spectra) ** 2).sum(axis=1) / (1600 * np.sum(window**2))
    np.testing.assert_allclose(stream(Events(), RATE)(pcm)[:, 0], 10 * np.log10(power), atol=1e-3)


@pytest.mark.parametrize("per_second", [0.5, 2, 5])
def test_bursts_are_counted(per_second):
    bursts = abs(TIME * per_second % 1 - 0.5) < 0.02 * per_second
    noise = np.random.default_rng(0).normal(0, 0.1, len(TIME))
    assert density(noise * (0.05 + bursts)) == pytest.approx(per_second, rel=0.03)


@pytest.mark.parametrize("amplitude", [0, 0.3])
def test_steady_sound_has_no_events(amplitude):
    assert density(amplitude * np.sin(2 * np.pi * 437 * TIME)) == 0


@pytest.mark.parametrize(
    ("curve", "peaks"),
    [
        ([0, 9, 0, 9, 0], 2),
        ([0, 9, 8.5, 9, 0], 1),
        ([0, 9, 9, 9, 0], 1),
        ([9, 0, 0.5, 0, 9], 0),
        ([0, 0.6, 1.2, 0.6, 0], 1),
    ],
)
def test_a_peak_needs_contrast_on_both_sides(curve, peaks):
    assert count_peaks(np.array(curve, float), 1) == peaks
