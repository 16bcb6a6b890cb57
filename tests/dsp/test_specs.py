import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.dsp.arithmetic import Float32, dense_blocks
from edged.dsp.frontend import FrontEnd
from edged.dsp.specs import LowBand, Spectrum, StereoSpectrum, framer


def compute(spec, pcm, rate):
    return FrontEnd([spec], rate, Float32()).process(pcm.astype(np.float32))[0]


def tone(hz, rate):
    return np.sin(2 * np.pi * hz * np.arange(rate) / rate)[:, None]


@given(st.integers(1, 30), st.integers(1, 30), st.lists(st.integers(0, 200), max_size=8))
def test_frames_are_the_same_however_the_stream_is_cut(length, hop, cuts):
    stream, cut = np.arange(200), framer(length, hop)
    found = np.concatenate([cut(block) for block in np.split(stream, sorted(cuts))])
    assert found.tolist() == [list(range(s, s + length)) for s in range(0, 201 - length, hop)]


@given(st.integers(0, 1000), st.integers(0, 100))
def test_blocks_cover_the_matrix(seed, overhead):
    rng = np.random.default_rng(seed)
    matrix = rng.random((20, 12)) * (rng.random((20, 12)) < rng.random() ** 3)
    rebuilt, visits = np.zeros_like(matrix), np.zeros(12)
    for rows, columns in dense_blocks(matrix, overhead):
        rebuilt[rows, columns] = matrix[rows, columns]
        visits[columns] += 1
    np.testing.assert_array_equal(rebuilt, matrix)
    assert (visits == 1).all()


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_the_spectrum_shares_out_the_mean_square_in_25_hz_bins(rate):
    power = compute(Spectrum(), tone(1000, rate) + 0.3, rate)
    assert (power.argmax(axis=1) == 40).all()
    np.testing.assert_allclose(2 * power.sum(axis=1), 0.5, rtol=1e-4)
    assert not power.flags.writeable


@pytest.mark.parametrize("rate", [16000, 44100])
def test_the_low_band_is_the_waveform_without_its_treble(rate):
    low = compute(LowBand(), tone(7, rate) + tone(333, rate) + tone(3000, rate), rate).ravel()
    expected = (tone(7, 1200) + tone(333, 1200))[: len(low), 0]
    np.testing.assert_allclose(low[24:], expected[24:], atol=5e-3)


def test_the_stereo_spectrum_gives_each_channel():
    pcm = np.random.default_rng(0).normal(0, 0.1, (16000, 2))
    spectra = compute(StereoSpectrum(every=3, top_hz=4000), pcm, 16000)
    for channel in (0, 1):
        expected = compute(Spectrum(), pcm[:, [channel]], 16000)[::3, 2:161]
        found = np.square(spectra[:, channel, 2:]).sum(axis=-1)
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-10)
