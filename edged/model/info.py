"""The metadata of a model file, and how a window becomes the inputs of its graph.

The graph takes `features`: the plugins' summaries side by side, shaped (1, columns), with zeros
for plugins that are off; or, if `per_frame`, one plugin's frames, shaped (frames, columns). It may
also take `heads`, a weight for each head, and the window's `seconds` and `level` in dBFS, each
shaped (1,). It gives `probabilities`, shaped (1, labels), and may give `novelty`, which passes 1
for unfamiliar sound.
"""

from collections.abc import Collection
from typing import Annotated, Any

import msgspec
import numpy as np

from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.features.registry import PluginRecord

FORMAT = 2
"""Format 1 differs only in that its graphs never take `level`."""
TRAINER = 2
"""Rises whenever training improves so much that taught models should be trained again."""
FORMAT_KEY = "edged.format"
INFO_KEY = "edged.info"
CHECKSUM_KEY = "edged.sha256"
BLANK_CHECKSUM = "-" * 64
"""The checksum is that of the whole file with this in its place."""


class Head(msgspec.Struct, frozen=True):
    """A classifier in the graph, for these plugins and input at least this wide."""

    plugins: tuple[str, ...]
    bandwidth_hz: float = 0.0


class Accuracy(msgspec.Struct, frozen=True):
    """A measured share of right answers. `method` says how, as a phrase for the user."""

    value: float
    method: str
    optimistic: bool = False
    confusions: tuple[tuple[str, str, float], ...] = ()
    """(true label, label given instead, share of the true label), worst first."""


class SelfTest(msgspec.Struct, frozen=True):
    """Inputs of the graph, and the probabilities that they gave in training."""

    inputs: dict[str, list[Any]]
    probabilities: list[float]


class ModelInfo(msgspec.Struct, frozen=True, kw_only=True):
    recipe: str
    labels: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    plugins: dict[str, PluginRecord]
    widths: dict[str, int]
    """How many columns of `features` each plugin fills, in order."""
    heads: Annotated[tuple[Head, ...], msgspec.Meta(min_length=1)]
    window_seconds: Annotated[int, msgspec.Meta(ge=2, le=60, multiple_of=2)]
    per_frame: bool
    min_confidence: float
    silence_dbfs: float
    label_bandwidth_hz: tuple[float, ...]
    """For each label, a bandwidth that is enough to name it, even if its head asks for more."""
    trainer: int = 1
    self_test: SelfTest | None = None
    accuracy: Accuracy | None = None
    trained_on: tuple[str, ...] = ()
    """Digests of the training recordings."""

    def heads_for(self, plugins: Collection[str], bandwidth_hz: float) -> list[int]:
        """The head made for just these plugins, else those made for each alone, to be fused.

        They are the widest that the input fills, or failing that the narrowest.
        """
        tiers = {head.bandwidth_hz for head in self.heads}
        for tier in sorted(tiers, key=lambda hz: (hz > bandwidth_hz, abs(hz - bandwidth_hz))):
            usable = {
                index: head.plugins
                for index, head in enumerate(self.heads)
                if head.bandwidth_hz == tier and all(name in plugins for name in head.plugins)
            }
            for size in (len(plugins), 1):
                if chosen := [index for index, names in usable.items() if len(names) == size]:
                    return chosen
        return []

    def inputs(self, window: Window) -> dict[str, Array] | None:
        """The graph's inputs, or None if no head works with the plugins that `window` has."""
        present = [name for name in self.widths if name in window.summaries]
        chosen = self.heads_for(present, window.signal.bandwidth_hz)
        if not chosen:
            return None
        heads = np.zeros(len(self.heads), np.float32)
        heads[chosen] = 1 / len(chosen)
        if self.per_frame:
            features = window.frames[present[0]]
        else:
            parts = [
                window.summaries[name] if name in present else np.zeros(width, np.float32)
                for name, width in self.widths.items()
            ]
            features = np.concatenate(parts)[None]
        seconds, level = np.array([[window.seconds], [window.signal.level_dbfs]], np.float32)
        return {"features": features, "heads": heads, "seconds": seconds, "level": level}
