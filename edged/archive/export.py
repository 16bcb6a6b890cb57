"""A file's features as named arrays, for analysis and as test vectors."""

import hashlib
import json
import logging
import math
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import BinaryIO

import msgspec
import numpy as np

from edged import __version__
from edged.archive.formats import csv_lines
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.fixed import FEATURE_Q, SAMPLE_Q, Fixed
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Pipeline, Window, check_plugin_errors
from edged.features.recipes import Recipe
from edged.inputs.audio import Audio
from edged.inputs.recording import windows_of

log = logging.getLogger(__name__)


def export_features(audio: Audio, recipe: Recipe, numerics: Numerics) -> dict[str, Array]:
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

    pipeline = Pipeline(
        recipe.plugins,
        audio.rate,
        audio.channels,
        numerics=numerics,
        window_seconds=recipe.window_seconds,
        keep_frames=True,
        mend=False,
    )
    arrays = _arrays(recipe, windows_of(replace(audio, blocks=noted(audio.blocks)), pipeline))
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


def write_archive(arrays: Mapping[str, Array], file: BinaryIO) -> None:
    """As `numpy.savez` does, but without its copies."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = np.lib.format.header_data_from_array_1_0(array)
                np.lib.format.write_array_header_1_0(member, header)
                member.write(array.reshape(-1).view(np.uint8).data)


def write_table(arrays: Mapping[str, Array], file: BinaryIO) -> None:
    """CSV with a row for each window. A plugin's cells are empty where it did not run."""
    names = [key.removesuffix(".times") for key in arrays if key.endswith(".times")]
    titles = [f"{name}.{column}" for name in names for column in arrays[f"{name}.columns"]]
    file.write(csv_lines([["time", *titles]]).encode())
    summaries = [
        dict(zip(arrays[f"{name}.times"].tolist(), arrays[f"{name}.summaries"], strict=True))
        for name in names
    ]
    blanks = [[""] * len(arrays[f"{name}.columns"]) for name in names]
    for time in sorted(set().union(*summaries)):
        cells = [str(time)]
        for by_time, blank in zip(summaries, blanks, strict=True):
            cells += map(str, by_time.get(time, blank))
        file.write(f"{','.join(cells)}\r\n".encode())


def _arrays(recipe: Recipe, windows: Iterable[Window]) -> dict[str, Array]:
    rows: defaultdict[str, _Rows] = defaultdict(_Rows)
    for window in windows:
        check_plugin_errors([window])
        step_start = (math.ceil(window.end / STEP_SECONDS) - 1) * STEP_SECONDS
        for name, summary in window.summaries.items():
            frames = window.new_frames[name]
            frame_times = np.linspace(window.end, step_start, len(frames), endpoint=False)[::-1]
            kind = np.int32 if frames.dtype.kind == "i" else frames.dtype
            rows[f"{name}.frames"].extend(frames.astype(kind, copy=False))
            rows[f"{name}.frame_times"].extend(frame_times)
            rows[f"{name}.summaries"].extend(summary[None])
            rows[f"{name}.times"].extend(np.array([window.end]))
    arrays: dict[str, Array] = {}
    for name, plugin in recipe.plugins.items():
        if f"{name}.times" in rows:
            arrays |= {
                f"{name}.frames": rows[f"{name}.frames"].array(),
                f"{name}.frame_columns": np.array([c.name for c in plugin.frame_columns()]),
                f"{name}.frame_times": rows[f"{name}.frame_times"].array(),
                f"{name}.summaries": rows[f"{name}.summaries"].array(),
                f"{name}.columns": np.array([column.name for column in plugin.columns()]),
                f"{name}.times": rows[f"{name}.times"].array(),
            }
    if absent := [name for name in recipe.plugins if f"{name}.times" not in rows]:
        why = f"{', '.join(absent)} needs true stereo, and this is: {window.signal.layout}."
        if not arrays:
            raise EdgedError(f"{why} Choose another plugin or file.")
        log.warning("%s It is left out.", why)
    return arrays


class _Rows:
    """An array that grows in place. Joining its parts at the end would need twice the memory."""

    def __init__(self) -> None:
        self._content = bytearray()

    def extend(self, rows: Array) -> None:
        self._dtype, self._shape = rows.dtype, rows.shape[1:]
        self._content += rows.tobytes()

    def array(self) -> Array:
        return np.frombuffer(self._content, self._dtype).reshape(-1, *self._shape)
