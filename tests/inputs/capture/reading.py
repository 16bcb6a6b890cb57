"""Read a real `Source` in a test."""

import time

PATIENCE = 60


def first(source, kind):
    deadline = time.monotonic() + PATIENCE
    while not isinstance(item := source.read(deadline - time.monotonic()), kind):
        assert time.monotonic() < deadline, f"no {kind.__name__} came"
    return item
