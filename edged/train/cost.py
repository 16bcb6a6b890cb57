"""What a model costs to run on this machine."""

import itertools
import time
from collections.abc import Sequence

from edged.features.pipeline import Pipeline
from edged.inputs.audio import open_audio
from edged.model.file import Model
from edged.train.extract import Recording

_BLOCKS = 16


def cpu_cost(model: Model, clip: Recording, features: Sequence[str] | None = None) -> float | None:
    """CPU milliseconds per second of the clip's audio, from PCM to scores. None if it has none."""
    if not clip.format:
        return None
    with open_audio(clip.entry.path, start=clip.entry.start, end=clip.entry.end) as audio:
        blocks = list(itertools.islice(audio.blocks, _BLOCKS))
    pipeline = Pipeline(
        model.select(features),
        audio.rate,
        audio.channels,
        window_seconds=model.info.window_seconds,
        keep_frames=model.info.per_frame,
    )
    costs = []
    for block in itertools.islice(itertools.cycle(blocks[:-1] or blocks), _BLOCKS):
        started = time.process_time()
        for window in pipeline.feed(block):
            model.score(window)
        costs.append((time.process_time() - started) * audio.rate / len(block))
    return 1000 * sorted(costs)[_BLOCKS // 2]
