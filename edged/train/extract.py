"""Stream labelled files through the daemon's pipeline, in parallel."""

import hashlib
import importlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from edged.base.text import printable
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline
from edged.inputs.recording import open_recording, unpadded, windows_of
from edged.plugin import Plugin
from edged.train.cache import Cache, Features
from edged.train.examples import Clip
from edged.train.manifest import Entry
from edged.train.progress import progress

_PARALLEL_BYTES = 16 << 20
"""Less audio than this is done before workers have started."""
_DIGEST_STRIDE = 17


@dataclass(frozen=True, kw_only=True)
class Recording(Clip):
    """A clip from a file. `format` gives its codec, rate and channels in words."""

    entry: Entry
    format: str


@dataclass(frozen=True)
class Extractor:
    """The settings of a pipeline, and the work of running it on files."""

    plugins: Mapping[str, Plugin]
    window_seconds: int = 10
    keep_frames: bool = False
    numerics: Numerics = "float32"

    def features(
        self, path: Path, start: float = 0.0, end: float | None = None, *, trim: bool = True
    ) -> Features:
        """With `trim`, padding is cut, so the windows' times may not be those of the file."""
        digest = hashlib.sha256()

        def hashed(blocks: Iterator[Array]) -> Iterator[Array]:
            for block in blocks:
                digest.update(block[::_DIGEST_STRIDE].tobytes())
                yield block

        with open_recording(path, start, end) as audio:
            pipeline = Pipeline(
                self.plugins,
                audio.rate,
                audio.channels,
                numerics=self.numerics,
                window_seconds=self.window_seconds,
                keep_frames=self.keep_frames,
            )
            noted = replace(audio, blocks=hashed(audio.blocks))
            stream = windows_of(unpadded(noted) if trim else noted, pipeline)
            windows = [replace(window, new_frames={}) for window in stream]
        kind = f"{audio.codec}, {audio.rate} Hz, {'mono' if audio.channels == 1 else 'stereo'}"
        return Features(digest.hexdigest()[:16], kind, windows)

    def clips(
        self, entries: Sequence[Entry], *, cache: bool = True, meanwhile: Sequence[str] = ()
    ) -> tuple[list[Recording], list[str]]:
        """The clips in the order of `entries`, and a message for each entry that gave none.

        The modules named in `meanwhile` are imported while the workers are busy.
        """
        from joblib import Parallel, delayed

        settings = self.window_seconds, self.keep_frames, self.numerics
        store = Cache.open(self.plugins, *settings) if cache else None
        by_file: dict[Path, list[Entry]] = {}
        for entry in entries:
            by_file.setdefault(entry.path, []).append(entry)
        size = sum(path.stat().st_size for path in by_file if os.path.isfile(path))  # noqa: PTH113
        workers = Parallel(-1 if size > _PARALLEL_BYTES else 1, return_as="generator")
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


def _clip(entry: Entry, features: Features) -> Recording:
    group = entry.group or str(entry.path)
    return Recording(
        entry.label, group, features.windows, features.digest, entry=entry, format=features.format
    )
