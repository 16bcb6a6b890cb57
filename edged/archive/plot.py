"""A timeline as a picture. The only importer of matplotlib."""

import io
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from edged.archive.records import Scene
from edged.base.files import write_atomically
from edged.base.labels import RESERVED
from edged.base.text import clock

log = logging.getLogger(__name__)

_TICK_SECONDS = (2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)


def draw_timeline(segments: Sequence[Scene], title: str, path: Path) -> None:
    """A row per scene, in the format that the suffix of `path` names."""
    scenes = sorted({s.scene for s in segments}, key=lambda scene: (scene in RESERVED, scene))
    kind, end = path.suffix[1:].lower(), segments[-1].end
    fonts, missing = _fonts_for(title + "".join(scenes))
    if missing and kind != "svg":
        log.warning("No installed font has %s. Install one, or draw an .svg file.", missing)
    style = {"font.family": fonts, "text.parse_math": False, "svg.fonttype": "none"}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((10, 1.2 + 0.35 * len(scenes)), dpi=130, layout="constrained")
        axes = figure.subplots()
        for row, scene in enumerate(scenes):
            spans = [(s.start, s.end - s.start) for s in segments if s.scene == scene]
            colour = "#9aa6b5" if scene in RESERVED else "#1f6fb4"
            axes.broken_barh(spans, (row - 0.35, 0.7), color=colour, linewidth=0.3)
        step = next((step for step in _TICK_SECONDS if end <= 10 * step), _TICK_SECONDS[-1])
        ticks = range(0, int(end) + 1, step)
        axes.set_xticks(ticks, [clock(tick) for tick in ticks])
        axes.set_yticks(range(len(scenes)), scenes)
        axes.set(xlim=(0, end), ylim=(len(scenes) - 0.4, -0.6), title=title, axisbelow=True)
        axes.set_xlabel("time into the recording (h:mm:ss)")
        axes.grid(axis="x", color="#dce1e8")
        picture = io.BytesIO()
        figure.savefig(picture, format=kind)
    write_atomically(path, picture.getvalue())


def _fonts_for(text: str) -> tuple[list[str], str]:
    """Installed families that between them show `text`, and the letters that none has."""
    families, missing = [], set(text)
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != "DejaVu Sans")
    for font in fonts:
        if missing and font.style == "normal" and not font.name.startswith("Last Resort"):
            face = font_manager.get_font(font.fname)
            if shown := {letter for letter in missing if face.get_char_index(ord(letter))}:
                families.append(font.name)
                missing -= shown
    return families, "".join(sorted(missing))
