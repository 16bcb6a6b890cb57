"""How the sound is spread over frequency, and how it moves in time."""

from typing import ClassVar

import numpy as np

from edged.dsp.filterbank import mel_edges, triangles
from edged.plugin import Arithmetic, Array, Column, Plugin, Response, Spectrum, Stage, hookimpl

EDGES = mel_edges(0, 19000, 32)


class Texture(Plugin, frozen=True):
    """Levels in dB per band."""

    fixed_point: ClassVar[bool] = True

    def frame_columns(self) -> list[Column]:
        return [Column(f"level{EDGES[b + 1]:.0f}", float(EDGES[b + 2])) for b in range(32)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        bands = ops.projection(triangles(Spectrum().frequencies(rate), EDGES))
        return lambda power: ops.decibels(bands(power))

    def colouring(self, response: Response) -> Array:
        return np.concatenate([response(EDGES[1:-1]), np.zeros(32)])


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"texture": Texture}
