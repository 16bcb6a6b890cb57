"""Scene values with a meaning of their own, and the rule for every other label."""

import re
import unicodedata

from edged.errors import UsageError

UNCERTAIN = "uncertain"
SILENCE = "silence"
NO_INPUT = "no_input"
RESERVED = (UNCERTAIN, SILENCE, NO_INPUT)
HOME_ASSISTANT_STATES = ("unknown", "unavailable", "none")
MAX_LENGTH = 100

_JOINERS = "\u200c\u200d"
"""Unseen, but Persian and emoji need them inside a word."""
_BLANKS = re.compile("[\u115f\u1160\u2800\u3164\uffa0]")
"""Hangul fillers and the empty Braille cell, which are drawn as spaces."""
_UNSEEN_MARKS = re.compile("[\u034f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
"""Variation selectors and their like."""
_MEANINGFUL_PUNCTUATION = "#%&@*"
_MINUS = re.compile(r"(?<!\w)-(?=\d)")


def clean_label(text: str) -> str:
    """`text` as a label, or a refusal.

    A label is in Unicode's composed form, with single spaces and no unseen characters.
    """
    text = text.strip()
    if len(text) > 10 * MAX_LENGTH:
        raise _wrong_length(len(text))
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text):
        raise UsageError(f"the label {text!r} holds a line break or control character.")
    seen = "".join(c for c in text if unicodedata.category(c) != "Cf" or c in _JOINERS)
    words = (word.strip(_JOINERS) for word in _BLANKS.sub(" ", seen).split())
    label = unicodedata.normalize("NFC", " ".join(word for word in words if _is_visible(word)))
    if not 0 < len(label) <= MAX_LENGTH:
        raise _wrong_length(len(label))
    for owner, states in (("edged", RESERVED), ("Home Assistant", HOME_ASSISTANT_STATES)):
        if label_key(label) in map(label_key, states):
            raise UsageError(
                f'"{label}" cannot be a label: {owner} reserves it for a state of its own. '
                f'Rename it, for example to "{label} scene".'
            )
    return label


def label_key(label: str) -> str:
    """The same for labels that people read as one, such as "my office" and "My_Office."."""
    text = _UNSEEN_MARKS.sub("", unicodedata.normalize("NFKC", label).casefold())
    text = _MINUS.sub("\N{MINUS SIGN}", _BLANKS.sub(" ", text))
    letters = [letter for letter in text if unicodedata.category(letter) != "Cf"]
    words = "".join(" " if _separates(letter) else letter for letter in letters).split()
    return unicodedata.normalize("NFC", " ".join(words) or "".join(letters))


def _separates(letter: str) -> bool:
    return unicodedata.category(letter)[0] == "P" and letter not in _MEANINGFUL_PUNCTUATION


def _is_visible(word: str) -> bool:
    return any(unicodedata.category(letter)[0] != "M" and letter not in _JOINERS for letter in word)


def _wrong_length(length: int) -> UsageError:
    return UsageError(f"a label needs 1 to {MAX_LENGTH} visible characters, not {length}.")
