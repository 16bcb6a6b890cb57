"""A backlog through a default Mosquitto, to a subscriber that acknowledges as Telegraf does.

python -m benchmarks.fleet_replay [--events 3001]
"""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path

from tests.rigs import telegraf
from tests.rigs.broker import Broker
from tests.rigs.publisher import Device

DRAIN_SECONDS = 15


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=3001)
    count = parser.parse_args().events
    logging.disable(logging.WARNING)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker"), options="max_queued_messages 1000") as broker,
    ):
        away = Device(broker.url, folder)
        for _ in range(count):
            away.change("rain")
        away.close()
        broker.start()
        devices: list[Device] = []
        started = busy_at = time.monotonic()

        def finished(payloads: list[bytes]) -> bool:
            nonlocal busy_at
            busy_at = time.monotonic() if devices[0].delivery().backlog else busy_at
            return len(payloads) >= count or time.monotonic() > busy_at + DRAIN_SECONDS

        payloads = telegraf.consume(
            broker.open_port, lambda: devices.append(Device(broker.url, folder)), finished
        )
        print(f"{len(set(payloads))} of {count} events in {time.monotonic() - started:.0f} s")
        devices[0].close()
    return 0 if len(set(payloads)) == count else 1


if __name__ == "__main__":
    sys.exit(main())
