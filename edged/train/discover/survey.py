"""One recording as stretches of sound that can be compared. This is the work of each process."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from edged.analysers.scene.decision import judge_recording
from edged.analysers.sounds.taught import BACKBONE
from edged.archive.times import clock_time, start_time
from edged.base.labels import RESERVED
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline, Window, check_plugin_errors
from edged.features.recipes import load_recipe
from edged.inputs.audio import open_audio
from edged.inputs.recording import windows_of
from edged.model import world
from edged.model.file import Model
from edged.plugin import Plugin
from edged.teach import describe
from edged.teach.grouping import points
from edged.teach.stretches import stretches

_SHORTEST_SECONDS = STEP_SECONDS - 0.01
"""One step, give or take rounding."""


@dataclass(frozen=True)
class Survey:
    """Each array has a row per stretch. `spans` holds its start and end, in seconds.

    `class_scores` are the backbone's, if it is installed. `guesses` are the starter's labels.
    """

    started: str | None
    spans: Array
    points: Array
    class_scores: Array | None
    guesses: list[str | None]

    def follows(self) -> Array:
        """Whether each stretch begins where the one before it ends."""
        return np.append(False, self.spans[1:, 0] == self.spans[:-1, 1])


@cache
def _plugins() -> dict[str, Plugin]:
    return {
        name: plugin for name, plugin in load_recipe().plugins.items() if name in world.priors()
    }


def _setup() -> str:
    return ", ".join(f"{name} {p.revision} {p.fingerprint()}" for name, p in _plugins().items())


@dataclass(frozen=True)
class Surveyor:
    """`setup` is what results depend on, so that those of another setup are never mixed in."""

    zone: tzinfo | None = None
    setup: str = field(default_factory=_setup)

    def __call__(self, path: Path) -> Survey:
        if _setup() != self.setup:
            raise EdgedError(f"the run began with {self.setup}, but this worker has {_setup()}.")
        with open_audio(path) as audio:
            pipeline = Pipeline(
                _plugins(),
                audio.rate,
                audio.channels,
                window_seconds=STEP_SECONDS,
                keep_frames=True,
                skip_padding=True,
            )
            found = list(_stretches(windows_of(audio, pipeline)))
        if not found:
            raise EdgedError("it holds only zeros. Check the recorder's input.")
        windows = [window for _, window in found]
        columns = {name: np.array([w.summaries[name] for w in windows]) for name in _plugins()}
        scores = describe.class_scores(columns[BACKBONE]) if BACKBONE in columns else None
        return Survey(
            started=clock_time(start_time(path, self.zone), 0),
            spans=np.array([(start, window.end) for start, window in found], np.float64),
            points=points(columns).astype(np.float16),
            class_scores=None if scores is None else scores.astype(np.float16),
            guesses=_guesses(windows),
        )


def _stretches(steps: Iterable[Window]) -> Iterator[tuple[float, Window]]:
    """Each stretch's start, and its window. Zeros belong to none."""
    start = 0.0
    for has_sound, run in groupby(map(_checked, steps), lambda step: step.signal.has_sound):
        for number, window in enumerate(stretches(run, _plugins()) if has_sound else run):
            if number == 0:  # padding before it may have been skipped
                start = max(start, window.end - window.seconds)
            if has_sound and window.end - start >= _SHORTEST_SECONDS:
                yield start, window
            start = window.end


def _checked(step: Window) -> Window:
    check_plugin_errors([step])
    return step


@cache
def _starter() -> Model:
    return Model.load("starter")


def _guesses(windows: list[Window]) -> list[str | None]:
    verdicts = (judge_recording(_starter(), [window]) for window in windows)
    return [v.scene if v and v.scene not in RESERVED else None for v in verdicts]
