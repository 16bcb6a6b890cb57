"""Change copies of a store, each in a process that is killed one file operation later.

Usage: crash.py STORE MODEL. The copies are STORE-1, STORE-2 and so on, and the last is finished.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from edged.features import registry
from edged.teach.models import TaughtModels
from edged.teach.store import Store


def change(folder, model, fatal):
    store, count = Store(folder), itertools.count(1)
    models, features = TaughtModels(store), store.features(store.index.examples[0])

    def kill(event, details):
        touches = event in ("open", "os.rename", "os.remove") and str(folder) in str(details[0])
        if touches and next(count) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill)
    store.add("added", features)
    models.install(model, "first")
    models.install(model, "second")
    models.undo()


if __name__ == "__main__":
    content = Path(sys.argv[2]).read_bytes()
    registry.installed()  # once, not in each child
    for step in itertools.count(1):
        copy = shutil.copytree(sys.argv[1], Path(f"{sys.argv[1]}-{step}"))
        if os.fork() == 0:
            change(copy, content, step)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(status)
