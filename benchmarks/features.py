"""CPU time of the papers' features beside their peers: python -m benchmarks.features"""

from collections.abc import Callable
from functools import partial

import audioflux
import librosa
import numpy as np
from audioflux.type import WindowType

from benchmarks.timing import cpu_seconds
from edged.demo.scenes import generate
from edged.dsp.arithmetic import Array
from edged.features.recipes import load_recipe
from edged.plugin import Plugin
from edged.testing import stream
from edged_plugins.mfcc import Mfcc
from tests import literal

SECONDS = 10
Jobs = dict[str, Callable[[], object]]


def edged_job(plugin: Plugin, pcm: Array, rate: int) -> Callable[[], object]:
    """From PCM to frames, in the daemon's 2 s steps. Filter banks are built once, as for peers."""
    stage = stream(plugin, rate)
    return lambda: [stage(block) for block in np.split(pcm, SECONDS // 2)]


def mfcc_jobs(plugin: Mfcc) -> Jobs:
    """The peers are spared any pre-emphasis and lifter, and keep their filter banks."""
    rate, spectrum, count = plugin.rate, plugin.input(), plugin.first + plugin.coefficients
    size, length, hop = spectrum.size(rate), spectrum.frames.length(rate), spectrum.frames.hop(rate)
    pcm, hann = generate("rain", SECONDS, rate=rate), plugin.window == "hann"
    bank = librosa.filters.mel(sr=rate, n_fft=size, n_mels=plugin.bands, fmax=plugin.high_hz)
    window = spectrum.taper(rate).astype(np.float32)

    def with_librosa(y: Array) -> Array:
        stft = librosa.stft(
            y, n_fft=size, hop_length=hop, win_length=length, window=window, center=False
        )
        return librosa.feature.mfcc(S=np.log(bank @ np.abs(stft) ** 2 + 1e-10), n_mfcc=count)

    flux = audioflux.MelSpectrogram(
        num=plugin.bands,
        samplate=rate,
        high_fre=plugin.high_hz,
        radix2_exp=size.bit_length() - 1,
        window_type=WindowType.HANN if hann else WindowType.RECT,
        slide_length=hop,
    )

    def with_audioflux(y: Array) -> Array:
        return flux.mfcc(flux.spectrogram(y), cc_num=count)

    def in_blocks(peer: Callable[[Array], Array], blocks: int) -> list[Array]:
        return [peer(y) for y in np.split(pcm[:, 0], blocks)]

    jobs = {"edged": edged_job(plugin, pcm, rate)}
    for name, peer in {"librosa": with_librosa, "audioFlux": with_audioflux}.items():
        jobs[f"{name}, whole"] = partial(in_blocks, peer, 1)
        jobs[f"{name}, 2 s blocks"] = partial(in_blocks, peer, SECONDS // 2)
    return jobs


def mspc_loop(y: Array) -> list[Array]:
    """Deng's eqs. 1 to 6, a frame at a time and all bins at once."""
    rows, smoothed, floor, weights = [], None, None, np.array([0.25, 0.5, 0.25])
    for frame in y[: len(y) // 256 * 256].reshape(-1, 256):
        power = np.convolve(np.abs(np.fft.rfft(frame)) ** 2, weights, "same")
        if smoothed is None:
            smoothed = floor = power
        before, smoothed = smoothed, 0.7 * smoothed + 0.3 * power
        rising = 0.995 * floor + 0.025 * (smoothed - 0.8 * before)
        floor = np.where(floor < smoothed, rising, smoothed)
        levels = 10 * np.log10(floor)
        rows.append(levels / np.linalg.norm(levels))
    return rows


def mspc_jobs() -> Jobs:
    pcm = generate("rain", SECONDS, rate=22050)
    return {
        "edged": edged_job(load_recipe("mspc-gmm").plugins["mspc"], pcm, 22050),
        "per-frame loop": partial(mspc_loop, pcm[:, 0] * 32768.0),
    }


def cues_jobs() -> Jobs:
    pcm = np.hstack([generate("traffic", SECONDS, seed=seed, rate=44100) for seed in (0, 1)])
    return {
        "edged": edged_job(load_recipe("nogueira-svm").plugins["cues"], pcm, 44100),
        "per sample": lambda: [
            literal.binaural_cues(block, 44100, centre)[-1].copy()
            for block in np.split(pcm, SECONDS)
            for centre in (250, 500, 1000)
        ],
    }


def main() -> None:
    np.empty(16 << 20, np.uint8)  # as `Pipeline` does: spares every job its page faults
    print("Milliseconds of CPU per second of audio")
    for title, jobs, rounds in (
        ("MFCC, Nogueira", mfcc_jobs(load_recipe("nogueira-svm").plugins["mfcc_modulation"]), 41),
        ("MFCC, Deng", mfcc_jobs(load_recipe("mfcc-gmm").plugins["mfcc"]), 41),
        ("MSPC", mspc_jobs(), 41),
        ("Binaural cues", cues_jobs(), 3),
    ):
        times = cpu_seconds(jobs, rounds)
        for name, seconds in times.items():
            print(f"  {name:24}{1000 * seconds / SECONDS:9.3f}")
        ours = times.pop("edged")
        print(f"{title}: {min(times.values()) / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
