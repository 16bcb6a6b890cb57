"""Read a TOML file that a user wrote, within limits that keep the parser quick and small."""

import re
import tomllib
from pathlib import Path
from typing import Any

from edged.errors import UsageError

MAX_BYTES = 1 << 20
MAX_KEY_PARTS = 32
"""The parser's memory grows with the square of the parts in a dotted key."""

_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_OVERLONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{MAX_KEY_PARTS}}}")


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """`what` names the kind of file in errors, as in "config file"."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path}: a {what} may hold 1 MB at most. Is it the right file?")
        text = content.decode("utf-8-sig")
        if overlong := _OVERLONG_KEY.search(text):
            line = text.count("\n", 0, overlong.start()) + 1
            raise UsageError(
                f"{path}: line {line} has a key of more than {MAX_KEY_PARTS} dotted parts. "
                "Is it the right file?"
            )
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"{path}: cannot read the {what}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: the {what} is not UTF-8. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path}: not valid TOML: {str(error)[-200:]}. "
            'A line reads key = "text", in straight quotes.'
        ) from error
    except ValueError as error:
        raise UsageError(f"{path}: it holds a number with thousands of digits.") from error
