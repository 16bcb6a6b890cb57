"""Change copies of a store, each in a process that is killed one file operation later.

Usage: crash.py STORE MODEL. The copies are STORE-1, STORE-2 and so on, and the last is finished.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import msgspec

from edged.features import registry
from edged.model.taught import TaughtModels
from edged.teach.store import Store


def change(folder, model, fatal):
    store, count = Store(folder), itertools.count(1)
    models, features = TaughtModels(folder), store.features(store.index.examples[0])

    def kill(event, details):
        touches = event in ("open", "os.rename", "os.remove") and str(folder) in str(details[0])
        if touches and next(count) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill)
    models.save()
    store.catch_up()
    store.add("rain", msgspec.msgpack.encode(features), 20)
    rain = [example for example in store.index.examples if example.label == "rain"]
    store.change([msgspec.structs.replace(example, label="wet") for example in rain])
    models.install(model, "new", ())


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
