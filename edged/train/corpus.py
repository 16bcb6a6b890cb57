"""DATA as clips, with what a user should know about it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edged.errors import EdgedError
from edged.recipes import Recipe
from edged.train import classifiers
from edged.train.dataset import read_data
from edged.train.extract import Extractor, Recording
from edged.train.manifest import Entry

log = logging.getLogger(__name__)

_LISTED = 20


@dataclass(frozen=True)
class Corpus:
    """`skipped` has a message for each entry that could not be used."""

    clips: list[Recording]
    skipped: list[str]
    warnings: list[str]


def extractor_for(recipe: Recipe) -> Extractor:
    per_frame = classifiers.create(recipe.classifier).per_frame
    return Extractor(recipe.plugins, recipe.window_seconds, per_frame)


def load_corpus(
    data: str | Path | Sequence[Entry], extractor: Extractor, *, cache: bool = True
) -> Corpus:
    """Extract DATA, or entries of your own, and log whatever is wrong with it."""
    entries = read_data(data) if isinstance(data, str | Path) else data
    clips, skipped = extractor.clips(entries, cache=cache)
    for message in _shortened(skipped):
        log.warning("Skipped %s", message)
    if lost := sorted({entry.label for entry in entries} - {clip.label for clip in clips}):
        raise EdgedError(
            f'no audio of the label "{lost[0]}" could be used. Mend its files, or leave it out.'
        )
    copies = _copies(clips)
    warnings = [*_shortened([_describe(same) for same in copies]), *_telling_formats(clips)]
    for message in warnings:
        log.warning("%s", message)
    return Corpus(_join_groups(clips, copies), skipped, warnings)


def _shortened(messages: list[str]) -> list[str]:
    rest = [f"{len(messages) - _LISTED} more like these."] if len(messages) > _LISTED else []
    return messages[:_LISTED] + rest


def _copies(clips: Sequence[Recording]) -> list[list[Recording]]:
    by_digest: dict[str | None, list[Recording]] = {}
    for clip in clips:
        by_digest.setdefault(clip.digest, []).append(clip)
    return [same for same in by_digest.values() if len(same) > 1]


def _describe(same: Sequence[Recording]) -> str:
    names = " and ".join(str(clip.entry) for clip in same[:3])
    if len({clip.label for clip in same}) > 1:
        return f"Duplicates with different labels: {names} hold the same audio. Keep one."
    across = " across folds" if len({clip.entry.fold for clip in same}) > 1 else ""
    return (
        f"Duplicates{across}: {names} hold the same audio. "
        "None is tested on a model trained on another."
    )


def _join_groups(clips: Sequence[Recording], copies: list[list[Recording]]) -> list[Recording]:
    """Groups that share audio become one, named so that it does not matter where DATA lies."""
    numbers = {group: n for n, group in enumerate(dict.fromkeys(clip.group for clip in clips))}
    for same in copies:
        joined = {numbers[clip.group] for clip in same}
        numbers = {group: min(joined) if n in joined else n for group, n in numbers.items()}
    names = [clip.entry.group or f"file {n}" for n, clip in enumerate(_first_of_groups(clips))]
    return [replace(clip, group=names[numbers[clip.group]]) for clip in clips]


def _first_of_groups(clips: Sequence[Recording]) -> list[Recording]:
    first: dict[str, Recording] = {}
    for clip in clips:
        first.setdefault(clip.group, clip)
    return list(first.values())


def _telling_formats(clips: Sequence[Recording]) -> list[str]:
    """Warn of labels that a model could tell from the others by the recorder, not the place."""
    labels = Counter(clip.label for clip in clips)
    formats = Counter(clip.format for clip in clips)
    pairs = Counter((clip.label, clip.format) for clip in clips)
    usual = {label: kind for (label, kind), n in pairs.items() if n >= 0.9 * labels[label]}
    warnings = []
    for kind in sorted(set(usual.values())):
        inside = sorted(label for label in usual if usual[label] == kind)
        others = len(clips) - sum(labels[label] for label in inside)
        strays = formats[kind] - sum(pairs[label, kind] for label in inside)
        if others and strays <= 0.1 * others and 2 * len(inside) <= len(labels):
            warnings.append(
                f"The format gives the label away: {kind} is used for {', '.join(inside)} and "
                "hardly for any other label. A model may learn the recorder, not the place. "
                "Record every label with the same device and settings."
            )
    return _shortened(warnings)
