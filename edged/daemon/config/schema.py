"""The keys of the config and their types. `docs/configuration.md` explains each."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import fields, replace

from edged.analysers.levels.settings import LevelsSettings
from edged.analysers.sounds.settings import SoundsSettings
from edged.base import folders
from edged.fleet.settings import FleetSettings
from edged.inputs.capture.settings import InputSettings
from edged.journal.settings import HistorySettings
from edged.outputs.mqtt.settings import MqttSettings
from edged.outputs.web.settings import WebSettings
from edged.teach.settings import UnnamedSettings

MAX_INPUTS = 32
TABLES: dict[str, Any] = {
    "input": InputSettings,
    "sounds": SoundsSettings,
    "levels": LevelsSettings,
    "unnamed": UnnamedSettings,
    "history": HistorySettings,
    "mqtt": MqttSettings,
    "fleet": FleetSettings,
    "web": WebSettings,
}
OWN_KEYS = ("model", "features")
"""The top-level keys that an `[inputs.NAME]` table may set for itself."""


class NamedInput(msgspec.Struct, frozen=True):
    """An `[inputs.NAME]` table. `own` holds those of `OWN_KEYS` that it sets."""

    input: InputSettings
    own: dict[str, Any]


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """`file` is the config file that was read."""

    name: str
    state_dir: Path
    model: str = "starter"
    features: tuple[str, ...] | None = None
    numerics: Literal["float32", "fixed"] = "float32"
    min_confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    input: InputSettings
    sounds: SoundsSettings
    levels: LevelsSettings
    unnamed: UnnamedSettings
    history: HistorySettings
    mqtt: MqttSettings
    fleet: FleetSettings
    web: WebSettings
    inputs: dict[str, NamedInput] = {}
    file: Path | None = None
    is_named: bool = False
    """Whether this is the config of one `[inputs.NAME]` table."""

    def stations(self) -> list["Config"]:
        """For each input, the config of a daemon that had only that input."""
        return [self._station(name, named) for name, named in self.inputs.items()] or [self]

    def _station(self, name: str, named: NamedInput) -> "Config":
        """The input that has the daemon's own name keeps its state folder and client id."""
        station = replace(self, name=name, input=named.input, inputs={}, is_named=True, **named.own)
        if name == self.name:
            return station
        state_dir = self.state_dir / folders.INPUTS / name
        return replace(station, state_dir=state_dir, mqtt=self.mqtt.for_input(name))


_NOT_KEYS = ("inputs", "file", "is_named")
KEYS: dict[str, Any] = {
    **{f.name: f.type for f in fields(Config) if f.name not in (*TABLES, *_NOT_KEYS)},
    **{f"{name}.{f.name}": f.type for name, table in TABLES.items() for f in fields(table)},
    "state_dir": str,
}
"""The type of each key, with a table's keys written as `mqtt.url`."""
