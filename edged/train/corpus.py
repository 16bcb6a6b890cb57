"""DATA as clips, with what a user should know about it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from edged.errors import EdgedError, UsageError
from edged.features.recipes import Recipe
from edged.teach.store import FOLDER
from edged.train import devices, taught
from edged.train.dataset import read_data, refuse_twins
from edged.train.examples import Clip
from edged.train.extract import Extractor, Recording
from edged.train.manifest import Entry

log = logging.getLogger(__name__)

_LISTED = 20
_SLOW = ("edged.train.fit",)
"""The imports that fitting will need."""


@dataclass(frozen=True)
class Sources:
    """DATA before its audio is read. Each store has a device's name, unless it is all there is."""

    entries: list[Entry]
    stores: dict[Path, str | None]


Data: TypeAlias = str | Path | Sequence[str | Path] | Sequence[Entry] | Sources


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
    return Extractor.for_recipe(recipe)


def load_training(data: Data, recipe: Recipe, *, cache: bool = True) -> tuple[Corpus, Recipe]:
    """DATA for `recipe`. Taught examples hold no audio, so they narrow it to their own plugins."""
    sources = data if isinstance(data, Sources) else read_sources(data)
    each: list[list[Clip]] = []
    if sources.stores:
        each, recipe = taught.load_stores(list(sources.stores), recipe, alone=not sources.entries)
    examples = _examples(sources, each)
    if not sources.entries:
        return Corpus(examples, [], []), recipe
    return _with_audio(examples, sources.entries, extractor_for(recipe), cache, _SLOW), recipe


def load_corpus(data: Data, extractor: Extractor, *, cache: bool = True) -> Corpus:
    """DATA with the features of `extractor`, such as those that a finished model needs."""
    sources = data if isinstance(data, Sources) else read_sources(data)
    if sources.stores and extractor.numerics == "fixed":
        raise UsageError("--numerics fixed needs audio, and taught examples hold only features.")
    each = [taught.load_for(store, extractor.plugins) for store in sources.stores]
    for store, clips in zip(sources.stores, each, strict=True):
        if extractor.keep_frames or not any(w.summaries for c in clips for w in c.windows):
            raise EdgedError(
                f"{store}: its taught examples hold no audio, and none of the features that this "
                f"model needs ({', '.join(extractor.plugins)}). Score the model on recordings."
            )
    return _with_audio(_examples(sources, each), sources.entries, extractor, cache)


def read_sources(data: str | Path | Sequence[str | Path] | Sequence[Entry]) -> Sources:
    """One DATA, several, or entries of your own. What is named twice counts once."""
    items = [data] if isinstance(data, str | Path) else data
    own = [item for item in items if isinstance(item, Entry)]
    stores: dict[Path, Path] = {}
    others: dict[Path, Path] = {}
    for path in (Path(item) for item in items if not isinstance(item, Entry)):
        for store in (found := devices.stores_in(path)):
            stores.setdefault(store.resolve() / ("" if store.name == FOLDER else FOLDER), store)
        if not found:
            others.setdefault(path.resolve(), path)
    paths = [*stores.values(), *others.values()]
    names = dict(zip(paths, devices.names(paths), strict=True)) if len(paths) > 1 else {}
    entries = [replace(e, source=names.get(p)) for p in others.values() for e in read_data(p)]
    if len(others) > 1 and len({entry.fold is None for entry in entries}) > 1:
        log.warning("Only some DATA have folds, so those are not used.")
    return Sources(own + entries, {store: names.get(store) for store in stores.values()})


def _examples(sources: Sources, each: Sequence[Sequence[Clip]]) -> list[Recording]:
    """Beside other DATA, all the examples of one device are one group."""
    examples = []
    for device, clips in zip(sources.stores.values(), each, strict=True):
        for clip in clips:
            group, path = device or clip.group, Path(device or "", clip.group)
            entry = Entry(path, clip.label, group, source=device, is_device=device is not None)
            examples.append(Recording(**vars(replace(clip, group=group)), entry=entry, format=""))
    entries = [*sources.entries, *(example.entry for example in examples)]
    if any(entry.source for entry in entries):
        refuse_twins((entry.label, entry.source or "") for entry in entries)
    return examples


def _with_audio(
    examples: list[Recording],
    entries: Sequence[Entry],
    extractor: Extractor,
    cache: bool,
    meanwhile: Sequence[str] = (),
) -> Corpus:
    clips, skipped = extractor.clips(entries, cache=cache, meanwhile=meanwhile)
    if lost := sorted({e.label for e in entries} - {clip.label for clip in [*clips, *examples]}):
        Corpus(clips, skipped, []).log()
        raise EdgedError(
            f'no audio of the label "{lost[0]}" could be used. Mend its files, or leave it out.'
        )
    copies = _copies(clips)
    warnings = _shortened([_describe(same) for same in copies])
    warnings += [*_shortened(_overlong(clips)), *_telling_formats(clips)]
    return Corpus([*_join_groups(clips, copies), *examples], skipped, warnings)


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
