"""Plain words for a group of sound: how long, when, and what it sounds like."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from edged.analysers.sounds.names import CLASSES
from edged.dsp.arithmetic import Array
from edged.model.backbone import layout

_LIKELY = 0.12
"""The mean score at which a class is worth a mention."""
_VAGUE = re.compile(
    r"Vehicle$|Animal$|Boat, |Domestic animals|Wild animals|Inside, |Outside, |Field recording|"
    r"Environmental noise|Sound effect|Liquid$|Water$|Musical instrument|Narration|.*ale speech"
)
"""Classes that the backbone gives to almost any noise, or that only repeat a plainer one."""
_OUR_NAMES = {theirs: ours for ours, classes in CLASSES.items() for theirs in classes}
_PARTS_OF_DAY = ("night", "morning", "afternoon", "evening")
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_USUAL_SHARE = 0.7


def class_scores(audioset_summaries: Array) -> Array:
    """Each AudioSet class's score, from 0 to 1, for each row of the plugin's summaries."""
    return np.asarray(0.5 + 0.5 * np.tanh(audioset_summaries[..., layout.LOGITS] / 2))


def sounds_like(mean_scores: Array, count: int = 2) -> list[str]:
    """The likeliest sounds in a mean of `class_scores`, such as ["frying", "running water"]."""
    names: list[str] = []
    for index in np.argsort(-mean_scores):
        name = layout.class_names()[index]
        if mean_scores[index] < _LIKELY or len(names) == count:
            break
        plain = re.split(r", | \(", _OUR_NAMES.get(name, name))[0].replace("_", " ").lower()
        repeats = any(plain in other or other in plain for other in names)
        if not (_VAGUE.match(name) or repeats):
            names.append(plain)
    return names


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 120:
        return f"{minutes / 60:.0f} hours"
    return "1 minute" if minutes <= 1 else f"{minutes} minutes"


def when(spans: Sequence[tuple[float, float]]) -> str:
    """Such as "on three evenings", in local time, from spans of Unix time."""
    heard: Counter[tuple[str, int]] = Counter()
    for start, end in spans:
        for minute in range(int(start), int(end) + 1, 60):
            time = datetime.fromtimestamp(minute).astimezone()
            # The parts begin at 23:00, 5:00, 11:00 and 17:00, and a night counts as one.
            time += timedelta(hours=1)
            heard[_PARTS_OF_DAY[time.hour // 6], time.toordinal()] += 1
    by_part = {part: [n for (p, _), n in heard.items() if p == part] for part in _PARTS_OF_DAY}
    part = max(by_part, key=lambda name: sum(by_part[name]))
    if sum(by_part[part]) >= _USUAL_SHARE * heard.total():
        return f"on {_counted(len(by_part[part]), part)}"
    return f"at various times on {_counted(len({day for _, day in heard}), 'day')}"


def _counted(count: int, noun: str) -> str:
    number = _NUMBERS[count] if count < len(_NUMBERS) else str(count)
    return f"{number} {noun}{'' if count == 1 else 's'}"
