"""Keep a burst of work from leaving the daemon larger for good."""

import contextlib
import ctypes


def give_back_memory() -> None:
    """glibc holds on to freed memory until it is asked. Other C libraries lack the call."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
