"""A file's features as named arrays, for analysis and as test vectors."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from edged import __version__
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.fixed import FEATURE_Q, SAMPLE_Q, Fixed
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Pipeline, Window, check_plugin_errors
from edged.features.recipes import Recipe
from edged.inputs.recording import open_recording, windows_of
from edged.plugin import Plugin

log = logging.getLogger(__name__)


def export_features(path: Path, recipe: Recipe, numerics: Numerics) -> dict[str, Array]:
    """The arrays that docs/classify.md lists."""
    digest, samples, fixed = hashlib.sha256(), 0, numerics == "fixed"

    def noted(blocks: Iterator[Array]) -> Iterator[Array]:
        nonlocal samples
        for block in blocks:
            samples += len(block)
            if fixed:
                pcm = Fixed().samples(block) >> (SAMPLE_Q - 15)
                digest.update(pcm.astype("<i2").tobytes())
            yield block

    with open_recording(path) as audio:
        pipeline = Pipeline(
            recipe.plugins,
            audio.rate,
            audio.channels,
            numerics=numerics,
            window_seconds=recipe.window_seconds,
            keep_frames=True,
        )
        stream = windows_of(replace(audio, blocks=noted(audio.blocks)), pipeline)
        windows = [replace(window, frames={}) for window in stream]
        arrays = _arrays(recipe, windows)
    info = {
        "edged": __version__,
        "numerics": numerics,
        "window_seconds": recipe.window_seconds,
        "plugins": {name: registry.record(plugin) for name, plugin in recipe.plugins.items()},
        "input": {"rate": audio.rate, "channels": audio.channels, "samples": samples}
        | ({"format": "int16, little-endian, interleaved"} if fixed else {})
        | ({"sha256": digest.hexdigest()} if fixed else {}),
    }
    arrays["info"] = np.array(json.dumps(msgspec.to_builtins(info)))
    return arrays | ({"q": np.array(FEATURE_Q)} if fixed else {})


def _arrays(recipe: Recipe, windows: Sequence[Window]) -> dict[str, Array]:
    check_plugin_errors(windows)
    arrays: dict[str, Array] = {}
    absent = []
    for name, plugin in recipe.plugins.items():
        if own := [window for window in windows if name in window.summaries]:
            arrays |= _plugin_arrays(name, plugin, own)
        else:
            absent.append(name)
    if absent:
        why = f"{', '.join(absent)} needs true stereo, and this is: {windows[-1].signal.layout}."
        if not arrays:
            raise EdgedError(f"{why} Choose another plugin or file.")
        log.warning("%s It is left out.", why)
    return arrays


def _plugin_arrays(name: str, plugin: Plugin, windows: Sequence[Window]) -> dict[str, Array]:
    frames = np.concatenate([window.new_frames[name] for window in windows])
    steps = [
        np.linspace(w.end, (np.ceil(w.end / STEP_SECONDS) - 1) * STEP_SECONDS, count, False)[::-1]
        for w in windows
        if (count := len(w.new_frames[name]))
    ]
    return {
        f"{name}.frames": frames.astype(np.int32) if frames.dtype.kind == "i" else frames,
        f"{name}.frame_columns": np.array([column.name for column in plugin.frame_columns()]),
        f"{name}.frame_times": np.concatenate([[], *steps]),
        f"{name}.summaries": np.array([window.summaries[name] for window in windows]),
        f"{name}.columns": np.array([column.name for column in plugin.columns()]),
        f"{name}.times": np.array([window.end for window in windows]),
    }
