"""Plain text for a terminal."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from edged.base.labels import UNCERTAIN

_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(value: object) -> str:
    """`value` on one line. Control characters and stray bytes in a file's name are escaped."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in str(value)
    )


def spreadsheet_safe(text: str) -> str:
    """`text` for a CSV cell. One that a spreadsheet would run as a formula gets a leading `'`."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _width(text: str) -> int:
    """How many columns of a terminal `text` fills."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(wcswidth(text), 0)


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Columns that line up in any script. `align` has a "<" or ">" for each."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width - _width(cell) + len(cell)}}"
            for cell, side, width in zip(row, align, widths, strict=True)
        ).rstrip()
        for row in rows
    )


def clock(seconds: float) -> str:
    """As hours:minutes:seconds."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def scene_note(state: Mapping[str, Any]) -> str:
    """What to say beside the scene of a `state` payload."""
    score, reason = f"{state['confidence']:.0%}", state["reason"]
    if state["scene"] == UNCERTAIN and state["best"]:
        like = f"; sounds like {state['sounds_like']}" if state.get("sounds_like") else ""
        return f"best guess {state['best']}, {score}: {reason}{like}"
    if state.get("changing") and state["best"] and state["best"] != state["scene"]:
        return f"may be changing to {state['best']}, {score}"
    return reason or score
