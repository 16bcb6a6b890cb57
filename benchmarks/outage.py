"""A month without a broker, with more changes than may wait, and then the replay.

python -m benchmarks.outage [--every 20]
"""

import argparse
import logging
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from edged.base.clock import iso
from edged.journal.file import FILE_NAME
from edged.journal.outbox import MAX_EVENTS
from edged.journal.settings import HistorySettings
from edged.journal.writer import Journal
from edged.outputs.mqtt import replay
from edged.outputs.mqtt.publisher import Publisher
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import Broker
from tests.rigs.journal import scene_event, state

MONTH_SECONDS = 30 * 24 * 3600
CHANGES_PER_WRITE = 100
UNPACED = 1e9
"""At the pace that spares subscribers, the replay would take 17 minutes."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=20, help="seconds between scene changes")
    times = range(0, MONTH_SECONDS, parser.parse_args().every)
    logging.disable(logging.WARNING)
    replay.EVENTS_PER_SECOND = UNPACED
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker")).start() as broker,
        closing(Journal(Path(folder), HistorySettings(enabled=False))) as journal,
    ):
        subscriber = broker.subscribe()
        broker.stop()
        recorder = journal.input("", "hall", deliver=True)
        for count, at in enumerate(times, 1):
            recorder.take(scene_event(at, "city_center"))
            if count % CHANGES_PER_WRITE == 0:
                journal.sync()
        journal.sync()
        megabytes = Path(folder, FILE_NAME).stat().st_size / 1e6
        broker.start()
        with closing(Publisher(MqttSettings(url=broker.url), "hall", recorder.outbox)) as device:
            device.take(state(times[-1], "home"))
            started = time.monotonic()
            device.flush()
            seconds, dropped = time.monotonic() - started, recorder.outbox.dropped
        subscriber.catch_up()
    arrived = [event["time"] for event in subscriber.events()]
    right = arrived == [iso(at) for at in times[-MAX_EVENTS:]]
    right &= dropped == len(times) - len(arrived) and set(subscriber.texts("scene")) == {"home"}
    print(f"changes {len(times)}, journal {megabytes:.1f} MB, counted as dropped {dropped}")
    print(f"replayed {len(arrived)} in {seconds:.0f} s")
    print(f"the newest, in order, and with only the current scene retained: {right}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
