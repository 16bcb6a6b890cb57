"""Keeps passwords that were typed into a URL out of the process list."""

import ctypes
import re
from pathlib import Path

_PASSWORD = re.compile(rb"(?:://|(?<=--broker[\0=])(?![a-zA-Z]+://))[^:/\0]*:([^\0]+)@")
_ARG_START_FIELD = 48  # of /proc/self/stat, counted from 1 as in proc(5)


def hide_url_passwords() -> None:
    """Overwrite them in the command line that `ps` shows. `sys.argv` is a copy, and keeps them."""
    try:
        command_line = Path("/proc/self/cmdline").read_bytes()
        from_third_field = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return
    start, end = map(int, from_third_field[_ARG_START_FIELD - 3 :][:2])
    if end - start != len(command_line):  # Under qemu-user the addresses are not ours.
        return
    for match in _PASSWORD.finditer(command_line):
        ctypes.memset(start + match.start(1), ord("*"), len(match[1]))
