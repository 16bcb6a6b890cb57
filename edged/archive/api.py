"""The functions of the `edged` package. `docs/python-api.md` is the guide."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import tzinfo
from typing import TypeAlias, TypeVar, Unpack

import numpy as np

from edged.archive.arguments import (
    PathLike,
    Plugins,
    as_audio,
    as_numerics,
    as_path,
    chosen_recipe,
    wrong,
)
from edged.archive.export import export_features
from edged.archive.files import find_recordings
from edged.archive.hearing import Job, named
from edged.archive.jobs import Options, classify_job, measure_job, run_job, sounds_job
from edged.archive.records import Classification, Level, Scene, Sound
from edged.base.text import printable
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.errors import UsageError
from edged.features.availability import unavailable
from edged.features.pipeline import check_numerics
from edged.inputs.audio import open_audio

log = logging.getLogger(__name__)

Paths: TypeAlias = PathLike | Iterable[PathLike]
Result = TypeVar("Result")


def classify(
    path_or_array: PathLike | Array,
    rate: float | None = None,
    model: PathLike = "starter",
    **options: Unpack[Options],
) -> Classification:
    """The scene of one file, or of an array shaped (samples,) or (samples, channels)."""
    audio = path_or_array
    if not isinstance(audio, str | os.PathLike | np.ndarray):
        raise wrong("audio", "a path or a NumPy array", audio)
    if not _is_one_recording(audio):
        raise UsageError(f"{printable(audio)}: it is a folder. Use edged.classify_all for folders.")
    [found] = _heard(classify_job(model, options), Classification, audio, rate, None, None)
    return named(*found)


def classify_all(
    paths: Paths,
    model: PathLike = "starter",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> list[Classification]:
    """The scene of each recording in files and folders. A bad one is logged and left out."""
    job = classify_job(model, options)
    return [named(*found) for found in _heard(job, Classification, paths, None, jobs, scheduler)]


def timeline(
    audio: Paths | Array,
    rate: float | None = None,
    model: PathLike = "starter",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[Options],
) -> list[Scene]:
    """The scenes over time, in an array, a file, or all the recordings in files and folders."""
    job = classify_job(model, options | {"timeline": True})
    found = _heard(job, Classification, audio, rate, jobs, scheduler)
    return [replace(scene, file=file) for result, file in found for scene in result.timeline or ()]


def sounds(
    audio: Paths | Array,
    rate: float | None = None,
    *,
    listen: Sequence[str] | None = None,
    timezone: str | tzinfo | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Sound]:
    """The default sounds, or those named in `listen`, wherever they are heard."""
    found = _heard(sounds_job(listen, timezone), list[Sound], audio, rate, jobs, scheduler)
    return [replace(sound, file=file) for result, file in found for sound in result]


def levels(
    audio: Paths | Array,
    rate: float | None = None,
    *,
    interval: float | None = None,
    full_scale_db: float | None = None,
    timezone: str | tzinfo | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Level]:
    """The levels of each recording, or of each `interval` seconds of it."""
    job = measure_job(interval, full_scale_db, timezone)
    found = _heard(job, list[Level], audio, rate, jobs, scheduler)
    return [replace(level, file=file) for result, file in found for level in result]


def extract(
    audio: PathLike | Array,
    plugins: Plugins | None = None,
    rate: float | None = None,
    *,
    recipe: PathLike = "default",
    numerics: Numerics = "float32",
) -> dict[str, Array]:
    """The arrays of `edged features`. `plugins` are names, or instances of your own."""
    numerics = as_numerics(numerics)
    chosen = chosen_recipe(recipe, plugins, numerics)
    check_numerics(chosen.plugins, numerics)
    for name, reason in unavailable(chosen.plugins, numerics).items():
        raise UsageError(f'the plugin "{name}" cannot run, because {reason}')
    if isinstance(audio, np.ndarray):
        return export_features(as_audio(audio, rate), chosen, numerics)
    _check_no_rate(rate)
    with open_audio(as_path(audio, "audio")) as decoded:
        return export_features(decoded, chosen, numerics)


def _is_one_recording(audio: object) -> bool:
    is_path = isinstance(audio, str | os.PathLike)
    return not as_path(audio, "audio").is_dir() if is_path else isinstance(audio, np.ndarray)


def _check_no_rate(rate: object) -> None:
    if rate is not None:
        raise UsageError(
            f"rate is only for arrays, since a file has its own, but it is {rate!r}. "
            "Pass other arguments by name, such as model=."
        )


def _heard(
    job: Job[Result],
    kind: type[Result],
    audio: Paths | Array,
    rate: float | None,
    jobs: int | None,
    scheduler: str | None,
) -> list[tuple[Result, str | None]]:
    """Each result with its file. A lone recording's error is raised, and others are logged."""
    if isinstance(audio, np.ndarray):
        return [(job.hear(as_audio(audio, rate), None), None)]
    paths: Iterable[object] = [audio]
    if isinstance(audio, Iterable) and not isinstance(audio, str | bytes):
        paths = audio
    names = []
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise wrong("audio", "a path, a list of paths or a NumPy array", path)
        as_path(path, "audio")
        names.append(os.fspath(path))
    if not names:
        raise UsageError("the list of paths is empty. Name a file or a folder.")
    _check_no_rate(rate)
    found: list[tuple[Result, str | None]] = []
    with closing(run_job(job, kind, names, find_recordings(names), jobs, scheduler)) as outcomes:
        for outcome in outcomes:
            if outcome.result is not None:
                found.append((outcome.result, outcome.file))
            elif outcome.error and _is_one_recording(audio):
                raise outcome.error
            else:
                log.warning("%s", printable(outcome.error))
    return found
