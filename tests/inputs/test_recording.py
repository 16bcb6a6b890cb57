import numpy as np
import pytest

from edged.inputs.audio import Audio
from edged.inputs.recording import unpadded

RATE = 100


def runs(*seconds):
    """Zeros and sound by turns, starting with zeros. Only the right channel sounds."""
    parts = [np.full((round(s * RATE), 2), [0, n % 2], np.float32) for n, s in enumerate(seconds)]
    return np.concatenate(parts)


@pytest.mark.parametrize("block", [7, 200])
@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ((3, 5, 4), (0, 5)),
        ((0.05, 5, 0.05), (0.05, 5, 0.05)),
        ((0, 1, 9, 1, 10, 1), (0, 1, 9, 2)),
        ((3, 0.5), (0, 0.5, 1.5)),
        ((0.5, 1), (0, 1, 0.5)),
        ((30,), (2,)),
    ],
)
def test_padding_and_long_pauses_are_cut(given, kept, block):
    pcm = runs(*given)
    blocks = (pcm[start : start + block] for start in range(0, len(pcm), block))
    found = np.concatenate([*unpadded(Audio(RATE, 2, blocks, "pcm")).blocks])
    assert np.array_equal(found, runs(*kept))
