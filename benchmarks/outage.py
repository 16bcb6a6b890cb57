"""A month without a broker, with more changes than the outbox holds, and then the replay.

python -m benchmarks.outage [--every 20]
"""

import argparse
import logging
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from edged.outputs.mqtt.outbox import MAX_EVENTS
from edged.outputs.mqtt.publisher import OUTBOX_FILE, Publisher
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import Broker

MONTH_SECONDS = 30 * 24 * 3600


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=20, help="seconds between scene changes")
    every = parser.parse_args().every
    logging.disable(logging.WARNING)
    times = [time.strftime("%FT%T.000Z", time.gmtime(s)) for s in range(0, MONTH_SECONDS, every)]
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")).start() as broker:
        subscriber = broker.subscribe()
        broker.stop()
        with closing(Publisher(MqttSettings(url=broker.url), "hall", Path(folder))) as device:
            for when in times[:-1]:
                device.record_change(when, "city_center", "residential_area", every)
            device.record_change(times[-1], "home", "city_center", every)
            megabytes = Path(folder, OUTBOX_FILE).stat().st_size / 1e6
            broker.start()
            started = time.monotonic()
            device.flush()
            seconds, dropped = time.monotonic() - started, device.delivery().dropped_events
        subscriber.catch_up()
    arrived = [event["time"] for event in subscriber.events()]
    right = arrived == times[-MAX_EVENTS:] and dropped == len(times) - len(arrived)
    right &= set(subscriber.texts("scene")) == {"home"}
    print(f"changes {len(times)}, outbox {megabytes:.1f} MB, counted as dropped {dropped}")
    print(f"replayed {len(arrived)} in {seconds:.0f} s")
    print(f"the newest, in order, and with only the current scene retained: {right}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
