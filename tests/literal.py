"""Slow, literal transcriptions of the papers' equations, in float64. They use nothing of edged."""

import numpy as np
from scipy.signal import fftconvolve, lfilter


def lnms(y, size=256, alpha=0.7, beta=0.8, gamma=0.995):
    """Deng et al., eqs. 1 to 6, one bin at a time. `y` is in int16 units."""
    n, b = np.arange(size), {-1: 0.25, 0: 0.5, 1: 0.25}
    kernel = np.exp(-2j * np.pi / size * n * n[:, None])
    frames = len(y) // size
    P, X = np.zeros((2, frames, size))
    for l in range(frames):  # noqa: E741
        Y = kernel @ y[l * size + n]  # eq. 1
        for m in range(size):
            P_f = sum(b[i] * abs(Y[(m - i) % size]) ** 2 for i in b)  # eq. 2
            P[l, m] = alpha * P[l - 1, m] + (1 - alpha) * P_f if l else P_f  # eq. 3
            if l and X[l - 1, m] < P[l, m]:  # eq. 4
                step = (1 - gamma) / (1 - beta) * (P[l, m] - beta * P[l - 1, m])
                X[l, m] = gamma * X[l - 1, m] + step
            else:
                X[l, m] = P[l, m]
    x = 10 * np.log10(X[:, : size // 2 + 1])  # eq. 5, on the distinct bins
    return x / np.linalg.norm(x, axis=1, keepdims=True)  # eq. 6


def eigenbasis(X, K):
    """Deng et al., eq. 7."""
    values, U = np.linalg.eigh(X.T @ X)
    return U[:, np.argsort(-values)[:K]]


def mixture_density(z, weights, means, variances):
    """Deng et al., eq. 9, with diagonal covariances."""
    return sum(
        pi * np.prod(np.exp(-((z - mu) ** 2) / (2 * var)) / np.sqrt(2 * np.pi * var))
        for pi, mu, var in zip(weights, means, variances, strict=True)
    )


def rastamat_mfcc(y, rate, low_hz, high_hz, bands=40, count=13):
    """rastamat's chain on 20 ms frames every 10 ms. `y` has full scale at 1."""

    def mel(f):
        return f / (200 / 3) if f < 1000 else 15 + np.log(f / 1000) / np.log(6.4) * 27

    def hertz(m):
        return m * 200 / 3 if m < 15 else 1000 * 6.4 ** ((m - 15) / 27)

    y = lfilter([1, -0.97], 1, y * 32768.0)
    length, hop = round(0.02 * rate), round(0.01 * rate)
    size = 2 ** int(np.ceil(np.log2(length)))
    window = np.sin(np.pi * np.arange(length) / length) ** 2
    edges = [hertz(m) for m in np.linspace(mel(low_hz), mel(high_hz), bands + 2)]
    f, b = np.arange(size // 2 + 1) * rate / size, np.arange(bands)
    filters = [np.interp(f, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in b]
    rows = []
    for start in range(0, len(y) - length + 1, hop):
        power = abs(np.fft.rfft(y[start : start + length] * window, size)) ** 2
        logs = np.log([weights @ power for weights in filters])
        c = [logs @ np.cos(i * (2 * b + 1) * np.pi / (2 * bands)) for i in range(count)]
        c = np.array(c) * np.sqrt(2 / bands)
        rows.append([c[0] / np.sqrt(2)] + [c[i] * i**0.6 for i in range(1, count)])
    return np.array(rows)


def binaural_cues(pcm, rate, centre_hz, T=0.01):
    """Nogueira et al., eqs. 1 to 10, at every sample and every lag within 1 ms.

    Gives ITD in ms, ILD in dB and coherence, shaped (samples, 3).
    """
    t = np.arange(round(0.1 * rate)) / rate
    erb = 24.7 * (4.37 * centre_hz / 1000 + 1)
    taps = t**3 * np.exp(-2 * np.pi * 1.019 * erb * t) * np.cos(2 * np.pi * centre_hz * t)
    x1, x2 = (fftconvolve(ear, taps / abs(taps).sum())[: len(pcm)] for ear in pcm.T.astype(float))
    alpha = 1 / (T * rate)  # eq. 5
    lags, n = np.arange(-(rate // 1000), rate // 1000 + 1), np.arange(len(pcm))

    def delayed(x, samples):
        return np.concatenate([np.zeros(samples), x[: len(x) - samples]])

    def running(products):
        return lfilter([alpha], [1, alpha - 1], products) + 1e-30

    gamma, L1, L2 = np.empty((3, len(lags), len(pcm)))
    for i, m in enumerate(lags):
        u, v = delayed(x1, max(m, 0)), delayed(x2, max(-m, 0))
        a12 = running(u * v)  # eq. 2
        L1[i] = a11 = running(u * u)  # eqs. 3 and 9
        L2[i] = a22 = running(v * v)  # eqs. 4 and 10
        gamma[i] = a12 / np.sqrt(a11 * a22)  # eq. 1
    tau = gamma.argmax(axis=0)  # eq. 6
    ild = 10 * np.log10(L2[tau, n] / L1[tau, n])  # eq. 8
    return np.column_stack([lags[tau] * 1000 / rate, ild, gamma[tau, n]])  # eq. 7
