"""What a plugin can ask the host for. Equal specs are computed once and shared read-only.

Sizes are in seconds and hertz, so that features mean the same at every sample rate.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Arithmetic, Array, Float32, Stage
from edged.errors import UsageError

WindowName: TypeAlias = Literal["hann", "hamming", "rectangular"]
_COSINE_WEIGHT = {"hann": 0.5, "hamming": 0.46, "rectangular": 0.0}


class Spec(ABC):
    """A stream that is derived from the input, one block at a time."""

    @property
    def needs_stereo(self) -> bool:
        return any(source.needs_stereo for source in self.sources())

    def sources(self) -> tuple["Spec", ...]:
        """The specs whose blocks the stage takes. With none, it takes the PCM."""
        return ()

    @abstractmethod
    def start(self, rate: int, ops: Arithmetic) -> Callable[..., Array]:
        """The stage for one stream whose PCM has the given sample rate."""


@dataclass(frozen=True)
class Waveform(Spec):
    """Mono samples, shaped (samples,), or with `stereo` shaped (samples, 2).

    `rate` resamples, in floating point only; by default the input's own rate is kept.
    """

    rate: int | None = None
    stereo: bool = False

    @property
    def needs_stereo(self) -> bool:
        return self.stereo

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        convert = ops.samples if self.stereo else ops.downmix
        if self.rate in (None, rate):
            return convert
        if not isinstance(ops, Float32):
            raise UsageError(f"resampling to {self.rate} Hz has no integer form.")
        import soxr

        held = [soxr.ResampleStream(rate, self.rate, 1 + self.stereo)]

        def run(pcm: Array) -> Array:
            return np.asarray(held[0].resample_chunk(np.ascontiguousarray(convert(pcm))))

        weakref.finalize(run, held.clear)  # also at exit, or soxr's binding prints a leak report
        return run


def framer(length: int, hop: int) -> Stage:
    """A stage that cuts a stream along its first axis into (frames, length, ...) views."""
    rest: Array | None = None
    skip = 0

    def run(block: Array) -> Array:
        nonlocal rest, skip
        if skip:
            block, skip = block[skip:], max(skip - len(block), 0)
        block = np.ascontiguousarray(block) if rest is None else np.concatenate([rest, block])
        count = max((len(block) - length) // hop + 1, 0)
        left = len(block) - count * hop
        rest, skip = block[-left:].copy() if left > 0 else None, skip + max(-left, 0)
        shape, strides = (count, length, *block.shape[1:]), (hop * block.strides[0], *block.strides)
        return np.ndarray(shape, block.dtype, block, 0, strides)

    return run


@dataclass(frozen=True)
class Frames(Spec):
    """Mono frames with no window applied, shaped (frames, samples)."""

    seconds: float = 0.04
    hop_seconds: float = 0.02
    rate: int | None = None
    preemphasis: float = 0.0

    def length(self, rate: int) -> int:
        return max(round(self.seconds * (self.rate or rate)), 1)

    def hop(self, rate: int) -> int:
        return max(round(self.hop_seconds * (self.rate or rate)), 1)

    def sources(self) -> tuple[Spec, ...]:
        return (Waveform(self.rate),)

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        cut = framer(self.length(rate), self.hop(rate))
        if not self.preemphasis:
            return cut
        last = ops.samples(np.zeros(1, np.int16))

        def run(samples: Array) -> Array:
            nonlocal last
            delayed = np.concatenate([last, ops.scale(samples, -self.preemphasis)])
            emphasised, last = delayed[:-1], delayed[-1:].copy()
            emphasised += samples
            return cut(emphasised)

        return run


@dataclass(frozen=True)
class Spectrum(Spec):
    """Mono power, shaped (frames, bins). Each bin holds its share of the frame's mean square.

    The default has bins 25 Hz apart at every usual rate, and the default plugins all share it.
    `pad` extends the FFT to a power of two. `remove_dc` takes out the frame's weighted mean.
    """

    frames: Frames = Frames()
    window: WindowName = "hann"
    pad: bool = False
    remove_dc: bool = True

    def __post_init__(self) -> None:
        if self.pad and self.remove_dc:
            raise ValueError("remove_dc needs an FFT without padding")

    def size(self, rate: int) -> int:
        length = self.frames.length(rate)
        return 1 << (length - 1).bit_length() if self.pad else length

    def frequencies(self, rate: int) -> Array:
        """The centre of each bin in hertz."""
        return np.fft.rfftfreq(self.size(rate), 1 / (self.frames.rate or rate))

    def taper(self, rate: int) -> Array:
        """The periodic window, with a peak of 1."""
        length, weight = self.frames.length(rate), _COSINE_WEIGHT[self.window]
        return 1 - weight - weight * np.cos(2 * np.pi * np.arange(length) / length)

    def textbook_db(self, rate: int) -> float:
        """What to add, in dB, for the power of an unscaled DFT of int16 samples."""
        return float(10 * np.log10(32768**2 * self.size(rate) * np.sum(self.taper(rate) ** 2)))

    def transform(self, rate: int, ops: Arithmetic) -> Stage:
        """A stage from frames to (frames, bins, 2): the real and imaginary parts."""
        taper, size = self.taper(rate), self.size(rate)
        return ops.transform(taper * np.sqrt(size / np.sum(taper**2)), size)

    def sources(self) -> tuple[Spec, ...]:
        return (_Transform(self),)

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        if not self.remove_dc:
            return ops.power
        weight = _COSINE_WEIGHT[self.window]

        def run(spectrum: Array) -> Array:
            # Under a raised cosine, a constant reaches bins 0 and 1 and no other.
            power, first = ops.power(spectrum), spectrum[:, 1].copy()
            first[:, 0] += ops.scale(spectrum[:, 0, 0], weight / 2 / (1 - weight))
            power[:, 0], power[:, 1] = 0, ops.power(first)
            return power

        return run


@dataclass(frozen=True)
class _Transform(Spec):
    spectrum: Spectrum

    def sources(self) -> tuple[Spec, ...]:
        return (self.spectrum.frames,)

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        return self.spectrum.transform(rate, ops)


@dataclass(frozen=True)
class StereoSpectrum(Spec):
    """Both channels of every `every`-th frame of the default `Spectrum`, up to `top_hz`.

    Shaped (frames, 2, bins, 2): left and right, then real and imaginary parts. The mono transform
    is their mean and is already there, so only the left channel takes an FFT. Any DC offset is
    still in the first two bins.
    """

    every: int = 1
    top_hz: float = 8000.0

    @property
    def needs_stereo(self) -> bool:
        return True

    def frequencies(self, rate: int) -> Array:
        frequencies = Spectrum().frequencies(rate)
        return frequencies[frequencies <= self.top_hz]

    def sources(self) -> tuple[Spec, ...]:
        return (_Transform(Spectrum()), _Pcm())

    def start(self, rate: int, ops: Arithmetic) -> Callable[[Array, Array], Array]:
        frames, bins = Spectrum().frames, len(self.frequencies(rate))
        cut = framer(frames.length(rate), frames.hop(rate) * self.every)
        transform = Spectrum().transform(rate, ops)
        first = 0

        def run(mid: Array, pcm: Array) -> Array:
            nonlocal first
            chosen, first = mid[first :: self.every, :bins], (first - len(mid)) % self.every
            left = transform(ops.samples(np.ascontiguousarray(cut(pcm)[..., 0])))[:, :bins]
            both = np.empty((len(left), 2, bins, 2), left.dtype)
            both[:, 0], both[:, 1] = left, 2 * chosen - left
            return both

        return run


@dataclass(frozen=True)
class LowBand(Spec):
    """The mono waveform below about 550 Hz, at 1200 Hz: 24 samples per frame of `Spectrum()`.

    It is put together from the lowest bins of that spectrum, which costs less than a filter.
    """

    RATE: ClassVar[int] = 1200
    HOP: ClassVar[int] = 24

    def sources(self) -> tuple[Spec, ...]:
        return (_Transform(Spectrum()),)

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        hop = self.HOP
        phases = np.pi * np.outer(np.arange(hop), np.arange(2 * hop)) / hop
        inverse = 2 * np.stack([np.cos(phases), -np.sin(phases)], axis=1)
        inverse[0] /= 2
        synthesise = ops.projection(inverse.reshape(2 * hop, 2 * hop) * np.sqrt(3 / 8))
        tail: Array | None = None

        def run(spectrum: Array) -> Array:
            # Hann windows at half overlap add up to 1.
            nonlocal tail
            frames = synthesise(spectrum[:, :hop].reshape(len(spectrum), 2 * hop))
            if not len(frames):
                return frames[:, :hop]
            if tail is None:
                tail = frames[:1, hop:0:-1]  # mirrored, so that a DC offset starts with no step
            earlier, tail = np.concatenate([tail, frames[:-1, hop:]]), frames[-1:, hop:].copy()
            samples: Array = frames[:, :hop] + earlier
            return samples

        return run


@dataclass(frozen=True)
class Beside(Spec):
    """The columns of two specs that have the same frames, for a plugin that needs both."""

    left: Spec
    right: Spec

    def sources(self) -> tuple[Spec, ...]:
        return (self.left, self.right)

    def start(self, rate: int, ops: Arithmetic) -> Callable[[Array, Array], Array]:
        return lambda left, right: np.concatenate([left, right], axis=1)


@dataclass(frozen=True)
class _Pcm(Spec):
    def start(self, rate: int, ops: Arithmetic) -> Stage:
        return lambda pcm: pcm
