"""Dated messages, for filling a journal without a daemon."""

import json
import resource
from contextlib import closing, contextmanager

from edged.base.clock import iso
from edged.base.messages import Levels, SceneEvent, SoundEvent, State
from edged.base.step import STEP_SECONDS
from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal

OCTAVES = ("31.5", "63", "125", "250", "500", "1000", "2000", "4000", "8000", "16000")


def state(at, scene):
    return State(
        time=iso(at),
        scene=scene,
        confidence=0.9,
        scores={},
        since=iso(at),
        level_dbfs=-40.0,
        model="test",
        best=scene,
        reason=None,
    )


def scene_event(at, scene):
    return SceneEvent(time=iso(at), scene=str(scene), previous=None, previous_seconds=None)


def sound(at, name="dog", seconds=2.0):
    return SoundEvent(time=iso(at), sound=name, seconds=seconds, confidence=0.8, peak_dbfs=-20.0)


def levels(at, laeq=-40.0, **changes):
    others = {"lceq": 3, "lzeq": 4, "lafmax": 9, "lafmin": -6, "lcpeak": 20, "la10": 2, "la50": -1}
    fields = {name: round(laeq + more, 1) for name, more in {**others, "la90": -4}.items()}
    fields |= {"octaves": {band: round(laeq - 8, 1) for band in OCTAVES}, "unit": "dBFS"}
    fields |= {"seconds": 60.0, "clipped": False, "narrow_band": False}
    return Levels(time=iso(at), laeq=laeq, **fields | changes)


def hear(output, start, *scenes):
    """Give the states of (scene, seconds) pairs that follow each other. Returns when they end."""
    for scene, seconds in scenes:
        for offset in range(0, seconds, STEP_SECONDS):
            output.take(state(start + offset, scene))
        start += seconds
    output.take(state(start, scenes[-1][0]))
    return start


@contextmanager
def recording(state_dir, name="hall", key="", deliver=False, keep_days=36_500, **settings):
    """An input's output. All that it took is in the file when the block ends."""
    with closing(Journal(state_dir, HistorySettings(keep_days=keep_days, **settings))) as journal:
        yield journal.input(key, name, deliver)


def drain(journal, outbox, topic="event"):
    """Acknowledge and return all that waits on one topic."""
    events = []
    journal.sync()
    while outbox.waiting(topic):
        assert outbox.oldest(topic), f"events wait, but none is offered: {journal.problem}"
        while pending := outbox.oldest(topic):
            events.append(json.loads(pending.payload))
            outbox.acknowledge(topic, pending.position)
        journal.sync()
    return events


@contextmanager
def full_disk(room=0):
    """This process can write to no file beyond its first `room` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
