"""What the world sounds like to the default plugins, from openly licensed recordings.

Summaries are standardised by the world's mean and deviation. Their covariance is then taken to be
`factors @ factors.T` plus the identity. The factors are the usual ways in which sound varies, such
as with gain, with the microphone and from one moment to the next, and so say little of the place.
Any subset of the columns has the same form, so one prior serves every choice of plugins.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np

from edged.dsp.arithmetic import Array
from edged.features import stored
from edged.features.registry import PluginRecord

FILE = "world.msgpack"
LIMIT = 4.0
"""Standardised values are held within this, so that one wild column cannot decide."""


class PluginPrior(msgspec.Struct, frozen=True):
    """`mean` and `scale` are shaped (columns,), and `factors` (columns, factors).

    `decoys`, shaped (decoys, columns), are the summaries of sounds that are no place at all, such
    as plain noise and tones.
    """

    record: PluginRecord
    mean: Array
    scale: Array
    factors: Array
    decoys: Array

    def standardise(self, summaries: Array) -> Array:
        return np.asarray(((summaries - self.mean) / self.scale).clip(-LIMIT, LIMIT))


@cache
def priors() -> dict[str, PluginPrior]:
    """By the plugins' names in the default recipe."""
    return stored.decode((files("edged_models") / FILE).read_bytes(), dict[str, PluginPrior])


def whiten(summaries: Mapping[str, Array]) -> Array:
    """The default recipe's summaries, each (windows, columns), where all directions count alike.

    Windows of one place then point the same way, so compare them by their cosine. Plugins that the
    prior lacks, such as `binaural`, are passed over. Results compare only for the same plugins.
    """
    names = tuple(name for name in priors() if name in summaries)
    z = np.concatenate([priors()[name].standardise(summaries[name]) for name in names], axis=-1)
    directions, shrinkage = _whitening(names)
    return np.asarray(z - (z @ directions * shrinkage) @ directions.T, np.float32)


@cache
def _whitening(names: tuple[str, ...]) -> tuple[Array, Array]:
    """The principal directions of these plugins' factors, and the share of each to take away."""
    factors = np.vstack([priors()[name].factors for name in names]).astype(np.float32)
    directions, deviations, _ = np.linalg.svd(factors, full_matrices=False)
    return directions, 1 - 1 / np.sqrt(1 + deviations**2)
