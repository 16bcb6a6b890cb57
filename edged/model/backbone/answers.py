"""Ask the backbone about one step of audio."""

from typing import NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array
from edged.model.backbone import layout, mel
from edged.model.backbone.network import Network

LEVEL_DBFS = -30.0
"""Each step is brought to this level, so that the microphone's gain does not matter."""
QUIETEST_DBFS = -100.0
"""Anything fainter is silence, and is not raised all the way."""

_NO_COLUMNS = np.zeros((1, layout.EMBEDDING, 1, layout.COLUMNS), np.float32)


class Answer(NamedTuple):
    """What the network makes of 2 s.

    `inner` is the mean of each channel of each block. `columns` is the last layer over time, and
    its mean is the embedding. `peak_logits` are the highest logits of any 2 s that ends within
    this step, so that a sound across the step's start is heard whole.
    """

    inner: Array
    logits: Array
    columns: Array
    peak_logits: Array

    def alone(self) -> "Answer":
        """Without what the step before it added."""
        return self._replace(peak_logits=self.logits)

    def frame(self) -> Array:
        """As one vector, in the order of `layout`."""
        embedding = self.columns.mean(axis=-1).ravel()
        return np.concatenate([self.inner, self.logits, embedding, self.peak_logits])


def classify(network: Network, power: Array, earlier: Answer | None = None) -> Answer:
    """The answer to mel power as it is. `earlier` is that to the step just before."""
    earlier_columns = (earlier.columns if earlier else _NO_COLUMNS)[..., 1:]
    inner, columns, logits = network.run(
        {"mel": mel.network_input(power), "earlier_columns": earlier_columns}
    )
    logits = logits.reshape(layout.CLASSES, layout.COLUMNS).T.copy()
    answer = Answer(inner.ravel(), logits[-1].copy(), columns, logits.max(axis=0))
    return answer if earlier else answer.alone()


def describe(network: Network, samples: Array, rate: int, earlier: Answer | None = None) -> Answer:
    """The answer to 2 s of mono float32 samples, whatever their level and DC offset."""
    front_end = mel.front_end(rate)
    power = front_end.power(samples - samples.mean())
    mean_square = max(front_end.mean_square(power), 10 ** (QUIETEST_DBFS / 10))
    power *= 10 ** (LEVEL_DBFS / 10) / mean_square
    return classify(network, power, earlier)
