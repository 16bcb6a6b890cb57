"""DATA as clips, with what a user should know about it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edged.errors import EdgedError
from edged.features.recipes import Recipe, load_recipe
from edged.train import classifiers, taught
from edged.train.dataset import read_data
from edged.train.extract import Extractor, Recording
from edged.train.manifest import Entry

log = logging.getLogger(__name__)

_LISTED = 20
_SLOW = ("skl2onnx", "edged.train.fit")
"""The imports that fitting will need."""


@dataclass(frozen=True)
class Corpus:
    """`skipped` has a message for each entry that could not be used."""

    clips: list[Recording]
    skipped: list[str]
    warnings: list[str]

    def log(self) -> None:
        for message in [f"Skipped {text}" for text in _shortened(self.skipped)] + self.warnings:
            log.warning("%s", message)


def extractor_for(recipe: Recipe) -> Extractor:
    """Making a classifier imports scikit-learn, which takes seconds: the usual case need not."""
    usual = len(recipe.plugins) > 1 and recipe.classifier == load_recipe().classifier
    per_frame = not usual and classifiers.create(recipe.classifier).per_frame
    return Extractor(recipe.plugins, recipe.window_seconds, per_frame)


def load_training(
    data: str | Path | Sequence[Entry], recipe: Recipe, *, cache: bool = True
) -> tuple[Corpus, Recipe]:
    """DATA for `recipe`. Taught examples hold no audio, so they narrow it to their own plugins."""
    if not (isinstance(data, str | Path) and taught.is_store(Path(data))):
        return load_corpus(data, extractor_for(recipe), cache=cache, meanwhile=_SLOW), recipe
    clips, recipe = taught.load(Path(data), recipe)
    examples = [
        Recording(**vars(clip), entry=Entry(Path(clip.group), clip.label, clip.group), format="")
        for clip in clips
    ]
    return Corpus(examples, [], []), recipe


def load_corpus(
    data: str | Path | Sequence[Entry],
    extractor: Extractor,
    *,
    cache: bool = True,
    meanwhile: Sequence[str] = (),
) -> Corpus:
    """Extract DATA, or entries of your own."""
    entries = read_data(data) if isinstance(data, str | Path) else data
    clips, skipped = extractor.clips(entries, cache=cache, meanwhile=meanwhile)
    if lost := sorted({entry.label for entry in entries} - {clip.label for clip in clips}):
        Corpus(clips, skipped, []).log()
        raise EdgedError(
            f'no audio of the label "{lost[0]}" could be used. Mend its files, or leave it out.'
        )
    copies = _copies(clips)
    warnings = _shortened([_describe(same) for same in copies])
    warnings += [*_shortened(_overlong(clips)), *_telling_formats(clips)]
    return Corpus(_join_groups(clips, copies), skipped, warnings)


def _shortened(messages: list[str]) -> list[str]:
    rest = [f"{len(messages) - _LISTED} more like these."] if len(messages) > _LISTED else []
    return messages[:_LISTED] + rest


def _overlong(clips: Sequence[Recording]) -> list[str]:
    """A spreadsheet turns 2:30 into 02:30:00, which would label all the rest of the file."""
    return [
        f"{clip.entry} has only {clip.windows[-1].end:.0f} s of sound. Check its end time."
        for clip in clips
        if clip.entry.end and clip.entry.end - clip.entry.start > 2 * clip.windows[-1].end
    ]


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
    joined: dict[str, str] = {}

    def root(group: str) -> str:
        while group in joined:
            group = joined[group]
        return group

    for same in copies:
        first, *others = dict.fromkeys(root(clip.group) for clip in same)
        joined.update(dict.fromkeys(others, first))
    names: dict[str, str] = {}
    for clip in clips:
        names.setdefault(root(clip.group), clip.entry.group or f"file {len(names)}")
    return [replace(clip, group=names[root(clip.group)]) for clip in clips]


def _telling_formats(clips: Sequence[Recording]) -> list[str]:
    """Warn of labels that a model could tell from the others by the recorder, not the place."""
    labels = Counter(clip.label for clip in clips)
    formats = Counter(clip.format for clip in clips)
    pairs = Counter((clip.label, clip.format) for clip in clips)
    usual = {label: kind for (label, kind), n in pairs.items() if n >= 0.9 * labels[label]}
    telling = []
    for kind in sorted(set(usual.values())):
        inside = sorted(label for label in usual if usual[label] == kind)
        own = sum(pairs[label, kind] for label in inside)
        others = len(clips) - sum(labels[label] for label in inside)
        if formats[kind] - own <= 0.1 * min(own, others) and 2 * len(inside) <= len(labels):
            telling.append(f"{', '.join(inside)} ({kind})")
    warning = (
        f"The format gives the label away for {'; '.join(_shortened(telling))}. A model may learn "
        "the recorder, not the place. Record every label with the same device and settings."
    )
    return [warning] if telling else []
