"""The two ways in which the default classifier standardises summaries."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edged.dsp.arithmetic import Array
from edged.features import registry
from edged.model import world
from edged.plugin import Plugin

LIMIT = 3.0
"""Of the training audio's deviations. It keeps a few wild columns, as under hum, from deciding."""
LEAST_SCALE = 0.3
"""Of the world's deviation. A short lesson shows much less variation than the place has."""
_FOREIGN = 3.0
"""A median of this many deviations means that the prior is not of these numbers. That is so with
other weights in the backbone."""


@dataclass(frozen=True)
class Scaling:
    mean: Array
    scale: Array
    limit: float

    def __call__(self, x: Array) -> Array:
        z = ((x - self.mean) / self.scale).astype(np.float32, copy=False)
        return np.asarray(z.clip(-self.limit, self.limit, out=z))


@dataclass(frozen=True)
class Prior:
    """The world's prior for a model's columns. See `edged.model.world`.

    Columns that are not `known` to it are standardised by the training audio, and have no factors.
    """

    scaling: Scaling
    factors: Array
    decoys: Array
    known: Array

    @classmethod
    def of(cls, plugins: Mapping[str, Plugin], x: Array) -> "Prior":
        shipped = list(world.priors().values())
        mean, scale = np.nanmean(x, axis=0), _deviations(x)
        factors = np.zeros((len(mean), shipped[0].factors.shape[1]), np.float32)
        decoys, known = np.tile(mean, (len(shipped[0].decoys), 1)), np.zeros(len(mean), bool)
        for plugin, own in zip(plugins.values(), column_slices(plugins), strict=True):
            for prior in shipped:
                if prior.record == registry.record(plugin) and not _is_foreign(prior, mean[own]):
                    mean[own], scale[own], known[own] = prior.mean, prior.scale, True
                    factors[own], decoys[:, own] = prior.factors, prior.decoys
        return cls(Scaling(mean, scale, world.LIMIT), factors, decoys, known)

    def own_scaling(self, x: Array) -> Scaling:
        """By the training audio's mean and deviation."""
        least = LEAST_SCALE * self.scaling.scale * self.known
        return Scaling(np.nanmean(x, axis=0), np.hypot(_deviations(x), least), LIMIT)


def column_slices(plugins: Mapping[str, Plugin]) -> list[slice]:
    ends = np.cumsum([len(plugin.columns()) for plugin in plugins.values()]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _deviations(x: Array) -> Array:
    deviations = np.nanstd(x, axis=0, dtype=np.float64)
    return np.where(deviations > 1e-6 * np.nanmax(abs(x), axis=0), deviations, 1).astype(np.float32)


def _is_foreign(prior: world.PluginPrior, mean: Array) -> bool:
    return bool(np.median(abs(prior.standardise(mean))) > _FOREIGN)
