"""What microphones, converters and codecs do to audio, and sounds that are no scene at all."""

import io
import subprocess
import wave
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import av
import numpy as np
import soxr
from scipy import fft, signal

from edged.dsp.arithmetic import Array

Rng = np.random.Generator
Alteration = Callable[[Array, int, Rng], tuple[Array, int]]
"""From mono float PCM and its rate to other PCM and its rate."""


def to_int16(pcm: Array) -> Array:
    return np.rint(pcm * 32768).clip(-32768, 32767).astype(np.int16)


def gain(pcm: Array, rate: int, rng: Rng, db: float, *, rounded: bool) -> tuple[Array, int]:
    pcm = pcm * np.float32(10 ** (db / 20))
    return to_int16(pcm) if rounded else pcm, rate


def offset(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    return to_int16(pcm + 0.05), rate


def response(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    """A random smooth curve through eight points from 40 Hz to 16 kHz, peaking at 6 dB."""
    knots = rng.uniform(-1, 1, 8)
    size = fft.next_fast_len(len(pcm), real=True)
    octaves = np.log2(fft.rfftfreq(size, 1 / rate).clip(1))
    db = np.interp(octaves, np.log2(np.geomspace(40, 16000, 8)), knots * 6 / abs(knots).max())
    filtered = fft.irfft(fft.rfft(pcm[:, 0], size) * 10 ** (db / 20), size)[: len(pcm)]
    return to_int16(filtered[:, None]), rate


def resample(pcm: Array, rate: int, rng: Rng, *rates: int) -> tuple[Array, int]:
    """Through each of `rates`. Rates above the source's keep floats, as 24-bit files would."""
    source = rate
    for target in rates:
        pcm, rate = soxr.resample(pcm, rate, target), target
    return pcm if rate > source else to_int16(pcm), rate


def duplicate(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    return pcm.repeat(2, axis=1), rate


def codec(pcm: Array, rate: int, rng: Rng, container: str, name: str) -> tuple[Array, int]:
    """Through a lossy codec at 128 kbit/s, by the `ffmpeg` command."""
    source = f"-f f32le -ar {rate} -ac 1 -i - -c:a {name} -b:a 128k -f {container} -"
    coded = _output(["ffmpeg", "-v", "error", *source.split()], pcm.tobytes())
    with av.open(io.BytesIO(coded), "r") as file:
        return np.concatenate([frame.to_ndarray().T for frame in file.decode(audio=0)]), rate


def _output(command: list[str], given: bytes) -> bytes:
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def high_pass(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    """Second order, at 100 Hz."""
    sections = signal.butter(2, 100, "highpass", fs=rate, output="sos")
    return signal.sosfilt(sections, pcm, axis=0).astype(np.float32), rate


def cheap_microphone(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    """The high-pass, white noise at -66 dBFS, and 16 bits."""
    noise = 10 ** (-66 / 20) * rng.standard_normal(pcm.shape, np.float32)
    return to_int16(high_pass(pcm, rate, rng)[0] + noise), rate


def real_microphone(
    pcm: Array, rate: int, rng: Rng, impulses: Sequence[tuple[Array, int]]
) -> tuple[Array, int]:
    """Through one of `impulses`, at the level that it had, in 16 bits."""
    impulse, its_rate = impulses[rng.integers(len(impulses))]
    heard = signal.oaconvolve(pcm, soxr.resample(impulse[:, :1], its_rate, rate))[: len(pcm)]
    return to_int16(heard * (pcm.std() / heard.std())), rate


def _with_tone(pcm: Array, rate: int, hz: int, db: float) -> tuple[Array, int]:
    """With seven harmonics that fall as 1/k, at `db` relative to the audio's level."""
    orders, second = np.arange(1, 8)[:, None], np.arange(rate) / rate
    tone = (np.sin(2 * np.pi * hz * orders * second + orders) / orders).sum(axis=0)
    tone *= pcm.std() / tone.std() * 10 ** (db / 20)
    return pcm + np.resize(tone.astype(np.float32), len(pcm))[:, None], rate


def hum(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    return _with_tone(pcm, rate, rng.choice([50, 60]), -10)


def whine(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    return _with_tone(pcm, rate, 1000, -20)


def camera(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    """The high-pass, 8 kHz, and the 8 bits of G.711's mu-law curve."""
    narrow = soxr.resample(high_pass(pcm, rate, rng)[0], rate, 8000).clip(-1, 1)
    steps = np.rint(np.log1p(255 * abs(narrow)) / np.log(256) * 127)
    return to_int16(np.sign(narrow) * (256 ** (steps / 127) - 1) / 255), 8000


def hiss(pcm: Array, rate: int, rng: Rng) -> tuple[Array, int]:
    """The cheap microphone's noise alone."""
    return to_int16(pcm + 10 ** (-66 / 20) * rng.standard_normal(pcm.shape, np.float32)), rate


ALTERATIONS: dict[str, Alteration] = {
    "high-pass": high_pass,
    "cheap microphone": cheap_microphone,
    "hum": hum,
    "whine": whine,
    "camera": camera,
    "hiss": hiss,
    "gain -20 dB, float": partial(gain, db=-20, rounded=False),
    "gain -20 dB, rounded to 16 bits": partial(gain, db=-20, rounded=True),
    "gain +12 dB, clipped to 16 bits": partial(gain, db=12, rounded=True),
    "DC offset of 5%": offset,
    "smooth response within 6 dB": response,
    "48 kHz, float": lambda *given: resample(*given, 48000),
    "96 kHz, float": lambda *given: resample(*given, 96000),
    "duplicated to stereo": duplicate,
    "MP3, 128 kbit/s": partial(codec, container="mp3", name="libmp3lame"),
    "Ogg Vorbis, 128 kbit/s": partial(codec, container="ogg", name="libvorbis"),
    "32 kHz": lambda *given: resample(*given, 32000),
    "16 kHz": lambda *given: resample(*given, 16000),
    "16 kHz, then 44.1 kHz": lambda *given: resample(*given, 16000, 44100),
    "8 kHz": lambda *given: resample(*given, 8000),
    "8 kHz, then 44.1 kHz": lambda *given: resample(*given, 8000, 44100),
}


def door_slam(rate: int, rng: Rng) -> Array:
    """A thud and a crack that ring for a moment, peaking at half of full scale."""
    time = np.arange(rate) / rate
    thud = signal.lfilter([1], [1, -0.97], rng.standard_normal(rate)) * np.exp(-time / 0.08)
    sound = thud + 3 * rng.standard_normal(rate) * np.exp(-time / 0.02)
    return (0.5 * sound / abs(sound).max()).astype(np.float32)[:, None]


_ANNOUNCEMENT = "The next train leaves from platform two, and calls at every station on the way. "


def speech(voice: str, rate: int, sentence: str = _ANNOUNCEMENT) -> Array:
    text = 4 * sentence.encode()
    with wave.open(io.BytesIO(_output(["espeak-ng", "-v", voice, "--stdout"], text))) as file:
        pcm = np.frombuffer(file.readframes(10 * file.getframerate()), np.int16)
        return np.asarray(soxr.resample(pcm / 32768, file.getframerate(), rate))


def _coloured(length: int, rate: int, rng: Rng, slope: float) -> Array:
    hz = fft.rfftfreq(length, 1 / rate).clip(rng.choice([2, 10, 20]))
    return fft.irfft(fft.rfft(rng.standard_normal(length)) / hz**slope, length)


def non_scenes(rate: int, rng: Rng) -> Iterator[tuple[str, Array]]:
    """Ten clips of 10 s of each kind, at random levels. Every other one has faint noise."""
    time = np.arange(10 * rate) / rate
    for take in range(10):
        mains, period = (50, 60)[take // 5], (1, 2, 5, 10)[take % 4]
        harmonics = np.arange(1, rng.integers(3, 20))[:, None]
        sounds = {
            "white noise": rng.standard_normal(len(time)),
            "pink noise": _coloured(len(time), rate, rng, 0.5),
            "brown noise": _coloured(len(time), rate, rng, 1),
            "tones": np.sin(2 * np.pi * np.geomspace(80, 8000, 10)[take] * time),
            "sweeps": signal.chirp(time % period, 20, period, 18000, ("log", "linear")[take // 5]),
            "hum": (np.sin(2 * np.pi * mains * harmonics * time) / harmonics).sum(axis=0),
            "synthetic speech": speech(("en", "en+f3", "en-us", "de", "fi")[take // 2], rate),
        }
        for kind, sound in sounds.items():
            sound = sound / abs(sound).max() + take % 2 * 3e-3 * rng.standard_normal(len(sound))
            yield kind, to_int16(sound[:, None] * 10 ** rng.uniform(-1.8, -0.3))
