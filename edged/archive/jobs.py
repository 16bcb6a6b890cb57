"""Make a job from what a command or a Python caller asked for, and run it on files."""

import logging
from collections.abc import Generator, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import TypedDict, TypeVar

from edged.analysers.levels.analyser import SHORTEST_INTERVAL_SECONDS
from edged.analysers.levels.settings import HIGHEST_FULL_SCALE_DB, LOWEST_FULL_SCALE_DB
from edged.analysers.sounds.names import LOUD
from edged.analysers.sounds.settings import SoundsSettings
from edged.archive.arguments import (
    PathLike,
    as_names,
    as_number,
    as_numerics,
    as_path,
    wrong,
)
from edged.archive.hearing import Classify, FindSounds, Job, Measure, backbone_problem
from edged.archive.runner import Outcome, run_files
from edged.archive.times import parse_zone
from edged.dsp.frontend import Numerics
from edged.errors import UsageError, did_you_mean
from edged.features import registry
from edged.features.pipeline import check_numerics
from edged.model.file import BUNDLED, Model

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_MOST_JOBS = 1024


class Options(TypedDict, total=False):
    """The flags of `edged classify`. `sounds` may also name the sounds to listen for."""

    timeline: bool
    sounds: bool | Sequence[str]
    scores: bool
    features: Sequence[str] | None
    numerics: Numerics
    min_confidence: float | None
    timezone: str | tzinfo | None


def classify_job(model: PathLike, options: Options, levels: Measure | None = None) -> Classify:
    """Everything that would fail on each file fails here, once."""
    for key in options.keys() - Options.__annotations__:
        hint = did_you_mean(key, Options.__annotations__)
        raise UsageError(f'there is no option "{key}".{hint}')
    path = as_path(model, "model")
    features, confidence = options.get("features"), options.get("min_confidence")
    numerics = as_numerics(options.get("numerics", "float32"))
    sounds = options.get("sounds")
    job = Classify(
        model=str(model if model in BUNDLED else path.absolute()),
        features=None if features is None else as_names(features, "features"),
        numerics=numerics,
        min_confidence=None
        if confidence is None
        else as_number(confidence, "min_confidence", 0, 1),
        timeline=bool(options.get("timeline")),
        scores=bool(options.get("scores")),
        sounds=None if sounds is False or sounds is None else _sounds_settings(sounds, numerics),
        levels=levels,
        zone=_zone(options.get("timezone")),
    )
    loaded = Model.load(model if isinstance(model, str) else path)
    check_numerics(loaded.select(job.features, numerics), numerics)
    for name, reason in loaded.missing(job.features, numerics).items():
        if job.features:
            raise UsageError(f'features: "{name}" cannot run, because {reason}')
    job = replace(job, setup=job.describe_setup(loaded))
    job.loaded_model()  # keeps `loaded` for the work, which would else read it again
    return job


def sounds_job(listen: Sequence[str] | None, timezone: str | tzinfo | None) -> FindSounds:
    settings = _sounds_settings(True if listen is None else listen, "float32")
    job = FindSounds(sounds=settings, zone=_zone(timezone))
    return replace(job, setup=job.describe_setup())


def measure_job(
    interval: float | None, full_scale_db: float | None, timezone: str | tzinfo | None
) -> Measure:
    if interval is not None:
        interval = as_number(interval, "the interval", SHORTEST_INTERVAL_SECONDS)
    if full_scale_db is not None:
        limits = LOWEST_FULL_SCALE_DB, HIGHEST_FULL_SCALE_DB
        full_scale_db = as_number(full_scale_db, "the level at full scale", *limits)
    return Measure(interval=interval, full_scale_db=full_scale_db, zone=_zone(timezone))


def run_job(
    job: Job[Result],
    kind: type[Result],
    paths: Sequence[str],
    files: Sequence[str],
    jobs: int | None,
    scheduler: str | None,
) -> Generator[Outcome[Result], None, None]:
    """`files` are the recordings in `paths`. The same job on the same `paths` is resumed."""
    if jobs is not None:
        jobs = round(as_number(jobs, "jobs", 1, _MOST_JOBS))
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler):
        raise wrong("scheduler", "an address, such as tcp://10.0.0.5:8786", scheduler)
    if jobs and scheduler:
        raise UsageError("a scheduler has its own workers, so jobs cannot be set with it.")
    if _has_unpackaged_plugin(job):
        if scheduler or (jobs or 1) > 1:
            raise UsageError("the model has a plugin that is not installed, which workers need.")
        return run_files(job, kind, files, jobs=1)
    return run_files(job, kind, files, identity=[job, paths], jobs=jobs, scheduler=scheduler)


def _has_unpackaged_plugin(job: object) -> bool:
    stored = job.loaded_model().info.plugins.values() if isinstance(job, Classify) else ()
    entries = (registry.installed()[record.plugin] for record in stored)
    return any(entry.origin == registry.UNPACKAGED for entry in entries)


def _zone(timezone: object) -> tzinfo | None:
    if timezone is None or isinstance(timezone, tzinfo):
        return timezone
    if not isinstance(timezone, str):
        raise wrong("timezone", 'a name such as "Europe/Helsinki"', timezone)
    return parse_zone(timezone)


def _sounds_settings(sounds: object, numerics: Numerics) -> SoundsSettings:
    problem = backbone_problem(numerics)
    if sounds is True:
        if problem:
            log.warning('Of the sounds, only "%s" is listened for, because %s', LOUD, problem)
        return SoundsSettings()
    try:
        settings = SoundsSettings(listen=as_names(sounds, "the sounds"))
    except ValueError as error:
        raise UsageError(str(error)) from None
    for name in settings.listen:
        if problem and name != LOUD:
            raise UsageError(f'"{name}" cannot be listened for, because {problem}')
    return settings
