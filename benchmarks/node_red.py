"""The flow in deploy/node-red on a real Node-RED, fed by the real publisher.

python -m benchmarks.node_red NODE_RED

NODE_RED is the `node-red` program that npm installs.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edged.outputs.mqtt.publisher import Publisher
from edged.outputs.mqtt.settings import MqttSettings
from tests.rigs.broker import Broker, free_port, wait_until

FLOWS = Path(__file__).parents[1] / "deploy/node-red/flows.json"


@contextmanager
def node_red(program: Path, folder: Path, broker: Broker) -> Iterator[Path]:
    """Runs the flow as shipped, but for the broker's port and a debug node that also logs."""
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


def check(program: Path, folder: Path, broker: Broker, device: Publisher) -> None:
    history, subscriber = folder / "edged-events.jsonl", broker.subscribe()
    history.touch()

    def change(scene: str) -> None:
        device.record_change(f"time of {scene}", scene, None, None)
        assert device.flush(60)

    def expect(step: str, *scenes: str) -> None:
        def saved() -> list[tuple[str, str, str]]:
            events = map(json.loads, history.read_text().split("\n")[:-1])
            return [(event["device"], event["scene"], event["time"]) for event in events]

        wanted = [("hall", scene, f"time of {scene}") for scene in scenes]
        wait_until(lambda: saved() == wanted, 60, saved)
        print(f"ok: {step}")

    change("before")
    with node_red(program, folder, broker) as log:
        wait_until(lambda: "before" in log.read_text(), 60, log.read_text)
        print("ok: the retained scene arrives at the start")
        change("café")
        expect("an event is saved with its own time", "café")
        subscriber.wait_for("event", lambda event: event["scene"] == "café")
        subscriber.publish("edged/hall/event", subscriber.json("event")[-1])
        change("rain")
        expect("a repeat is dropped", "café", "rain")
    change("wind")
    with node_red(program, folder, broker):
        expect("an event waits while Node-RED is down", "café", "rain", "wind")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    program = parser.parse_args().program.absolute()
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "broker")).start() as broker:
        device = Publisher(MqttSettings(url=broker.url), "hall", Path(name, "state"))
        with closing(device):
            check(program, Path(name), broker, device)


if __name__ == "__main__":
    main()
