"""A model is rolled out to many devices while the broker restarts and some of them are killed.

python -m benchmarks.fleet [--devices 200] [--outage 5]

Each device has the real journal, publisher, follower and model store, and no audio. They run in
several processes. Some of those get SIGKILL in the middle of a transfer, and are started again.
"""

import argparse
import hashlib
import logging
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from edged.base.clock import iso
from edged.demo.scenes import SCENES, generate
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.fleet import keys
from edged.fleet.desk import open_desk
from edged.fleet.device import Follower
from edged.fleet.release import Release
from edged.fleet.rollout import Rollout
from edged.fleet.settings import FleetSettings
from edged.fleet.survey import survey
from edged.model.file import Model
from edged.model.store import ModelStore
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import Broker, wait_until
from tests.rigs.publisher import Device, health

PROCESSES, KILLED_PROCESSES = 8, 2
CHANGE_SECONDS = 5.0
PACKET_BYTES = 16 << 10
"""A small limit makes many parts, and so a long transfer."""


def note(path: Path, *words: object) -> None:
    """One write, which outlives a kill."""
    with path.open("ab", buffering=0) as file:
        file.write(" ".join(map(str, words)).encode() + b"\n")


class WatchedStore(ModelStore):
    """Notes the hash of all bytes that reach it, before they are parsed."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder / name)
        self._log = folder / "offered"

    def use_fleet(self, content: bytes | None, name: str = "fleet") -> None:
        note(self._log, hashlib.sha256(content or b"").hexdigest())
        super().use_fleet(content, name)


class DoomedFollower(Follower):
    """Kills its process at the third part of a transfer, once the file `doom` exists."""

    doom: Path
    _parts = 0

    def receive(self, topic: str, payload: bytes | None) -> None:
        super().receive(topic, payload)
        self._parts += self.doom.exists() and not topic.endswith("/release")
        if self._parts == 3:
            os.kill(os.getpid(), signal.SIGKILL)


def run_devices(url: str, folder: Path, names: list[str], doomed: bool) -> None:
    logging.disable(logging.WARNING)
    DoomedFollower.doom = folder / "doom"
    settings = FleetSettings(public_key_file=str(folder / keys.PUBLIC_FILE))
    devices = {}
    for name in names:
        models = WatchedStore(folder, name)
        models.configure("starter")
        kind = DoomedFollower if doomed else Follower
        follower = kind(settings, "edged", name, folder / name, models)
        devices[name] = Device(url, folder / name, name, follower=follower), models
        devices[name][0].knows("even", "odd")
    told, changes, changed_at = {}, 0, 0.0
    while not (folder / "stop").exists():
        if change := time.monotonic() > changed_at + CHANGE_SECONDS:
            changes, changed_at = changes + 1, time.monotonic()
        for name, (device, models) in devices.items():
            if change:
                device.change("odd" if changes % 2 else "even")
            now = models.current.model.digest, tuple(filter(None, [models.problem]))
            if told.get(name) != now:
                told[name] = digest, problems = now
                note(folder / "ran", name, digest, len(problems))
                device.take(health(time=iso(time.time()), model_digest=digest, problems=problems))
        time.sleep(0.2)
    flushed = [device.flush() for device, _ in devices.values()]
    os._exit(0 if all(flushed) else 1)


def train_two_models() -> list[bytes]:
    from edged.train.examples import Clip
    from edged.train.fit import fit

    recipe = load_recipe()

    def clip(scene: str, seed: int) -> Clip:
        windows = Pipeline(recipe.plugins, 48000, 1).run([generate(scene, 12, seed=seed)])
        return Clip(scene, f"{scene}{seed}", list(windows))

    return [fit([clip(s, n) for s in SCENES for n in seeds], recipe) for seeds in ((0, 1), (2, 3))]


class Fleet:
    def __init__(self, url: str, folder: Path, size: int) -> None:
        self._settings, self._folder = MqttSettings(url=url), folder
        self.names = [f"device{number}" for number in range(size)]
        self.processes = [self.start(n, n < KILLED_PROCESSES) for n in range(PROCESSES)]

    def start(self, number: int, doomed: bool) -> multiprocessing.process.BaseProcess:
        arguments = (self._settings.url, self._folder, self.names[number::PROCESSES], doomed)
        context = multiprocessing.get_context("spawn")
        process = context.Process(target=run_devices, args=arguments, daemon=True)
        process.start()
        return process

    def release(self, content: bytes | None) -> Release:
        """None rolls back."""
        with open_desk(self._settings) as desk:
            rollout = Rollout(desk, "default", self._folder / keys.PRIVATE_FILE, self._folder)
            return rollout.publish(content, Model(content, "m")) if content else rollout.roll_back()

    def running(self, digest: str) -> int:
        with open_desk(self._settings) as desk:
            return sum(d.online and d.model_digest == digest for d in survey(desk))

    def converge(self, digest: str, what: str) -> None:
        started = time.monotonic()
        wait_until(lambda: self.running(digest) == len(self.names), 300)
        print(f"{what}: all {len(self.names)} after {time.monotonic() - started:.0f} s", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=200)
    parser.add_argument("--outage", type=float, default=5, help="seconds without a broker")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    first, second = contents = train_two_models()
    digests = [Model.load("starter").digest, *(Model(c, "m").digest for c in contents)]
    with (
        tempfile.TemporaryDirectory() as name,
        Broker(Path(name, "broker"), options=f"max_packet_size {PACKET_BYTES}").start() as broker,
    ):
        folder, subscriber = Path(name), broker.subscribe("edged/+/event")
        keys.generate(folder)
        fleet = Fleet(broker.url, folder, args.devices)
        fleet.converge(digests[0], "online")
        fleet.release(first)
        fleet.converge(digests[1], "first model")

        (folder / "doom").touch()
        parcel = fleet.release(second).models[0]
        wait_until(lambda: not any(p.is_alive() for p in fleet.processes[:KILLED_PROCESSES]))
        broker.stop()
        time.sleep(args.outage)
        done = (folder / "ran").read_text().count(digests[2])
        killed = sum(len(fleet.names[n::PROCESSES]) for n in range(KILLED_PROCESSES))
        print(f"second model, {parcel.size} bytes in {parcel.parts} parts: {killed} devices killed")
        print(f"{done} had it when the broker stopped")
        broker.start()
        fleet.processes[:KILLED_PROCESSES] = [
            fleet.start(n, False) for n in range(KILLED_PROCESSES)
        ]
        fleet.converge(digests[2], "since the broker's return")
        fleet.release(None)
        fleet.converge(digests[1], "rollback")

        (folder / "stop").touch()
        for process in fleet.processes:
            process.join()
        subscriber.catch_up()
        ran = [line.split() for line in (folder / "ran").read_text().splitlines()]
        offered = Counter((folder / "offered").read_text().split())
    signed = {hashlib.sha256(content).hexdigest() for content in contents}
    partial = sum(count for sha256, count in offered.items() if sha256 not in signed)
    faulty = sum(digest not in digests or problems != "0" for _, digest, problems in ran)
    sequences = [[e["seq"] for e in subscriber.events(f"{n}/event")] for n in fleet.names]
    gaps = sum(not seqs or seqs != list(range(1, len(seqs) + 1)) for seqs in sequences)
    unsent = sum(process.exitcode != 0 for process in fleet.processes)
    print(f"swaps {offered.total()}, partial models parsed {partial}, bad models run {faulty}")
    print(f"events {sum(map(len, sequences))}, devices with a gap or disorder {gaps}")
    return 1 if partial or faulty or gaps or unsent else 0


if __name__ == "__main__":
    sys.exit(main())
