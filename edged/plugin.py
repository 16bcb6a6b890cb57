"""The public contract of a feature plugin. `docs/plugins.md` is the guide."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, TypeAlias

import msgspec
import numpy as np
import pluggy

from edged.dsp.arithmetic import Arithmetic, Array, Stage
from edged.dsp.specs import Frames, Spec, Spectrum, StereoSpectrum, Waveform
from edged.dsp.statistics import moments

__all__ = [
    "Arithmetic",
    "Array",
    "Column",
    "Frames",
    "Plugin",
    "Response",
    "Spec",
    "Spectrum",
    "Stage",
    "StereoSpectrum",
    "Waveform",
    "hookimpl",
]

hookimpl = pluggy.HookimplMarker("edged")
"""Marks `edged_plugins() -> dict[str, type[Plugin]]` in a module of the `edged` entry points."""

Response: TypeAlias = Callable[[Array], Array]
"""A microphone's gain in dB at each given frequency in hertz."""


class Column(NamedTuple):
    """One feature. A model leaves it out when the input's bandwidth ends below `top_hz`."""

    name: str
    top_hz: float = 0.0


class Plugin(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Features per frame, and their summary over a window. The fields are its parameters."""

    revision: ClassVar[int] = 1
    """Rises whenever the same parameters give other numbers."""

    fixed_point: ClassVar[bool] = False
    """Whether `start` does all its arithmetic through `ops`, and so has an integer form."""

    keeps_time: ClassVar[bool] = False
    """Whether its frames date events, so that its stage must be given digital silence too.

    Other stages get the audio with such runs cut out. No summary includes them in either case.
    """

    def unavailable(self) -> str | None:
        """Why the plugin cannot run on this machine now, such as a missing file, or None."""
        return None

    def fingerprint(self) -> str:
        """Changes when something outside the parameters, such as weights, changes the numbers."""
        return ""

    def input(self) -> Spec:
        """What the stage of `start` is given."""
        return Spectrum()

    def frame_columns(self) -> list[Column]:
        """The columns of the stage's output."""
        raise NotImplementedError

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        """A stage, for one stream, from blocks of input to features shaped (frames, columns).

        It is causal, keeps state of a fixed size, and takes blocks of any length, even empty ones.
        """
        raise NotImplementedError

    def columns(self) -> list[Column]:
        """The columns of `summarise`."""
        return [
            Column(f"{name}.{statistic}", top_hz)
            for statistic in ("mean", "deviation")
            for name, top_hz in self.frame_columns()
        ]

    def summarise(self, frames: Array) -> Array:
        """One vector from the float32 features of a window of 2 s or more."""
        return np.concatenate(moments(frames))

    def colouring(self, response: Response) -> Array:
        """How far each summary column moves when the audio passes through `response`.

        The default classifier learns to discount such moves, so that a model holds up at another
        gain and on another microphone. Columns that are ratios do not move.
        """
        return np.zeros(len(self.columns()))
