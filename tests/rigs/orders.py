"""Work for the archive's runner that misbehaves on cue. Workers import it, so it is light."""

import logging
import os
import time
from pathlib import Path

from edged.errors import EdgedError

PATIENCE_SECONDS = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def starts(path):
    """The ids of the processes that began to `obey` a file."""
    log = Path(f"{path}.starts")
    return [int(word) for word in log.read_text().split()] if log.exists() else []


def obey(path):
    """Do what a text file says, and give that text. `wait` lasts until a file `go` appears."""
    order = path.read_text()
    with Path(f"{path}.starts").open("a") as log:
        log.write(f"{os.getpid()}\n")
    if order == "refuse":
        raise EdgedError(f"{path}: refused")
    if order == "trip":
        raise ZeroDivisionError("tripped")
    if order == "crash":
        os._exit(9)
    if order == "warn":
        logging.getLogger("edged.test").warning("a word from a worker")
    if order == "wait":
        wait_until(path.with_name("go").exists)
    return order


def orders(folder, *texts):
    paths = [folder / f"{index:03}.wav" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return [str(path) for path in paths]
