import numpy as np
import pytest
import soxr

from edged.demo.scenes import generate
from edged.dsp.probe import ZERO_DBFS, Probe

RATE = 48000
LEFT, RIGHT = (generate("birds", 2, seed=seed) for seed in (1, 2))
HISS = np.random.default_rng(0).standard_normal((2 * RATE, 1), np.float32)


def signal(pcm, rate=RATE):
    probe = Probe(rate)
    return probe.signal([probe.read(np.ascontiguousarray(pcm))])


def rounded(pcm):
    return np.rint(pcm * 32768).astype(np.int16)


@pytest.mark.parametrize("offset", [0, 0.5])
def test_the_level_is_the_rms_without_the_offset(offset):
    pcm = HISS * 0.001 + offset
    assert signal(pcm).level_dbfs == pytest.approx(-60, abs=0.1)
    assert signal(rounded(pcm)).level_dbfs == pytest.approx(-60, abs=0.1)


@pytest.mark.parametrize("value", [0, -1, 1234])
def test_audio_that_never_changes_counts_as_zeros(value):
    assert signal(np.full((2 * RATE, 2), value, np.int16)).level_dbfs == ZERO_DBFS


@pytest.mark.parametrize("source", [8000, 16000, 32000])
@pytest.mark.parametrize("gain", [1, 0.03])
def test_a_narrow_band_shows_behind_a_high_rate(source, gain):
    pcm = soxr.resample(soxr.resample(LEFT * gain, RATE, source), source, RATE)
    assert signal(pcm).bandwidth_hz == pytest.approx(source / 2, rel=0.1)
    assert min(source / 2 - 750, 7000) <= signal(rounded(pcm)).bandwidth_hz <= source / 2 + 500


def test_peaks_and_steep_bass_are_not_cliffs():
    time = np.arange(2 * RATE, dtype=np.float32)[:, None] / RATE
    for hz in (700, 3000):
        assert signal(0.5 * np.sin(2 * np.pi * hz * time) + 1e-3 * HISS).bandwidth_hz > 20000
    engine = soxr.resample(0.1 * HISS[:3200], 1600, RATE)
    assert signal(engine + 1e-3 * HISS).bandwidth_hz > 20000


@pytest.mark.parametrize(
    ("right", "layout"),
    [
        (RIGHT, "stereo"),
        (np.roll(LEFT, 10), "stereo"),
        (LEFT / 4, "stereo"),
        (np.roll(LEFT, 3) / 10, "stereo"),
        (LEFT, "duplicated"),
        (LEFT + HISS / 65536, "duplicated"),
    ],
)
def test_layout(right, layout):
    assert signal(np.hstack([LEFT, right])).layout == layout


def test_very_quiet_stereo_is_still_stereo():
    assert signal(np.hstack([LEFT, RIGHT]) / 3000).layout == "stereo"
