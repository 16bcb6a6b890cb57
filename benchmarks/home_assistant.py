"""The real daemon against a real Home Assistant: discovery, sounds, levels, teaching, restarts.

python -m benchmarks.home_assistant PYTHON

PYTHON is an interpreter that has Home Assistant. docs/dashboards.md says how to make one.
The daemon runs without the backbone, so its one sound is `loud`. A second device has them all.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from edged.base.messages import SoundState
from edged.outputs.mqtt.entities import SOUND_ICONS
from tests.rigs.broker import Broker, wait_until
from tests.rigs.daemon import RATE, RunningDaemon
from tests.rigs.publisher import Device

Entities = dict[str, dict[str, Any]]
SENSORS = [f"sensor.hall_{key}" for key in ("scene", "confidence", "level", "input")]
SCENE = SENSORS[0]
LOUD = "binary_sensor.hall_loud"
STARTER = Path(__file__).parents[1] / "models/starter.onnx"
# Home Assistant's remarks on its own set-up and on the killed broker. None is about a payload.
UNRELATED = (
    "WARNING:aiohttp_fast_zlib:",
    "WARNING:homeassistant.components.network:",
    "WARNING:homeassistant.components.mqtt.client:Error returned from MQTT server",
)


class HomeAssistant:
    def __init__(self, python: str, folder: Path, port: int) -> None:
        folder.mkdir()
        self._command = [python, "-I", Path(__file__).with_stem("home_assistant_host"), folder]
        self._command.append(str(port))
        self.log = folder / "warnings"
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def stop(self) -> None:
        self._process.communicate(timeout=120)

    def ask(self, *call: object) -> Entities:
        print(json.dumps(call), file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        assert reply, self.log.read_text()
        return json.loads(reply)

    def expect(self, step: str, condition: Callable[[Entities], object]) -> None:
        def holds() -> object:
            entities = self.ask()
            return all(sensor in entities for sensor in SENSORS) and condition(entities)

        wait_until(holds, 120, lambda: f"{step}: {self.ask()}\n{self.log.read_text()}")
        print(f"ok: {step}", flush=True)

    def complaints(self) -> list[str]:
        lines = self.log.read_text().splitlines()
        records = [line for line in lines if line.startswith(("WARNING", "ERROR", "CRITICAL"))]
        return [line for line in records if not line.startswith(UNRELATED)]


def shows(scene: str) -> Callable[[Entities], bool]:
    """The scene, a number for the confidence and the level, and a working input."""

    def condition(entities: Entities) -> bool:
        now, confidence, level, health = (entities[sensor]["state"] for sensor in SENSORS)
        return (now, health) == (scene, "ok") and confidence.isdigit() and level[1:].isdigit()

    return condition


class Room(RunningDaemon):
    """A daemon that hears the generated scene named by `sound` without end, or zeros for None."""

    sound: str | None = "rain"
    bang = False

    def keep_playing(self) -> None:
        with suppress(OSError, ValueError):
            while True:
                self.play(self.sound or np.zeros((4 * RATE, 1)), 4)
                if self.bang:
                    self.play(np.random.default_rng(0).uniform(-0.9, 0.9, (RATE, 1)))
                time.sleep(0.5)

    def hear(self, sound: str) -> None:
        """Change the sound, and wait until the earlier one has left the daemon's pipe."""
        self.sound = sound
        time.sleep(5)


def teach(home: HomeAssistant, room: Room, label: str) -> None:
    home.ask("text", "set_value", {"entity_id": "text.hall_label_to_teach", "value": label})
    home.ask("button", "press", {"entity_id": "button.hall_teach"})
    home.expect(f"teaching {label}", lambda e: label in e["sensor.hall_teaching"]["state"])
    room.wait_for(
        lambda status: (
            label in status["health"]["teaching"]["labels"]
            and status["health"]["teaching"]["state"] != "listening"
        )
    )


def check_sounds_and_levels(home: HomeAssistant, room: Room) -> None:
    def reads(entity: str, unit: str, device_class: str | None) -> Callable[[Entities], bool]:
        def condition(entities: Entities) -> bool:
            shown = entities.get(entity, {})
            kind = shown.get("unit_of_measurement"), shown.get("device_class")
            return kind == (unit, device_class) and shown["state"][-1].isdigit()

        return condition

    home.expect("a sound is off", lambda e: e[LOUD]["state"] == "off")
    home.expect("levels in dBFS", reads("sensor.hall_laeq_dbfs", "dBFS", None))
    room.bang = True
    home.expect("a sound is on", lambda e: e[LOUD]["state"] == "on")
    room.bang = False
    home.expect("and off again", lambda e: e[LOUD]["state"] == "off")
    room.reload(f"{room.config.read_text()}\n[levels]\nfull_scale_db = 120.0")
    home.expect("sound pressure", reads("sensor.hall_laeq", "dBA", "sound_pressure"))
    home.expect("the dBFS sensors gone", lambda e: not any("_dbfs" in entity for entity in e))


