import numpy as np
from scipy.signal import lfilter

from edged.demo.scenes import generate
from edged.testing import stream
from edged_plugins.lpc import Lpc

PCM = generate("machine", 0.5, rate=22050)


def test_lpc_solves_the_normal_equations():
    found = stream(Lpc(), 22050)(PCM)
    assert found.shape == (43, 10)
    for frame, a in zip(PCM[: 43 * 256].reshape(43, 256).astype(float), found, strict=True):
        r = [sum(frame[n] * frame[n - k] for n in range(k, 256)) for k in range(11)]
        matrix = [[r[abs(i - j)] for j in range(10)] for i in range(10)]
        np.testing.assert_allclose(a, np.linalg.solve(matrix, r[1:]), atol=1e-5)


def test_lpcc_is_the_cepstrum_of_the_all_pole_filter():
    a = stream(Lpc(), 22050)(PCM).astype(float)
    log_power = -2 * np.log(abs(np.fft.rfft(np.hstack([np.ones((len(a), 1)), -a]), 8192)))
    found = stream(Lpc(cepstrum=True), 22050)(PCM)
    np.testing.assert_allclose(found, np.fft.irfft(log_power)[:, 1:11], atol=1e-5)


def test_a_known_filter_is_recovered():
    noise = np.random.default_rng(0).normal(0, 0.01, (44100, 1))
    pcm = lfilter([1], [1, -0.9, 0.4], noise, axis=0).astype(np.float32)
    found = stream(Lpc(), 22050)(pcm).mean(axis=0)
    np.testing.assert_allclose(found, [0.9, -0.4] + [0] * 8, atol=0.03)
