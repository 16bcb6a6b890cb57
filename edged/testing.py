"""Conformance checks for feature plugins. `check_plugin` runs them all.

Each check takes a plugin, a sample rate and the numerics, and raises `AssertionError` with what is
wrong, so it fits any test runner.
"""

import gc
import sys
from collections.abc import Iterable
from itertools import cycle, islice
from types import BuiltinFunctionType, FunctionType, ModuleType

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array, Stage
from edged.dsp.frontend import FrontEnd, Numerics, arithmetic
from edged.features.pipeline import FIXED_RATES, Pipeline
from edged.plugin import Plugin, Spec

TOLERANCE = 1e-3
"""How far float32 frames may move with the block size, as a share of each column's largest size."""

FIXED_TOLERANCE = 0.02
"""The same, for the mean gap between integer and float32 frames."""

_ODD_SIZES = (1, 0, 7, 2, 131, 0, 1021, 30)


def stream(plugin: Plugin, rate: int, numerics: Numerics = "float32") -> Stage:
    """A stage from PCM, shaped (samples, channels), to the plugin's frames."""
    ops = arithmetic(numerics)
    front_end, stage = FrontEnd([plugin.input()], rate, ops), plugin.start(rate, ops)
    return lambda pcm: stage(front_end.process(pcm)[0])