def check(home: HomeAssistant, broker: Broker, start: Callable[..., Room]) -> None:
    def shows_the_daemons_scene(entities: Entities) -> bool:
        state = room.status()["state"]
        return bool(state) and shows(state["scene"])(entities)

    room = start(remote_control=True)
    home.expect("discovery", shows_the_daemons_scene)
    check_sounds_and_levels(home, room)
    home.ask("button", "press", {"entity_id": "button.hall_teach"})
    home.expect("a refusal is shown", lambda e: "label" in e["sensor.hall_teaching"]["state"])

    teach(home, room, "{{ wet }}")
    room.hear("machine")
    teach(home, room, "café")
    home.expect("a taught scene", shows("café"))
    home.expect("old labels gone", lambda e: len(e[SCENE]["options"]) == 5)

    home.stop()
    room.hear("rain")
    births = broker.subscribe("homeassistant/status")
    home.start()
    births.wait_for("status", "online", timeout=120)
    home.expect("Home Assistant restarted", shows("{{ wet }}"))

    broker.stop(signal.SIGKILL)
    room.hear("machine")
    births.messages.clear()
    broker.start()
    births.wait_for("status", "online", timeout=120)
    home.expect("the broker restarted empty", shows("café"))

    room.stop(signal.SIGKILL)
    home.expect("the daemon killed", lambda e: {s["state"] for s in e.values()} == {"unavailable"})
    room = start(remote_control=False)
    home.expect("the daemon restarted with other labels", shows_the_daemons_scene)
    home.expect("controls and taught labels gone", lambda e: "café" not in str(e) and len(e) == 7)

    room.stop()
    for limit in ("max_packet_size 1024", ""):
        broker.options = limit
        births.messages.clear()
        broker.restart()
        births.wait_for("status", "online", timeout=120)
        room = start(remote_control=False)
        home.expect(f"a broker with {limit or 'no limit again'}", shows_the_daemons_scene)
        home.expect("the same entities", lambda e: len(e) == 7 and e[LOUD]["state"] == "off")
        room.stop()
        home.expect("stopped", lambda e: e[SCENE]["state"] == "unavailable")
    room = start(remote_control=False)

    room.sound = None
    home.expect("no input", lambda e: e[SCENE]["state"] == "no_input" and e[SENSORS[3]]["reason"])


def check_all_sounds(home: HomeAssistant, broker: Broker, folder: Path) -> None:
    def states(entities: Entities) -> list[str]:
        return sorted(e["state"] for name, e in entities.items() if "binary_sensor.porch" in name)

    odd = "{{ a/b }} #1 ~"
    with closing(Device(broker.url, folder / "porch", "porch")) as device:
        device.knows("rain", sounds=(*SOUND_ICONS, odd, "Dog"))
        device.flush()
        home.expect("six common sounds and two own", lambda e: states(e) == ["off"] * 8)
        device.take(SoundState(odd, on=True))
        home.expect("a sound of any name", lambda e: states(e) == ["off"] * 7 + ["on"])
        device.knows("rain", sounds=tuple(SOUND_ICONS))
        home.expect("the own sounds gone", lambda e: states(e) == ["off"] * 6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    python = parser.parse_args().python
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder / "broker").start())
        home = HomeAssistant(python, folder / "home", broker.open_port)
        stack.callback(home.stop)

        def start(*, remote_control: bool) -> Room:
            """Without remote control it names a model, which keeps the taught one out."""
            model = "" if remote_control else f"model = '{STARTER}'\n"
            config = f'name = "hall"\n{model}[mqtt]\nremote_control = {json.dumps(remote_control)}'
            room = Room(
                folder, "--broker", broker.url, config=config, env={"XDG_DATA_HOME": str(folder)}
            )
            stack.callback(room.stop)
            threading.Thread(target=room.keep_playing, daemon=True).start()
            return room

        check(home, broker, start)
        check_all_sounds(home, broker, folder)
        complaints = home.complaints()
        if complaints:
            print(home.log.read_text(), file=sys.stderr)
        print(*complaints, f"{len(complaints)} warnings from Home Assistant", sep="\n")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
