"""Many devices, each with the real publisher and its own outbox, through one broker restart.

python -m benchmarks.fleet [--devices 200] [--outage 10]
"""

import argparse
import logging
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edged.outputs.mqtt.publisher import Publisher
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import Broker, wait_until

CHANGE_SECONDS = 2.0


class Fleet:
    def __init__(self, url: str, folder: Path, size: int) -> None:
        names = [f"device{number}" for number in range(size)]
        self.devices = {n: Publisher(MqttSettings(url=url), n, folder / n) for n in names}
        self.changes = 0
        for device in self.devices.values():
            device.set_labels(["even", "odd"])

    @property
    def scene(self) -> str:
        return "odd" if self.changes % 2 else "even"

    def change(self) -> None:
        self.changes += 1
        for device in self.devices.values():
            device.record_change(str(self.changes), self.scene, None, None)

    def connected(self) -> int:
        return sum(device.delivery().connected for device in self.devices.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=200)
    parser.add_argument("--outage", type=float, default=10, help="seconds without a broker")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "broker")).start() as broker:
        subscriber = broker.subscribe("edged/+/event")
        fleet = Fleet(broker.url, Path(folder), args.devices)
        wait_until(lambda: fleet.connected() == args.devices)
        for _ in range(3):
            fleet.change()
        broker.stop()
        stopped = time.monotonic()
        while time.monotonic() < stopped + args.outage:
            fleet.change()
            time.sleep(CHANGE_SECONDS)
        broker.start()
        started = time.monotonic()
        while fleet.connected() < args.devices and time.monotonic() < started + 120:
            fleet.change()
            time.sleep(CHANGE_SECONDS)
        wait_until(lambda: not any(d.delivery().backlog for d in fleet.devices.values()), 120)
        recovery = time.monotonic() - started
        subscriber.catch_up()
        retained = broker.retained()
        after_restart = broker.log().rpartition(" running\n")[2].splitlines()
        logins = Counter(line.split(":")[0] for line in after_restart if " as edged_" in line)
        with ThreadPoolExecutor(20) as pool:
            pool.map(Publisher.close, fleet.devices.values())
    expected = [(seq, str(seq)) for seq in range(1, fleet.changes + 1)]
    arrived = [
        [(event["seq"], event["time"]) for event in subscriber.events(f"{name}/event")]
        for name in fleet.devices
    ]
    recorded, received = fleet.changes * args.devices, sum(map(len, arrived))
    wrong = sum(events != expected for events in arrived)
    stale = sum(retained.get(f"edged/{name}/scene") != fleet.scene for name in fleet.devices)
    print(f"events recorded {recorded}, lost {recorded - received}", end=", ")
    print(f"repeated {len(subscriber.messages) - received}")
    print(f"devices {args.devices}, with a gap or disorder {wrong}, with a stale scene {stale}")
    print(f"all caught up {recovery:.0f} s after the broker's return")
    print(f"most logins in one second: {max(logins.values())}")
    return 1 if wrong or stale else 0


if __name__ == "__main__":
    sys.exit(main())
