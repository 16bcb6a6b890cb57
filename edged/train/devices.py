"""Several devices' taught examples: finding their stores, and testing on a device never heard."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from edged.archive.files import is_audio
from edged.base.text import printable
from edged.errors import EdgedError
from edged.teach.store import FOLDER
from edged.train import taught
from edged.train.dataset import MANIFESTS
from edged.train.extract import Recording

if TYPE_CHECKING:
    from edged.train.splits import Plan

log = logging.getLogger(__name__)

MAX_FOLDS = 10


def stores_in(path: Path) -> list[Path]:
    """`path` if it is a store, and the stores of the inputs or devices that it holds."""
    if not path.is_dir():
        return []
    if taught.is_store(path):
        return [path, *filter(taught.is_store, sorted(path.glob("inputs/*")))]
    children = [*sorted(path.glob("[!.]*")), *sorted(path.glob("inputs/*"))]
    folders = [child for child in children if child.is_dir() and child != path / "inputs"]
    stores = [store for folder in folders if taught.is_store(folder) for store in stores_in(folder)]
    if stores and any(is_audio(file) or file.name in MANIFESTS for file in path.rglob("*")):
        log.info("%s is read for its recordings. To use %s too, name it as DATA.", path, stores[0])
        return []
    return stores


def names(paths: Sequence[Path]) -> list[str]:
    """A short name for each DATA: that of its file or folder, or its path if that is not enough."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    short = [(path.parent if path.name == FOLDER else path).name for path in whole]
    counts = Counter(short)
    return [printable(n if counts[n] == 1 else p) for n, p in zip(short, paths, strict=True)]


def plan_by_device(clips: Sequence[Recording], window_seconds: int, seed: int) -> "Plan":
    """Test each device on a model that never heard it. Recordings are split as they are alone."""
    from edged.train.splits import Plan, Split, plan_splits

    examples = [clip for clip in clips if clip.entry.is_device]
    devices = sorted({clip.group for clip in examples})
    count = min(len(devices), MAX_FOLDS)
    splits = []
    for number in range(count):
        held_out = devices[number::count]
        train = [c for c in clips if not (c.entry.is_device and c.group in held_out)]
        known = {clip.label for clip in train}
        test = [clip for clip in examples if clip.group in held_out and clip.label in known]
        if test and len(known) > 1:
            splits.append(Split(", ".join(held_out), train, test))
    method, doubts = f"{len(splits)}-fold cross-validation, split by device", []
    if recordings := [clip for clip in clips if not clip.entry.is_device]:
        plan = plan_splits(recordings, window_seconds, seed)
        method = f"{method}; for the recordings, {plan.method}" if splits else plan.method
        splits += [Split(one.name, [*one.train, *examples], one.test) for one in plan.splits]
        doubts = plan.doubts
    if not splits:
        raise EdgedError(
            "no device can be tested on a model of the others, as they share too few labels. "
            "Teach the same labels on two devices or more, or evaluate each store alone."
        )
    tested = {clip.label for split in splits for clip in split.test}
    return Plan(splits, method, doubts, sorted({clip.label for clip in clips} - tested))
