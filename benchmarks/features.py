"""CPU time of the papers' features beside their peers: python -m benchmarks.features"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

from collections.abc import Callable
from functools import partial

import audioflux
import librosa
import numpy as np

from benchmarks.timing import cpu_seconds
from edged.demo.scenes import generate
from edged.dsp.arithmetic import Array
from edged.plugin import Plugin
from edged.recipes import load_recipe
from edged.testing import stream
from tests import literal

SECONDS = 10
Jobs = dict[str, Callable[[], object]]


def edged_job(plugin: Plugin, pcm: Array, rate: int) -> Callable[[], object]:
    """From PCM to frames, in the daemon's 2 s steps. Filter banks are built once, as for peers."""
    stage = stream(plugin, rate)
    return lambda: [stage(block) for block in np.split(pcm, SECONDS // 2)]


def mfcc_jobs() -> Jobs:
    """Nogueira's settings. The peers are spared the pre-emphasis and the lifter."""
    pcm = generate("rain", SECONDS, rate=44100)
    y = pcm[:, 0].copy()
    bank = librosa.filters.mel(sr=44100, n_fft=1024, n_mels=40, fmax=10000)

    def with_librosa(block: Array) -> Array:
        spectrum = librosa.stft(block, n_fft=1024, hop_length=441, win_length=882, center=False)
        return librosa.feature.mfcc(S=np.log(bank @ np.abs(spectrum) ** 2 + 1e-10), n_mfcc=13)

    flux = audioflux.MelSpectrogram(
        num=40, samplate=44100, low_fre=0, high_fre=10000, radix2_exp=10, slide_length=441
    )

    def with_audioflux(block: Array) -> Array:
        return flux.mfcc(flux.spectrogram(block), cc_num=13)

    def in_blocks(peer: Callable[[Array], Array], count: int) -> list[Array]:
        return [peer(block) for block in np.split(y, count)]

    jobs = {"edged": edged_job(load_recipe("nogueira-svm").plugins["mfcc_modulation"], pcm, 44100)}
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
    print("Milliseconds of CPU per second of audio")
    for title, jobs, target, rounds in (
        ("MFCC", mfcc_jobs(), 2.5, 41),
        ("MSPC", mspc_jobs(), 4, 41),
        ("Binaural cues", cues_jobs(), 100, 3),
    ):
        times = cpu_seconds(jobs, rounds)
        for name, seconds in times.items():
            print(f"  {name:24}{1000 * seconds / SECONDS:9.3f}")
        ours = times.pop("edged")
        print(f"{title}: {min(times.values()) / ours:.1f} times as fast (target {target})")


if __name__ == "__main__":
    main()