def _require(holds: bool | np.bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def _sound(rate: int, seconds: int = STEP_SECONDS) -> Array:
    """int16 stereo noise that swells and fades, partly alike in both channels."""
    noise = np.random.default_rng(0).normal(0, 2000, (seconds * rate, 2))
    swell = 1.1 + np.sin(np.arange(len(noise)) * (9 / rate))
    return np.asarray((noise + 2 * noise[:, :1]) * swell[:, None] / 2, np.int16)


def _cut(array: Array, sizes: Iterable[int]) -> list[Array]:
    ends = np.cumsum(list(islice(cycle(sizes), 400)))
    return np.split(array, ends[ends < len(array)])


def _require_same(found: Array, expected: Array, numerics: Numerics, what: str) -> None:
    _require(found.shape == expected.shape, f"{what}: shape {found.shape}, not {expected.shape}")
    allowed = 0 if numerics == "fixed" else TOLERANCE * np.abs(expected).max(axis=0)
    _require((np.abs(found - expected) <= allowed).all(), f"{what}: the frames differ")


def check_columns(plugin: Plugin, rate: int = 48000, numerics: Numerics = "float32") -> None:
    """Frames, summary and colouring are as wide as the columns, whose names are unique."""
    frames = arithmetic(numerics).real(stream(plugin, rate, numerics)(_sound(rate)))
    frame_columns, columns = plugin.frame_columns(), plugin.columns()
    _require(len(frames) > 0, f"{STEP_SECONDS} s of audio gave no frame")
    _require(
        frames.shape[1:] == (len(frame_columns),),
        f"frames are shaped {frames.shape}, for {len(frame_columns)} frame columns",
    )
    results = {"summarise": plugin.summarise(frames), "colouring": plugin.colouring(np.ones_like)}
    for method, values in results.items():
        shape = np.shape(values)
        _require(shape == (len(columns),), f"{method} gives {shape}, for {len(columns)} columns")
    for group in (frame_columns, columns):
        _require(len({column.name for column in group}) == len(group), "column names repeat")


def check_block_sizes(plugin: Plugin, rate: int = 48000, numerics: Numerics = "float32") -> None:
    """Frames do not depend on how the PCM, or the stage's own input, is cut into blocks.

    This also shows that the stage is causal and shares no state with other streams.
    """
    pcm, ops = _sound(rate), arithmetic(numerics)
    whole = stream(plugin, rate, numerics)(pcm)
    stage = stream(plugin, rate, numerics)
    parts = [stage(block) for block in _cut(pcm, _ODD_SIZES)]
    _require_same(np.concatenate(parts), whole, numerics, "with small blocks of PCM")
    spec: Spec = plugin.input()
    (given,) = FrontEnd([spec], rate, ops).process(pcm)
    for sizes in ((1,), (0, 3, 1, 17)):
        stage = plugin.start(rate, ops)
        parts = [stage(block) for block in _cut(given, sizes)]
        _require_same(np.concatenate(parts), whole, numerics, f"with input blocks of {sizes}")


def _check_finite(plugin: Plugin, rate: int, numerics: Numerics, pcm: Array, what: str) -> None:
    """On `pcm`, and on ordinary sound after it."""
    stage, ops = stream(plugin, rate, numerics), arithmetic(numerics)
    for block, when in ((pcm, "on"), (_sound(rate), "after"), (pcm, "on a return to")):
        with np.errstate(all="ignore"):
            frames = ops.real(stage(block))
            _require(np.isfinite(frames).all(), f"frames are not finite {when} {what}")
            summary = plugin.summarise(frames)
        _require(np.isfinite(summary).all(), f"the summary is not finite {when} {what}")


def check_silence(plugin: Plugin, rate: int = 48000, numerics: Numerics = "float32") -> None:
    """Output stays finite on zeros, and on a constant offset."""
    for value, what in ((0, "silence"), (1000, "a constant")):
        pcm = np.full((STEP_SECONDS * rate, 2), value, np.int16)
        _check_finite(plugin, rate, numerics, pcm, what)


def check_clipping(plugin: Plugin, rate: int = 48000, numerics: Numerics = "float32") -> None:
    """Output stays finite on full-scale square waves and impulses."""
    n = np.arange(STEP_SECONDS * rate)[:, None]
    for high, low, what in (
        (n // [50, 53] % 2, -32768, "a full-scale square wave"),
        (n % [rate // 2, rate // 3] == 0, 0, "impulses"),
    ):
        _check_finite(plugin, rate, numerics, np.where(high, 32767, low).astype(np.int16), what)


def _state_bytes(root: object) -> int:
    """The size of all that `root` keeps alive, short of modules and classes."""
    seen: dict[int, object] = {}
    pending = [root]
    while pending:
        item = pending.pop()
        if id(item) in seen or isinstance(item, (type, ModuleType, BuiltinFunctionType)):
            continue
        seen[id(item)] = item
        if isinstance(item, FunctionType):
            pending += [item.__closure__, item.__defaults__, item.__dict__]
        else:
            pending += [item.base] if isinstance(item, np.ndarray) else gc.get_referents(item)
    return sum(map(sys.getsizeof, seen.values()))


def check_bounded_state(plugin: Plugin, rate: int = 48000, numerics: Numerics = "float32") -> None:
    """What the stage keeps between blocks stops growing."""
    ops = arithmetic(numerics)
    (given,) = FrontEnd([plugin.input()], rate, ops).process(_sound(rate))
    stage, sizes = plugin.start(rate, ops), []
    for _ in range(60):
        stage(given.copy())
        sizes.append(_state_bytes(stage))
    growth = max(sizes[40:]) - max(sizes[:40])
    _require(growth <= 64, f"the state grew by {growth} bytes in the last 40 s of 120 s")


def check_integer_form(plugin: Plugin, rate: int = 48000, numerics: Numerics = "fixed") -> None:
    """With `fixed` numerics the frames are integers, and close to the float32 ones."""
    if numerics != "fixed":
        return
    integers = stream(plugin, rate, numerics)(_sound(rate))
    _require(integers.dtype.kind == "i", f"fixed_point is set, but frames are {integers.dtype}")
    floats = stream(plugin, rate)(_sound(rate))
    gaps = np.abs(arithmetic(numerics).real(integers) - floats).mean(axis=0)
    allowed = FIXED_TOLERANCE * np.abs(floats).max(axis=0) + 1e-3
    _require((gaps <= allowed).all(), "the integer frames stray from the float32 ones")


def check_pipeline(plugin: Plugin, rate: int = 48000, numerics: Numerics = "float32") -> None:
    """The host gets a summary for every window."""
    pipeline = Pipeline({"plugin": plugin}, rate, 2, numerics=numerics)
    for window in pipeline.run([_sound(rate, 2 * STEP_SECONDS + 1)]):
        _require("plugin" in window.summaries, f"in the pipeline: {window.errors.get('plugin')}")


CHECKS = (
    check_columns,
    check_integer_form,
    check_block_sizes,
    check_silence,
    check_clipping,
    check_bounded_state,
    check_pipeline,
)


def check_plugin(plugin: Plugin, rates: Iterable[int] = (16000, 44100, 48000)) -> None:
    """Run every check at each rate, and in fixed point too if the plugin has an integer form."""
    for rate in rates:
        modes: list[Numerics] = ["float32"]
        if plugin.fixed_point and rate in FIXED_RATES and _native(plugin.input(), rate):
            modes.append("fixed")
        for numerics in modes:
            for check in CHECKS:
                try:
                    check(plugin, rate, numerics)
                except Exception as error:
                    error.add_note(f"in {check.__name__}, at {rate} Hz, in {numerics}")
                    raise


def _native(spec: Spec, rate: int) -> bool:
    """Whether `spec` does without resampling, which has no integer form."""
    own = getattr(spec, "rate", None) in (None, rate)
    return own and all(_native(source, rate) for source in spec.sources())
