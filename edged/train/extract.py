"""Stream labelled files through the daemon's pipeline, in parallel."""

import hashlib
import importlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from edged.base.step import STEP_SECONDS
from edged.base.text import printable
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Pipeline, Step
from edged.features.recipes import Recipe
from edged.inputs.audio import Audio, open_audio
from edged.plugin import Plugin
from edged.train import classifiers
from edged.train.cache import Cache, Features
from edged.train.examples import Clip
from edged.train.manifest import Entry
from edged.train.progress import progress

if TYPE_CHECKING:
    from edged.train.copies import Copier

_PARALLEL_BYTES = 16 << 20
"""Less audio than this is done before workers have started."""
_COST_WITH_COPIES = 5
_DIGEST_STRIDE = 17


@dataclass(frozen=True, kw_only=True)
class Recording(Clip):
    """A clip from a file. `format` gives its codec, rate and channels in words."""

    entry: Entry
    format: str


@dataclass(frozen=True)
class Extractor:
    """The settings of a pipeline, and the work of running it on files.

    With `copies`, each clip also gets altered copies to train on.
    """

    plugins: Mapping[str, Plugin]
    window_seconds: int = 10
    keep_frames: bool = False
    numerics: Numerics = "float32"
    copies: bool = False

    @classmethod
    def for_recipe(cls, recipe: Recipe) -> "Extractor":
        """What the recipe's classifier trains on."""
        classifier = classifiers.create(recipe.classifier)
        copies = getattr(classifier, "altered_copies", False)
        return cls(recipe.plugins, recipe.window_seconds, classifier.per_frame, copies=copies)

    def pipeline(self, rate: int, channels: int) -> Pipeline:
        return Pipeline(
            self.plugins,
            rate,
            channels,
            numerics=self.numerics,
            window_seconds=self.window_seconds,
            keep_frames=self.keep_frames,
        )

    def features(self, path: Path, start: float = 0.0, end: float | None = None) -> Features:
        with open_audio(path, start=start, end=end) as audio:
            return self.features_of(audio)

    def features_of(self, audio: Audio) -> Features:
        digest, windows = hashlib.sha256(), []
        pipeline, copier = self.pipeline(audio.rate, audio.channels), self._copier()

        def steps() -> Iterator[Step]:
            for block in audio.blocks:
                digest.update(block[::_DIGEST_STRIDE].tobytes())
                yield from pipeline.steps(block)
            yield from pipeline.last_steps()

        for step in steps():
            windows.append(replace(step.window, new_frames={}))
            if copier:
                copier.add(step)
        if not windows:
            raise EdgedError(f"it is too short: a scene needs at least {STEP_SECONDS} s of audio.")
        kind = f"{audio.codec}, {audio.rate} Hz, {'mono' if audio.channels == 1 else 'stereo'}"
        return Features(digest.hexdigest()[:16], kind, windows, copier.finish() if copier else [])

    def _copier(self) -> "Copier | None":
        if not self.copies:
            return None
        from edged.train.copies import Copier  # SciPy is slow to import

        return Copier(self.pipeline)

    def clips(
        self, entries: Sequence[Entry], *, cache: bool = True, meanwhile: Sequence[str] = ()
    ) -> tuple[list[Recording], list[str]]:
        """The clips in the order of `entries`, and a message for each entry that gave none.

        The modules named in `meanwhile` are imported while the workers are busy.
        """
        from joblib import Parallel, delayed

        settings = self.window_seconds, self.keep_frames, self.numerics, self.copies
        # Workers do not know a plugin that was never packaged, and its code may change unseen.
        packaged = all(map(_is_packaged, self.plugins.values()))
        store = Cache.open(self.plugins, *settings) if cache and packaged else None
        by_file: dict[Path, list[Entry]] = {}
        for entry in entries:
            by_file.setdefault(entry.path, []).append(entry)
        size = sum(path.stat().st_size for path in by_file if os.path.isfile(path))  # noqa: PTH113
        size *= _COST_WITH_COPIES if self.copies else 1
        workers = Parallel(-1 if packaged and size > _PARALLEL_BYTES else 1, return_as="generator")
        # Workers outlive a call, and would keep an old working directory.
        jobs = workers(delayed(self._file)(p.absolute(), by_file[p], store) for p in by_file)
        found: dict[Entry, Features | str] = {}
        # After Ctrl-C, joblib would warn of the work that it drops.
        with warnings.catch_warnings(), closing(jobs):
            warnings.filterwarnings("ignore", module="joblib.parallel")
            for module in meanwhile:
                importlib.import_module(module)
            done = progress(jobs, "Reading audio", "file", len(by_file))
            for results, parts in zip(done, by_file.values(), strict=True):
                found.update(zip(parts, results, strict=True))
        if store:
            store.trim()
        clips = [_clip(e, result) for e in entries if isinstance(result := found[e], Features)]
        return clips, list(dict.fromkeys(r for r in found.values() if isinstance(r, str)))

    def _file(self, path: Path, parts: list[Entry], cache: Cache | None) -> list[Features | str]:
        """The features of each part of one file, or why it has none."""
        content = ""
        if cache and os.path.isfile(path):  # noqa: PTH113
            with suppress(OSError), path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        return [self._part(path, entry, cache if content else None, content) for entry in parts]

    def _part(self, path: Path, entry: Entry, cache: Cache | None, content: str) -> Features | str:
        key = f"{content} {entry.start} {entry.end}"
        if cache and (features := cache.get(key)):
            return features
        try:
            features = self.features(path, entry.start, entry.end)
        except EdgedError as error:
            return f"{entry}{printable(str(error).removeprefix(str(path)))}"
        if all(window.signal.is_zeros for window in features.windows):
            return f"{entry}: it holds only zeros. Check the recorder's input."
        if cache and not any(window.errors for window in features.windows):
            cache.put(key, features)
        return features


def _is_packaged(plugin: Plugin) -> bool:
    return registry.installed()[registry.record(plugin).plugin].origin != registry.UNPACKAGED


def _clip(entry: Entry, features: Features) -> Recording:
    return Recording(
        entry.label,
        entry.group or str(entry.path),
        features.windows,
        features.digest,
        features.copies,
        entry=entry,
        format=features.format,
    )
