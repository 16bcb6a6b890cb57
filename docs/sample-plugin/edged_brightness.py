"""A sample plugin: how bright the sound is."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from edged.plugin import Arithmetic, Column, Plugin, Stage, hookimpl


class Brightness(Plugin, frozen=True):
    """The level between `split_hz` and 7 kHz, in dB over the level below."""

    revision: ClassVar[int] = 1
    fixed_point: ClassVar[bool] = True  # all arithmetic goes through `ops`

    split_hz: Annotated[float, Meta(ge=100, le=6000)] = 1000.0

    def frame_columns(self) -> list[Column]:
        return [Column("brightness", top_hz=7000)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        hz = self.input().frequencies(rate)
        bands = np.column_stack([hz < self.split_hz, (hz >= self.split_hz) & (hz < 7000)])
        sum_bands = ops.projection(bands.astype(float))
        return lambda power: np.diff(ops.decibels(sum_bands(power)))


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"brightness": Brightness}
