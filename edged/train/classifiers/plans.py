"""Which heads the default classifier makes, and which columns each one reads."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.availability import is_optional
from edged.model.info import Head
from edged.plugin import Plugin
from edged.train.classifiers.table import CLEAN, OTHER_MICROPHONE, Table

TIERS_HZ = (19_000, 14_500, 7_000, 4_750)
TELEPHONE_HZ = 3_000
FAIR_SHARE = 0.5
"""A band or a column can tell labels apart only if this much of every label's audio has it."""
_ALIKE = 0.9


@dataclass(frozen=True)
class HeadPlan:
    """`columns` is a mask of those that the head reads."""

    head: Head
    columns: Array


def plugin_sets(plugins: Mapping[str, Plugin]) -> list[tuple[str, ...]]:
    """The choices of plugins that get a head of their own. Any other fuses single plugins' heads.

    They are: all plugins; those that work in mono; the same two without the optional plugins, and
    then also with any one more switched off; and each plugin alone.
    """
    mono = tuple(name for name, plugin in plugins.items() if not plugin.input().needs_stereo)
    sets = [tuple(plugins), mono]
    for full in (tuple(plugins), mono):
        always = tuple(name for name in full if not is_optional(plugins[name]))
        sets += [always, *(tuple(name for name in always if name != off) for off in always)]
    sets += [(name,) for name in plugins]
    return [names for names in dict.fromkeys(sets) if names]


def plan_heads(plugins: Mapping[str, Plugin], table: Table, lowest_hz: float) -> list[HeadPlan]:
    """Widest in band first, and within a band from the most plugins to the fewest."""
    owners = np.array([name for name, plugin in plugins.items() for _ in plugin.columns()])
    tops = np.array([column.top_hz for plugin in plugins.values() for column in plugin.columns()])
    wanted = (tops == 0) | (tops > lowest_hz)
    recorded = table[table.whole & (table.condition == CLEAN)]
    tiers = _tiers(recorded, tops.max())
    if TELEPHONE_HZ not in tiers and _has_telephone_copies(table):
        tiers.append(TELEPHONE_HZ)
    plans = []
    for tier in tiers:
        for names in plugin_sets(plugins):
            own = wanted & np.isin(owners, names)
            if (in_band := own & (tops <= tier + 1)).any():
                plans.append(HeadPlan(Head(names, tier), in_band))
            elif tier == tiers[0] and own.any() and _alike(recorded, tops[own].max()):
                plans.append(HeadPlan(Head(names, tier), own))
    if not plans:
        raise EdgedError(
            "no feature lies in the band that the audio of every label reaches. "
            "Add a plugin, such as texture, or lower the classifier's lowest_hz."
        )
    return plans


def _tiers(recorded: Table, read_hz: float) -> list[int]:
    """Each bandwidth that a fair share of every label reaches, and that adds columns."""
    tiers = []
    for tier, narrower in zip(TIERS_HZ, (*TIERS_HZ[1:], -1), strict=True):
        reach = np.bincount(recorded.truth, recorded.bandwidth_hz >= tier)
        if read_hz > narrower + 1 and (reach / np.bincount(recorded.truth)).min() >= FAIR_SHARE:
            tiers.append(tier)
    return tiers or [TELEPHONE_HZ]


def _has_telephone_copies(table: Table) -> bool:
    """Whether every label has been heard through a camera that narrow."""
    narrow = (table.condition == OTHER_MICROPHONE) & (table.bandwidth_hz < TIERS_HZ[-1])
    return set(table.truth[narrow]) == set(table.truth)


def _alike(recorded: Table, read_hz: float) -> bool:
    """Whether columns that read past the widest tier may be used all the same.

    They may if all labels are about as narrow there. If not, they would learn the sample rate.
    """
    labels = np.unique(recorded.truth)
    widths = [np.median(recorded.bandwidth_hz[recorded.truth == label]) for label in labels]
    return bool(min(widths) >= _ALIKE * min(max(widths), read_hz))
