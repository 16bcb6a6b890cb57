"""Generated microphones: altered copies of training audio, as other hardware would give it."""

from functools import cache

import av
import numpy as np
from scipy import fft

from edged.dsp.arithmetic import Array
from edged.train.examples import Condition

Rng = np.random.Generator

HIGH_PASS_HZ = (20, 400)
FULL_BASS_SHARE = 0.1
LOW_PASS_HZ = (5_000, 30_000)
RIPPLE_DB = 4.0
"""The most that one broad wave of a response deviates, as RMS. Narrower waves deviate less."""
GAIN_DB = (-10, 20)
NOISE_DBFS = (-85, -58)
HUM_DB = (-22, -5)
WHINE_DB = (-32, -12)
"""Hum and whine are relative to the level of the scene."""
NOISE_SHARE, TONE_SHARE = 0.5, 0.2
"""How many microphones have noise of their own, and how many have hum, or whine."""
MAINS_HZ = (50, 50, 60, 60, 100, 120)
USB_FRAME_HZ = 1000
CAMERA_CODECS = (("pcm_mulaw", 8_000), ("pcm_alaw", 8_000), ("aac", 16_000), ("mp2", 16_000))

_MOST_NOISE = 2.0
"""As a multiple of the level of the scene."""
_RIPPLE_WAVES = 24
_CODEC_BITS_PER_SECOND = 32_000
_NOISE_TABLE = 1 << 17
_CURVE_HZ = np.geomspace(1, 200_000, 512)
"""Where smooth curves are worked out. They are interpolated in between."""


