"""Scene values with a meaning of their own, and the rule for every other label."""

import unicodedata

from edged.errors import UsageError

UNCERTAIN = "uncertain"
SILENCE = "silence"
NO_INPUT = "no_input"
RESERVED = (UNCERTAIN, SILENCE, NO_INPUT)
HOME_ASSISTANT_STATES = ("unknown", "unavailable", "none")
MAX_LENGTH = 100


def clean_label(text: str) -> str:
    """`text` as a label: trimmed and in Unicode's composed form. Refuses what cannot be one."""
    label = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(label) <= MAX_LENGTH:
        raise UsageError(f"a label needs 1 to {MAX_LENGTH} characters, not {len(label)}.")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in label):
        raise UsageError(f"the label {label!r} holds a line break or control character.")
    if label.casefold() in RESERVED + HOME_ASSISTANT_STATES:
        owner = "edged" if label.casefold() in RESERVED else "Home Assistant"
        raise UsageError(
            f'"{label}" cannot be a label: {owner} reserves it for a state of its own. '
            f'Rename it, for example to "{label} scene".'
        )
    return label
