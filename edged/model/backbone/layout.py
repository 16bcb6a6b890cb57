"""The shape of `mn04_as`: a MobileNetV3-Large at 0.4 of its width (Schmid et al., 2023)."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Block(NamedTuple):
    """An inverted residual block. `gate` is the width of its squeeze-and-excitation, or 0."""

    expanded: int
    kernel: int
    stride: int
    gate: int
    channels: int
    hard_swish: bool


STEM_CHANNELS = 8
BLOCKS = (
    Block(8, 3, 1, 0, 8, False),
    Block(24, 3, 2, 0, 16, False),
    Block(32, 3, 1, 0, 16, False),
    Block(32, 5, 2, 8, 16, False),
    Block(48, 5, 1, 16, 16, False),
    Block(48, 5, 1, 16, 16, False),
    Block(96, 3, 2, 0, 32, True),
    Block(80, 3, 1, 0, 32, True),
    Block(72, 3, 1, 0, 32, True),
    Block(72, 3, 1, 0, 32, True),
    Block(192, 3, 1, 48, 48, True),
    Block(272, 3, 1, 72, 48, True),
    Block(272, 5, 2, 72, 64, True),
    Block(384, 5, 1, 96, 64, True),
    Block(384, 5, 1, 96, 64, True),
)
EMBEDDING = 384
HIDDEN = 512
CLASSES = 527

INNER = slice(0, sum(block.channels for block in BLOCKS))
LOGITS = slice(INNER.stop, INNER.stop + CLASSES)
EMBEDDED = slice(LOGITS.stop, LOGITS.stop + EMBEDDING)
PEAK_LOGITS = slice(EMBEDDED.stop, EMBEDDED.stop + CLASSES)
FRAME_WIDTH = PEAK_LOGITS.stop
"""Where things are in a frame of the `audioset` plugin. Its summary ends with the logits."""

MEL_BANDS = 128
MEL_FRAMES = 200
"""The network hears 2 s at a time, as frames 10 ms apart."""
ROWS, COLUMNS = 4, 7
"""What is left of the bands and frames at the last layer."""


@cache
def class_names() -> tuple[str, ...]:
    """AudioSet's classes, in the order of the logits."""
    lines = (files(__package__) / "classes.txt").read_text("utf-8").splitlines()
    return tuple(line for line in lines if not line.startswith("#"))