class Alterer:
    """Makes copies of one piece of audio, shaped (samples, channels), from a single FFT of it."""

    def __init__(self, pcm: Array, rate: int, rng: Rng) -> None:
        self._rate, self._rng, self._length = rate, rng, len(pcm)
        self._seconds = -(-len(pcm) // rate)  # whole, so that bins fall on whole hertz
        samples = pcm.T * np.float32(1 / 32768 if pcm.dtype == np.int16 else 1)
        samples -= samples.mean(axis=1, keepdims=True)
        self._spectrum = fft.rfft(samples, self._seconds * rate, norm="forward")

    def copy(self, condition: Condition) -> tuple[Array, int]:
        """New PCM and its rate."""
        rng, rate, spectrum = self._rng, self._rate, self._spectrum
        if condition == "tones":
            spectrum = spectrum.copy()
            self._add_tones(spectrum, "hum")
            self._add_tones(spectrum, "whine")
            return self._waveform(spectrum, rate), rate
        codec, camera_rate = CAMERA_CODECS[rng.integers(len(CAMERA_CODECS))]
        coded = condition == "camera" and camera_rate <= rate
        if coded:
            rate = camera_rate
            spectrum = spectrum[:, : self._seconds * rate // 2 + 1].mean(axis=0, keepdims=True)
        gain = 10 ** (rng.uniform(*GAIN_DB) / 20)
        spectrum = spectrum * self._on_bins(gain * _response(rng), spectrum)
        if rng.random() < NOISE_SHARE:
            self._add_noise(spectrum, gain * 10 ** (rng.uniform(*NOISE_DBFS) / 20))
        for tone in ("hum", "whine"):
            if rng.random() < TONE_SHARE:
                self._add_tones(spectrum, tone)
        pcm = np.rint(self._waveform(spectrum, rate) * 32768).clip(-32768, 32767).astype(np.int16)
        return _through_codec(pcm, rate, codec) if coded else pcm, rate

    def _waveform(self, spectrum: Array, rate: int) -> Array:
        samples = fft.irfft(spectrum, self._seconds * rate, norm="forward")
        return np.ascontiguousarray(samples[:, : self._length * rate // self._rate].T)

    def _on_bins(self, curve: Array, spectrum: Array) -> Array:
        """A curve over `_CURVE_HZ` at each bin of `spectrum`, in steps of 1 Hz."""
        bins = spectrum.shape[1]
        steps = np.interp(np.arange(bins // self._seconds + 1) + 0.5, _CURVE_HZ, curve)
        return steps.astype(np.float32).repeat(self._seconds)[:bins]

    def _add_noise(self, spectrum: Array, rms: float) -> None:
        """A microphone's own noise: white, and pink below some frequency."""
        pink_below_hz = _log_uniform(self._rng, 10, 3000)
        colour = self._on_bins(np.sqrt(1 + pink_below_hz / _CURVE_HZ.clip(20)), spectrum)
        noise = self._rng.permutation(_white_spectrum())
        noise = np.resize(noise, spectrum.shape) * colour
        spectrum += noise * np.float32(min(rms, _rms(spectrum) * _MOST_NOISE) / _rms(noise))

    def _add_tones(self, spectrum: Array, kind: str) -> None:
        """Mains hum, or the whine of USB power or of a switching supply, with its harmonics."""
        rng, top_hz = self._rng, spectrum.shape[1] // self._seconds
        if kind == "hum":
            pitch_hz, count, db = rng.choice(MAINS_HZ), _log_uniform(rng, 2, 30), HUM_DB
        else:
            pitch_hz = rng.choice([USB_FRAME_HZ, _log_uniform(rng, 500, top_hz / 2)])
            count, db = _log_uniform(rng, 1, 16), WHINE_DB
        orders = np.arange(1, max(min(count + 0.5, top_hz / pitch_hz - 1), 2), dtype=int)
        amplitudes = orders ** -rng.uniform(0.3, 1.7) * rng.uniform(0.4, 1, len(orders))
        tones = amplitudes * np.exp(2j * np.pi * rng.random(len(orders)))
        tones *= _rms(spectrum) * 10 ** (rng.uniform(*db) / 20) / _rms(tones[None])
        spectrum[:, (orders * pitch_hz * self._seconds).astype(int)] += tones


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _rms(spectrum: Array) -> float:
    """Of the waveform, over all its channels."""
    return float(np.sqrt(2 * np.vdot(spectrum, spectrum).real / len(spectrum)))


@cache
def _white_spectrum() -> Array:
    """Shuffling this is quicker than drawing a normal value for every bin."""
    parts = np.random.default_rng(0).standard_normal(2 * _NOISE_TABLE, np.float32)
    return parts.view(np.complex64)


def _response(rng: Rng) -> Array:
    """Gains at `_CURVE_HZ`: Butterworth slopes at both ends, and ripple from 20 Hz to 20 kHz."""
    high_pass = 1 + (_log_uniform(rng, *HIGH_PASS_HZ) / _CURVE_HZ) ** (2 * rng.integers(1, 4))
    low_pass = 1 + (_CURVE_HZ / _log_uniform(rng, *LOW_PASS_HZ)) ** (2 * rng.integers(1, 9))
    if rng.random() < FULL_BASS_SHARE:
        high_pass = np.ones_like(high_pass)
    orders = np.arange(1, _RIPPLE_WAVES + 1)
    depths = rng.uniform(0, RIPPLE_DB) * np.minimum(1, 3 / orders) * rng.normal(size=len(orders))
    places = (np.log(_CURVE_HZ / 20) / np.log(1000)).clip(0, 1)
    ripple_db = depths @ np.cos(np.pi * np.outer(orders, places))
    return np.asarray(10 ** (ripple_db / 20) / np.sqrt(high_pass * low_pass))


def _through_codec(pcm: Array, rate: int, name: str) -> Array:
    """Mono int16 through an encoder and its decoder, without the silence that they begin with."""
    encoder, decoder = av.CodecContext.create(name, "w"), av.CodecContext.create(name, "r")
    assert isinstance(encoder, av.AudioCodecContext)
    assert isinstance(decoder, av.AudioCodecContext)
    encoder.bit_rate, encoder.format = _CODEC_BITS_PER_SECOND, "fltp" if name == "aac" else "s16"
    encoder.options = {"aac_coder": "fast"} if name == "aac" else {}
    for context in (encoder, decoder):
        context.sample_rate, context.layout = rate, "mono"
    encoder.open()
    if encoder.extradata:
        decoder.extradata = encoder.extradata
    # A lead-in takes up the codec's delay, and is cut off again.
    lead_in = pcm[: rate // 4][::-1]
    frame = av.AudioFrame.from_ndarray(np.vstack([lead_in, pcm]).reshape(1, -1), "s16", "mono")
    frame.sample_rate = rate
    packets = encoder.encode(frame) + encoder.encode(None)
    decoded = [part.to_ndarray().T for packet in packets for part in decoder.decode(packet)]
    return np.concatenate(decoded)[len(lead_in) : len(lead_in) + len(pcm)]
