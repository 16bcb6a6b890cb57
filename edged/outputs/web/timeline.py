"""An input's history, as the page and `/api/timeline` give it. Times are Unix seconds."""

import math
from collections import Counter, defaultdict
from datetime import date
from itertools import groupby
from typing import Any

from edged.journal import days
from edged.journal.history import History

DAY_SECONDS = 86_400
SLOTS = 720
_SHORTEST_VIEW_SECONDS = 600
_LEVEL_POINTS = 288
"""A day's chart gets one for every five minutes."""


def period(history: History, name: str, start: float, end: float, now: float) -> dict[str, Any]:
    """Scenes, sounds and levels. Each is a list that begins with a start and an end."""
    minutes_per_point = max(round((end - start) / _LEVEL_POINTS / 60), 1)
    points = history.level_points(name, start, end, 60 * minutes_per_point)
    return {
        "start": start,
        "end": end,
        "now": now,
        "scenes": [(span.start, span.end, span.scene) for span in history.spans(name, start, end)],
        "sounds": [
            (began, began + event.seconds, event.sound)
            for began, event in history.sounds(name, start, end)
        ],
        "levels": [(at.start, at.end, at.laeq, at.lafmax, at.unit) for at in points],
    }


def day(history: History, name: str, which: date, now: float) -> dict[str, Any]:
    """A day of the device's calendar, with its noise figures."""
    start, end = days.bounds(which)
    noise = days.noise(which, list(history.levels(name, start, end)))
    about = {"date": which, "noise": noise, "off": not history.enabled}
    return {**period(history, name, start, end, now), **about}


def last_day(history: History, name: str, now: float) -> dict[str, Any]:
    """The last `seconds`, up to a day, cut into `SLOTS` that each show their longest scene.

    `runs` holds (scene or None, slots), oldest first. `totals` holds (scene, seconds).
    """
    spans = list(history.spans(name, now - DAY_SECONDS, now))
    seconds = max(now - spans[0].start if spans else 0, _SHORTEST_VIEW_SECONDS)
    start, width = now - seconds, seconds / SLOTS
    slots: list[dict[str, float]] = [defaultdict(float) for _ in range(SLOTS)]
    totals: dict[str, float] = defaultdict(float)
    for span in spans:
        totals[span.scene] += span.end - span.start
        first, last = max(span.start - start, 0) / width, (span.end - start) / width
        for slot in range(int(first), min(math.ceil(last), SLOTS)):
            slots[slot][span.scene] += min(last, slot + 1) - max(first, slot)
    longest = (max(slot, key=slot.__getitem__, default=None) for slot in slots)
    return {
        "seconds": seconds,
        "runs": [(scene, len(list(run))) for scene, run in groupby(longest)],
        "totals": [(scene, round(total)) for scene, total in Counter(totals).most_common()],
    }
