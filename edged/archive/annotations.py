"""A folder with a Raven table or an Audacity label file for each recording."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from edged.archive.formats import RavenTable, as_audacity
from edged.archive.records import Classification
from edged.base.files import write_atomically
from edged.base.text import printable

log = logging.getLogger(__name__)


class AnnotationFolder:
    """Mirrors the folders under `paths`. Named as `folder` itself, they get files beside the audio.

    A file that is there already is never replaced, since someone may have corrected it. `kept`
    counts those that differ from the new results.
    """

    def __init__(self, folder: Path, form: str, paths: Sequence[str]) -> None:
        self._folder, self._form, self.kept, self.written = folder, form, 0, 0
        places = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
        roots = [place if place.is_dir() else place.parent for place in places]
        self._root = Path(os.path.commonpath(roots))
        if self._root.is_relative_to(whole := os.path.abspath(folder)):  # noqa: PTH100
            self._root = Path(whole)
        folder.mkdir(parents=True, exist_ok=True)

    def write(self, result: Classification) -> None:
        recording = self._folder / os.path.relpath(result.file or "", self._root)
        if self._form == "raven":
            table = RavenTable(several=False)
            ending, text = ".Table.1.selections.txt", table.header + table.rows(result)
        else:
            ending, text = ".txt", as_audacity(result)
        path, content = recording.with_name(recording.stem + ending), text.encode()
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
            self.written += 1
        elif path.read_bytes() != content:
            self.kept += 1
            log.error(
                "edged: %s: it exists and may hold corrections, so it was kept. "
                "Delete it, or name another folder.",
                printable(path),
            )
