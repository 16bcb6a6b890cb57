"""Keep the secrets in an address, however malformed, out of the process list and of messages."""

import os.path
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

_ARG_START_FIELD = 48  # of /proc/self/stat, counted from 1 as in proc(5)
_SCHEME = re.compile(r"\w*://|^\W*(?:rtsps?|https?|mqtts?|wss?)(?:[:;][/\\]*|//)", re.IGNORECASE)
_LOGIN_WITHOUT_SCHEME = re.compile(r"\s*/{0,2}[^:/]*:.*@", re.DOTALL)
_HOST_AND_PATH = re.compile(r"\s*/{0,2}[\w.-]*[a-zA-Z.][\w.-]*:\d{2,5}/")
_QUERY = re.compile(r"\?[^?=/]+=|(?:password|passwd|pwd|token)=", re.IGNORECASE)
_HOST = re.compile(r"(\[[^]]*\]|[^:/?#=]*)(:\d+(?![^/?#]))?/?")


def hide_secrets(words: Sequence[str]) -> None:
    """Overwrite them in the command line that `ps` shows. `sys.argv` is a copy, and keeps them."""
    if _hidden(words) == list(words):
        return
    import ctypes

    try:
        command_line = Path("/proc/self/cmdline").read_bytes()
        from_third_field = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return
    start, end = map(int, from_third_field[_ARG_START_FIELD - 3 :][:2])
    if end - start != len(command_line):  # Under qemu-user the addresses are not ours.
        return
    shown = command_line.decode("latin-1").split("\0")  # a letter for each byte
    own = len(shown) - 1 - len(words)  # the interpreter and the script come first
    hidden = shown[:own] + _hidden(shown[own:])
    ctypes.memmove(start, "\0".join(hidden).encode("latin-1"), len(command_line))


def without_secrets(text: str, words: Sequence[str] = ()) -> str:
    """A message that may quote an address, or any of the command line's `words`."""
    for word, hidden in zip(words, _hidden(words), strict=True):
        text = text.replace(word, hidden)
    return " ".join(_hidden(text.split(" ")))


def looks_like_address(text: str) -> bool:
    """Whether it has a scheme, login, port or query, well formed or not, and names no file."""
    starts_like_one = _LOGIN_WITHOUT_SCHEME.match(text) or _HOST_AND_PATH.match(text)
    is_marked = starts_like_one or _SCHEME.search(text) or _QUERY.search(text)
    return bool(is_marked) and not text.startswith("mic:") and not os.path.lexists(text)


def _hidden(words: Sequence[str]) -> list[str]:
    """The words with a star for each secret letter."""
    hidden = []
    for word in words:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        letters = list(value)
        for start, stop in _secret_spans(value):
            letters[start:stop] = "*" * (stop - start)
        hidden.append(flag + equals + "".join(letters))
    return hidden


def _secret_spans(word: str) -> Iterator[tuple[int, int]]:
    """The password, and all that follows the host: cameras put keys in the path and the query."""
    if not looks_like_address(word):
        return
    scheme = _SCHEME.search(word)
    start = scheme.end() if scheme and ":" not in word[: scheme.start()] else 0
    login, at, _ = word[start:].rpartition("@")
    if at and re.search(r"[/?#]", login):  # the @ may be in the path, so no part is surely the host
        yield start, len(word)
        return
    if at:
        user, colon, _ = login.partition(":")
        yield start + (len(user) + 1 if colon else 0), start + len(login)
    host = _HOST.match(word, start + len(login + at))
    assert host
    yield host.end(), len(word)
