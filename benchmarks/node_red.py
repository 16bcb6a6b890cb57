"""The flow in deploy/node-red on a real Node-RED, fed by the real publisher.

python -m benchmarks.node_red NODE_RED

NODE_RED is the `node-red` program that npm installs.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edged.base.messages import SoundState
from tests.rigs.broker import Broker, free_port, wait_until
from tests.rigs.publisher import Device, iso, levels, settle, sound_event, state

FLOWS = Path(__file__).parents[1] / "deploy/node-red/flows.json"
HISTORIES = {
    "event": ("edged-events.jsonl", "scene"),
    "sound_event": ("edged-sounds.jsonl", "sound"),
    "levels": ("edged-levels.jsonl", "laeq"),
}
"""For each topic, the file that keeps it, and a key that tells its events apart."""


@contextmanager
def node_red(program: Path, folder: Path, broker: Broker) -> Iterator[Path]:
    """Runs the flow as shipped, but for the broker's port and debug nodes that also log."""
    flows = FLOWS.read_text().replace('"1883"', f'"{broker.port}"')
    (folder / "flows.json").write_text(flows.replace('"console": false', '"console": true'))
    command = [program, "--userDir", folder, "--port", str(free_port()), "--no-telemetry"]
    command += ["-D", "uiHost=127.0.0.1", "-D", "httpAdminRoot=false", "flows.json"]
    log = folder / "log"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output) as process:
        try:
            wait_until(lambda: "Connected to broker" in log.read_text(), 120, log.read_text)
            yield log
        finally:
            process.terminate()
    assert "[error]" not in log.read_text(), log.read_text()


def say(device: Device, number: int) -> None:
    """Send the `number`th event of each topic. All three have that `seq`."""
    device.change(f"café {number}")
    device.take(state(f"café {number}", number))
    device.take(sound_event(f"bell {number}", number), levels(-40.0 - number, number))
    assert device.flush()


def expect_saved(folder: Path, *numbers: int) -> None:
    wanted = {
        "scene": [("hall", f"café {number}", iso(number)) for number in numbers],
        "sound": [("hall", f"bell {number}", iso(number)) for number in numbers],
        "laeq": [("hall", -40.0 - number, iso(number)) for number in numbers],
    }

    def saved() -> dict[str, list[tuple[object, ...]]]:
        found = {}
        for file, key in HISTORIES.values():
            events = map(json.loads, (folder / file).read_text().split("\n")[:-1])
            found[key] = [(event["device"], event[key], event["time"]) for event in events]
        return found

    wait_until(lambda: saved() == wanted, 60, saved)


def expect_shown(log: Path, *sounds: str) -> None:
    def shown() -> list[str]:
        return re.findall(r"device: 'hall', sound: '(.*)'", log.read_text())

    wait_until(lambda: shown() == list(sounds), 60, log.read_text)


def check(program: Path, folder: Path, broker: Broker, device: Device) -> None:
    subscriber = broker.subscribe()
    for file, _ in HISTORIES.values():
        (folder / file).touch()

    def ring(sound: str) -> None:
        for on in (True, False):
            device.take(SoundState(sound, on))
            settle(device, subscriber)

    device.knows("café 1", sounds=("dog", "in/out 5%"), level_unit="dBFS")
    say(device, 1)
    with node_red(program, folder, broker) as log:
        wait_until(lambda: "café 1" in log.read_text(), 60, log.read_text)
        print("ok: the retained scene arrives at the start")

        say(device, 2)
        expect_saved(folder, 2)
        print("ok: a scene, a sound and levels with one seq are each saved with their own time")

        subscriber.catch_up()
        for topic in HISTORIES:
            subscriber.publish(f"edged/hall/{topic}", subscriber.json(topic)[-1])
        say(device, 3)
        expect_saved(folder, 2, 3)
        print("ok: repeats are dropped")

        for sound in ("dog", "dog", "in/out 5%"):
            ring(sound)
        expect_shown(log, "dog", "dog", "in/out 5%")
        print("ok: a sound shows each time that it turns on")

    say(device, 4)
    ring("dog")
    with node_red(program, folder, broker) as log:
        expect_saved(folder, 2, 3, 4)
        print("ok: events wait while Node-RED is down")

        ring("in/out 5%")
        expect_shown(log, "in/out 5%")
        print("ok: a sound from while it was down does not show as new")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    program = parser.parse_args().program.absolute()
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "broker")).start() as broker:
        device = Device(broker.url, Path(name, "state"))
        with closing(device):
            check(program, Path(name), broker, device)


if __name__ == "__main__":
    main()
