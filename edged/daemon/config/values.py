"""Check one setting, and say what is wrong with it in the user's terms."""

import json
import re
import unicodedata
from typing import Any, Literal, get_args, get_origin

import msgspec

from edged.daemon.config.origins import FLAGS, Setting
from edged.daemon.config.schema import KEYS, OWN_KEYS, TABLES
from edged.errors import UsageError, did_you_mean

_TYPE_HINTS = {
    "array": ' Write a list as ["a", "b"], or as [1, 2].',
    "bool": " Write true or false, without quotes.",
    "float": " Write a number, without quotes.",
    "int": " Write a whole number, without quotes.",
    "str": " Write text in quotes.",
}
_SHOWN_LENGTH = 200
MAX_VALUE_LENGTH = 32_000


def checked_value(setting: Setting) -> Any:
    """The value in its key's type, with paths made absolute."""
    key = setting.key
    if key not in KEYS:
        raise UsageError(_why_unknown(setting))
    try:
        value = _converted(setting, KEYS[key])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = str(error)[:_SHOWN_LENGTH]
        raise UsageError(f"{cause}.{_type_hint(KEYS[key], cause)}") from error
    if len(str(value)) > MAX_VALUE_LENGTH:
        raise UsageError(f"a value may hold {MAX_VALUE_LENGTH:,} characters at most.")
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise UsageError("it holds a NUL, or bytes that are not UTF-8 text. Change it.")
    if key == "name":
        return checked_name(value)
    if key.endswith(("_file", "_dir")) or (key == "model" and re.search(r"[./]", value)):
        return setting.absolute(value)
    if key == "input.command" and value and "/" in value[0] and " " not in value[0]:
        return setting.absolute(value[0]), *value[1:]
    return value


def checked_name(text: str) -> str:
    """A device's or an input's name, which becomes part of topics and paths."""
    name = unicodedata.normalize("NFC", text)
    letters = "".join("a" if unicodedata.category(c).startswith("M") else c for c in name)
    if not re.fullmatch(r"\w([\w .-]{0,62}\w)?", letters):
        raise UsageError(
            f"{name[:100]!r} cannot be part of a topic or a path. Use up to 64 letters and digits, "
            'with "_", "-", "." or spaces between them.'
        )
    return name


def _converted(setting: Setting, kind: Any) -> Any:
    """A file has types of its own. A variable is text: a list is `a,b` or JSON, a table JSON."""
    value = setting.value
    if setting.is_from_file or not isinstance(value, str):
        return msgspec.convert(value, kind)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        if not re.search("`(array|object)", str(error)):
            raise
    if value.startswith(("[", "{")):
        return msgspec.json.decode(value, type=kind)
    return msgspec.convert([part.strip() for part in value.split(",")], kind, strict=False)


def _type_hint(kind: Any, error: str) -> str:
    if get_origin(kind) is Literal:
        return f" Use {' or '.join(sorted(map(json.dumps, get_args(kind))))}."
    if ", got `" not in error:  # the right type, but out of range
        return ""
    return next((hint for word, hint in _TYPE_HINTS.items() if f"Expected `{word}" in error), "")


def _why_unknown(setting: Setting) -> str:
    key = setting.key[:_SHOWN_LENGTH]
    if not setting.is_from_file:
        hint = did_you_mean(_variable(FLAGS.get(key, key)), map(_variable, KEYS))
        return f"no such setting.{hint}"
    if key == "inputs":
        return "each input is a table. Write [inputs.NAME] on a line of its own, its keys below."
    if key in TABLES:
        return f"this is a table. Write [{key}] on a line of its own, and its keys below."
    table, _, word = key.lower().rpartition(".")
    homes = {known.rpartition(".")[0] for known in KEYS if known.rpartition(".")[2] == word}
    if homes and table not in homes:
        places = [f"under [{home}]" if home else "above the first table" for home in sorted(homes)]
        return f"this key belongs {' or '.join(places)}."
    names = [name.rpartition(".") for name in (*KEYS, *TABLES, "inputs")]
    beside = [name for home, _, name in names if home == table]
    beside += OWN_KEYS if setting.input else ()
    hint = did_you_mean(word, beside) or f" The keys here: {', '.join(beside)}."
    return f"no such key.{hint}"


def _variable(key: str) -> str:
    return f"EDGED_{key.upper().replace('.', '__')}"
