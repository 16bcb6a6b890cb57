"""Put the settings from all origins together into a `Config`."""

import argparse
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import replace

from edged.base import folders
from edged.daemon.config import origins
from edged.daemon.config.origins import Setting
from edged.daemon.config.schema import KEYS, MAX_INPUTS, OWN_KEYS, TABLES, Config, NamedInput
from edged.daemon.config.values import checked_name, checked_value
from edged.errors import UsageError

MAX_PROBLEMS = 20

Settings: TypeAlias = dict[str, Setting]


def load_config(args: argparse.Namespace) -> Config:
    """The config of the live daemon. One error lists all that is wrong with it."""
    return _Loader(args).config


def load_run_config(args: argparse.Namespace, slot: int = 1) -> Config:
    """The config for `edged run`. A run on a file keeps off the live daemon's name and state.

    Runs on files at the same time take a `slot` each.
    """
    loader = _Loader(args)
    config, settings = loader.config, loader.settings
    if config.inputs or config.input.kind != "file":
        return config
    # With --input, the config of a service or of a running daemon lends all but its identity.
    is_service = config.file is not None and config.file.parent == folders.SERVICE_CONFIG
    is_live = is_service or folders.is_locked(config.state_dir)
    borrowed = is_live and not settings["input.source"].is_from_file
    given = {key for key, setting in settings.items() if not (borrowed and setting.is_from_file)}
    name = config.name if "name" in given else f"{config.name}-file{slot if slot > 1 else ''}"
    state = config.state_dir if "state_dir" in given else folders.file_run_folder(name)
    web = config.web if "web.port" in given else replace(config.web, port=0)
    mqtt = config.mqtt if "mqtt.client_id" in given else replace(config.mqtt, client_id=None)
    return replace(config, name=name, state_dir=state, web=web, mqtt=mqtt)


def find_state_dir(args: argparse.Namespace) -> Path:
    """The state folder of `edged run` with this config, found even while the config is broken."""
    with suppress(UsageError):
        return load_run_config(args).state_dir
    path = origins.config_file(args)
    settings = [*origins.from_environment([]), *origins.from_flags(args)]
    if all(setting.key != "state_dir" for setting in settings):
        try:
            settings += origins.from_file(path)
        except UsageError:
            if not (path and path.is_file()):
                raise
    setting = {setting.key: setting for setting in settings}.get("state_dir")
    if setting and setting.value and isinstance(setting.value, str):
        return Path(setting.absolute(setting.value))
    return folders.state_folder(path)


class _Loader:
    """Collects every problem before it gives up. `settings` are those outside `[inputs]`."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.settings: Settings = {}
        self._named: dict[str, Settings] = {}
        self._problems: list[str] = []
        file = origins.config_file(args)
        self._take(origins.from_file(file))
        self._take(origins.from_environment(list(self._named)))
        self._take(origins.from_flags(args))
        self._choose_inputs()
        values = {key: setting.value for key, setting in self.settings.items() if "." not in key}
        values |= {name: self._table(name, self.settings, name) for name in TABLES}
        values["inputs"] = self._inputs()
        if self._problems:
            count = len(self._problems)
            heading = [f"{count} settings are wrong:"] if count > 1 else []
            raise UsageError("\n  ".join(heading + self._problems))
        state = Path(values.pop("state_dir", folders.state_folder(file))).resolve()
        values.setdefault("name", folders.default_name(state))
        self.config = Config(**values, state_dir=state, file=file)

    def _take(self, settings: Iterable[Setting]) -> None:
        """A later setting replaces an earlier one, and an empty one restores the default."""
        for setting in settings:
            try:
                home = self._home(setting.input)
                if setting.key in KEYS and setting.value == "":
                    home.pop(setting.key, None)
                else:
                    home[setting.key] = setting._replace(value=checked_value(setting))
            except UsageError as error:
                self._problems.append(f"{setting.where}: {error}")
            if len(self._problems) > MAX_PROBLEMS:
                heading = f"more than {MAX_PROBLEMS} settings are wrong. These are the first:"
                raise UsageError("\n  ".join([heading, *self._problems[:MAX_PROBLEMS]]))

    def _home(self, input_name: str | None) -> Settings:
        if input_name is None:
            return self.settings
        name = checked_name(input_name)
        if name not in self._named and len(self._named) == MAX_INPUTS:
            raise UsageError(f"a daemon takes {MAX_INPUTS} inputs at most.")
        return self._named.setdefault(name, {})

    def _choose_inputs(self) -> None:
        """`--input` takes the place of all named inputs, or picks one of them by its name."""
        source = self.settings.get("input.source")
        if self._named and source and not source.is_from_file:
            if source.value not in self._named:
                self._named = {}
                return
            self._named = {source.value: self._named[source.value]}
            del self.settings["input.source"]
        lone = [setting for key, setting in self.settings.items() if key.startswith("input.")]
        if self._named and lone:
            self._problems.append(
                f"{lone[0].where}: [input] cannot stand beside [inputs.NAME] tables. "
                "Move its keys into one of those."
            )

    def _inputs(self) -> dict[str, NamedInput]:
        # Flags and variables beat the file, even where it is specific to an input.
        overridden = {key for key, setting in self.settings.items() if not setting.is_from_file}
        inputs = {}
        for name, settings in self._named.items():
            own = {k: s.value for k, s in settings.items() if k in OWN_KEYS and k not in overridden}
            inputs[name] = NamedInput(self._table("input", settings, f"inputs.{name}"), own)
        piped = [name for name, one in inputs.items() if one.input and one.input.kind == "stdin"]
        if len(piped) > 1:
            self._problems.append(f"only one of {' and '.join(piped)} can read standard input.")
        return inputs

    def _table(self, name: str, settings: Settings, heading: str) -> Any:
        """The table's struct, or None if its keys do not go together."""
        inside = {
            key.removeprefix(f"{name}."): setting
            for key, setting in settings.items()
            if key.startswith(f"{name}.")
        }
        values = {key: setting.value for key, setting in inside.items()}
        for key in TABLES[name].__struct_fields__:
            if key.endswith("_file") and (passed := _credential(key, values)):
                values[key] = str(passed)
        try:
            table = TABLES[name](**values)
        except (ValueError, UsageError) as error:
            places = dict.fromkeys(setting.where.split(": ")[0] for setting in inside.values())
            self._problems.append(f"{', '.join(places)}: [{heading}] {error}")
            return None
        if name == "input" and table.kind == "file" and inside["source"].is_from_file:
            return replace(table, source=inside["source"].absolute(table.source))
        return table


def _credential(key: str, values: dict[str, Any]) -> Path | None:
    """systemd's copy of a file that only root may read, or the credential that a key stands for."""
    if key in values:
        readable = os.access(values[key], os.R_OK)
        return None if readable else folders.credential(Path(values[key]).name)
    name = key.removesuffix("_file")
    passed = folders.credential(name)
    return passed if passed and name not in values and passed.read_bytes().strip() else None
